//! The results of running the main rules on one entry of the catalog, which is an endpoint or a
//! dataset's dumps. The main phase merges them into the index.

use super::entry_graphs;
use super::runner::RuleRunner;
use super::summary::{EndpointSummary, RunProblem, seconds_since};
use super::trace::Traces;
use crate::catalog::{Dataset, Entry, Skipped};
use crate::rdf::Quads;
use crate::system::run_on_cpu_pool;
use std::time::Instant;

/// The changes that the rules made for one entry of the summary, with their traces and problems.
pub(super) struct EntryOutput {
    pub added: Quads,
    pub removed: Quads,
    pub summary: EndpointSummary,
    pub traces: Vec<Traces>,
    pub run_problems: Vec<RunProblem>,
}

/// The result for one entry of the catalog. It has several outputs if the entry's endpoint failed
/// and each of its datasets was indexed from dumps.
#[derive(Default)]
pub(super) struct EntryResult {
    pub outputs: Vec<EntryOutput>,
    pub skipped: Vec<Skipped>,
}

/// One run of the rules on one source. An entry needs a further attempt if its dumps replace its
/// endpoint.
pub(super) struct Attempt {
    pub runner: RuleRunner,
    pub summary: EndpointSummary,
    pub started: Instant,
}

impl From<EntryOutput> for EntryResult {
    fn from(output: EntryOutput) -> Self {
        Self { outputs: vec![output], skipped: Vec::new() }
    }
}

impl EntryResult {
    /// The result of skipping all the datasets of `entry`.
    pub fn all_skipped(entry: &Entry, reason: &str) -> Self {
        let skipped = |dataset: &Dataset| Skipped {
            dataset: dataset.name.as_str().into(),
            reason: reason.into(),
        };
        Self { outputs: Vec::new(), skipped: entry.datasets.iter().map(skipped).collect() }
    }
}

impl EntryOutput {
    /// Extracts the changes from an attempt's store. `abandoned_traces` are those of an earlier
    /// attempt whose writes were discarded.
    pub async fn of_attempt(
        Attempt { runner, summary, started }: Attempt,
        abandoned_traces: Option<Traces>,
    ) -> Self {
        let (added, removed) = run_on_cpu_pool(move || {
            let (mut added, removed) = runner.store.changes();
            entry_graphs::remove(&mut added);
            (added, removed)
        })
        .await;
        let summary = EndpointSummary { seconds: seconds_since(started), ..summary };
        Self {
            added,
            removed,
            summary,
            traces: abandoned_traces.into_iter().chain([runner.traces]).collect(),
            run_problems: runner.run_problems,
        }
    }
}
