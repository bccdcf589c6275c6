//! Collects the pages of one result, and detects pages that overlap.

use crate::rdf::{Row, Rows};
use crate::source::blank_nodes::BlankNodeLabels;
use crate::source::failure::{Failure, FailureKind};
use crate::source::select::RowSink;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

/// The reason why one way of paging did not give all rows.
pub(super) enum PagingError {
    /// The pages overlap or leave gaps. Another way of paging may still work.
    Unstable,
    Failed(Failure),
}

impl From<Failure> for PagingError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<PagingError> for Failure {
    fn from(error: PagingError) -> Self {
        let unstable = "the server cuts its answers, and its pages do not add up to the whole";
        match error {
            PagingError::Unstable => Self::new(FailureKind::Incomplete, unstable),
            PagingError::Failed(failure) => failure,
        }
    }
}

/// The rows of the pages that have arrived so far.
pub(super) struct Pages {
    /// The indexes of the columns that tell rows apart.
    key_columns: Vec<usize>,
    pub rows: Vec<Row>,
    /// The sink, which gets the rows before the latest page.
    sink: Option<RowSink>,
    /// The number of rows that have been handed to the sink.
    drained_rows: usize,
    page_count: usize,
    /// The number of the page on which each row was last seen, by the row's hash.
    seen: HashMap<u64, usize>,
    pub labels: BlankNodeLabels,
    /// A row with a blank node came twice, which may be due to its label alone.
    pub repeats_blank_nodes: bool,
}

impl Pages {
    pub fn new(key_columns: Vec<usize>, sink: Option<RowSink>) -> Self {
        Self {
            sink,
            drained_rows: 0,
            key_columns,
            rows: Vec::new(),
            page_count: 0,
            seen: HashMap::default(),
            labels: BlankNodeLabels::default(),
            repeats_blank_nodes: false,
        }
    }

    fn hash(&self, row: &Row) -> u64 {
        FixedState::default()
            .hash_one(self.key_columns.iter().map(|&column| &row[column]).collect::<Vec<_>>())
    }

    /// Whether a page had a row with the same keys as `row`.
    pub fn contains(&self, row: &Row) -> bool {
        self.seen.contains_key(&self.hash(row))
    }

    /// Adds a page, and fails if it repeats a row of an earlier one. If `may_continue_run`, the
    /// page may start with more copies of the row on which the last one ended, as sorted duplicates
    /// do.
    pub fn add(&mut self, page: Vec<Row>, may_continue_run: bool) -> Result<(), PagingError> {
        let mut run_hash = self.rows.last().filter(|_| may_continue_run).map(|row| self.hash(row));
        self.page_count += 1;
        if let Some(sink) = self.sink.as_ref().filter(|_| !page.is_empty()) {
            sink.take_rows(&mut self.rows[self.drained_rows..]);
            self.drained_rows = self.rows.len();
        }
        self.labels.observe(&page);
        for row in page {
            let hash = self.hash(&row);
            run_hash = run_hash.filter(|&run_hash| run_hash == hash);
            if self.seen.insert(hash, self.page_count).is_some_and(|page| page != self.page_count)
                && run_hash.is_none()
            {
                if !Rows::has_blank_node(&row) {
                    return Err(PagingError::Unstable);
                }
                self.repeats_blank_nodes = true;
            }
            self.rows.push(row);
        }
        Ok(())
    }
}
