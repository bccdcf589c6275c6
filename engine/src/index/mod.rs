//! A run: the pre rules, the main rules on every entry, the post rules, and the output.

mod chains;
mod entry;
mod entry_graphs;
mod error;
mod functions;
mod indexer;
mod inference;
mod job;
mod merge;
mod output;
mod prefetch;
mod running;
mod shard;
mod state;
mod summary;
mod trace;
mod walk;

pub use error::RunError;
pub use functions::NAMES as FUNCTIONS;
pub use indexer::{Index, Indexer, Options, Progress};
pub use job::{Endpoints, Job, run, run_only};
pub use merge::{Shards, merge};
pub use shard::{Shard, Whereabouts};
pub use summary::{DamagedSummary, EndpointSummary, Problem, Summary, Verdict};
pub use trace::LOGS;
