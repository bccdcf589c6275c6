//! Stops an untrusted query, such as one that was sent to `serve`: when its client has gone, or
//! when all such queries together hold too much memory.

use super::error::EvaluationError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

/// The memory that all cancellable evaluations may hold together.
const MAX_TOTAL_BYTES: isize = 2 << 30;
/// Past that total, an evaluation is stopped if it holds more than this.
const LARGE_QUERY_BYTES: isize = 16 << 20;
/// An evaluation updates the total only when its memory has changed by more than this.
const REPORTED_CHANGE_BYTES: isize = 1 << 20;
/// The memory that all cancellable evaluations hold.
static TOTAL_BYTES: AtomicIsize = AtomicIsize::new(0);

/// A cancellation token. One clone goes with an evaluation, and another stays with the task that
/// waits for it.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<CancellationState>);

#[derive(Default)]
struct CancellationState {
    is_cancelled: AtomicBool,
    /// This evaluation's share of [`TOTAL_BYTES`].
    held_bytes: AtomicIsize,
}

impl Drop for CancellationState {
    fn drop(&mut self) {
        TOTAL_BYTES.fetch_sub(self.held_bytes.load(Relaxed), Relaxed);
    }
}

impl Cancellation {
    /// Stops the evaluation.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Relaxed)
    }

    /// Records that the evaluation now holds `held_bytes`, and returns an error if all
    /// evaluations together hold too much for that.
    pub(super) fn check_memory(&self, held_bytes: isize) -> Option<EvaluationError> {
        let growth = held_bytes - self.0.held_bytes.load(Relaxed);
        if growth.abs() > REPORTED_CHANGE_BYTES {
            self.0.held_bytes.store(held_bytes, Relaxed);
            if TOTAL_BYTES.fetch_add(growth, Relaxed) > MAX_TOTAL_BYTES
                && held_bytes > LARGE_QUERY_BYTES
            {
                return Some(EvaluationError::Memory(held_bytes as usize));
            }
        }
        None
    }
}
