//! Stops an untrusted query: when its client has gone, or when queries together hold too much memory.

use super::error::EvaluationError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

/// What all evaluations on a cancellation may hold together. Past it, those that hold much are stopped.
const SHARED_BYTES: isize = 2 << 30;
const MUCH: isize = 16 << 20;
static HELD: AtomicIsize = AtomicIsize::new(0);

/// One end goes with an evaluation, and the other stays with who waits for it.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_cancelled: AtomicBool,
    held: AtomicIsize,
}

impl Drop for Shared {
    fn drop(&mut self) {
        HELD.fetch_sub(self.held.load(Relaxed), Relaxed);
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

    /// Why an evaluation that now has `held` bytes is to stop, if it is.
    pub(super) fn check(&self, held: isize) -> Option<EvaluationError> {
        let growth = held - self.0.held.load(Relaxed);
        if growth.abs() > MUCH / 16 {
            self.0.held.store(held, Relaxed);
            if HELD.fetch_add(growth, Relaxed) > SHARED_BYTES && held > MUCH {
                return Some(EvaluationError::Memory(held as usize));
            }
        }
        self.is_cancelled().then_some(EvaluationError::Cancelled)
    }
}
