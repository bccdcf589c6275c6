//! Handles `/store`: the SPARQL 1.1 Graph Store Protocol. Each write is one commit to the store.

use super::error::ErrorResponse;
use super::formats::{self, Parameters, content_type, ok_response};
use super::service::ServiceState;
use super::worker;
use crate::query::EvaluationError;
use crate::rdf::read::{QuadSink, Reader, Tally, Tolerance};
use crate::rdf::terms::{parse_user_iri, scoped_blank_node};
use crate::rdf::write::write_quads;
use crate::store::UNNAMED_GRAPH;
use crate::store::disk::{DiskId, Load, Snapshot, Staging, Writer};
use axum::body::Body;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, NamedNode, Quad, Term};
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use tokio::io::AsyncWriteExt;

const MAX_UPLOAD_BYTES: usize = 512 << 30;

/// Makes the server's writes run one at a time.
static WRITE_LOCK: Mutex<()> = Mutex::new(());

/// The graph that `?graph=IRI` or `?default` names. The store keeps the default graph under the
/// name `UNNAMED_GRAPH`.
fn target_graph(parameters: &Parameters) -> Result<NamedNode, ErrorResponse> {
    match (parameters.one("graph")?, parameters.one("default")?) {
        (Some(iri), None) => parse_user_iri(iri).map_err(|reason| {
            ErrorResponse::bad_request(format!("`graph` is not an IRI ({reason})"))
        }),
        (None, Some(_)) => Ok(UNNAMED_GRAPH.into()),
        _ => Err(ErrorResponse::bad_request("name one graph, as ?graph=IRI or ?default")),
    }
}

/// Whether `graph` exists. The default graph always does.
fn has_graph(store: &Snapshot, graph: &NamedNode) -> bool {
    *graph == UNNAMED_GRAPH || store.has_graph(DiskId::of(graph.into()))
}

fn graph_not_found() -> ErrorResponse {
    ErrorResponse::new(StatusCode::NOT_FOUND, "there is no such graph".into())
}

/// Handles `GET`: sends all the triples of a graph, or fails if they exceed a query's budget.
pub(super) async fn read(
    service: ServiceState,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, ErrorResponse> {
    let parameters = Parameters::of_url(&uri)?;
    let graph = target_graph(&parameters)?;
    let (media_type, syntax) = formats::negotiate_rdf(&headers, parameters.all("format").next())?;
    worker::run(&service, move |context| {
        let store = context.store();
        if !has_graph(store, &graph) {
            return Err(graph_not_found());
        }
        let max_rows = context.service.budget.rows;
        let mut body = Vec::new();
        let quads = store.quads(Some(DiskId::of(graph.as_ref().into()))).enumerate().map(
            |(number, quad)| {
                let allowed = if number < max_rows {
                    context.check_deadline()
                } else {
                    Err(EvaluationError::Rows(max_rows))
                };
                allowed
                    .map(|()| Quad { graph_name: GraphName::DefaultGraph, ..quad })
                    .map_err(io::Error::other)
            },
        );
        write_quads(quads, syntax, &mut body).map_err(|error| context.io_error_response(error))?;
        Ok(ok_response(media_type, body))
    })
    .await
}

/// Receives the triples of a request body from the parser, and stages them for `graph`.
struct Upload<'a> {
    staging: Staging,
    graph: &'a NamedNode,
    /// Keeps the document's blank nodes apart from all others in the store.
    blank_node_scope: u128,
    triples: u64,
    /// An error in writing to the store, which is not the client's fault.
    store_error: Option<io::Error>,
}

impl QuadSink for Upload<'_> {
    fn begin(&mut self, _: RdfFormat) {
        self.blank_node_scope = fastrand::u128(..);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        if !quad.graph_name.is_default_graph() {
            return Err(io::Error::other(format!(
                "it names the graph {}, and has to be triples",
                quad.graph_name
            )));
        }
        let triple =
            [quad.subject.into(), quad.predicate.into(), quad.object].map(|term| match term {
                Term::BlankNode(node) => {
                    scoped_blank_node(self.blank_node_scope, node.as_str()).into()
                }
                other => other,
            });
        self.triples += 1;
        self.staging
            .push_triple(&triple, self.graph.into())
            .map_err(|error| self.store_error.insert(error).kind().into())
    }
}

