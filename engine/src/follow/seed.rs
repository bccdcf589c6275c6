//! Gathers the triples that a replica begins with.

use super::Triple;
use super::apply::Wants;
use super::ask::Endpoint;
use super::error::FollowError;
use super::known::{Shelves, Status};
use super::target::read_store;
use crate::graphs::{Input, Progress, read_files};
use crate::source::{NamedBy, Sources, endpoint_url};
use crate::store::disk::{self, Snapshot, Staging};
use oxigraph::model::{Quad, Term};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Triples whose matches are yet to be found.
pub(super) struct Heap {
    pub staging: Staging,
    pub shelves: Shelves,
    /// Some are spelt as a server spells them.
    pub by_value: bool,
}

/// `seed` with no login, if it is an endpoint.
pub(super) fn as_endpoint(seed: &str, sources: &Sources) -> Option<String> {
    let url = endpoint_url(seed)?;
    Input::new(url.as_str(), NamedBy::User, sources).ok().map(|input| input.url)
}

impl Heap {
    pub fn put(&mut self, triple: &Triple, status: Status) -> io::Result<()> {
        self.shelves.put(triple, status, &mut self.staging)
    }

    /// Takes what is wanted from an endpoint, a store, or whatever `load` reads.
    pub async fn seed(
        &mut self,
        seed: &str,
        wants: &Wants,
        scratch: &Path,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<(), FollowError> {
        if let Some(url) = as_endpoint(seed, sources) {
            progress(&format!("asking {url} for the seed"));
            return self.ask(&Endpoint::open(&url, sources), wants).await;
        } else if disk::is_store(seed.as_ref()) {
            let take = |triple: Triple| match triple.iter().any(Term::is_blank_node) {
                true => Err(io::Error::other(format!(
                    "{} has blank nodes, whose labels in {seed} are not the feed's; seed from a dump",
                    triple[1]
                ))),
                false => self.put(&triple, Status::Aside),
            };
            read_store(&Snapshot::open_data(seed.as_ref())?, None, &wants.sieve, take)?;
            return Ok(());
        }
        let take = |quad: Quad| {
            let triple = [quad.subject.into(), quad.predicate.into(), quad.object];
            match wants.sieve.fits(&triple) {
                true => self
                    .put(&triple.each_ref().map(|term| self.shelves.scoped(term)), Status::Aside),
                false => Ok(()),
            }
        };
        Ok(read_files(seed, scratch, sources, progress, take).await?)
    }

    async fn ask(&mut self, endpoint: &Endpoint, wants: &Wants) -> Result<(), FollowError> {
        self.by_value = true;
        let mut take = |triples| {
            let triples = endpoint.without_blank_nodes(triples)?;
            Ok::<_, FollowError>(
                triples.iter().try_for_each(|triple| self.put(triple, Status::Aside))?,
            )
        };
        if wants.is_live {
            for join in &wants.joins {
                take(endpoint.matching(join).await?)?;
            }
        } else {
            for pattern in &wants.sieve.0 {
                take(endpoint.fitting(pattern, None).await?)?;
            }
        }
        Ok(())
    }
}
