//! Holds the threads of one batch evaluation to the query's budget.

use crate::query::error::EvaluationError;
use crate::query::monitor::Monitor;
use cpu_time::ThreadTime;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// Why a batch evaluation gave no result.
pub(super) enum Interruption {
    /// The query fails.
    Failed(EvaluationError),
    /// It computes too many distinct terms to number them. Oxigraph's evaluator can stream them.
    TooManyTerms,
    /// Another thread has met one of the above.
    ByOtherThread,
}

impl<E: Into<EvaluationError>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What the threads of one query have used together.
pub(super) struct Limits<'a> {
    pub monitor: &'a Monitor,
    cpu_microseconds: AtomicU64,
    sorted_bytes: AtomicUsize,
}

impl<'a> Limits<'a> {
    pub fn new(monitor: &'a Monitor) -> Self {
        Self { monitor, cpu_microseconds: 0.into(), sorted_bytes: 0.into() }
    }

    /// Counts bytes that are kept for sorting. They may go to disk, so they are limited only for an
    /// untrusted query, which must not fill the disk either.
    pub fn add_sorted_bytes(&self, bytes: usize) -> Result<(), EvaluationError> {
        let total = self.sorted_bytes.fetch_add(bytes, Relaxed) + bytes;
        let Monitor { budget, cancellation, .. } = self.monitor;
        match cancellation.is_some() && total > budget.bytes {
            true => Err(EvaluationError::Memory(budget.bytes)),
            false => Ok(()),
        }
    }
}

/// One thread's view of the [`Limits`].
pub(super) struct ThreadLimits<'a> {
    limits: &'a Limits<'a>,
    /// Set when any thread that works on the same rows has stopped.
    is_stopped: &'a AtomicBool,
    cpu_at_last_check: Duration,
    work_since_check: usize,
}

impl<'a> ThreadLimits<'a> {
    /// The budget is checked once in this many units of work.
    const WORK_PER_CHECK: usize = 1 << 15;

    pub fn new(limits: &'a Limits<'a>, is_stopped: &'a AtomicBool) -> Self {
        Self {
            limits,
            is_stopped,
            cpu_at_last_check: ThreadTime::now().as_duration(),
            work_since_check: 0,
        }
    }

    /// Counts `work`, in rows or index entries, and now and then checks the budget.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<(), Interruption> {
        self.work_since_check += work;
        if self.work_since_check < Self::WORK_PER_CHECK { Ok(()) } else { self.check() }
    }

    fn check(&mut self) -> Result<(), Interruption> {
        let Limits { monitor, cpu_microseconds, .. } = self.limits;
        self.work_since_check = 0;
        let now = ThreadTime::now().as_duration();
        let spent = now.saturating_sub(std::mem::replace(&mut self.cpu_at_last_check, now));
        let cpu_time =
            Duration::from_micros(cpu_microseconds.fetch_add(spent.as_micros() as u64, Relaxed));
        if self.is_stopped.load(Relaxed) {
            Err(Interruption::ByOtherThread)
        } else {
            Ok(monitor.check_time(|| cpu_time)?)
        }
    }
}
