//! Reads and updates a store that `quadrat follow` keeps up to date, which is either an embedded
//! store or a SPARQL endpoint.

use super::error::FollowError;
use super::known::ids_of;
use super::location::Location;
use super::pattern::{PatternSet, PatternTerm, Triple};
use super::remote_target::{Operation, RemoteTarget};
use crate::rdf::terms::graph_term;
use crate::source::Sources;
use crate::store::disk::{self, DiskId, Manifest, Snapshot, Writer};
use crate::store::{Dataset, StoreError};
use itertools::Itertools;
use oxigraph::model::{NamedNodeRef, Term};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// How long to wait for another command that is writing to an embedded store.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// The graph that holds a replica, or a copy of the replica's partial matches.
pub(super) struct Target {
    pub location: Location,
    /// Continue without the triples that an endpoint refuses.
    skips_refused: bool,
    sources: Arc<Sources>,
    /// The client for an endpoint, which is opened when it is first needed.
    remote: tokio::sync::OnceCell<RemoteTarget>,
}

/// Opens or creates an embedded store for writing, and waits if another command is writing to it.
pub(super) async fn open_writer(folder: &Path) -> Result<Writer, FollowError> {
    let started = Instant::now();
    loop {
        match Writer::open(folder) {
            Err(error)
                if error.kind() == io::ErrorKind::ResourceBusy
                    && started.elapsed() < LOCK_TIMEOUT =>
            {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            opened => return opened.map_err(|error| StoreError::new(folder, error).into()),
        }
    }
}

impl Target {
    pub fn new(location: Location, skips_refused: bool, sources: &Arc<Sources>) -> Self {
        Self { location, skips_refused, sources: sources.clone(), remote: Default::default() }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.location, Location::Endpoint { .. })
    }

    async fn remote(&self, query: &Url, update: &Url) -> Result<&RemoteTarget, FollowError> {
        let open = || RemoteTarget::open(query, update, self.location.graph(), &self.sources);
        self.remote.get_or_try_init(open).await
    }

    /// The version of an embedded store at which `load` or `drop` last emptied the target's graph.
    /// `None` if that never happened, or if the target is an endpoint.
    pub fn last_emptied_at(&self) -> Result<Option<u64>, FollowError> {
        let Location::Store { folder, .. } = &self.location else { return Ok(None) };
        let manifest = Manifest::read(folder).map_err(|error| StoreError::new(folder, error))?;
        Ok(manifest.emptied_at_version.get(self.location.stored_graph().as_str()).copied())
    }

    /// Calls `visit` with each triple of the target's graph, once for each of `patterns` that the
    /// triple matches. The store's other graphs are not read.
    pub async fn for_each_matching(
        &self,
        patterns: &PatternSet,
        visit: impl FnMut(Triple) -> io::Result<()>,
    ) -> Result<(), FollowError> {
        match &self.location {
            Location::Store { folder, graph } if disk::is_store(folder) => {
                if graph.is_none() && !Manifest::read(folder)?.loads.is_empty() {
                    tracing::warn!(
                        "the graphs that were loaded into {} are left as they are; to keep one up to date, name it with qd:graph",
                        self.location
                    );
                }
                let store = Snapshot::open(folder)?;
                let graph = self.location.stored_graph();
                Ok(for_each_matching_in_store(&store, Some(graph), patterns, visit)?)
            }
            Location::Store { .. } => Ok(()),
            Location::Endpoint { query, update, .. } => {
                self.remote(query, update).await?.for_each_matching(patterns, visit).await
            }
        }
    }

    /// Deletes triples, and then inserts others. Repeating an update does no harm.
    ///
    /// An embedded store is created if it is missing, is updated atomically, and deletes from
    /// `other_graphs` too. Returns how many of the inserted triples an embedded store already had
    /// in any of these graphs, and 0 for an endpoint.
    pub async fn update(
        &self,
        deleted: impl Iterator<Item = Triple>,
        inserted: impl Iterator<Item = Triple>,
        other_graphs: &[String],
    ) -> Result<u64, FollowError> {
        let mut changes = deleted
            .map(|triple| (Operation::Delete, triple))
            .chain(inserted.map(|triple| (Operation::Insert, triple)))
            .peekable();
        match &self.location {
            Location::Store { folder, .. }
                if changes.peek().is_some() || !disk::is_store(folder) =>
            {
                let mut graphs = vec![Term::from(self.location.stored_graph().into_owned())];
                graphs.extend(other_graphs.iter().map(|name| graph_term(name)));
                update_store(open_writer(folder).await?, changes, &graphs)
                    .map_err(|error| StoreError::new(folder, error).into())
            }
            Location::Endpoint { query, update, .. } if changes.peek().is_some() => {
                let remote = self.remote(query, update).await?;
                while changes.peek().is_some() {
                    remote.send_batch(&mut changes, self.skips_refused).await?;
                }
                Ok(0)
            }
            _ => Ok(0),
        }
    }
}

/// Calls `visit` with the triples that match each of `patterns`, in `graph` or else in all graphs.
pub(super) fn for_each_matching_in_store(
    store: &Snapshot,
    graph: Option<NamedNodeRef<'_>>,
    patterns: &PatternSet,
    mut visit: impl FnMut(Triple) -> io::Result<()>,
) -> io::Result<()> {
    let graph = graph.map(|name| DiskId::of(name.into()));
    for pattern in patterns.iter() {
        let [s, p, o] = pattern.0.each_ref().map(|term| match term {
            PatternTerm::Constant(term) => Some(DiskId::of(term.as_ref())),
            PatternTerm::Variable(_) => None,
        });
        for [s, p, o, _] in store.scan([s, p, o, graph]) {
            let triple = store.terms([s, p, o]);
            if pattern.matches(&triple) {
                visit(triple)?;
            }
        }
    }
    Ok(())
}

/// Inserts into the first of `graphs` and deletes from all of them, in one commit. Returns how many
/// of the inserted triples were already in one of `graphs`.
fn update_store(
    mut writer: Writer,
    changes: impl Iterator<Item = (Operation, Triple)>,
    graphs: &[Term],
) -> io::Result<u64> {
    let graph_ids = graphs.iter().map(|graph| DiskId::of(graph.as_ref())).collect_vec();
    let store = writer.full_snapshot()?;
    let (mut added, mut removed) = (writer.stage(), writer.stage());
    let mut already_present = 0;
    for (operation, triple) in changes {
        let mut graphs_with_triple = store
            .graphs_with(ids_of(&triple))
            .filter_map(|found| graph_ids.iter().position(|&id| id == found))
            .map(|index| &graphs[index]);
        match operation {
            Operation::Insert => {
                already_present += u64::from(graphs_with_triple.next().is_some());
                added.push_triple(&triple, graphs[0].as_ref())?;
            }
            Operation::Delete => {
                for graph in graphs_with_triple {
                    removed.push_triple(&triple, graph.as_ref())?;
                }
            }
        }
    }
    writer.apply_change(added, removed)?;
    writer.compact()?;
    writer.commit().map(|()| already_present)
}
