//! The limits of one evaluation.

use std::time::Duration;

/// What one evaluation may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub time: Duration,
    /// Solutions that it may give.
    pub rows: usize,
    /// Memory that it may hold. Needs [`MeteredAllocator`](crate::system::MeteredAllocator).
    pub bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), rows: 5_000_000, bytes: 768 << 20 }
    }
}

impl Budget {
    /// For what a user asks directly, and can interrupt.
    pub const NONE: Self = Self { time: Duration::MAX, rows: usize::MAX, bytes: usize::MAX };

    /// The budget for a job that is `factor` times the usual size. Memory stays as it is.
    pub fn times(self, factor: usize) -> Self {
        Self {
            time: self.time.saturating_mul(factor.try_into().unwrap_or(u32::MAX)),
            rows: self.rows.saturating_mul(factor),
            ..self
        }
    }
}
