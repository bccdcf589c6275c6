//! Tells which answers took so long that a server may have ended them without a word.

use std::time::Duration;

/// An answer that takes this much longer than the quickest was work for the server.
const SLOW: Duration = Duration::from_millis(200);
/// The time of a larger answer may have gone to its transfer.
const SMALL_BYTES: usize = 256 << 10;

/// The times of an endpoint's answers so far.
#[derive(Default)]
pub(super) struct Pace {
    quickest: Option<Duration>,
    /// The server's time limit cannot be much lower.
    slowest: Duration,
}

impl Pace {
    /// Notes an answer, and tells whether it may have met the server's time limit.
    pub fn may_be_cut(&mut self, latency: Duration, bytes: usize) -> bool {
        let quickest = self.quickest.unwrap_or_default();
        let may_be_cut = latency > quickest + SLOW && 2 * latency > self.slowest;
        // The first answer is slow for reasons of its own, such as a server that wakes up.
        if bytes < SMALL_BYTES && self.quickest.is_some() {
            self.slowest = self.slowest.max(latency);
        }
        self.quickest = Some(self.quickest.map_or(latency, |quickest| quickest.min(latency)));
        may_be_cut
    }
}
