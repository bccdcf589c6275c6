//! An external merge sort: threads add sorted runs of values, which are then read back merged.

use super::scratch::{Array, Scratch};
use bytemuck::Pod;
use itertools::Itertools;
use std::io;
use std::sync::{Mutex, PoisonError};

/// The runs of one sort.
pub struct SortedRuns<T> {
    scratch: Scratch,
    runs: Mutex<Vec<Array<T>>>,
}

impl<T: Pod + Ord> SortedRuns<T> {
    pub fn new(scratch: &Scratch) -> Self {
        Self { scratch: scratch.clone(), runs: Mutex::default() }
    }

    /// Sorts any number of `values` on this thread, one buffer at a time.
    pub fn of(scratch: &Scratch, values: impl Iterator<Item = T>) -> io::Result<Self> {
        let runs = Self::new(scratch);
        for run in &values.chunks(scratch.buffer_len::<T>(1)) {
            runs.add(run.collect())?;
        }
        Ok(runs)
    }

    /// Sorts `values`, and keeps them as one run.
    pub fn add(&self, mut values: Vec<T>) -> io::Result<()> {
        values.sort_unstable();
        let run = self.scratch.array(values)?;
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).push(run);
        Ok(())
    }

    /// The number of values in all runs.
    pub fn count(&self) -> usize {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).iter().map(|run| run.len()).sum()
    }

    /// The values of all runs in ascending order, with any duplicates.
    pub fn merged(&mut self) -> impl Iterator<Item = T> + '_ {
        let runs = self.runs.get_mut().unwrap_or_else(PoisonError::into_inner);
        runs.iter().map(|run| run.iter().copied()).kmerge()
    }
}
