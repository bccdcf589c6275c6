//! Tells which responses took so long that the server may have run out of time, and silently
//! truncated them.

use std::time::Duration;

/// A response that takes this much longer than the baseline was work for the server.
const SLOW: Duration = Duration::from_millis(200);
/// Servers' time limits begin at a second, so no more than this is put down to the network.
const MAX_ROUND_TRIP: Duration = Duration::from_millis(700);

/// The time that an endpoint takes to answer a query that is no work.
#[derive(Default)]
pub(super) struct BaselineLatency {
    quickest: Option<Duration>,
    /// Whether the chance for a second measurement has passed.
    is_settled: bool,
}

impl BaselineLatency {
    /// Records the latency of a trivial query.
    pub fn record(&mut self, latency: Duration) {
        self.quickest = Some(self.quickest.unwrap_or(MAX_ROUND_TRIP).min(latency));
    }

    /// Whether to send one more trivial query. True at most once, if the first response was slow:
    /// that may have been a handshake, or a server that woke up.
    pub fn should_measure_again(&mut self) -> bool {
        !std::mem::replace(&mut self.is_settled, true) && self.quickest > Some(SLOW)
    }

    /// Whether a response with this `latency` may have run into the server's time limit.
    pub fn may_be_cut(&self, latency: Duration) -> bool {
        latency > self.quickest.unwrap_or_default() + SLOW
    }
}
