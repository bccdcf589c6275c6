//! Tables that give sorted rows one partition at a time.
//!
//! An operator is run on each partition by a lookup join. Its left side is [`Partitions`], which has
//! an empty row for each. Its right side is the operator over [`CurrentRows`], which gives the rows
//! of the partition that the left side has come to.

use super::rows::{SortedRows, row_of};
use crate::query::tables::Table;
use crate::rdf::Row;
use crate::system::Record;
use oxigraph::model::Variable;
use std::iter::Peekable;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The operator's inputs, and where they are cut.
pub(super) struct Partitions {
    pub inputs: Vec<Arc<CurrentRows>>,
    /// The last key of each partition but the last one, in ascending order.
    pub last_keys: Vec<Vec<u8>>,
}

impl Table for Partitions {
    fn variables(&self) -> &[Variable] {
        &[]
    }

    fn row_count(&self) -> usize {
        self.last_keys.len() + 1
    }

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>> {
        Box::new((0..self.row_count()).map(move |number| {
            for input in &self.inputs {
                let mut cursor = input.cursor();
                if number == 0 {
                    let records: Records = Box::new(input.all.records.iter());
                    cursor.records = Some(records.peekable());
                } else {
                    // A join does not read one side if the other is empty.
                    while cursor.next().is_some() {}
                }
                cursor.last_key = self.last_keys.get(number).cloned();
            }
            Row::new()
        }))
    }

    fn is_always_bound(&self, _: usize) -> bool {
        true
    }
}

type Records = Box<dyn Iterator<Item = Record> + Send>;

/// The records that have not been read yet.
#[derive(Default)]
struct Cursor {
    records: Option<Peekable<Records>>,
    /// `None` in the last partition.
    last_key: Option<Vec<u8>>,
}

impl Cursor {
    /// The next record of the current partition.
    fn next(&mut self) -> Option<Record> {
        let last_key = self.last_key.as_deref();
        self.records.as_mut()?.next_if(|record| last_key.is_none_or(|last| record.key() <= last))
    }
}

/// One input's rows in the current partition. They can be read once, and are not held in memory.
pub(super) struct CurrentRows {
    all: SortedRows,
    cursor: Mutex<Cursor>,
}

impl CurrentRows {
    pub fn new(all: SortedRows) -> Self {
        Self { all, cursor: Mutex::default() }
    }

    fn cursor(&self) -> MutexGuard<'_, Cursor> {
        self.cursor.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table for CurrentRows {
    fn variables(&self) -> &[Variable] {
        self.all.variables()
    }

    /// The rows of all partitions together.
    fn row_count(&self) -> usize {
        self.all.row_count()
    }

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>> {
        Box::new(std::iter::from_fn(move || self.cursor().next().map(|record| row_of(&record))))
    }

    fn is_always_bound(&self, column: usize) -> bool {
        self.all.is_always_bound(column)
    }
}
