//! Pages as they come in, checked against each other.

use crate::rdf::{Row, Rows};
use crate::source::blank_nodes::BlankNodeLabels;
use crate::source::failure::{Failure, FailureKind};
use crate::source::select::Drain;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

/// Why one way of paging did not give all rows.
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

pub(super) struct Pages {
    /// The columns that tell rows apart.
    keys: Vec<usize>,
    pub rows: Vec<Row>,
    /// Gets the rows before the latest page, and how many it has had.
    drain: Option<(Drain, usize)>,
    count: usize,
    /// The page on which each row was last seen, by its hash.
    seen: HashMap<u64, usize>,
    pub labels: BlankNodeLabels,
    /// A row with a blank node came twice, which may be due to its label alone.
    pub repeats_blank_nodes: bool,
}

impl Pages {
    pub fn new(keys: Vec<usize>, drain: Option<Drain>) -> Self {
        Self {
            drain: drain.map(|own| (own, 0)),
            keys,
            rows: Vec::new(),
            count: 0,
            seen: HashMap::default(),
            labels: BlankNodeLabels::default(),
            repeats_blank_nodes: false,
        }
    }

    fn hash(&self, row: &Row) -> u64 {
        FixedState::default().hash_one(self.keys.iter().map(|&key| &row[key]).collect::<Vec<_>>())
    }

    pub fn contains(&self, row: &Row) -> bool {
        self.seen.contains_key(&self.hash(row))
    }

    /// Adds a page, unless it repeats a row of an earlier one. With `runs`, it may start with
    /// more copies of the row on which the last one ended, as sorted duplicates do.
    pub fn add(&mut self, page: Vec<Row>, runs: bool) -> Result<(), PagingError> {
        let mut run = self.rows.last().filter(|_| runs).map(|row| self.hash(row));
        self.count += 1;
        if let Some((drain, done)) = self.drain.as_mut().filter(|_| !page.is_empty()) {
            drain.empty(&mut self.rows[*done..]);
            *done = self.rows.len();
        }
        self.labels.note(&page);
        for row in page {
            let hash = self.hash(&row);
            run = run.filter(|&run| run == hash);
            if self.seen.insert(hash, self.count).is_some_and(|page| page != self.count)
                && run.is_none()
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
