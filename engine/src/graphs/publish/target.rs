//! Sends graphs to one *remote store*, a triple store on a server, for `publish` and `load --to`.
//!
//! A graph is uploaded in chunks to a temporary *staging graph*, is counted there, and is then
//! copied into place by one update. So a failed upload leaves the real graph as it was. Readers can
//! still see a part of the data: in a default graph that is the union of all graphs, and while
//! Virtuoso has to copy row by row. A `quadrat serve` needs no staging, and takes a graph in one
//! request.
//!
//! The *embedded store* is quadrat's own, on disk. Its *manifest* is the file that lists its
//! *loads*. A load is one reading of files into a graph. The manifest records each load's
//! *segments*, the files that hold its quads, and the remote stores that have it or still lack it.

use super::chunks::{self, SentTriples};
use super::settings::UploadSettings;
use super::vendor::Vendor;
use crate::graphs::error::GraphError;
use crate::graphs::progress::Progress;
use crate::graphs::remote_store::RemoteStore;
use crate::http::Method;
use crate::rdf::terms::graph_term;
use crate::rdf::write::{write_compressed, write_quads};
use crate::source::Sources;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Load, Snapshot, Writer};
use crate::system::fingerprint;
use futures::{StreamExt, stream};
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, NamedNode, Quad};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// The number of chunks that are uploaded at once.
const CONCURRENT_CHUNKS: usize = 2;

/// A remote store that graphs are published to.
pub struct PublishTarget {
    remote: RemoteStore,
    settings: UploadSettings,
    progress: Progress,
}

impl PublishTarget {
    /// The remote store that `file`, a `triplestore.yaml`, describes. `file` may also be the URL of
    /// a `quadrat serve`.
    pub fn open(
        file: &Path,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        let (settings, endpoints) = UploadSettings::read(file)?;
        Ok(Self { remote: RemoteStore::new(endpoints, sources.clone()), settings, progress })
    }

    /// The URL of the remote store's query endpoint, which names it in messages and in the embedded
    /// store's manifest.
    pub fn name(&self) -> &str {
        self.remote.endpoints.query.as_str()
    }

    /// Replaces the remote store's `graph` by the graph of that name in `snapshot` or, if
    /// `appends`, adds to it. Returns the number of triples sent.
    pub async fn publish(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: &str,
        appends: bool,
    ) -> Result<u64, GraphError> {
        if NamedNode::new(graph).is_err() {
            return Err(GraphError::Publish(format!(
                "the graph {graph} is named by a blank node, which no update can name"
            )));
        }
        if self.settings.vendor == Some(Vendor::Quadrat) {
            return self.upload_at_once(snapshot, graph, appends).await;
        }
        let Some(id) = snapshot.id(&graph_term(graph)).filter(|&id| snapshot.has_graph(id)) else {
            if !appends {
                self.remote.update_atomically(&format!("CLEAR SILENT GRAPH <{graph}>")).await?;
            }
            return Ok(0);
        };
        // A fixed name, so that the next attempt cleans up after one that was killed.
        let staging = format!("urn:quadrat:staging:{:032x}", fingerprint(&[graph]));
        self.remote.drop_graph(&staging).await?;
        let staged = async {
            let sent = self.upload_in_chunks(snapshot, id, &staging, graph).await?;
            let staged_count = self.remote.count_triples(&staging).await?;
            // The remote store may count up to `may_merge` fewer triples, because it may keep only
            // one of two literals with the same value, such as `1` and `01`.
            if staged_count > sent.triples || staged_count + sent.may_merge < sent.triples {
                let sent = sent.triples;
                return Err(GraphError::Publish(format!(
                    "{sent} triples were sent, and the store counts {staged_count}; {graph} is as it was"
                )));
            }
            Ok((sent.triples, staged_count))
        };
        let (sent, staged_count) = match staged.await {
            Ok(counts) => counts,
            Err(error) => {
                let _ = self.remote.drop_graph(&staging).await;
                return Err(error);
            }
        };
        (self.progress)(&format!("moving {graph} into place"));
        // The update is sent again if its response is lost, so it has to be safe to repeat. MOVE is
        // not: the second one would replace the graph by the staging graph, which is gone by then.
        let verb = if appends { "ADD" } else { "COPY" };
        self.remote
            .update_atomically(&format!("{verb} GRAPH <{staging}> TO GRAPH <{graph}>"))
            .await?;
        let final_count = self.remote.count_triples(graph).await?;
        if final_count < staged_count || final_count > staged_count && !appends {
            return Err(GraphError::Publish(format!(
                "the store accepted the update, and has {final_count} triples in {graph}, not {staged_count}; they are in {staging}"
            )));
        }
        self.remote.drop_graph(&staging).await?;
        Ok(sent)
    }

    /// Uploads `graph` in one request, which `quadrat serve` applies atomically. Returns the number
    /// of triples sent.
    async fn upload_at_once(
        &self,
        snapshot: &Snapshot,
        graph: &str,
        appends: bool,
    ) -> Result<u64, GraphError> {
        (self.progress)(&format!("sending {graph}"));
        let id = DiskId::of(graph_term(graph).as_ref());
        let file = tempfile::NamedTempFile::new()?;
        let triples = snapshot
            .quads(Some(id))
            .map(|quad| Ok(Quad { graph_name: GraphName::DefaultGraph, ..quad }));
        // The extension of this name selects the compression, so there is none.
        let uncompressed = Path::new("");
        let sent = write_compressed(uncompressed, file.as_file(), |out| {
            write_quads(triples, RdfFormat::NTriples, out)
        })?;
        let method = if appends { Method::POST } else { Method::PUT };
        let url = self.settings.upload_url(graph);
        // An empty POST, which adds nothing, first tests whether the server accepts our Bearer
        // token. The server refuses a wrong token without reading the body, so a large upload would
        // only fail with a broken connection, and not with the reason.
        let empty_file = tempfile::NamedTempFile::new()?;
        self.remote.upload(Method::POST, url.clone(), empty_file.path()).await?;
        self.remote.upload(method, url, file.path()).await?;
        Ok(sent)
    }

