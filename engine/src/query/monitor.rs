//! The watch on one evaluation's time and memory.

use super::budget::Budget;
use super::cancellation::Cancellation;
use super::error::EvaluationError;
use crate::system::held_by_this_thread;
use cpu_time::ThreadTime;
use std::sync::atomic::{AtomicIsize, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Steps between two looks at the clock.
const STRIDE: u32 = 64;
/// It is also looked at after a step that takes or frees this much memory.
const LARGE_STEP: usize = 1 << 20;

/// It is used by the thread that made it.
pub(super) struct Monitor {
    pub budget: Budget,
    cancellation: Option<Cancellation>,
    started: Instant,
    cpu_started: Duration,
    held_at_start: isize,
    held: AtomicIsize,
    steps: AtomicU32,
}

/// It unwinds, because the evaluator does not stop at an error: its joins, sorts and groups
/// collect errors and carry on, and `EXISTS` takes one for a match.
pub(super) fn stop(error: EvaluationError) -> ! {
    std::panic::resume_unwind(Box::new(error))
}

impl Monitor {
    pub fn new(budget: Budget, cancellation: Option<Cancellation>) -> Self {
        Self {
            budget,
            cancellation,
            started: Instant::now(),
            cpu_started: ThreadTime::now().as_duration(),
            held_at_start: held_by_this_thread(),
            held: 0.into(),
            steps: 0.into(),
        }
    }

    /// A client waits by the clock. Otherwise only work counts, so that the result is the same on
    /// a busy machine, and after a suspension.
    fn is_out_of_time(&self) -> bool {
        let worked = || ThreadTime::now().as_duration().saturating_sub(self.cpu_started);
        self.started.elapsed() > self.budget.time
            && (self.cancellation.is_some() || worked() > self.budget.time)
    }

    /// Ends the evaluation if it is over its budget. One step can double a string.
    pub fn step(&self) {
        let (steps, before) = (self.steps.load(Relaxed).wrapping_add(1), self.held.load(Relaxed));
        let held = held_by_this_thread().wrapping_sub(self.held_at_start);
        self.steps.store(steps, Relaxed);
        if !steps.is_multiple_of(STRIDE) && held.abs_diff(before) < LARGE_STEP {
            return;
        }
        self.held.store(held, Relaxed);
        if self.is_out_of_time() {
            stop(EvaluationError::Time(self.budget.time));
        } else if usize::try_from(held).is_ok_and(|held| held > self.budget.bytes) {
            stop(EvaluationError::Memory(self.budget.bytes));
        } else if let Some(error) =
            self.cancellation.as_ref().and_then(|cancellation| cancellation.check(held))
        {
            stop(error);
        }
    }
}
