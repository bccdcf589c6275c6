//! A table whose rows are sorted by keys, and kept in temporary files.

use crate::query::tables::Table;
use crate::rdf::{Row, encoding};
use crate::system::{Record, RecordSorter, Scratch, SortedRecords};
use oxigraph::model::{Term, Variable};
use std::io;
use std::sync::Arc;

/// Ends each value of a row. UTF-8 never has this byte, and so neither has an encoded term.
const END: u8 = 0xFF;

/// Appends a value of a row to `out`.
pub(super) fn encode_value(value: Option<&Term>, out: &mut Vec<u8>) {
    if let Some(term) = value {
        encoding::encode(term.as_ref(), out);
    }
    out.push(END);
}

pub(super) fn row_of(record: &Record) -> Row {
    let (bytes, mut start) = (record.value(), 0);
    let value = |end: usize| {
        let encoded = &bytes[std::mem::replace(&mut start, end + 1)..end];
        (!encoded.is_empty()).then(|| encoding::decode(encoded))
    };
    memchr::memchr_iter(END, bytes).map(value).collect()
}

pub(super) struct SortedRows {
    variables: Vec<Variable>,
    is_always_bound: Vec<bool>,
    count: usize,
    pub records: SortedRecords,
}

impl Table for SortedRows {
    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn row_count(&self) -> usize {
        self.count
    }

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>> {
        Box::new(self.records.iter().map(|record| row_of(&record)))
    }

    fn is_always_bound(&self, column: usize) -> bool {
        self.is_always_bound[column]
    }
}

/// Collects the rows of a [`SortedRows`].
pub(super) struct RowSorter {
    variables: Vec<Variable>,
    is_always_bound: Vec<bool>,
    count: usize,
    records: RecordSorter,
    encoded: Vec<u8>,
}

impl RowSorter {
    pub fn new(variables: &[Variable], scratch: &Scratch) -> Self {
        Self {
            variables: variables.into(),
            is_always_bound: vec![true; variables.len()],
            count: 0,
            records: RecordSorter::new(scratch),
            encoded: Vec::new(),
        }
    }

    /// Adds the first values of `row`, one for each variable. Rows with equal keys keep their order.
    pub fn push(&mut self, key: &[u8], row: &[Option<Term>]) -> io::Result<()> {
        self.count += 1;
        self.encoded.clear();
        for (value, is_always_bound) in row.iter().zip(&mut self.is_always_bound) {
            *is_always_bound &= value.is_some();
            encode_value(value.as_ref(), &mut self.encoded);
        }
        self.records.push(key, &self.encoded)
    }

    pub fn finish(self) -> io::Result<SortedRows> {
        let Self { variables, is_always_bound, count, records, .. } = self;
        Ok(SortedRows { variables, is_always_bound, count, records: records.finish()? })
    }
}
