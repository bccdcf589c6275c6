//! Finds out, with a trivial query, an endpoint's *route*: the URL and the HTTP method by which it
//! answers.

use super::connection::Endpoint;
use super::route::{Method, Route, may_be_wrong_method, request, without_query};
use crate::http::{Request, RequestError, Response, Retries, may_carry_credentials};
use crate::source::failure::{Failure, FailureKind};
use crate::source::record::{Record, ResponseMetadata};
use crate::source::validate::validate;
use crate::system::fingerprint;
use std::time::Duration;
use url::Url;

/// The most requests that discovery sends to a dead endpoint.
const MAX_REQUESTS: u64 = 12;
/// Queries that cost a server nothing. The second is for servers that refuse the first.
const TRIVIAL_QUERIES: [&str; 2] = ["ASK {}", "SELECT * WHERE { ?s ?p ?o } LIMIT 1"];

impl Endpoint {
    /// The endpoint's route. The first call takes it from the journal, or discovers it.
    pub(super) async fn route(&self, timeout: Option<Duration>) -> Result<&Route, Failure> {
        let find = async || {
            let fetch = async {
                let route = self.within_budget(self.discover(timeout)).await?;
                Ok(Record {
                    metadata: ResponseMetadata::default(),
                    body: serde_json::to_vec(&route).unwrap_or_default(),
                })
            };
            let key = fingerprint(&[self.url.as_str()]);
            let record = self.sources.journal.get_or_fetch(key, fetch, |_| false).await?;
            serde_json::from_slice(&record.body)
                .map_err(|error| Failure::new(FailureKind::Malformed, error.to_string()))
        };
        self.route.get_or_init(find).await.as_ref().map_err(Failure::clone)
    }

    /// Tries each trivial query by each method until one works, within [`MAX_REQUESTS`]. If none
    /// does, the failure is the first one that is not a mere "method not allowed".
    pub(super) async fn discover(&self, timeout: Option<Duration>) -> Result<Route, Failure> {
        let mut first_failure: Option<Failure> = None;
        // Once a transient error has outlasted its retries, each other method gets one try.
        let mut retries = Retries::default();
        // The number of requests that the next try may take, with its retries and redirects.
        let mut next_cost = 0;
        for trivial in TRIVIAL_QUERIES {
            for method in [Method::Get, Method::Form, Method::Direct] {
                let requests_before = self.caller.requests();
                let request = Request { retries, ..request(&self.url, method, trivial, timeout) };
                let failure = match self.try_request(request, method, trivial).await {
                    Ok(route) => return Ok(route),
                    Err(failure) => failure,
                };
                next_cost = next_cost.max(self.caller.requests() - requests_before).max(5);
                if failure.is_transient() {
                    retries.times = Some(0);
                    next_cost = 1;
                }
                let should_continue = may_be_wrong_method(&failure)
                    && self.caller.requests() + next_cost <= MAX_REQUESTS;
                let failure = match first_failure.take() {
                    Some(first) if first.status != Some(405) => first,
                    _ => failure,
                };
                if !should_continue {
                    return Err(failure);
                }
                first_failure = Some(failure);
            }
            if first_failure.as_ref().is_some_and(|failure| {
                failure.kind != FailureKind::Unsupported && !failure.is_transient()
            }) {
                break;
            }
        }
        Err(first_failure.expect("every try has failed"))
    }

    /// Sends the query `trivial` to `url` by `method`, and returns the route if it is answered.
    pub(super) async fn try_route(
        &self,
        url: &Url,
        method: Method,
        trivial: &str,
        timeout: Option<Duration>,
    ) -> Result<Route, Failure> {
        self.try_request(request(url, method, trivial, timeout), method, trivial).await
    }

    async fn try_request(
        &self,
        mut request: Request,
        method: Method,
        trivial: &str,
    ) -> Result<Route, Failure> {
        let url = &request.url.clone();
        request.max_bytes = Some(1 << 20);
        let to_route = |response: &Response| {
            validate(response, trivial)?;
            self.observations().baseline.record(response.latency);
            let moved = without_query(&response.url);
            // If credentials must not follow the redirect, the old URL is kept, so that each
            // request is redirected and loses them on the way.
            let is_safe = may_carry_credentials(url, &moved) && !self.sources.client.has_login(url);
            Ok(Route {
                url: if response.moved_permanently && is_safe { moved } else { url.clone() },
                method,
                trivial: trivial.into(),
                server: response.header("server").map(String::from),
            })
        };
        self.sources.client.send(&request, &self.caller, to_route).await
    }

    /// The first kind of POST by which the endpoint answers a trivial query, or else GET.
    pub(super) async fn method_for_post(&self, route: &Route) -> Method {
        for method in [Method::Form, Method::Direct] {
            if self.try_route(&route.url, method, &route.trivial, None).await.is_ok() {
                return method;
            }
        }
        Method::Get
    }
}
