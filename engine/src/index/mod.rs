//! A run: the pre rules, the main rules on every endpoint, the post rules, and the output.

mod functions;
mod indexer;
mod job;
mod output;
mod scout;
mod state;
mod summary;
mod trace;
mod walk;

pub use indexer::{Index, Indexer, Progress};
pub use job::{Endpoints, Job, RunError, run};
pub use summary::{EndpointSummary, Problem, Summary, Verdict};
