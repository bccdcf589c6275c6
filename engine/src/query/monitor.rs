//! Measures the time and the memory of one query's evaluation, and stops it when it is over its
//! budget or is cancelled.

use super::budget::Budget;
use super::cancellation::Cancellation;
use super::error::EvaluationError;
use crate::system::bytes_held_by_this_thread;
use cpu_time::ThreadTime;
use std::sync::atomic::{AtomicIsize, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The budget is checked once in this many steps.
const STEPS_PER_CHECK: u32 = 64;
/// The budget is also checked when memory has changed by this much, since one step can double a
/// string.
const LARGE_CHANGE_BYTES: usize = 1 << 20;

/// Enforces one evaluation's budget. Its steps must be counted on the thread that made it, because
/// they read that thread's CPU time and allocations.
pub(super) struct Monitor {
    pub budget: Budget,
    pub cancellation: Option<Cancellation>,
    started: Instant,
    cpu_started: Duration,
    /// The bytes that the thread held before the evaluation.
    held_at_start: isize,
    /// The bytes that the evaluation held at the last check.
    held_at_last_check: AtomicIsize,
    steps: AtomicU32,
}

/// Ends the evaluation with `error`, by unwinding to the `catch_unwind` around it.
///
/// Returning the error would not stop Oxigraph's evaluator: its joins, sorts and groups collect
/// errors and carry on, and `EXISTS` takes one for a match.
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
            held_at_start: bytes_held_by_this_thread(),
            held_at_last_check: 0.into(),
            steps: 0.into(),
        }
    }

    /// Fails if the evaluation is cancelled or out of time. Any thread may call this.
    ///
    /// A cancellable evaluation has a waiting client, so wall-clock time counts. For any other only
    /// its `cpu_time` counts, so that the result is the same on a busy machine, and after a suspension.
    pub fn check_time(&self, cpu_time: impl FnOnce() -> Duration) -> Result<(), EvaluationError> {
        if self.started.elapsed() > self.budget.time
            && (self.cancellation.is_some() || cpu_time() > self.budget.time)
        {
            Err(EvaluationError::Time(self.budget.time))
        } else if self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
            Err(EvaluationError::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Counts one step of work. Now and then it checks the budget and the cancellation, and unwinds
    /// if the evaluation has to stop.
    pub fn step(&self) {
        let steps = self.steps.load(Relaxed).wrapping_add(1);
        let before = self.held_at_last_check.load(Relaxed);
        let held = bytes_held_by_this_thread().wrapping_sub(self.held_at_start);
        self.steps.store(steps, Relaxed);
        if !steps.is_multiple_of(STEPS_PER_CHECK) && held.abs_diff(before) < LARGE_CHANGE_BYTES {
            return;
        }
        self.held_at_last_check.store(held, Relaxed);
        let cpu_time = || ThreadTime::now().as_duration().saturating_sub(self.cpu_started);
        if let Err(error) = self.check_time(cpu_time) {
            stop(error);
        } else if usize::try_from(held).is_ok_and(|held| held > self.budget.bytes) {
            stop(EvaluationError::Memory(self.budget.bytes));
        } else if let Some(error) =
            self.cancellation.as_ref().and_then(|cancellation| cancellation.check_memory(held))
        {
            stop(error);
        }
    }
}
