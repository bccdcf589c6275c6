//! Pages as they come in, checked against each other.

use crate::http::{Failure, Kind};
use crate::rdf::{Row, Rows};
use crate::source::select::Drain;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

const UNSTABLE: &str = "the server cuts its answers, and its pages do not add up to the whole";

pub(super) fn unstable() -> Failure {
    Failure::new(Kind::Incomplete, UNSTABLE)
}

pub(super) fn is_unstable(failure: &Failure) -> bool {
    failure.message == UNSTABLE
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
    /// The number of pages with blank nodes.
    pub with_blank_nodes: usize,
    /// Each of those has a label like `b0`.
    pub restarts_labels: bool,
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
            with_blank_nodes: 0,
            restarts_labels: true,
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
    pub fn add(&mut self, page: Vec<Row>, runs: bool) -> Result<(), Failure> {
        let mut run = self.rows.last().filter(|_| runs).map(|row| self.hash(row));
        self.count += 1;
        if let Some((drain, done)) = self.drain.as_mut().filter(|_| !page.is_empty()) {
            drain.empty(&mut self.rows[*done..]);
            *done = self.rows.len();
        }
        if page.iter().any(Rows::has_blank_node) {
            self.with_blank_nodes += 1;
            self.restarts_labels &= Rows::have_first_label(&page);
        }
        for row in page {
            let hash = self.hash(&row);
            run = run.filter(|&run| run == hash);
            if self.seen.insert(hash, self.count).is_some_and(|page| page != self.count)
                && run.is_none()
            {
                if !Rows::has_blank_node(&row) {
                    return Err(unstable());
                }
                self.repeats_blank_nodes = true;
            }
            self.rows.push(row);
        }
        Ok(())
    }
}
