//! Sends graphs to an outside store. Each goes to a staging graph in chunks, is counted there,
//! and then takes its place by one update.

mod chunks;
mod settings;

use super::Progress;
use super::error::GraphError;
use super::remote_store::RemoteStore;
use crate::http::Method;
use crate::rdf::terms::graph_term;
use crate::rdf::write::{write_compressed, write_quads};
use crate::source::Sources;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Load, Snapshot, Writer};
use crate::system::fingerprint;
use chunks::Count;
use futures::{StreamExt, stream};
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, NamedNode, Quad};
use settings::Settings;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// Chunks that are under way at once.
const IN_FLIGHT: usize = 2;

/// An outside store.
pub struct Target {
    link: RemoteStore,
    settings: Settings,
    progress: Progress,
}

impl Target {
    /// The one that a `triplestore.yaml` describes.
    pub fn open(
        file: &Path,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        let (settings, endpoints) = Settings::read(file)?;
        Ok(Self { link: RemoteStore::new(endpoints, sources.clone()), settings, progress })
    }

    /// Its endpoint for queries.
    pub fn name(&self) -> &str {
        self.link.endpoints.query.as_str()
    }

    /// Replaces the store's `graph` by that of `snapshot`, or adds to it. Gives the triples sent.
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
        if self.settings.is_quadrat {
            return self.put(snapshot, graph, appends).await;
        }
        let Some(id) = snapshot.id(&graph_term(graph)).filter(|&id| snapshot.has_graph(id)) else {
            if !appends {
                self.link.update_at_once(&format!("CLEAR SILENT GRAPH <{graph}>")).await?;
            }
            return Ok(0);
        };
        // A fixed name, so that the next attempt cleans up after one that was killed.
        let staging = format!("urn:quadrat:staging:{:032x}", fingerprint(&[graph]));
        self.link.discard(&staging).await?;
        let staged = async {
            let sent = self.upload(snapshot, id, &staging, graph).await?;
            let found = self.link.count(&staging).await?;
            if found > sent.triples || found + sent.may_merge < sent.triples {
                let sent = sent.triples;
                return Err(GraphError::Publish(format!(
                    "{sent} triples were sent, and the store counts {found}; {graph} is as it was"
                )));
            }
            Ok((sent.triples, found))
        };
        let (sent, found) = match staged.await {
            Ok(counts) => counts,
            Err(error) => {
                let _ = self.link.discard(&staging).await;
                return Err(error);
            }
        };
        (self.progress)(&format!("moving {graph} into place"));
        // If its reply is lost, this is sent again. A MOVE would then empty the graph.
        let verb = if appends { "ADD" } else { "COPY" };
        self.link.update_at_once(&format!("{verb} GRAPH <{staging}> TO GRAPH <{graph}>")).await?;
        let now = self.link.count(graph).await?;
        if now < found || now > found && !appends {
            return Err(GraphError::Publish(format!(
                "the store accepted the update, and has {now} triples in {graph}, not {found}; they are in {staging}"
            )));
        }
        self.link.discard(&staging).await?;
        Ok(sent)
    }

    /// In one request, which the server makes one commit of.
    async fn put(
        &self,
        snapshot: &Snapshot,
        graph: &str,
        appends: bool,
    ) -> Result<u64, GraphError> {
        (self.progress)(&format!("sending {graph}"));
        let (id, file) = (DiskId::of(graph_term(graph).as_ref()), tempfile::NamedTempFile::new()?);
        let triples = snapshot
            .quads(Some(id))
            .map(|quad| Ok(Quad { graph_name: GraphName::DefaultGraph, ..quad }));
        let sent = write_compressed("".as_ref(), file.as_file(), |out| {
            write_quads(triples, RdfFormat::NTriples, out)
        })?;
        let (method, url) =
            (if appends { Method::POST } else { Method::PUT }, self.settings.upload_url(graph));
        // A server that refuses the token does so before the body has gone, which hides its answer.
        let nothing = tempfile::NamedTempFile::new()?;
        self.link.upload(Method::POST, url.clone(), nothing.path()).await?;
        self.link.upload(method, url, file.path()).await?;
        Ok(sent)
    }

    async fn upload(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: DiskId,
        staging: &str,
        name: &str,
    ) -> Result<Count, GraphError> {
        let Settings { chunk_size, pause, stops_at_failure, media_type, .. } = self.settings;
        let ((sender, mut chunks), snapshot) = (tokio::sync::mpsc::channel(1), snapshot.clone());
        let cutting = tokio::task::spawn_blocking(move || {
            chunks::cut(&snapshot, graph, chunk_size, |chunk| sender.blocking_send(chunk).is_ok())
        });
        let send = async |(number, chunk): (usize, String)| {
            if number > 0 && !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            (self.progress)(&format!("sending chunk {} of {name}", number + 1));
            let sent =
                self.link.change(self.settings.upload_url(staging), (media_type, chunk)).await;
            sent.map_err(|failure| format!("chunk {} was refused: {failure}", number + 1))
        };
        // Virtuoso's loads into one graph deadlock each other.
        let width = if self.link.endpoints.is_virtuoso || !pause.is_zero() { 1 } else { IN_FLIGHT };
        let (mut results, mut failures) = (
            stream::poll_fn(move |context| chunks.poll_recv(context))
                .enumerate()
                .map(send)
                .buffered(width)
                .boxed_local(),
            Vec::new(),
        );
        while let Some(result) = results.next().await {
            failures.extend(result.err());
            if stops_at_failure && !failures.is_empty() {
                break;
            }
        }
        drop(results);
        let count =
            cutting.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        count.filter(|_| failures.is_empty()).ok_or_else(|| {
            GraphError::Publish(format!(
                "{}; {name} is as it was",
                failures.iter().take(5).format("; ")
            ))
        })
    }

    /// Whether the store still has what it had when `load` had been sent.
    async fn still_has(&self, load: &Load, shared: Option<&str>) -> Result<bool, GraphError> {
        let Some(counts) = load.published.get(self.name()) else { return Ok(false) };
        for (graph, &count) in counts.iter().filter(|(graph, _)| Some(graph.as_str()) != shared) {
            if self.link.count(graph).await? != count {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Sends what the store lacks of the loads into `graph`, and tells whether there was any.
    /// Their `earlier` graphs are emptied if they have no more; a `shared` one is only added to.
    pub(super) async fn catch_up(
        &self,
        writer: &mut Writer,
        graph: &str,
        earlier: &[String],
        shared: Option<&NamedNode>,
        appends: bool,
    ) -> Result<bool, GraphError> {
        let shared = shared.map(NamedNode::as_str);
        let loads = writer.manifest.loads.get(graph).map_or(&[][..], Vec::as_slice);
        let Some(last) = loads.last() else { return Ok(false) };
        let owed = || loads.iter().filter_map(|load| load.owed.get(self.name()));
        if owed().next().is_none() && (appends || self.still_has(last, shared).await?) {
            return Ok(false);
        }
        let appends = appends && owed().all(|&appends| appends);
        let is_sent = |load: &Load| !appends || load.owed.contains_key(self.name());
        let parts =
            loads.iter().filter(|load| is_sent(load)).flat_map(|load| &load.parts).collect_vec();
        let graphs =
            parts.iter().flat_map(|part| &part.graphs).chain(earlier.iter().filter(|_| !appends));
        let (own, mut counts) =
            (Arc::new(writer.snapshot(parts.iter().copied())?), BTreeMap::new());
        for name in graphs.unique() {
            let adds = appends || Some(name.as_str()) == shared;
            // Loads into other graphs may have quads in this one too.
            let holders = writer.manifest.parts().filter(|part| part.graphs.contains(name));
            let snapshot = if adds { own.clone() } else { Arc::new(writer.snapshot(holders)?) };
            self.publish(&snapshot, name, adds).await?;
            counts.insert(name.clone(), self.link.count(name).await?);
        }
        for load in
            writer.manifest.loads.get_mut(graph).into_iter().flatten().filter(|load| is_sent(load))
        {
            load.owed.remove(self.name());
            load.published.insert(self.name().into(), counts.clone());
        }
        Ok(true)
    }
}
