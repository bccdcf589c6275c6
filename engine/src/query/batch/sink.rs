//! Where the rows of a pipeline end up.

use super::limits::{Interruption, Limits};
use super::plan::Slot;
use crate::rdf::Id;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Takes the rows of all threads.
pub(super) trait Sink: Sync {
    /// The part for one thread.
    fn writer(&self) -> Box<dyn SinkWriter + '_>;

    /// Whether the pieces that no thread has taken yet are not needed.
    fn is_full(&self) -> bool {
        false
    }
}

pub(super) trait SinkWriter {
    /// Takes `rows`, which are `width` slots long and come from the piece with this `number`.
    fn add(
        &mut self,
        number: usize,
        rows: &[Id],
        width: usize,
        limits: &Limits<'_>,
    ) -> Result<(), Interruption>;

    /// Is called after the last rows.
    fn flush(&mut self, _: &Limits<'_>) -> Result<(), Interruption> {
        Ok(())
    }
}

/// Keeps the first rows of one pipeline, in the order of its pieces.
pub(super) struct FirstRows<'a> {
    slots: &'a [Slot],
    wanted: usize,
    count: AtomicUsize,
    /// The values of `slots`, by the number of their piece.
    pieces: Mutex<BTreeMap<usize, Vec<Id>>>,
}

impl<'a> FirstRows<'a> {
    pub fn new(slots: &'a [Slot], wanted: usize) -> Self {
        Self { slots, wanted, count: 0.into(), pieces: Mutex::default() }
    }

    /// The values, row after row.
    pub fn finish(self) -> impl Iterator<Item = Id> {
        let pieces = self.pieces.into_inner().unwrap_or_else(PoisonError::into_inner);
        pieces.into_values().flatten().take(self.wanted * self.slots.len())
    }
}

impl Sink for FirstRows<'_> {
    fn writer(&self) -> Box<dyn SinkWriter + '_> {
        Box::new(self)
    }

    fn is_full(&self) -> bool {
        self.count.load(Relaxed) >= self.wanted
    }
}

impl SinkWriter for &FirstRows<'_> {
    fn add(
        &mut self,
        number: usize,
        rows: &[Id],
        width: usize,
        _: &Limits<'_>,
    ) -> Result<(), Interruption> {
        self.count.fetch_add(rows.len() / width, Relaxed);
        let values =
            rows.chunks_exact(width).flat_map(|row| self.slots.iter().map(|&slot| row[slot]));
        let mut pieces = self.pieces.lock().unwrap_or_else(PoisonError::into_inner);
        pieces.entry(number).or_default().extend(values);
        Ok(())
    }
}
