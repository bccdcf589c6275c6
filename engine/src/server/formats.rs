//! Reads the parameters and headers of a request to the server, chooses the format of the response
//! by content negotiation, and builds the response.

use super::connections::count_until_sent;
use super::error::ErrorResponse;
use crate::query::AnswerFormat;
use crate::rdf::write::syntax_named;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use headers_accept::Accept;
use itertools::Itertools;
use mediatype::MediaType;
use oxigraph::io::RdfFormat;
use oxigraph::sparql::results::QueryResultsFormat;
use url::form_urlencoded;

/// The media types for the result of a `SELECT` or an `ASK`. The first is the default.
const SOLUTION_MEDIA_TYPES: [&str; 7] = [
    "application/sparql-results+json",
    "application/sparql-results+xml",
    "text/csv",
    "text/tab-separated-values",
    "application/json",
    "text/xml",
    "application/xml",
];
/// The media types for triples. The first is the default.
const RDF_MEDIA_TYPES: [&str; 11] = [
    "text/turtle",
    "application/n-triples",
    "application/rdf+xml",
    "application/ld+json",
    "application/n-quads",
    "application/trig",
    "text/n3",
    "application/json",
    "application/xml",
    "application/x-turtle",
    "text/plain",
];

/// The names and values of a request's parameters, from its URL and from a form in its body.
pub(super) struct Parameters(Vec<(String, String)>);

/// The media type of the request's body, in lower case and without its parameters.
pub(super) fn content_type(headers: &HeaderMap) -> String {
    header_text(headers, "content-type")
        .unwrap_or_default()
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

/// Whether the request prefers HTML, as a browser's does.
pub(super) fn accepts_html(headers: &HeaderMap) -> bool {
    header_text(headers, "accept").is_some_and(|accept| accept.starts_with("text/html"))
}

impl Parameters {
    /// Reads the parameters of the URL and the body. A body of the type `query_media_type` becomes
    /// the parameter `query`, and a SPARQL update becomes an empty `update`.
    pub fn new(
        uri: &Uri,
        headers: &HeaderMap,
        body: &Bytes,
        query_media_type: &str,
    ) -> Result<Self, ErrorResponse> {
        let mut pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect_vec();
        let text = || {
            String::from_utf8(body.to_vec())
                .map_err(|_| ErrorResponse::bad_request("the body is not in UTF-8"))
        };
        match content_type(headers).as_str() {
            _ if body.is_empty() => {}
            "application/x-www-form-urlencoded" => {
                pairs.extend(form_urlencoded::parse(body).into_owned())
            }
            "application/sparql-update" => pairs.push(("update".into(), String::new())),
            media_type if media_type == query_media_type => pairs.push(("query".into(), text()?)),
            _ => {
                return Err(ErrorResponse::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    format!("the body has to be a form or {query_media_type}"),
                ));
            }
        }
        Ok(Self(pairs))
    }

    /// Reads the parameters of the URL alone.
    pub fn of_url(uri: &Uri) -> Result<Self, ErrorResponse> {
        Self::new(uri, &HeaderMap::new(), &Bytes::new(), "")
    }

    /// All the values of the parameter `name`.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The value of the parameter `name`, if it is given. Fails if it is given twice.
    pub fn one<'a>(&'a self, name: &'a str) -> Result<Option<&'a str>, ErrorResponse> {
        self.all(name).at_most_one().map_err(|_| {
            ErrorResponse::bad_request(format!("the parameter `{name}` is given twice"))
        })
    }
}

/// Chooses one of the media types `offers`, and returns it with its format. A `requested` format
/// takes precedence over the `Accept` header.
fn negotiate_among<T: PartialEq>(
    offers: &[&'static str],
    headers: &HeaderMap,
    requested: Option<T>,
    format_of: impl Fn(&str) -> Option<T>,
) -> Result<(&'static str, T), ErrorResponse> {
    // A media range with parameters matches only a type that has them, and clients add some, such
    // as `charset`.
    let without_parameters = |range: &str| {
        range
            .split(';')
            .map(str::trim)
            .filter(|part| !part.contains('=') || part.starts_with("q="))
            .join(";")
    };
    let accept = header_text(headers, "accept").and_then(|accept| {
        accept.split(',').map(without_parameters).join(",").parse::<Accept>().ok()
    });
    let chosen = match (requested, accept.filter(|accept| accept.media_types().next().is_some())) {
        (requested @ Some(_), _) => offers.iter().position(|offer| format_of(offer) == requested),
        (None, None) => Some(0),
        (None, Some(accept)) => {
            let types =
                offers.iter().filter_map(|offer| MediaType::parse(offer).ok()).collect_vec();
            accept.negotiate(&types).and_then(|best| types.iter().position(|offer| offer == best))
        }
    };
    let not_acceptable = || {
        ErrorResponse::new(
            StatusCode::NOT_ACCEPTABLE,
            format!("this answer can be had as {}", offers.join(", ")),
        )
    };
    chosen
        .and_then(|index| Some((offers[index], format_of(offers[index])?)))
        .ok_or_else(not_acceptable)
}

/// Chooses the media type and the syntax for triples. `name` is the request's parameter `format`, a
/// file extension or a media type.
pub(super) fn negotiate_rdf(
    headers: &HeaderMap,
    name: Option<&str>,
) -> Result<(&'static str, RdfFormat), ErrorResponse> {
    let name = name.and_then(|name| syntax_named(name).or(RdfFormat::from_media_type(name)));
    negotiate_among(&RDF_MEDIA_TYPES, headers, name, RdfFormat::from_media_type)
}

/// Like [`negotiate_rdf`], for the result of a query, which is triples or solutions.
pub(super) fn negotiate_result(
    gives_triples: bool,
    headers: &HeaderMap,
    name: Option<&str>,
) -> Result<(&'static str, AnswerFormat), ErrorResponse> {
    if gives_triples {
        return negotiate_rdf(headers, name)
            .map(|(media_type, syntax)| (media_type, AnswerFormat::Rdf(syntax)));
    }
    let name = name.and_then(|name| {
        QueryResultsFormat::from_extension(name).or(QueryResultsFormat::from_media_type(name))
    });
    negotiate_among(&SOLUTION_MEDIA_TYPES, headers, name, QueryResultsFormat::from_media_type)
        .map(|(media_type, format)| (media_type, AnswerFormat::Solutions(format)))
}

/// A 200 response with `body`, or a 503 if too many large responses are waiting to be read.
pub(super) fn ok_response(media_type: &str, body: impl Into<Bytes>) -> Response {
    let charset = if media_type.starts_with("text/") { "; charset=utf-8" } else { "" };
    match count_until_sent(body.into()) {
        Some(body) => {
            ([(header::CONTENT_TYPE, format!("{media_type}{charset}"))], body).into_response()
        }
        None => {
            let reason = "too many large answers are waiting to be read; try again later\n";
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "30")], reason).into_response()
        }
    }
}

/// The value of the header `name`. `None` if it is absent, or is not visible ASCII.
pub(super) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
