//! Handles `/sources`, which tells the SPARQL editor which indexed endpoints have the classes and
//! properties that a query needs.

use super::coverage::{CanMatch, Coverage};
use super::error::ErrorResponse;
use super::formats::{Parameters, ok_response};
use super::service::ServiceState;
use super::worker;
use crate::sparql::parse_query;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use itertools::Itertools;
use serde_json::{Value, json};
use spargebra::Query;

/// Responds with JSON: the number of `indexed` endpoints and the matching `endpoints`, or an
/// `error`.
pub(super) async fn handle(
    service: ServiceState,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ErrorResponse> {
    let parameters = Parameters::new(&uri, &headers, &body, "application/sparql-query")?;
    worker::run(&service, move |context| {
        let text = parameters.one("query")?.unwrap_or_default();
        // The editor asks while the query is being typed, so a syntax error is not an HTTP error.
        let json = match parse_query(text) {
            Ok(query) => candidates_json(&context.report().coverage, &query),
            Err(error) => json!({"error": error.message_with_line(text)}),
        };
        Ok(ok_response("application/json", json.to_string()))
    })
    .await
}

fn candidates_json(coverage: &Coverage, query: &Query) -> Value {
    let endpoints = coverage.candidates(query).into_iter().map(|(can_match, endpoint)| {
        json!({
            "url": endpoint.url,
            "title": endpoint.title,
            "page": endpoint.page,
            "certain": can_match == CanMatch::Yes,
        })
    });
    json!({"indexed": coverage.endpoints.len(), "endpoints": endpoints.collect_vec()})
}
