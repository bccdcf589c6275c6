//! Checks whether an endpoint or a file is online, for a catalog's status checks. A *probe* costs
//! the server little, and ends within a bounded time.

use super::connection::Endpoint;
use super::route::{Route, without_query};
use crate::http::{Caller, Request, Response, ResponseInfo, take_secret_parameters};
use crate::rdf::read::{is_archive, looks_like_rdf};
use crate::source::address::{Address, endpoint_url};
use crate::source::documents::RDF_ACCEPT;
use crate::source::failure::{Failure, FailureKind};
use crate::source::locator::DocumentLocation;
use crate::source::results::is_web_page;
use crate::source::sources::Sources;
use std::sync::Arc;
use url::Url;

/// A probe's time for all its requests, retries and pauses, as a multiple of the request time-out.
const TIMEOUT_FACTOR: f64 = 1.5;
const ANY_TRIPLE: &str = "SELECT ?s WHERE { ?s ?p ?o } LIMIT 1";
const ANY_QUAD: &str = "SELECT ?s WHERE { GRAPH ?g { ?s ?p ?o } } LIMIT 1";

/// The outcome of one status check.
#[derive(Debug, Default)]
pub struct Probe {
    /// The reason why the source is not online. `None` if it is.
    pub failure: Option<Failure>,
    /// The HTTP reply that held the first answer, or else the last reply.
    pub reply: Option<ResponseInfo>,
    /// No request was sent, because the host had asked for a long pause.
    pub was_not_asked: bool,
    /// The endpoint said that it has no triple in any graph.
    pub is_empty: bool,
    /// The endpoint's new URL, if it redirects there permanently.
    pub moved_to: Option<Url>,
}

impl Probe {
    fn failed(failure: Failure, caller: &Caller) -> Self {
        Self {
            was_not_asked: failure.kind == FailureKind::Throttled && caller.requests() == 0,
            failure: Some(failure),
            reply: caller.last_response(),
            ..Self::default()
        }
    }
}

impl Sources {
    /// Checks an endpoint, or a file that is queried like one. Nothing goes into the journal.
    pub async fn probe(self: &Arc<Self>, address: &Address) -> Probe {
        match endpoint_url(&address.url) {
            Some(url) => Endpoint::new(self.clone(), url, self.probe_caller(), None).probe().await,
            None => self.probe_file(address, false).await,
        }
    }

    /// Checks a file. If nothing declares it to be RDF, its start has to look like
    /// RDF.
    pub async fn probe_file(&self, address: &Address, is_doubtful: bool) -> Probe {
        let caller = self.probe_caller();
        match self.check_file(address, is_doubtful, &caller).await {
            Ok(()) => Probe { reply: caller.last_response(), ..Probe::default() },
            Err(failure) => Probe::failed(failure, &caller),
        }
    }

    /// An HTTP caller that has a probe's time, and remembers its last reply.
    fn probe_caller(&self) -> Caller {
        Caller::with_time_budget(self.client.settings().timeout.mul_f64(TIMEOUT_FACTOR))
    }

    /// Succeeds if the file exists. Of a file on the web, only the start is fetched.
    async fn check_file(
        &self,
        address: &Address,
        is_doubtful: bool,
        caller: &Caller,
    ) -> Result<(), Failure> {
        let validate = |response: &Response| match response.status {
            200..300 if is_web_page(&response.body) => {
                Err(Failure::new(FailureKind::Html, "it is a web page, not RDF"))
            }
            200..300
                if is_doubtful
                    && !is_archive(&response.body)
                    && !looks_like_rdf(&response.body) =>
            {
                Err(Failure::new(FailureKind::Malformed, "it is not RDF"))
            }
            200..300 => Ok(()),
            _ => Err(response.status_error("").into()),
        };
        match self.locator.locate(&address.url, address.named_by)? {
            DocumentLocation::File(path) if !path.exists() => {
                Err(Failure::new(FailureKind::File, "there is no such file").with_status(404))
            }
            DocumentLocation::File(_) | DocumentLocation::Embedded(_) => Ok(()),
            DocumentLocation::Web(url) => {
                let request =
                    Request { max_bytes: Some(256 << 10), ..Request::get(url, RDF_ACCEPT) };
                self.client.send(&request, caller, validate).await
            }
        }
    }
}

impl Endpoint {
    async fn probe(&self) -> Probe {
        let route = match self.discover(None).await {
            // A gateway's time-out may be transient, and a trivial query can be sent again at no cost.
            Err(first) if first.kind == FailureKind::Timeout && first.status.is_some() => {
                self.discover(None).await.map_err(|_| first)
            }
            route => route,
        };
        let route = match route {
            Ok(route) => route,
            Err(failure) => return Probe::failed(failure, &self.caller),
        };
        let reply = self.caller.last_response();
        let mut moved_to = (reply.as_ref().filter(|reply| reply.moved_permanently))
            .map(|reply| without_query(&reply.url))
            .filter(|url| *url != without_query(&self.url));
        if let Some(url) = &mut moved_to {
            // The URL is written to the catalog, so it must not hold an API key.
            take_secret_parameters(url);
        }
        let is_empty = self.has_no_solution(&route, ANY_TRIPLE).await
            && self.has_no_solution(&route, ANY_QUAD).await;
        Probe { reply, is_empty, moved_to, ..Probe::default() }
    }

    /// Whether `query` succeeds and has no solution.
    async fn has_no_solution(&self, route: &Route, query: &str) -> bool {
        let answer = self.send(route, route.method, query, None).await;
        answer.is_ok_and(|(_, results)| results.rows.rows.is_empty())
    }
}
