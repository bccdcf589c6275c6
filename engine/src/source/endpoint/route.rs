//! An endpoint's *route*, which is the URL and the HTTP method by which it answers, and the
//! requests of the SPARQL protocol for each method.

use crate::http::Request;
use crate::source::failure::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use url::{Url, form_urlencoded};

const ACCEPT: &str = "application/sparql-results+json, application/sparql-results+xml;q=0.9";

/// The three ways in which the SPARQL protocol sends a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Method {
    Get,
    /// POST with a URL-encoded form.
    Form,
    /// POST with the query as the body.
    Direct,
}

/// How an endpoint answered its first trivial query. The journal records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Route {
    /// The endpoint's URL after any permanent redirects.
    pub url: Url,
    pub method: Method,
    /// The trivial query that was answered. It is sent again to check that the endpoint is alive.
    pub trivial: String,
    /// The `Server` header.
    pub server: Option<String>,
}

/// The request that sends `query` to `url` by `method`.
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
            request.body = Some((Request::form_content_type(query), form));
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

/// `url` without its `query` parameter: the endpoint's URL, given that of a request to it.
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

/// Whether the query that met `failure` may succeed by another method.
pub(super) fn may_be_wrong_method(failure: &Failure) -> bool {
    matches!(
        failure.kind,
        FailureKind::Unsupported | FailureKind::Html | FailureKind::Malformed | FailureKind::Cut
    ) || failure.kind == FailureKind::HttpStatus && matches!(failure.status, Some(403..=502))
}
