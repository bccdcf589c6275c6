//! Handles `/sparql`: the SPARQL 1.1 Protocol, for queries only.

use super::error::ErrorResponse;
use super::formats::{self, Parameters, accepts_html, header_text, ok_response};
use super::service::ServiceState;
use super::{query_size, worker};
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::parse_user_iri;
use crate::rdf::write::write_quads;
use crate::sparql::{algebra, parse_query};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use oxigraph::model::NamedNode;
use spargebra::Query;
use spargebra::algebra::QueryDataset;

use std::sync::Arc;

/// The formats that the service description lists, by their names in
/// `http://www.w3.org/ns/formats/`.
const RESULT_FORMATS: [&str; 10] = [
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

fn updates_forbidden() -> ErrorResponse {
    ErrorResponse::new(
        StatusCode::FORBIDDEN,
        "this endpoint only reads, so updates such as INSERT and LOAD are not supported".into(),
    )
}

/// Parses a client's query. Fails if it is too large, or has a `SERVICE`.
pub(super) fn parse(text: &str) -> Result<Query, ErrorResponse> {
    let query = parse_query(text).map_err(|error| {
        ErrorResponse::bad_request(format!("syntax error, {}", error.message_with_line(text)))
    })?;
    query_size::check(&query).map_err(ErrorResponse::too_expensive)?;
    match algebra::has_service(&query) {
        true => Err(ErrorResponse::bad_request("SERVICE is not supported here")),
        false => Ok(query),
    }
}

/// Replaces the query's dataset with that of `default-graph-uri` and `named-graph-uri`, if either
/// is given.
fn with_dataset(mut query: Query, parameters: &Parameters) -> Result<Query, ErrorResponse> {
    let graphs = |name: &str| {
        let iris = parameters.all(name).filter(|iri| !iri.is_empty()).map(parse_user_iri);
        iris.collect::<Result<Vec<_>, _>>().map_err(|reason| {
            ErrorResponse::bad_request(format!("{name} is not an IRI ({reason})"))
        })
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

/// The response to a `GET` with no query: a SPARQL service description.
fn service_description(headers: &HeaderMap) -> Result<Response, ErrorResponse> {
    let (media_type, syntax) = formats::negotiate_rdf(headers, None)?;
    let scheme =
        if header_text(headers, "x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let url = NamedNode::new(format!(
        "{scheme}://{}/sparql",
        header_text(headers, "host").unwrap_or("localhost")
    ))
    .map_err(ErrorResponse::bad_request)?;
    let mut quads = Quads::default();
    quads.push_values(&url, "rdf:type", [expand("sd:Service")]);
    quads.push_values(&url, "sd:endpoint", [url.clone()]);
    quads.push_values(&url, "sd:supportedLanguage", [expand("sd:SPARQL11Query")]);
    quads.push_values(&url, "sd:feature", [expand("sd:UnionDefaultGraph")]);
    quads.push_values(
        &url,
        "sd:resultFormat",
        RESULT_FORMATS.map(|format| {
            NamedNode::new_unchecked(format!("http://www.w3.org/ns/formats/{format}"))
        }),
    );
    let mut body = Vec::new();
    write_quads(quads.into_quads().map(Ok), syntax, &mut body).map_err(ErrorResponse::internal)?;
    Ok(ok_response(media_type, body))
}

/// Answers a query. The result is sent only when it is complete, so that the status code reports
/// any failure. A browser that sends no query is redirected to the editor.
pub(super) async fn handle(
    service: ServiceState,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ErrorResponse> {
    let parameters = Parameters::new(&uri, &headers, &body, "application/sparql-query")?;
    let text = match parameters.one("query")? {
        _ if parameters.all("update").next().is_some() => return Err(updates_forbidden()),
        None if method == Method::POST => {
            return Err(ErrorResponse::bad_request("there is no `query`"));
        }
        None if accepts_html(&headers) => return Ok(Redirect::to("editor").into_response()),
        None => return service_description(&headers),
        Some(text) => Arc::<str>::from(text),
    };
    worker::run_query(&service, &text.clone(), move |context| {
        let query = with_dataset(parse(&text)?, &parameters)?;
        let gives_triples = algebra::returns_graph(&query);
        let (media_type, format) =
            formats::negotiate_result(gives_triples, &headers, parameters.all("format").next())?;
        let mut body = Vec::new();
        context
            .evaluation()
            .write_answer(query, format, &mut body)
            .map_err(|error| context.io_error_response(error))?;
        Ok(ok_response(media_type, body))
    })
    .await
}
