//! The inputs and the report of one run of `quadrat river`, which harvests RDF into a search index.

use super::config::River;
use crate::graphs::Progress;
use crate::source::Sources;
use std::sync::Arc;

/// How many failures a report lists. Further ones are only logged.
const MAX_LISTED_FAILURES: usize = 10;

/// One run of a river, the file that names the RDF sources and the search index.
pub struct RiverJob {
    pub river: River,
    /// Tells this river from all others, on any machine. The river's state is saved under it.
    pub identity: String,
    /// The river's name for people, which is also its document's id in the `statusIndex`.
    pub name: String,
    /// `--force`: continue even if the source is empty or documents are refused.
    pub force: bool,
    /// `--adopt`: treat every document in the index as written by this river.
    pub adopt: bool,
    pub sources: Arc<Sources>,
    pub progress: Progress,
}

/// The counts of documents that a run has handled.
#[derive(Debug, Default)]
pub struct RiverReport {
    pub written: u64,
    pub deleted: u64,
    /// Documents in the index that this river did not write. Counted only by a run that may delete.
    pub not_owned: u64,
    /// The documents went to a new index, and not into the existing one.
    pub used_new_index: bool,
    /// Documents that could not be built or were refused.
    pub failed: u64,
    /// The reasons for the first few that failed.
    pub failures: Vec<String>,
    /// A page of `indexTextFrom` could not be downloaded because of a transient error.
    pub(super) lacks_page_text: bool,
}

impl RiverReport {
    pub(super) fn add_failure(&mut self, reason: String) {
        self.failed += 1;
        if self.failures.len() < MAX_LISTED_FAILURES {
            self.failures.push(reason);
        } else {
            tracing::info!("{reason}");
        }
    }

    /// Whether nothing is missing, so that the next sync can start from the time of this run.
    pub(super) fn is_complete(&self) -> bool {
        self.failed == 0 && !self.lacks_page_text
    }
}
