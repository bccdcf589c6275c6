//! A store that is kept up to date: an embedded one, or one behind SPARQL Update.

use super::Triple;
use super::error::FollowError;
use super::feed::Sieve;
use super::known::ids_of;
use super::pattern::Slot;
use super::updates::Remote;
use crate::rdf::terms::graph_term;
use crate::source::Sources;
use crate::store::disk::{self, DiskId, Manifest, Snapshot, Writer};
use crate::store::{Dataset, StoreError};
use itertools::Itertools;
use oxigraph::model::{NamedNode, NamedNodeRef, Term};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// How long to wait for another command that writes to an embedded store.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Store { folder: PathBuf, graph: Option<NamedNode> },
    Endpoint { query: Url, update: Box<Url>, graph: Option<NamedNode> },
}

impl Location {
    pub fn graph(&self) -> Option<&NamedNode> {
        let (Self::Store { graph, .. } | Self::Endpoint { graph, .. }) = self;
        graph.as_ref()
    }

    /// What its graph is called in an embedded store.
    fn stored_graph(&self) -> NamedNodeRef<'_> {
        self.graph().map_or(disk::UNNAMED, NamedNode::as_ref)
    }

    /// Whether a query of one may see the other. That of an embedded store sees all its graphs.
    pub fn is_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Store { folder: own, .. }, Self::Store { folder: other, .. }) => own == other,
            _ => self.key() == other.key(),
        }
    }

    /// The same for all subscribers that mean one set of triples.
    pub fn key(&self) -> String {
        self.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store { folder, .. } => f.write_str(&super::shown(folder))?,
            Self::Endpoint { query, .. } => query.fmt(f)?,
        }
        self.graph().map_or(Ok(()), |graph| write!(f, " {graph}"))
    }
}

pub(super) struct Target {
    pub location: Location,
    skips_refused: bool,
    sources: Arc<Sources>,
    remote: tokio::sync::OnceCell<Remote>,
}

/// Opens an embedded store, or makes it.
pub(super) async fn writer(folder: &Path) -> Result<Writer, FollowError> {
    let started = Instant::now();
    loop {
        match Writer::open(folder) {
            Err(error)
                if error.kind() == io::ErrorKind::ResourceBusy && started.elapsed() < PATIENCE =>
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

    async fn remote(&self, query: &Url, update: &Url) -> Result<&Remote, FollowError> {
        self.remote
            .get_or_try_init(|| Remote::open(query, update, self.location.graph(), &self.sources))
            .await
    }

    /// When a load or a drop last emptied an embedded target's graph.
    pub fn emptied(&self) -> Result<Option<u64>, FollowError> {
        let Location::Store { folder, .. } = &self.location else { return Ok(None) };
        let manifest = Manifest::read(folder).map_err(|error| StoreError::new(folder, error))?;
        Ok(manifest.emptied.get(self.location.stored_graph().as_str()).copied())
    }

    /// Hands over each triple that it has and that fits. A store's other graphs are not its own.
    pub async fn read(
        &self,
        sieve: &Sieve,
        take: impl FnMut(Triple) -> io::Result<()>,
    ) -> Result<(), FollowError> {
        match &self.location {
            Location::Store { folder, graph } if disk::is_store(folder) => {
                if graph.is_none() && !Manifest::read(folder)?.loads.is_empty() {
                    tracing::warn!(
                        "the graphs that were loaded into {} are left as they are; to keep one up to date, name it with qd:graph",
                        self.location
                    );
                }
                Ok(read_store(
                    &Snapshot::open(folder)?,
                    Some(self.location.stored_graph()),
                    sieve,
                    take,
                )?)
            }
            Location::Store { .. } => Ok(()),
            Location::Endpoint { query, update, .. } => {
                self.remote(query, update).await?.read(sieve, take).await
            }
        }
    }

    /// Deletes, and then inserts; doing so twice does no harm. An embedded store does it all at
    /// once, deletes from its `other_graphs` too, and tells how many of the inserted ones it had.
    pub async fn change(
        &self,
        deleted: impl Iterator<Item = Triple>,
        inserted: impl Iterator<Item = Triple>,
        other_graphs: &[String],
    ) -> Result<u64, FollowError> {
        let mut changes =
            deleted.map(|own| (false, own)).chain(inserted.map(|own| (true, own))).peekable();
        match &self.location {
            Location::Store { folder, .. }
                if changes.peek().is_some() || !disk::is_store(folder) =>
            {
                let own = self.location.stored_graph().into_owned().into();
                let graphs = [own]
                    .into_iter()
                    .chain(other_graphs.iter().map(|name| graph_term(name)))
                    .collect_vec();
                change_store(writer(folder).await?, changes, &graphs)
                    .map_err(|error| StoreError::new(folder, error).into())
            }
            Location::Endpoint { query, update, .. } if changes.peek().is_some() => {
                let remote = self.remote(query, update).await?;
                while changes.peek().is_some() {
                    remote.send(&mut changes, self.skips_refused).await?;
                }
                Ok(0)
            }
            _ => Ok(0),
        }
    }
}

/// Hands over the fitting triples of `graph`, or of all.
pub(super) fn read_store(
    store: &Snapshot,
    graph: Option<NamedNodeRef<'_>>,
    sieve: &Sieve,
    mut take: impl FnMut(Triple) -> io::Result<()>,
) -> io::Result<()> {
    for pattern in &sieve.0 {
        let [s, p, o] = pattern.0.each_ref().map(|slot| match slot {
            Slot::Term(term) => Some(DiskId::of(term.as_ref())),
            Slot::Variable(_) => None,
        });
        for [s, p, o, _] in store.scan([s, p, o, graph.map(|own| DiskId::of(own.into()))]) {
            let triple = store.terms([s, p, o]);
            if pattern.fits(&triple) {
                take(triple)?;
            }
        }
    }
    Ok(())
}

/// Inserts into the first of `graphs`, and deletes from all.
fn change_store(
    mut writer: Writer,
    changes: impl Iterator<Item = (bool, Triple)>,
    graphs: &[Term],
) -> io::Result<u64> {
    let ids = graphs.iter().map(|graph| DiskId::of(graph.as_ref())).collect_vec();
    let (store, mut added, mut removed) = (writer.whole()?, writer.stage(), writer.stage());
    let mut were_there = 0;
    for (is_inserted, triple) in changes {
        if is_inserted {
            were_there +=
                u64::from(store.graphs_with(ids_of(&triple)).any(|graph| ids.contains(&graph)));
            added.push_triple(&triple, graphs[0].as_ref())?;
            continue;
        }
        for at in store
            .graphs_with(ids_of(&triple))
            .filter_map(|graph| ids.iter().position(|&own| own == graph))
        {
            removed.push_triple(&triple, graphs[at].as_ref())?;
        }
    }
    writer.change(added, removed)?;
    writer.compact()?;
    writer.commit().map(|()| were_there)
}
