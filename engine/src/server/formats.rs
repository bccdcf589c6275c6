//! What a request sends, and in which format it wants its answer.

use super::Refusal;
use super::guard::text;
use crate::query::Format;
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

/// The first is the default.
const FOR_ROWS: [&str; 7] = [
    "application/sparql-results+json",
    "application/sparql-results+xml",
    "text/csv",
    "text/tab-separated-values",
    "application/json",
    "text/xml",
    "application/xml",
];
const FOR_TRIPLES: [&str; 11] = [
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

/// Those of the URL, and of a form.
pub(super) struct Parameters(Vec<(String, String)>);

/// That of the body, without its parameters.
pub(super) fn media_type(headers: &HeaderMap) -> String {
    text(headers, "content-type")
        .unwrap_or_default()
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

pub(super) fn wants_page(headers: &HeaderMap) -> bool {
    text(headers, "accept").is_some_and(|own| own.starts_with("text/html"))
}

impl Parameters {
    /// A body of the type `raw` is the parameter `query`.
    pub fn new(uri: &Uri, headers: &HeaderMap, body: &Bytes, raw: &str) -> Result<Self, Refusal> {
        let mut all = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect_vec();
        let text = || {
            String::from_utf8(body.to_vec()).map_err(|_| Refusal::bad("the body is not in UTF-8"))
        };
        match media_type(headers).as_str() {
            _ if body.is_empty() => {}
            "application/x-www-form-urlencoded" => {
                all.extend(form_urlencoded::parse(body).into_owned())
            }
            "application/sparql-update" => all.push(("update".into(), String::new())),
            own if own == raw => all.push(("query".into(), text()?)),
            _ => {
                return Err(Refusal(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    format!("the body has to be a form or {raw}"),
                ));
            }
        }
        Ok(Self(all))
    }

    pub fn of(uri: &Uri) -> Result<Self, Refusal> {
        Self::new(uri, &HeaderMap::new(), &Bytes::new(), "")
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |own| own.0 == name).map(|own| own.1.as_str())
    }

    pub fn one<'a>(&'a self, name: &'a str) -> Result<Option<&'a str>, Refusal> {
        self.all(name)
            .at_most_one()
            .map_err(|_| Refusal::bad(format!("the parameter `{name}` is given twice")))
    }
}

/// The media type to offer among `offers`. `name` is a format's extension, and wins.
fn choose<T: PartialEq>(
    offers: &[&'static str],
    headers: &HeaderMap,
    name: Option<T>,
    read: impl Fn(&str) -> Option<T>,
) -> Result<(&'static str, T), Refusal> {
    // A range matches only what has its parameters, and clients add such as `charset`.
    let bare = |range: &str| {
        range
            .split(';')
            .map(str::trim)
            .filter(|own| !own.contains('=') || own.starts_with("q="))
            .join(";")
    };
    let accept = text(headers, "accept")
        .and_then(|own| own.split(',').map(bare).join(",").parse::<Accept>().ok());
    let chosen = match (name, accept.filter(|own| own.media_types().next().is_some())) {
        (name @ Some(_), _) => offers.iter().position(|own| read(own) == name),
        (None, None) => Some(0),
        (None, Some(accept)) => {
            let types = offers.iter().filter_map(|own| MediaType::parse(own).ok()).collect_vec();
            accept.negotiate(&types).and_then(|best| types.iter().position(|own| own == best))
        }
    };
    let refusal = || {
        Refusal(
            StatusCode::NOT_ACCEPTABLE,
            format!("this answer can be had as {}", offers.join(", ")),
        )
    };
    chosen.and_then(|at| Some((offers[at], read(offers[at])?))).ok_or_else(refusal)
}

pub(super) fn for_triples(
    headers: &HeaderMap,
    name: Option<&str>,
) -> Result<(&'static str, RdfFormat), Refusal> {
    let name = name.and_then(|own| syntax_named(own).or(RdfFormat::from_media_type(own)));
    choose(&FOR_TRIPLES, headers, name, RdfFormat::from_media_type)
}

pub(super) fn for_answer(
    gives_triples: bool,
    headers: &HeaderMap,
    name: Option<&str>,
) -> Result<(&'static str, Format), Refusal> {
    if gives_triples {
        return for_triples(headers, name)
            .map(|(media_type, syntax)| (media_type, Format::Rdf(syntax)));
    }
    let name = name.and_then(|own| {
        QueryResultsFormat::from_extension(own).or(QueryResultsFormat::from_media_type(own))
    });
    choose(&FOR_ROWS, headers, name, QueryResultsFormat::from_media_type)
        .map(|(media_type, own)| (media_type, Format::Solutions(own)))
}

pub(super) fn reply(media_type: &str, body: impl Into<Bytes>) -> Response {
    let charset = if media_type.starts_with("text/") { "; charset=utf-8" } else { "" };
    match super::connections::hold(body.into()) {
        Some(body) => {
            ([(header::CONTENT_TYPE, format!("{media_type}{charset}"))], body).into_response()
        }
        None => {
            let why = "too many large answers are waiting to be read; try again later\n";
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "30")], why).into_response()
        }
    }
}
