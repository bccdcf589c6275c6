//! Finds out, with a trivial query, at which URL and by which method an endpoint answers.

use super::Endpoint;
use crate::http::{Request, RequestError, Response, Retries, may_carry_credentials};
use crate::source::failure::{Failure, FailureKind};
use crate::source::record::{Note, Record};
use crate::source::refusal;
use crate::system::fingerprint;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use url::{Url, form_urlencoded};

const ACCEPT: &str = "application/sparql-results+json, application/sparql-results+xml;q=0.9";
/// Queries that cost a server nothing. The second is for those that refuse the first.
const TRIVIAL: [&str; 2] = ["ASK {}", "SELECT * WHERE { ?s ?p ?o } LIMIT 1"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Method {
    Get,
    Form,
    Direct,
}

/// What the first trivial query showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Route {
    /// After any permanent redirects.
    pub url: Url,
    pub method: Method,
    pub trivial: String,
    pub server: Option<String>,
}

pub(super) fn request(
    url: &Url,
    method: Method,
    query: &str,
    timeout: Option<Duration>,
) -> Request {
    let mut request = Request::get(url.clone(), ACCEPT);
    request.timeout = timeout;
    match method {
        Method::Get => request.parameter = Some(("query", query.into())),
        Method::Form => {
            let form = form_urlencoded::Serializer::new(String::new())
                .append_pair("query", query)
                .finish();
            request.body = Some((Request::form_type(query), form));
        }
        Method::Direct => {
            let media_type = if query.is_ascii() {
                "application/sparql-query"
            } else {
                "application/sparql-query; charset=UTF-8"
            };
            request.body = Some((media_type, query.into()))
        }
    }
    request
}

/// The endpoint's URL in that of a request to it.
pub fn without_query(url: &Url) -> Url {
    without_parameters(url, &["query"])
}

pub(super) fn without_parameters(url: &Url, names: &[&str]) -> Url {
    let mut bare = url.clone();
    bare.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(key, _)| !names.contains(&&**key)));
    if bare.query() == Some("") {
        bare.set_query(None);
    }
    bare
}

/// Whether the same query may fare better by another method.
pub(super) fn may_be_the_method(failure: &Failure) -> bool {
    matches!(
        failure.kind,
        FailureKind::Unsupported | FailureKind::Html | FailureKind::Malformed | FailureKind::Cut
    ) || failure.kind == FailureKind::HttpStatus && matches!(failure.status, Some(403..=502))
}

impl Endpoint {
    pub(super) async fn route(&self, timeout: Option<Duration>) -> Result<&Route, Failure> {
        let find = async || {
            let fetch = async {
                let route = self.within_budget(self.discover(timeout)).await?;
                Ok(Record {
                    note: Note::default(),
                    body: serde_json::to_vec(&route).unwrap_or_default(),
                })
            };
            let key = fingerprint(&[self.url.as_str()]);
            let record = self.sources.journal.once(key, fetch, |_| false).await?;
            serde_json::from_slice(&record.body)
                .map_err(|e| Failure::new(FailureKind::Malformed, e.to_string()))
        };
        self.route.get_or_init(find).await.as_ref().map_err(Failure::clone)
    }

    /// Finds a method that works. A dead endpoint costs at most a dozen requests.
    pub(super) async fn discover(&self, timeout: Option<Duration>) -> Result<Route, Failure> {
        let mut most_telling: Option<Failure> = None;
        // Once a fault has outlasted its retries, each other way gets one try.
        let (mut retries, mut cost) = (Retries::default(), 0);
        for trivial in TRIVIAL {
            for method in [Method::Get, Method::Form, Method::Direct] {
                let before = self.caller.requests();
                let request = Request { retries, ..request(&self.url, method, trivial, timeout) };
                let failure = match self.try_request(request, method, trivial).await {
                    Ok(route) => return Ok(route),
                    Err(failure) => failure,
                };
                cost = cost.max(self.caller.requests() - before).max(5);
                if failure.may_pass() {
                    (retries.times, cost) = (Some(0), 1);
                }
                let go_on = may_be_the_method(&failure) && self.caller.requests() + cost <= 12;
                let failure = match most_telling.take() {
                    Some(first) if first.status != Some(405) => first,
                    _ => failure,
                };
                if !go_on {
                    return Err(failure);
                }
                most_telling = Some(failure);
            }
            if most_telling
                .as_ref()
                .is_some_and(|f| f.kind != FailureKind::Unsupported && !f.may_pass())
            {
                break;
            }
        }
        Err(most_telling.expect("every try has failed"))
    }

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
        let judge = |response: &Response| {
            refusal::judge(response, trivial)?;
            self.learnt().pace.note(response.latency);
            let moved = without_query(&response.url);
            // Where credentials must not follow, each request takes the old way, and loses them.
            let is_safe = may_carry_credentials(url, &moved) && !self.sources.client.has_login(url);
            Ok(Route {
                url: if response.moved_for_good && is_safe { moved } else { url.clone() },
                method,
                trivial: trivial.into(),
                server: response.header("server").map(String::from),
            })
        };
        self.sources.client.send(&request, &self.caller, judge).await
    }

    pub(super) async fn method_for_post(&self, route: &Route) -> Method {
        for method in [Method::Form, Method::Direct] {
            if self.try_route(&route.url, method, &route.trivial, None).await.is_ok() {
                return method;
            }
        }
        Method::Get
    }
}