/// Replaces `graph` with `content` in the store in `folder`, or with `appends` adds to it. With no
/// `content`, the graph is deleted. Returns the status of the response.
fn commit(
    folder: &Path,
    graph: &NamedNode,
    content: Option<(File, RdfFormat)>,
    appends: bool,
) -> Result<StatusCode, ErrorResponse> {
    let mut writer = Writer::open(folder).map_err(|error| match error.kind() {
        io::ErrorKind::ResourceBusy => ErrorResponse::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the store cannot be written now: {error}"),
        ),
        _ => ErrorResponse::internal(error),
    })?;
    let existed = has_graph(&writer.full_snapshot().map_err(ErrorResponse::internal)?, graph);
    let mut upload = Upload {
        staging: writer.stage(),
        graph,
        blank_node_scope: 0,
        triples: 0,
        store_error: None,
    };
    match content {
        None if !existed => return Err(graph_not_found()),
        None => {}
        Some((file, syntax)) => {
            let reader = Reader {
                syntax: Some(syntax),
                tolerance: Tolerance::Strict,
                keeps_tag_case: true,
                ..Reader::new(if *graph == UNNAMED_GRAPH { "" } else { graph.as_str() })
            };
            // More than an empty JSON object or array.
            let has_content = file.metadata().map_err(ErrorResponse::internal)?.len() > 4;
            let read = reader.read(file, &mut upload, &mut Tally::default());
            if let Some(error) = upload.store_error.take() {
                return Err(ErrorResponse::internal(error));
            }
            read.map_err(|error| {
                ErrorResponse::bad_request(format!(
                    "the body is refused, and the graph is as it was: {error}"
                ))
            })?;
            // Any JSON is valid JSON-LD.
            if upload.triples == 0 && has_content && matches!(syntax, RdfFormat::JsonLd { .. }) {
                return Err(ErrorResponse::bad_request(
                    "the JSON has no triples, so the graph is as it was",
                ));
            }
        }
    }
    if (appends || !existed) && upload.triples == 0 {
        return Ok(StatusCode::NO_CONTENT);
    }
    let mut change = || {
        let parts = upload.staging.finish()?;
        if !appends {
            writer.clear_graph(graph.as_str());
        }
        if !parts.is_empty() {
            writer.add_load(
                graph.as_str(),
                Load { triples: upload.triples, segments: parts, ..Load::default() },
                false,
            );
        }
        writer.commit()
    };
    change().map_err(ErrorResponse::internal)?;
    Ok(if existed { StatusCode::NO_CONTENT } else { StatusCode::CREATED })
}

/// Saves `body` to a temporary file in `folder`, so that the store is not touched until all of it
/// has arrived.
async fn receive_body(body: Body, folder: &Path) -> Result<File, ErrorResponse> {
    let mut file =
        tokio::fs::File::from(tempfile::tempfile_in(folder).map_err(ErrorResponse::internal)?);
    let (mut chunks, mut bytes) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| ErrorResponse::bad_request("the body broke off"))?;
        bytes += chunk.len();
        if bytes > MAX_UPLOAD_BYTES {
            return Err(ErrorResponse::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a graph can have {} GiB", MAX_UPLOAD_BYTES >> 30),
            ));
        }
        file.write_all(&chunk).await.map_err(ErrorResponse::internal)?;
    }
    file.flush().await.map_err(ErrorResponse::internal)?;
    let mut file = file.into_std().await;
    file.rewind().map(|()| file).map_err(ErrorResponse::internal)
}

/// Handles `PUT`, which replaces a graph, `POST`, which adds to it, and `DELETE`.
pub(super) async fn write(
    service: ServiceState,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ErrorResponse> {
    let folder = service.data.store.clone().ok_or_else(|| {
        ErrorResponse::new(
            StatusCode::FORBIDDEN,
            "this server reads files, and takes no writes".into(),
        )
    })?;
    service.access.check_writer(&headers)?;
    let graph = target_graph(&Parameters::of_url(&uri)?)?;
    let mut content = None;
    if method != Method::DELETE {
        let unknown_syntax = || {
            ErrorResponse::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the Content-Type has to be that of an RDF syntax, such as text/turtle".into(),
            )
        };
        let syntax =
            RdfFormat::from_media_type(&content_type(&headers)).ok_or_else(unknown_syntax)?;
        content = Some((receive_body(body, &folder).await?, syntax));
    }
    let result = tokio::task::spawn_blocking(move || {
        let _guard = WRITE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let status = commit(&folder, &graph, content, method == Method::POST)?;
        service.data.refresh().map(|()| status.into_response())
    });
    result.await.map_err(ErrorResponse::internal)?
}
