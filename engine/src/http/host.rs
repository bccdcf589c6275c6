//! Rate-limits the HTTP client's requests to one host, over all its schemes and ports.
//!
//! A host *throttles* when it answers that we ask too often, as with status 429. All requests to it
//! then pause, and resume at a lower rate. The client gives up on a host that bans it or asks for
//! too long a pause, and on a port that never answers.

use super::error::{HttpError, HttpErrorKind};
use super::settings::HostLimits;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};

/// Requests are spaced further apart than the rate requires by this factor, since they arrive with
/// jitter.
const JITTER_MARGIN: f64 = 1.03;
/// Throttling never slows a host below this many requests a second.
const MIN_RATE: f64 = 0.1;
/// After this long without throttling, the rate of a slowed host is raised by a tenth.
const RECOVERY_INTERVAL: Duration = Duration::from_secs(30);
/// A port that has never answered is given up after this many attempts.
const MAX_SILENT_ATTEMPTS: u32 = 8;
/// The number of send times that are kept for estimating the rate that a host accepts.
const MAX_SEND_TIMES: usize = 4096;

/// Decides when the next request to one host may be sent.
pub(super) struct HostLimiter {
    name: String,
    limits: HostLimits,
    /// One permit for each request that may be in flight on this host.
    slots: Semaphore,
    /// Held by the request that goes next, so that requests go in order of arrival.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<HostState>,
}

/// The current rate of a host, and what its responses have shown so far.
struct HostState {
    /// Requests a second. This is below the configured rate after throttling.
    rate: f64,
    limiter: DefaultDirectRateLimiter,
    rate_set_at: Instant,
    paused_until: Instant,
    /// The times at which the latest requests were sent, since throttling last lowered the rate.
    send_times: VecDeque<Instant>,
    /// If set, no more requests are sent, and each fails with this error.
    given_up: Option<HttpError>,
    ports: HashMap<u16, PortStatus>,
}

/// Whether a port of the host has ever sent an HTTP response.
enum PortStatus {
    Replied,
    Silent { attempts: u32, last_error: HttpError },
}

/// Permission to send one request. The request counts as in flight until this is dropped.
pub(super) struct RequestPermit<'a> {
    pub sent_at: Instant,
    _slots: (SemaphorePermit<'a>, SemaphorePermit<'a>),
}

/// A rate limiter that spaces requests evenly, with no bursts.
fn limiter(rate: f64) -> DefaultDirectRateLimiter {
    let period = Duration::from_secs_f64(JITTER_MARGIN / rate).max(Duration::from_nanos(1));
    RateLimiter::direct(Quota::with_period(period).expect("the period is not zero"))
}

impl HostState {
    fn set_rate(&mut self, rate: f64) {
        self.rate = rate;
        self.rate_set_at = Instant::now();
        self.limiter = limiter(rate);
    }

    /// How long the next request has to wait. `None` means that it may go now, and it is then
    /// counted as sent. Also lets a lowered rate recover towards `max_rate`.
    fn try_send(&mut self, max_rate: f64) -> Option<Duration> {
        let now = Instant::now();
        if now < self.paused_until {
            return Some(self.paused_until - now);
        }
        if let Err(not_until) = self.limiter.check() {
            return Some(not_until.wait_time_from(self.limiter.clock().now()));
        }
        if self.rate < max_rate && now > self.rate_set_at.max(self.paused_until) + RECOVERY_INTERVAL
        {
            self.set_rate((self.rate * 1.1).min(max_rate));
            let _ = self.limiter.check();
        }
        if self.send_times.len() == MAX_SEND_TIMES {
            self.send_times.pop_front();
        }
        self.send_times.push_back(now);
        None
    }
}

