//! `/store`: the Graph Store Protocol. Each write is one commit.

use super::formats::{self, Parameters, media_type, reply};
use super::{Refusal, Shared, work};
use crate::query::EvaluationError;
use crate::rdf::read::{Reader, Sink, Tally, Tolerance};
use crate::rdf::terms::{scoped_blank_node, typed_iri};
use crate::rdf::write::write_quads;
use crate::store::disk::{DiskId, Load, Snapshot, Staging, UNNAMED, Writer};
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

const MAX_BYTES: usize = 512 << 30;

/// Writes take turns.
static WRITING: Mutex<()> = Mutex::new(());

fn graph(parameters: &Parameters) -> Result<NamedNode, Refusal> {
    match (parameters.one("graph")?, parameters.one("default")?) {
        (Some(iri), None) => {
            typed_iri(iri).map_err(|why| Refusal::bad(format!("`graph` is not an IRI ({why})")))
        }
        (None, Some(_)) => Ok(UNNAMED.into()),
        _ => Err(Refusal::bad("name one graph, as ?graph=IRI or ?default")),
    }
}

fn has(store: &Snapshot, graph: &NamedNode) -> bool {
    *graph == UNNAMED || store.has_graph(DiskId::of(graph.into()))
}

fn absent() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "there is no such graph".into())
}

pub(super) async fn read(
    service: Shared,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let parameters = Parameters::of(&uri)?;
    let (graph, (media_type, syntax)) =
        (graph(&parameters)?, formats::for_triples(&headers, parameters.all("format").next())?);
    work::run(&service, move |work| {
        let (store, rows, mut body) =
            (&work.edition.opened.snapshot, work.service.budget.rows, Vec::new());
        has(store, &graph).then_some(()).ok_or_else(absent)?;
        let quads = store.quads(Some(DiskId::of(graph.as_ref().into()))).enumerate().map(
            |(number, quad)| {
                let allowed =
                    if number < rows { work.go_on() } else { Err(EvaluationError::Rows(rows)) };
                allowed
                    .map(|()| Quad { graph_name: GraphName::DefaultGraph, ..quad })
                    .map_err(io::Error::other)
            },
        );
        write_quads(quads, syntax, &mut body).map_err(|error| work.refusal_of(error))?;
        Ok(reply(media_type, body))
    })
    .await
}

struct Upload<'a> {
    staging: Staging,
    graph: &'a NamedNode,
    scope: u128,
    triples: u64,
    /// The store's own, which is not the client's fault.
    failure: Option<io::Error>,
}

impl Sink for Upload<'_> {
    fn begin(&mut self, _: RdfFormat) {
        self.scope = fastrand::u128(..);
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
                Term::BlankNode(node) => scoped_blank_node(self.scope, node.as_str()).into(),
                other => other,
            });
        self.triples += 1;
        self.staging
            .push_triple(&triple, self.graph.into())
            .map_err(|error| self.failure.insert(error).kind().into())
    }
}

/// With no `content`, the graph is deleted.
fn commit(
    folder: &Path,
    graph: &NamedNode,
    content: Option<(File, RdfFormat)>,
    appends: bool,
) -> Result<StatusCode, Refusal> {
    let mut writer = Writer::open(folder).map_err(|error| match error.kind() {
        io::ErrorKind::ResourceBusy => Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the store cannot be written now: {error}"),
        ),
        _ => Refusal::broken(error),
    })?;
    let was_there = has(&writer.whole().map_err(Refusal::broken)?, graph);
    let mut upload = Upload { staging: writer.stage(), graph, scope: 0, triples: 0, failure: None };
    match content {
        None if !was_there => return Err(absent()),
        None => {}
        Some((file, syntax)) => {
            let reader = Reader {
                syntax: Some(syntax),
                tolerance: Tolerance::Strict,
                keeps_tag_case: true,
                ..Reader::new(if *graph == UNNAMED { "" } else { graph.as_str() })
            };
            let has_content = file.metadata().map_err(Refusal::broken)?.len() > 4;
            let read = reader.read(file, &mut upload, &mut Tally::default());
            upload.failure.take().map_or(Ok(()), |error| Err(Refusal::broken(error)))?;
            read.map_err(|error| {
                Refusal::bad(format!("the body is refused, and the graph is as it was: {error}"))
            })?;
            // Any JSON is valid JSON-LD.
            if upload.triples == 0 && has_content && matches!(syntax, RdfFormat::JsonLd { .. }) {
                return Err(Refusal::bad("the JSON has no triples, so the graph is as it was"));
            }
        }
    }
    if (appends || !was_there) && upload.triples == 0 {
        return Ok(StatusCode::NO_CONTENT);
    }
    let mut change = || {
        let parts = upload.staging.finish()?;
        if !appends {
            writer.clear(graph.as_str());
        }
        if !parts.is_empty() {
            writer.put(
                graph.as_str(),
                Load { triples: upload.triples, parts, ..Load::default() },
                false,
            )?;
        }
        writer.commit()
    };
    change().map_err(Refusal::broken)?;
    Ok(if was_there { StatusCode::NO_CONTENT } else { StatusCode::CREATED })
}

/// The store is not touched until the whole body is there.
async fn receive(body: Body, folder: &Path) -> Result<File, Refusal> {
    let mut file = tokio::fs::File::from(tempfile::tempfile_in(folder).map_err(Refusal::broken)?);
    let (mut chunks, mut bytes) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Refusal::bad("the body broke off"))?;
        bytes += chunk.len();
        if bytes > MAX_BYTES {
            return Err(Refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a graph can have {} GiB", MAX_BYTES >> 30),
            ));
        }
        file.write_all(&chunk).await.map_err(Refusal::broken)?;
    }
    file.flush().await.map_err(Refusal::broken)?;
    let mut file = file.into_std().await;
    file.rewind().map(|()| file).map_err(Refusal::broken)
}

pub(super) async fn write(
    service: Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let admitted = service.access.admit_writer(&headers);
    let folder = service.shelf.store.clone().ok_or_else(|| {
        Refusal(StatusCode::FORBIDDEN, "this server reads files, and takes no writes".into())
    });
    let (folder, (), graph) = (folder?, admitted?, graph(&Parameters::of(&uri)?)?);
    let mut content = None;
    if method != Method::DELETE {
        let unknown = || {
            Refusal(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the Content-Type has to be that of an RDF syntax, such as text/turtle".into(),
            )
        };
        let syntax = RdfFormat::from_media_type(&media_type(&headers)).ok_or_else(unknown)?;
        content = Some((receive(body, &folder).await?, syntax));
    }
    let done = tokio::task::spawn_blocking(move || {
        let _turn = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let status = commit(&folder, &graph, content, method == Method::POST)?;
        service.shelf.refresh().map(|()| status.into_response())
    });
    done.await.map_err(Refusal::broken)?
}
