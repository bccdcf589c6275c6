//! One host's gate. Every request to the host passes it, whichever URL names the host.

use super::error::{HttpError, HttpErrorKind};
use super::settings::Limits;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};

/// Requests leave a little further apart than the rate allows, since they arrive with jitter.
const MARGIN: f64 = 1.03;
/// Throttling never slows a host below this many requests a second.
const SLOWEST: f64 = 0.1;
/// After this long without throttling, a slowed host is asked a tenth faster.
const RECOVERY: Duration = Duration::from_secs(30);
/// A port that has never replied is given up after this many tries.
const SILENT_TRIES: u32 = 8;

pub(super) struct Host {
    name: String,
    limits: Limits,
    slots: Semaphore,
    /// Held by the request that goes next, so that they go in the order they came.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    rate: f64,
    limiter: DefaultDirectRateLimiter,
    rate_set_at: Instant,
    paused_until: Instant,
    /// When the latest requests left that the host did not throttle.
    admitted: VecDeque<Instant>,
    given_up: Option<HttpError>,
    ports: HashMap<u16, Port>,
}

enum Port {
    Replied,
    Silent(u32, HttpError),
}

/// Leave to send one request.
pub(super) struct Pass<'a> {
    pub sent_at: Instant,
    _slots: (SemaphorePermit<'a>, SemaphorePermit<'a>),
}

/// One request at a time, evenly spaced.
fn limiter(rate: f64) -> DefaultDirectRateLimiter {
    let period = Duration::from_secs_f64(MARGIN / rate).max(Duration::from_nanos(1));
    RateLimiter::direct(Quota::with_period(period).expect("the period is not zero"))
}

impl State {
    fn set_rate(&mut self, rate: f64) {
        (self.rate, self.rate_set_at) = (rate, Instant::now());
        self.limiter = limiter(rate);
    }

    /// How long the next request has to wait. If not at all, it is counted as sent.
    fn wait(&mut self, limit: f64) -> Option<Duration> {
        let now = Instant::now();
        if now < self.paused_until {
            return Some(self.paused_until - now);
        }
        if let Err(later) = self.limiter.check() {
            return Some(later.wait_time_from(self.limiter.clock().now()));
        }
        if self.rate < limit && now > self.rate_set_at.max(self.paused_until) + RECOVERY {
            self.set_rate((self.rate * 1.1).min(limit));
            let _ = self.limiter.check();
        }
        if self.admitted.len() == 4096 {
            self.admitted.pop_front();
        }
        self.admitted.push_back(now);
        None
    }
}

impl Host {
    pub fn new(name: String, limits: Limits) -> Self {
        let now = Instant::now();
        Self {
            name,
            limits,
            slots: Semaphore::new(limits.in_flight.min(Semaphore::MAX_PERMITS)),
            turn: tokio::sync::Mutex::new(()),
            state: Mutex::new(State {
                rate: limits.rate,
                limiter: limiter(limits.rate),
                rate_set_at: now,
                paused_until: now,
                admitted: VecDeque::new(),
                given_up: None,
                ports: HashMap::new(),
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check(&self, port: u16) -> Result<(), HttpError> {
        let state = self.state();
        match (&state.given_up, state.ports.get(&port)) {
            (Some(failure), _) | (_, Some(Port::Silent(SILENT_TRIES.., failure))) => {
                Err(failure.clone())
            }
            _ => Ok(()),
        }
    }

    /// Waits until a request may go to `port`. It also takes one of `all`, the run's slots.
    pub async fn enter<'a>(&'a self, port: u16, all: &'a Semaphore) -> Result<Pass<'a>, HttpError> {
        let slot = self.slots.acquire().await.expect("never closed");
        let _turn = self.turn.lock().await;
        loop {
            self.check(port)?;
            let paused_until = self.state().paused_until;
            if paused_until > Instant::now() {
                sleep_until(paused_until).await;
            }
            let shared = all.acquire().await.expect("never closed");
            let wait = self.state().wait(self.limits.rate);
            match wait {
                Some(wait) => {
                    drop(shared);
                    sleep(wait).await;
                }
                None => {
                    return Ok(Pass { sent_at: Instant::now(), _slots: (slot, shared) });
                }
            }
        }
    }

    /// Notes whether `port` gave any HTTP reply.
    pub fn note(&self, port: u16, silence: Option<&HttpError>) {
        let mut state = self.state();
        let known = match (silence, state.ports.get(&port)) {
            (None, _) | (_, Some(Port::Replied)) => Port::Replied,
            (Some(failure), Some(Port::Silent(tries, _))) => {
                Port::Silent(tries + 1, failure.clone())
            }
            (Some(failure), None) => Port::Silent(1, failure.clone()),
        };
        state.ports.insert(port, known);
    }

    /// The host throttled the request that left at `sent_at`, for the `nth` time (from 0).
    /// All its requests pause, and go on a little slower than those it has just admitted.
    /// Gives the pause.
    pub fn throttle(&self, sent_at: Instant, asked: Option<Duration>, nth: u32) -> Duration {
        let Limits { pause, max_pause, .. } = self.limits;
        let pause = asked.unwrap_or((pause * (1 << nth.min(8))).min(max_pause.max(pause)));
        let mut state = self.state();
        if pause > max_pause {
            let (name, seconds) = (&self.name, pause.as_secs());
            let message = format!("{name} asked for a pause of {seconds} s, so it was left alone");
            state.given_up = Some(HttpError::new(HttpErrorKind::Throttled, message));
            return pause;
        }
        // Requests that were already under way when the rate was set tell nothing new.
        if sent_at >= state.rate_set_at {
            let window = pause.max(Duration::from_secs(1));
            let earlier = state.admitted.iter().filter(|&&at| at <= sent_at);
            let admitted = earlier.filter(|&&at| at + window > sent_at).count().saturating_sub(1);
            let seen = 0.9 * admitted as f64 / window.as_secs_f64();
            let rate = if admitted == 0 { state.rate / 2.0 } else { seen.min(0.8 * state.rate) };
            state.set_rate(rate.max(SLOWEST.min(self.limits.rate)));
            state.admitted.clear();
        }
        state.paused_until = state.paused_until.max(Instant::now() + pause);
        pause
    }

    /// The host has banned us, so no more is sent to it.
    pub fn ban(&self) -> HttpError {
        let message = format!("{} has banned this client (status 403)", self.name);
        self.state().given_up.insert(HttpError::new(HttpErrorKind::Throttled, message)).clone()
    }
}
