//! Runs the rules on a catalog and writes the index, for `quadrat run` and `quadrat merge`.
//!
//! A run has three phases. The *pre* rules run once. The *main* rules run on each *entry* of the
//! catalog, which is one endpoint or one dataset's dumps. The *post* rules run once on all that the
//! others wrote. The result is the *index*, a TriG file, and its *summary*, a JSON file.

mod action_context;
mod active_run;
mod chains;
mod content;
mod entry;
mod entry_graphs;
mod entry_output;
mod error;
mod functions;
mod indexer;
mod inference;
mod inputs;
mod job;
mod main_phase;
mod merge;
mod output;
mod prefetch;
mod run;
mod run_folder;
mod runner;
mod shard;
mod summary;
mod test_result;
mod trace;

pub use content::Index;
pub use error::RunError;
pub use functions::NAMES as FUNCTIONS;
pub use indexer::{Indexer, IndexerOptions, Progress};
pub use job::{DatasetSelection, Job};
pub use merge::{Shards, merge};
pub use run::{run, run_only};
pub use shard::{PostRuleLocations, Shard};
pub use summary::{DamagedSummary, EndpointSummary, Problem, Summary, Verdict};
pub use trace::LOGS;
