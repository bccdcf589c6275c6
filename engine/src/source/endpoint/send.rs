//! Sends one query to an endpoint and validates the response. It limits the queries in flight,
//! switches to POST for long queries, and gives up on an endpoint that has stopped answering.

use super::connection::Endpoint;
use super::route::{Method, Route, may_be_wrong_method, request};
use super::vendor::Vendor;
use crate::http::Response;
use crate::source::failure::{Failure, FailureKind};
use crate::source::record::{Record, ResponseMetadata};
use crate::source::results::Results;
use crate::source::validate::validate;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::{AcquireError, SemaphorePermit};
use tokio::time::Instant;
use url::form_urlencoded;

/// A query whose URL would be longer than this is sent by POST, if the endpoint takes that.
const MAX_URL_LENGTH: usize = 2000;

/// After this many failed queries in a row, a trivial one checks that the endpoint is alive.
const FAILURES_BEFORE_CHECK: u32 = 2;

/// After a time-out, queries go one at a time until this many have been answered quickly.
const QUICK_RESPONSES_TO_RECOVER: u32 = 16;

/// A response within this time counts as quick.
const QUICK_RESPONSE: Duration = Duration::from_millis(250);

impl Endpoint {
    /// Waits for a free slot, sends `query`, and updates the counts of time-outs and failures.
    /// Returns the response both as the journal records it and parsed.
    pub(super) async fn fetch(
        &self,
        route: &Route,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        let _slots = self.take_slots().await;
        Box::pin(self.check_alive(route)).await?;
        let started = Instant::now();
        let length = route.url.as_str().len()
            + form_urlencoded::byte_serialize(query.as_bytes()).map(str::len).sum::<usize>();
        let outcome = if route.method == Method::Get && length > MAX_URL_LENGTH {
            Box::pin(self.send_long(route, query, timeout)).await
        } else {
            match Box::pin(self.send(route, route.method, query, timeout)).await {
                Err(failure) if failure.status == Some(414) && route.method == Method::Get => {
                    Box::pin(self.send_long(route, query, timeout)).await
                }
                outcome => outcome,
            }
        };
        match &outcome {
            Err(failure) if failure.kind == FailureKind::Timeout => {
                self.quick_responses_needed.store(QUICK_RESPONSES_TO_RECOVER, Relaxed)
            }
            Ok(_) if started.elapsed() < QUICK_RESPONSE => {
                _ = self
                    .quick_responses_needed
                    .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            }
            _ => {}
        }
        let suggests_dead_server = outcome.as_ref().is_err_and(|failure| match failure.kind {
            FailureKind::Unsupported | FailureKind::Incomplete => false,
            FailureKind::TooLarge => failure.status.is_none(),
            _ => true,
        });
        let mut consecutive_failures = self.consecutive_failures.lock().await;
        *consecutive_failures = if suggests_dead_server { *consecutive_failures + 1 } else { 0 };
        outcome
    }

    /// Takes one slot. After a time-out it takes all, so that the server has only one query to work
    /// on.
    async fn take_slots(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        let slot = self.slots.acquire().await?;
        if self.quick_responses_needed.load(Relaxed) == 0 {
            return Ok(slot);
        }
        drop(slot);
        self.slots.acquire_many(self.slot_count).await
    }

    /// Fails if the endpoint has been given up. After several failures in a row, a trivial query
    /// decides whether to give it up.
    async fn check_alive(&self, route: &Route) -> Result<(), Failure> {
        let mut consecutive_failures = self.consecutive_failures.lock().await;
        if Vendor::from_header(route.server.as_deref()).is_none()
            && self.observations().baseline.should_measure_again()
        {
            // Measure the baseline latency again. If this fails, the next query shows the reason.
            let _ = self.try_route(&route.url, route.method, &route.trivial, None).await;
        }
        if *consecutive_failures >= FAILURES_BEFORE_CHECK && self.given_up.get().is_none() {
            match self.try_route(&route.url, route.method, &route.trivial, None).await {
                Ok(_) => *consecutive_failures = 0,
                Err(mut failure) => {
                    failure.message = format!("the endpoint stopped answering: {failure}");
                    // `Unsupported` would blame the queries that now fail without being sent.
                    if failure.kind == FailureKind::Unsupported {
                        failure.kind = FailureKind::HttpStatus;
                    }
                    let _ = self.given_up.set(failure);
                }
            }
        }
        self.given_up.get().cloned().map_or(Ok(()), Err)
    }

    /// Sends a query that is too long for a URL. The first such query finds out which method works.
    async fn send_long(
        &self,
        route: &Route,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        let mut first_outcome = None;
        let find_method = async || {
            let outcome = self.send(route, Method::Form, query, timeout).await;
            let method = match &outcome {
                Err(failure) if failure.status == Some(405) => Method::Get,
                Err(failure) if may_be_wrong_method(failure) => self.method_for_post(route).await,
                _ => Method::Form,
            };
            first_outcome = (method == Method::Form).then_some(outcome);
            method
        };
        let method = *self.long_query_method.get_or_init(find_method).await;
        match first_outcome {
            Some(outcome) => outcome,
            None => self.send(route, method, query, timeout).await,
        }
    }

    /// Sends `query` by `method`, and validates the response.
    pub(super) async fn send(
        &self,
        route: &Route,
        method: Method,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        tracing::debug!("{}: {query}", self.url);
        let to_record = |response: &Response| {
            let results = parse_blocking_if_large(&response.body, || validate(response, query))?;
            if results.is_boolean {
                return Err(Failure::new(
                    FailureKind::Malformed,
                    "it answers a SELECT with true or false",
                ));
            }
            let rows = results.rows.rows.len();
            let announced_cap =
                response.header("x-sparql-maxrows").and_then(|cap| cap.parse().ok());
            let metadata = ResponseMetadata {
                media_type: None,
                location: None,
                attempt: self.sources.journal.attempt,
                rows: Some((self.url.to_string(), rows)),
                may_be_cut: Vendor::from_header(route.server.as_deref()).is_none()
                    && self.observations().baseline.may_be_cut(response.latency),
                maybe_more: announced_cap.is_some_and(|cap: usize| rows >= cap)
                    || results.announced_rows.is_some_and(|total| total > rows),
            };
            let body = response.body.clone();
            Ok((Record { metadata, body }, results))
        };
        let request = request(&route.url, method, query, timeout);
        self.sources.client.send(&request, &self.caller, to_record).await
    }
}

/// Runs `parse`. If `body` is large, other tasks may move to another thread meanwhile.
pub(super) fn parse_blocking_if_large<T>(body: &[u8], parse: impl FnOnce() -> T) -> T {
    if body.len() > 1 << 20 { tokio::task::block_in_place(parse) } else { parse() }
}