    /// Uploads `graph`, whose IRI is `name`, to the graph `staging`. Fails if any chunk is refused.
    async fn upload_in_chunks(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: DiskId,
        staging: &str,
        name: &str,
    ) -> Result<SentTriples, GraphError> {
        let UploadSettings { chunk_size, pause, stops_at_failure, media_type, .. } = self.settings;
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let snapshot = snapshot.clone();
        let splitting = tokio::task::spawn_blocking(move || {
            chunks::split(&snapshot, graph, chunk_size, |chunk| sender.blocking_send(chunk).is_ok())
        });
        let send = async |(number, chunk): (usize, String)| {
            if number > 0 && !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            (self.progress)(&format!("sending chunk {} of {name}", number + 1));
            let sent =
                self.remote.post(self.settings.upload_url(staging), (media_type, chunk)).await;
            sent.map_err(|failure| format!("chunk {} was refused: {failure}", number + 1))
        };
        // On Virtuoso, concurrent uploads to one graph deadlock each other.
        let concurrency = if self.remote.endpoints.is_virtuoso || !pause.is_zero() {
            1
        } else {
            CONCURRENT_CHUNKS
        };
        let mut results = stream::poll_fn(move |context| receiver.poll_recv(context))
            .enumerate()
            .map(send)
            .buffered(concurrency)
            .boxed_local();
        let mut failures = Vec::new();
        while let Some(result) = results.next().await {
            failures.extend(result.err());
            if stops_at_failure && !failures.is_empty() {
                break;
            }
        }
        drop(results);
        let count =
            splitting.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        count.filter(|_| failures.is_empty()).ok_or_else(|| {
            GraphError::Publish(format!(
                "{}; {name} is as it was",
                failures.iter().take(5).format("; ")
            ))
        })
    }

    /// Whether `load` was sent to the remote store, and its graphs there still have as many triples
    /// as they had then. `shared` is not compared: it is a provenance graph that other loads add
    /// to.
    async fn still_has(&self, load: &Load, shared: Option<&str>) -> Result<bool, GraphError> {
        let Some(counts) = load.published.get(self.name()) else { return Ok(false) };
        for (graph, &count) in counts.iter().filter(|(graph, _)| Some(graph.as_str()) != shared) {
            if self.remote.count_triples(graph).await? != count {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Brings the remote store up to date with the loads into `graph` in the embedded store, which
    /// `writer` has open. Returns whether anything had to be sent.
    ///
    /// A load may have quads in further graphs, such as those that a TriG file names. All of these
    /// graphs are sent.
    ///
    /// - `earlier_graphs` are the graphs in which the loads into `graph` had quads before the
    ///   latest load. When graphs are replaced, these are too, so one with no quads left is
    ///   emptied.
    /// - `shared` is a graph with the provenance of other loads too, and is only added to.
    /// - `appends` is the flag `--append`. With it, only the loads that the remote store lacks are
    ///   sent, and are added to its graphs. Without it, the graphs are replaced if the remote store
    ///   lacks a load, or if their numbers of triples there have changed since they were sent.
    pub(in crate::graphs) async fn catch_up(
        &self,
        writer: &mut Writer,
        graph: &str,
        earlier_graphs: &[String],
        shared: Option<&NamedNode>,
        appends: bool,
    ) -> Result<bool, GraphError> {
        let shared = shared.map(NamedNode::as_str);
        let loads = writer.loads(graph);
        let Some(last) = loads.last() else { return Ok(false) };
        // For each load that the remote store lacks, whether it is to be appended there.
        let pending = || loads.iter().filter_map(|load| load.pending_publications.get(self.name()));
        if pending().next().is_none() && (appends || self.still_has(last, shared).await?) {
            return Ok(false);
        }
        // If a load that replaced the graph has not been sent yet, adding is not enough.
        let appends = appends && pending().all(|&appends| appends);
        let is_to_send =
            |load: &Load| !appends || load.pending_publications.contains_key(self.name());
        let segments = loads
            .iter()
            .filter(|load| is_to_send(load))
            .flat_map(|load| &load.segments)
            .collect_vec();
        let graphs = segments
            .iter()
            .flat_map(|segment| &segment.graphs)
            .chain(earlier_graphs.iter().filter(|_| !appends));
        let loaded = Arc::new(writer.snapshot(segments.iter().copied())?);
        let mut counts = BTreeMap::new();
        for name in graphs.unique() {
            let adds = appends || Some(name.as_str()) == shared;
            // Loads into other graphs may have quads in this one too.
            let all_segments =
                writer.manifest().segments().filter(|segment| segment.graphs.contains(name));
            let snapshot =
                if adds { loaded.clone() } else { Arc::new(writer.snapshot(all_segments)?) };
            self.publish(&snapshot, name, adds).await?;
            counts.insert(name.clone(), self.remote.count_triples(name).await?);
        }
        for load in writer.loads_mut(graph).iter_mut().filter(|load| is_to_send(load)) {
            load.pending_publications.remove(self.name());
            load.published.insert(self.name().into(), counts.clone());
        }
        Ok(true)
    }
}
