//! Tells which answers took so long that a server may have ended them without a word.

use std::time::Duration;

/// An answer that takes this much longer than the quickest was work for the server.
const SLOW: Duration = Duration::from_millis(200);
/// Time limits begin at a second, so no more than this is put down to the network.
const MAX_ROUND_TRIP: Duration = Duration::from_millis(700);

/// The time that an endpoint takes when it has no work.
#[derive(Default)]
pub(super) struct Pace {
    quickest: Option<Duration>,
    is_settled: bool,
}

impl Pace {
    /// Notes the answer to a trivial query.
    pub fn note(&mut self, latency: Duration) {
        self.quickest = Some(self.quickest.unwrap_or(MAX_ROUND_TRIP).min(latency));
    }

    /// True once, if the first answer was slow: that may be a handshake, or a server that wakes up.
    pub fn wants_another(&mut self) -> bool {
        !std::mem::replace(&mut self.is_settled, true) && self.quickest > Some(SLOW)
    }

    pub fn may_be_cut(&self, latency: Duration) -> bool {
        latency > self.quickest.unwrap_or_default() + SLOW
    }
}
