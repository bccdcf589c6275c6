//! Collects the triples with which a replica of `quadrat follow` begins, such as those of its
//! *seed*: the dump, store or endpoint that `--seed` names.

use super::apply::InterestMatcher;
use super::endpoint::Endpoint;
use super::error::FollowError;
use super::known::{MatchStatus, StatusGraphs};
use super::pattern::Triple;
use super::target::for_each_matching_in_store;
use crate::graphs::{Input, Progress, read_files};
use crate::source::{NamedBy, Sources, endpoint_url};
use crate::store::disk::{self, Snapshot, Staging};
use oxigraph::model::{Quad, Term};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Triples that match a triple pattern of the replica, and have yet to be searched for full
/// matches.
pub(super) struct Candidates {
    pub staging: Staging,
    graphs: StatusGraphs,
    /// Some literals came from a server, which may have changed their lexical forms.
    pub has_server_literals: bool,
}

/// The URL of `seed` without its credentials. `None` unless the seed is a SPARQL endpoint.
pub(super) fn seed_endpoint_url(seed: &str, sources: &Sources) -> Option<String> {
    let url = endpoint_url(seed)?;
    Input::new(url.as_str(), NamedBy::User, sources).ok().map(|input| input.url)
}

impl Candidates {
    pub fn new(staging: Staging, graphs: StatusGraphs) -> Self {
        Self { staging, graphs, has_server_literals: false }
    }

    /// Adds `triple` with a provisional `status`.
    pub fn add(&mut self, triple: &Triple, status: MatchStatus) -> io::Result<()> {
        self.graphs.stage(triple, status, &mut self.staging)
    }

    /// Adds the triples that `matcher` needs from an endpoint, an embedded store, or any file that
    /// `load` reads. `scratch` is a folder for temporary files.
    pub async fn add_seed(
        &mut self,
        seed: &str,
        matcher: &InterestMatcher,
        scratch: &Path,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<(), FollowError> {
        if let Some(url) = seed_endpoint_url(seed, sources) {
            progress(&format!("asking {url} for the seed"));
            return self.add_from_endpoint(&Endpoint::open(&url, sources), matcher).await;
        }
        if disk::is_store(seed.as_ref()) {
            let add = |triple: Triple| {
                if triple.iter().any(Term::is_blank_node) {
                    let [_, predicate, _] = triple;
                    return Err(io::Error::other(format!(
                        "{predicate} has blank nodes, whose labels in {seed} are not the feed's; seed from a dump"
                    )));
                }
                self.add(&triple, MatchStatus::Partial)
            };
            let store = Snapshot::open_data(seed.as_ref())?;
            return Ok(for_each_matching_in_store(&store, None, &matcher.patterns, add)?);
        }
        let add = |quad: Quad| {
            let triple = [quad.subject.into(), quad.predicate.into(), quad.object];
            if !matcher.patterns.matches(&triple) {
                return Ok(());
            }
            let scoped = triple.each_ref().map(|term| self.graphs.scope_blank_node(term));
            self.add(&scoped, MatchStatus::Partial)
        };
        Ok(read_files(seed, scratch, sources, progress, add).await?)
    }

    /// Queries each triple pattern by itself, or entire joins if partial matches are not stored.
    async fn add_from_endpoint(
        &mut self,
        endpoint: &Endpoint,
        matcher: &InterestMatcher,
    ) -> Result<(), FollowError> {
        self.has_server_literals = true;
        let mut add_all = |triples| -> Result<(), FollowError> {
            for triple in &endpoint.reject_blank_nodes(triples)? {
                self.add(triple, MatchStatus::Partial)?;
            }
            Ok(())
        };
        if matcher.is_live_on_source {
            for join in &matcher.joins {
                add_all(endpoint.triples_of_join(join).await?)?;
            }
        } else {
            for pattern in matcher.patterns.iter() {
                add_all(endpoint.triples_of_pattern(pattern, None).await?)?;
            }
        }
        Ok(())
    }
}
