//! The state that the HTTP client keeps across a series of related requests, such as all those for
//! one endpoint.

use super::message::Response;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::Instant;
use url::Url;

/// The sender of a series of requests. It counts them, and can space them out or limit their total
/// time.
#[derive(Debug, Default)]
pub struct Caller {
    pub(super) requests: AtomicU64,
    /// Whether a retry has succeeded. The server's errors are then known to be transient, and get
    /// more retries.
    pub(super) is_flaky: AtomicBool,
    /// The least time between the starts of two requests.
    pub(super) spacing: Option<Duration>,
    /// The time at which the latest request was sent. Only kept if there is a `spacing`.
    pub(super) last_sent: tokio::sync::Mutex<Option<Instant>>,
    /// Only present for a caller with a time budget.
    budget: Option<Mutex<BudgetState>>,
}

/// The remaining time of a caller with a time budget, and the latest response that it got.
#[derive(Debug)]
struct BudgetState {
    time_left: Duration,
    last_reply: Option<ResponseInfo>,
}

/// The facts about a response that an availability check reports.
#[derive(Clone, Debug)]
pub struct ResponseInfo {
    /// The URL that answered, after any redirects.
    pub url: Url,
    /// Whether every redirect on the way was permanent (301 or 308). True if there was none.
    pub moved_permanently: bool,
    /// The `Server` header.
    pub server: Option<String>,
    /// The time from sending the request to the end of the body.
    pub latency: Duration,
}

impl Caller {
    /// A caller with no time budget, whose requests start at least `spacing` apart.
    pub fn new(spacing: Option<Duration>) -> Self {
        Self { spacing, ..Self::default() }
    }

    /// A caller that may spend `time` in total on its requests and the pauses between them, and
    /// that remembers its latest response. Time spent queueing for a host is not counted.
    pub fn with_time_budget(time: Duration) -> Self {
        Self {
            budget: Some(BudgetState { time_left: time, last_reply: None }.into()),
            ..Self::default()
        }
    }

    /// The number of requests sent so far, including retries and redirects.
    pub fn requests(&self) -> u64 {
        self.requests.load(Ordering::Relaxed)
    }

    fn budget(&self) -> Option<MutexGuard<'_, BudgetState>> {
        Some(self.budget.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The latest response. `None` if there was none, or if the caller has no time budget.
    pub fn last_response(&self) -> Option<ResponseInfo> {
        self.budget()?.last_reply.clone()
    }

    /// The rest of the time budget, or `Duration::MAX` if there is no budget.
    pub(super) fn time_left(&self) -> Duration {
        self.budget().map_or(Duration::MAX, |budget| budget.time_left)
    }

    /// Subtracts `time` from the time budget. Returns whether any time is left, which is always so
    /// without a budget.
    pub(super) fn spend(&self, time: Duration) -> bool {
        self.budget().is_none_or(|mut budget| {
            budget.time_left = budget.time_left.saturating_sub(time);
            !budget.time_left.is_zero()
        })
    }

    /// Remembers `response` for [`last_response`](Self::last_response).
    pub(super) fn record_response(&self, response: &Response) {
        if let Some(mut budget) = self.budget() {
            budget.last_reply = Some(ResponseInfo {
                url: response.url.clone(),
                moved_permanently: response.moved_permanently,
                server: response.header("server").map(String::from),
                latency: response.latency,
            });
        }
    }
}
