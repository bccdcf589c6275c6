//! The limits on the time, rows and memory of one query's evaluation over a local store.

use crate::rdf::terms::text_of;
use oxigraph::model::Term;
use std::time::Duration;

/// The resources that one evaluation may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub time: Duration,
    /// The most solutions or triples in the result.
    pub rows: usize,
    /// The most memory held. Only enforced under
    /// [`MeteredAllocator`](crate::system::MeteredAllocator).
    pub bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), rows: 5_000_000, bytes: 768 << 20 }
    }
}

/// About how much memory a term that a query computes takes in a dictionary.
pub(super) fn bytes_of_computed(term: &Term) -> usize {
    const BYTES_BESIDES_TEXT: usize = 120;
    BYTES_BESIDES_TEXT + text_of(term).len()
}

impl Budget {
    /// No limits, for a query that a user asks directly and can interrupt.
    pub const UNLIMITED: Self = Self { time: Duration::MAX, rows: usize::MAX, bytes: usize::MAX };

    /// This budget with `factor` times the time and the rows. Memory stays as it is.
    pub fn scaled(self, factor: usize) -> Self {
        Self {
            time: self.time.saturating_mul(factor.try_into().unwrap_or(u32::MAX)),
            rows: self.rows.saturating_mul(factor),
            ..self
        }
    }
}
