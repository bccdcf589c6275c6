//! `/sparql`: the SPARQL 1.1 Protocol, for queries.

use super::formats::{self, Parameters, reply, wants_page};
use super::guard::text;
use super::work::{self, Work};
use super::{Refusal, Shared, size};
use crate::query::EvaluationError;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::typed_iri;
use crate::rdf::write::write_quads;
use crate::sparql::{algebra, parse_query};
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use oxigraph::model::NamedNode;
use spargebra::Query;
use spargebra::algebra::QueryDataset;
use std::io;
use std::sync::Arc;

const FORMATS: [&str; 10] = [
    "SPARQL_Results_JSON",
    "SPARQL_Results_XML",
    "SPARQL_Results_CSV",
    "SPARQL_Results_TSV",
    "Turtle",
    "N-Triples",
    "RDF_XML",
    "JSON-LD",
    "N-Quads",
    "TriG",
];

fn read_only() -> Refusal {
    Refusal(
        StatusCode::FORBIDDEN,
        "this endpoint only reads, so updates such as INSERT and LOAD are not supported".into(),
    )
}

pub(super) fn parse(text: &str) -> Result<Query, Refusal> {
    let query = parse_query(text)
        .map_err(|error| Refusal::bad(format!("syntax error, {}", error.located(text))))?;
    size::check(&query).map_err(Refusal::too_expensive)?;
    match algebra::has_service(&query) {
        true => Err(Refusal::bad("SERVICE is not supported here")),
        false => Ok(query),
    }
}

impl Work {
    /// What `write_answer` fails with.
    pub fn refusal_of(&self, error: io::Error) -> Refusal {
        match error.downcast::<EvaluationError>() {
            Ok(error) => self.refusal(error),
            Err(error) => Refusal::bad(error),
        }
    }
}

/// The protocol's graphs take the place of the query's own.
fn with_dataset(mut query: Query, parameters: &Parameters) -> Result<Query, Refusal> {
    let graphs = |name: &str| {
        let iris = parameters.all(name).filter(|own| !own.is_empty()).map(typed_iri);
        iris.collect::<Result<Vec<_>, _>>()
            .map_err(|why| Refusal::bad(format!("{name} is not an IRI ({why})")))
    };
    let (default, named) = (graphs("default-graph-uri")?, graphs("named-graph-uri")?);
    let (Query::Select { dataset, .. }
    | Query::Construct { dataset, .. }
    | Query::Describe { dataset, .. }
    | Query::Ask { dataset, .. }) = &mut query;
    if !default.is_empty() || !named.is_empty() {
        *dataset = Some(QueryDataset { default, named: Some(named) });
    }
    Ok(query)
}

fn description(headers: &HeaderMap) -> Result<Response, Refusal> {
    let (media_type, syntax) = formats::for_triples(headers, None)?;
    let scheme = if text(headers, "x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let url = NamedNode::new(format!(
        "{scheme}://{}/sparql",
        text(headers, "host").unwrap_or("localhost")
    ))
    .map_err(Refusal::bad)?;
    let (mut quads, mut body) = (Quads::default(), Vec::new());
    quads.say(&url, "rdf:type", [expand("sd:Service")]);
    quads.say(&url, "sd:endpoint", [url.clone()]);
    quads.say(&url, "sd:supportedLanguage", [expand("sd:SPARQL11Query")]);
    quads.say(&url, "sd:feature", [expand("sd:UnionDefaultGraph")]);
    quads.say(
        &url,
        "sd:resultFormat",
        FORMATS.map(|own| NamedNode::new_unchecked(format!("http://www.w3.org/ns/formats/{own}"))),
    );
    write_quads(quads.into_quads().map(Ok), syntax, &mut body).map_err(Refusal::broken)?;
    Ok(reply(media_type, body))
}

/// An answer is sent only when it is whole, so that a status tells of any failure.
pub(super) async fn answer(
    service: Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let parameters = Parameters::new(&uri, &headers, &body, "application/sparql-query")?;
    let text = match parameters.one("query")? {
        _ if parameters.all("update").next().is_some() => return Err(read_only()),
        None if method == Method::POST => return Err(Refusal::bad("there is no `query`")),
        None if wants_page(&headers) => return Ok(Redirect::to("editor").into_response()),
        None => return description(&headers),
        Some(text) => Arc::<str>::from(text),
    };
    work::run_query(&service, &text.clone(), move |work| {
        let query = with_dataset(parse(&text)?, &parameters)?;
        let gives_triples = algebra::gives_triples(&query);
        let ((media_type, format), mut body) = (
            formats::for_answer(gives_triples, &headers, parameters.all("format").next())?,
            Vec::new(),
        );
        work.evaluation()
            .write_answer(query, format, &mut body)
            .map_err(|error| work.refusal_of(error))?;
        Ok(reply(media_type, body))
    })
    .await
}
