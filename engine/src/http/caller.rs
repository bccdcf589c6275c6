//! On whose behalf requests are sent.

use super::message::Response;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::Instant;
use url::Url;

/// It counts its requests, and can space them or bound their time.
#[derive(Debug, Default)]
pub struct Caller {
    pub(super) requests: AtomicU64,
    /// A retry has succeeded, so this server's faults are known to pass.
    pub(super) is_flaky: AtomicBool,
    pub(super) spacing: Option<Duration>,
    pub(super) last_sent: tokio::sync::Mutex<Option<Instant>>,
    watch: Option<Mutex<Watch>>,
}

#[derive(Debug)]
struct Watch {
    time_left: Duration,
    last_reply: Option<Reply>,
}

/// What a response showed of its server.
#[derive(Clone, Debug)]
pub struct Reply {
    pub url: Url,
    /// Whether every redirect on the way said that the move is for good.
    pub moved_for_good: bool,
    pub server: Option<String>,
    /// From sending the request to the end of the body.
    pub latency: Duration,
}

impl Caller {
    pub fn new(spacing: Option<Duration>) -> Self {
        Self { spacing, ..Self::default() }
    }

    /// One that remembers its latest reply, and has `time` for its requests and the pauses
    /// between them. Waiting for its turn at a host costs it nothing.
    pub fn watching(time: Duration) -> Self {
        Self { watch: Some(Watch { time_left: time, last_reply: None }.into()), ..Self::default() }
    }

    /// Requests sent so far, with retries and redirects.
    pub fn requests(&self) -> u64 {
        self.requests.load(Ordering::Relaxed)
    }

    fn watch(&self) -> Option<MutexGuard<'_, Watch>> {
        Some(self.watch.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn last_reply(&self) -> Option<Reply> {
        self.watch()?.last_reply.clone()
    }

    pub(super) fn time_left(&self) -> Duration {
        self.watch().map_or(Duration::MAX, |watch| watch.time_left)
    }

    /// Takes `time` from what it has, and tells whether any is left.
    pub(super) fn spend(&self, time: Duration) -> bool {
        self.watch().is_none_or(|mut watch| {
            watch.time_left = watch.time_left.saturating_sub(time);
            !watch.time_left.is_zero()
        })
    }

    pub(super) fn note(&self, response: &Response) {
        if let Some(mut watch) = self.watch() {
            watch.last_reply = Some(Reply {
                url: response.url.clone(),
                moved_for_good: response.moved_for_good,
                server: response.header("server").map(String::from),
                latency: response.latency,
            });
        }
    }
}
