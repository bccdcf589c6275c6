//! The index while a run or a merge builds it: the quads that the rules wrote, the traces of their
//! queries, and the material for the summary.

use super::error::RunError;
use super::shard::TraceBytes;
use super::summary::{EndpointSummary, Problem, RunProblem};
use super::trace::{LOGS, Traces};
use crate::catalog::Skipped;
use crate::rdf::Quads;
use crate::store::Store;
use crate::store::working::StagedQuads;
use crate::system::run_on_cpu_pool;
use indexmap::IndexMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

/// An index, with all that the rules have written so far.
pub struct Index {
    pub store: Arc<Store>,
    /// One summary for each endpoint or dataset on which the main rules have run.
    pub endpoints: Vec<EndpointSummary>,
    /// The catalog's datasets on which no rules ran.
    pub skipped: Vec<Skipped>,
    /// The catalog could be read only in part.
    pub(super) has_partial_catalog: bool,
    /// The traces of the queries that this process ran.
    pub(super) traces: Vec<Traces>,
    /// In a merge, the shards' files, each with the bytes that hold its traces.
    pub(super) shard_traces: Vec<(File, TraceBytes)>,
    /// In a merge, the number of quads of `store` that are traces which no rule reads. The summary
    /// does not count them.
    pub(super) uncounted_quads: usize,
    /// The index is one shard's part of a run, and will be merged with the others.
    pub(super) is_shard: bool,
    /// The problems of the run as a whole, by a key under which repeats are dropped.
    pub(super) problems: IndexMap<String, Problem>,
}

impl Default for Index {
    fn default() -> Self {
        let mut store = Store::default();
        store.hide(LOGS.into());
        Self {
            store: Arc::new(store),
            endpoints: Vec::new(),
            skipped: Vec::new(),
            has_partial_catalog: false,
            traces: Vec::new(),
            shard_traces: Vec::new(),
            uncounted_quads: 0,
            is_shard: false,
            problems: IndexMap::new(),
        }
    }
}

impl Index {
    /// The problems of the run as a whole, as opposed to those of one endpoint.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.values()
    }

    /// Sends further writes to a new layer over the store. Returns the store under that layer.
    pub fn new_layer(&mut self) -> Arc<Store> {
        let base = self.store.clone();
        self.store = Arc::new(Store::overlay_on(base.clone()));
        base
    }

    /// Adds the `staged` quads, and then deletes the `removed` ones. The result lies in temporary
    /// files if it is large, and the order of its scans depends only on its content. So the post
    /// rules give the same whether the entries came from one run or from shards.
    pub(super) async fn absorb(
        &mut self,
        mut staged: StagedQuads,
        removed: Vec<Quads>,
    ) -> Result<(), RunError> {
        let earlier = self.store.clone();
        let build = move || {
            earlier.batches().try_for_each(|batch| staged.extend(&batch))?;
            let mut store = Store::from_staged(staged)?;
            store.hide(LOGS.into());
            removed.iter().for_each(|quads| store.remove(quads, false));
            Ok::<_, io::Error>(store)
        };
        self.store = Arc::new(run_on_cpu_pool(build).await.map_err(RunError::Scratch)?);
        Ok(())
    }

    /// Records and logs each of `run_problems` whose key is new.
    pub(super) fn add_problems(&mut self, run_problems: Vec<RunProblem>) {
        for RunProblem { key, problem } in run_problems {
            self.problems.entry(key).or_insert_with(|| {
                tracing::warn!("{}: {}", problem.rule, problem.message);
                problem
            });
        }
    }
}
