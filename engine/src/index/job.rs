//! The settings of one `quadrat run` or `quadrat merge`, as the command line or the library gives
//! them.

use super::indexer::IndexerOptions;
use super::shard::{
    PostRuleLocations, Shard, ShardMetadata, SharedSettings, fingerprint_of_entries,
    fingerprint_of_plan,
};
use crate::catalog::Entry;
use crate::federation::ExecutionContext;
use crate::http;
use crate::manifest::{Plan, RuleSet};
use crate::query::Budget;
use crate::source::{JournalMode, Locator, SourceSettings, Sources};
use jiff::Timestamp;
use oxsdatatypes::DateTime;
use std::path::PathBuf;
use std::sync::Arc;

/// The datasets to index.
#[derive(Clone, Debug)]
pub enum DatasetSelection {
    /// The datasets of the catalog with this IRI.
    Catalog(String),
    /// The endpoints and files at these URLs and paths.
    List(Vec<String>),
}

/// The settings of a run.
#[derive(Clone, Debug)]
pub struct Job {
    pub endpoints: DatasetSelection,
    pub rules: RuleSet,
    /// The TriG file to write, `X.trig`.
    pub output: PathBuf,
    /// Resolves the IRIs of files to paths.
    pub locator: Locator,
    /// Whether the run starts afresh, or resumes or replays a recorded one.
    pub journal_mode: JournalMode,
    /// The run's start as the rules and the summary see it, in place of the current time.
    pub now: Option<Timestamp>,
    /// Index only this part of the catalog, and leave the post phase to `merge`.
    pub shard: Option<(Shard, PostRuleLocations)>,
    pub http: http::Settings,
    pub sources: SourceSettings,
    /// The limits on each query that quadrat evaluates itself.
    pub budget: Budget,
    /// The number of bindings in the first request of a `SERVICE`, in place of the default.
    pub batch_size: Option<usize>,
    pub options: IndexerOptions,
    /// Also write the index to an Oxigraph store, `X.run/store`.
    pub keeps_store: bool,
    /// Index this many entries at a time, and write a snapshot of the index after each batch.
    pub entries_per_snapshot: Option<usize>,
    /// Write a snapshot of the index after the pre phase and after the main phase.
    pub writes_phase_snapshots: bool,
    /// Where to write the rules of each phase as JSON.
    pub manifest_json: [Option<PathBuf>; 3],
}

impl Job {
    /// The metadata for this shard's summary, or `None` if the run is not a shard. `entries` are
    /// those of the whole catalog.
    pub(super) fn shard_metadata(
        &self,
        plans: &[Arc<Plan>; 3],
        entries: &[Entry],
    ) -> Option<ShardMetadata> {
        let (shard, locations) = self.shard.clone()?;
        let settings = SharedSettings {
            version: env!("CARGO_PKG_VERSION").into(),
            catalog: fingerprint_of_entries(entries),
            rules: plans.each_ref().map(|plan| fingerprint_of_plan(plan)),
            now: self.now.map(|now| now.to_string()),
            inference: self.options.infers,
            query_log: self.options.keeps_traces,
        };
        Some(ShardMetadata {
            shard,
            settings,
            locations,
            positions: shard.positions(entries),
            removed: String::new(),
            traces: None,
        })
    }

    /// The context in which the rules' queries are executed.
    pub(super) fn context(&self, sources: &Arc<Sources>, started: DateTime) -> ExecutionContext {
        ExecutionContext {
            batch_size: self.batch_size,
            ..ExecutionContext::new(sources.clone(), started, self.budget)
        }
    }
}