impl HostLimiter {
    pub fn new(name: String, limits: HostLimits) -> Self {
        let now = Instant::now();
        Self {
            name,
            limits,
            slots: Semaphore::new(limits.in_flight.min(Semaphore::MAX_PERMITS)),
            turn: tokio::sync::Mutex::new(()),
            state: Mutex::new(HostState {
                rate: limits.rate,
                limiter: limiter(limits.rate),
                rate_set_at: now,
                paused_until: now,
                send_times: VecDeque::new(),
                given_up: None,
                ports: HashMap::new(),
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, HostState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails if the client has given up on the host or on `port`.
    fn check_not_given_up(&self, port: u16) -> Result<(), HttpError> {
        let state = self.state();
        match (&state.given_up, state.ports.get(&port)) {
            (Some(error), _)
            | (
                _,
                Some(PortStatus::Silent { attempts: MAX_SILENT_ATTEMPTS.., last_error: error }),
            ) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Waits until a request may be sent to `port`. The permit includes one of `global_slots`,
    /// which limit the requests in flight over all hosts.
    pub async fn acquire<'a>(
        &'a self,
        port: u16,
        global_slots: &'a Semaphore,
    ) -> Result<RequestPermit<'a>, HttpError> {
        let host_slot = self.slots.acquire().await.expect("never closed");
        let _turn = self.turn.lock().await;
        loop {
            self.check_not_given_up(port)?;
            let paused_until = self.state().paused_until;
            if paused_until > Instant::now() {
                sleep_until(paused_until).await;
            }
            let global_slot = global_slots.acquire().await.expect("never closed");
            let wait = self.state().try_send(self.limits.rate);
            match wait {
                Some(wait) => {
                    drop(global_slot);
                    sleep(wait).await;
                }
                None => {
                    return Ok(RequestPermit {
                        sent_at: Instant::now(),
                        _slots: (host_slot, global_slot),
                    });
                }
            }
        }
    }

    /// Records the outcome of an attempt on `port`: the `error`, or `None` if any HTTP response
    /// came.
    pub fn record_attempt(&self, port: u16, error: Option<&HttpError>) {
        let mut state = self.state();
        let status = match (error, state.ports.get(&port)) {
            (None, _) | (_, Some(PortStatus::Replied)) => PortStatus::Replied,
            (Some(error), Some(PortStatus::Silent { attempts, .. })) => {
                PortStatus::Silent { attempts: attempts + 1, last_error: error.clone() }
            }
            (Some(error), None) => PortStatus::Silent { attempts: 1, last_error: error.clone() },
        };
        state.ports.insert(port, status);
    }

    /// Handles a throttling response to the request that was sent at `sent_at`, and that had been
    /// throttled `times_throttled` times before. Returns the length of the pause.
    ///
    /// All requests to the host pause, for `retry_after` or else for an exponential backoff. They
    /// resume a little slower than the host has just accepted them. If the pause would exceed the
    /// limit, the client gives up on the host.
    pub fn throttle(
        &self,
        sent_at: Instant,
        retry_after: Option<Duration>,
        times_throttled: u32,
    ) -> Duration {
        let HostLimits { pause, max_pause, .. } = self.limits;
        let pause = retry_after
            .unwrap_or((pause * (1 << times_throttled.min(8))).min(max_pause.max(pause)));
        let mut state = self.state();
        if pause > max_pause {
            let name = &self.name;
            let seconds = pause.as_secs();
            let message = format!("{name} asked for a pause of {seconds} s, so it was left alone");
            state.given_up = Some(HttpError::new(HttpErrorKind::Throttled, message));
            return pause;
        }
        // Requests that were already under way when the rate was set tell nothing new.
        if sent_at >= state.rate_set_at {
            let window = pause.max(Duration::from_secs(1));
            let earlier = state.send_times.iter().filter(|&&at| at <= sent_at);
            // The throttled request itself was not accepted.
            let accepted = earlier.filter(|&&at| at + window > sent_at).count().saturating_sub(1);
            let safe_rate = 0.9 * accepted as f64 / window.as_secs_f64();
            let rate =
                if accepted == 0 { state.rate / 2.0 } else { safe_rate.min(0.8 * state.rate) };
            state.set_rate(rate.max(MIN_RATE.min(self.limits.rate)));
            state.send_times.clear();
        }
        state.paused_until = state.paused_until.max(Instant::now() + pause);
        pause
    }

    /// Records that the host has banned us, so that nothing more is sent to it. Returns the error
    /// that requests get from now on.
    pub fn ban(&self) -> HttpError {
        let message = format!("{} has banned this client (status 403)", self.name);
        self.state().given_up.insert(HttpError::new(HttpErrorKind::Throttled, message)).clone()
    }
}
