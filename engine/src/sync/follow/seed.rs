//! Gathers the triples that a replica begins with.

use super::Triple;
use super::apply::Wants;
use super::ask::Endpoint;
use super::feed::Sieve;
use super::known::{Shelves, Status};
use super::target::read_store;
use crate::source::{NamedBy, Sources, endpoint_url};
use crate::store::disk::{self, Snapshot, Staging};
use crate::store::stream::{Reading, Sink};
use crate::sync::fetch::fetch;
use crate::sync::parse::{contexts, read_any};
use crate::sync::{Input, Progress, SyncError, orders};
use oxigraph::model::Quad;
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

struct Dump<'a> {
    heap: &'a mut Heap,
    sieve: &'a Sieve,
    progress: Progress,
    accepted: u64,
    rejected: u64,
}

impl Sink for Dump<'_> {
    fn begin(&mut self) {}

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.accepted += 1;
        if self.accepted.is_multiple_of(100_000) {
            (self.progress)(&format!("{} triples of the seed", self.accepted));
        }
        let triple = [quad.subject.into(), quad.predicate.into(), quad.object];
        match self.sieve.fits(&triple) {
            true => self
                .heap
                .put(&triple.each_ref().map(|term| self.heap.shelves.scoped(term)), Status::Aside),
            false => Ok(()),
        }
    }

    fn reject(&mut self, _: &[u8], why: &str) -> io::Result<()> {
        self.rejected += 1;
        tracing::info!("skipped in the seed: {}", why.replace(char::is_control, " "));
        Ok(())
    }
}

/// `seed` with no login, if it is an endpoint.
pub(super) fn as_endpoint(seed: &str, sources: &Sources) -> Option<String> {
    let url = endpoint_url(seed).filter(|url| !url.path().to_lowercase().ends_with(".zip"))?;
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
    ) -> Result<(), SyncError> {
        if let Some(url) = as_endpoint(seed, sources) {
            progress(&format!("asking {url} for the seed"));
            return self.ask(&Endpoint::open(&url, sources), wants).await;
        } else if disk::is_store(seed.as_ref()) {
            read_store(&Snapshot::open(seed.as_ref())?, None, &wants.sieve, |triple| {
                self.put(&triple, Status::Aside)
            })?;
            return Ok(());
        }
        for input in orders(&[seed.into()], None, sources)?.iter().flat_map(|order| &order.inputs) {
            let Some(file) = fetch(input, None, scratch, sources, progress).await? else {
                continue;
            };
            let reading = Reading {
                syntax: file.syntax,
                base: &file.base,
                is_strict: false,
                is_wary: true,
                contexts: contexts(sources),
            };
            let mut dump =
                Dump { heap: self, sieve: &wants.sieve, progress, accepted: 0, rejected: 0 };
            let failed = |why: String| SyncError::Failed(format!("{}: {why}", input.url));
            tokio::task::block_in_place(|| read_any(&file, reading, &mut dump))
                .map_err(|error| failed(error.to_string()))?;
            match (dump.accepted, dump.rejected) {
                (0, 0) => tracing::warn!("{} has no triples", input.url),
                (_, 0) => {}
                (good, bad) if bad >= good => {
                    return Err(failed(format!("{bad} of its {} statements are bad", good + bad)));
                }
                (_, bad) => {
                    tracing::warn!("{}: skipped {bad} bad statement(s), which -v shows", input.url)
                }
            }
        }
        Ok(())
    }

    async fn ask(&mut self, endpoint: &Endpoint, wants: &Wants) -> Result<(), SyncError> {
        self.by_value = true;
        let mut take = |triples| {
            let triples = endpoint.without_blank_nodes(triples)?;
            Ok::<_, SyncError>(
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
