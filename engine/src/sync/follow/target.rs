//! A store that is kept up to date: an embedded one, or one behind SPARQL Update.

use super::Triple;
use super::ask::Endpoint;
use super::feed::Sieve;
use super::known::ids_of;
use super::pattern::Slot;
use crate::source::Sources;
use crate::store::Dataset;
use crate::store::disk::{self, DiskId, Snapshot, Writer};
use crate::store::terms::{graph_term, text_of};
use crate::sync::SyncError;
use crate::sync::link::{Endpoints, Link, LogMode, LoginNames};
use itertools::Itertools;
use oxigraph::model::{BlankNode, NamedNode, Term};
use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// An update cannot delete a blank node, so an endpoint gets an IRI that starts with this.
const SKOLEM: &str = "urn:quadrat:genid:";
/// Virtuoso has no default graph to write to.
const VIRTUOSO_GRAPH: &str = "urn:quadrat:replica";
/// Triples in one update. Virtuoso compiles them into a statement of limited size.
const CHUNK: usize = 20_000;
const VIRTUOSO_CHUNK: usize = 250;
const MAX_BYTES: usize = 1 << 20;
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
    sources: Arc<Sources>,
    remote: tokio::sync::OnceCell<Remote>,
}

struct Remote {
    reader: Endpoint,
    link: Link,
    graph: Option<NamedNode>,
}

/// Opens an embedded store, or makes it.
pub(super) async fn writer(folder: &Path) -> Result<Writer, SyncError> {
    let started = Instant::now();
    loop {
        match Writer::open(folder) {
            Err(error)
                if error.kind() == io::ErrorKind::ResourceBusy && started.elapsed() < PATIENCE =>
            {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            opened => return opened.map_err(|error| SyncError::of_store(folder, &error)),
        }
    }
}

impl Target {
    pub fn new(location: Location, sources: &Arc<Sources>) -> Self {
        Self { location, sources: sources.clone(), remote: Default::default() }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.location, Location::Endpoint { .. })
    }

    async fn remote(&self, query: &Url, update: &Url) -> Result<&Remote, SyncError> {
        let open = async || {
            let reader = Endpoint::open(query.as_str(), &self.sources);
            let server = reader
                .source
                .reach()
                .await
                .map_err(|why| SyncError::Failed(format!("{query}: {why}")))?;
            let is_virtuoso = server.is_some_and(|name| name.contains("Virtuoso"));
            let mut parameters = update.query_pairs().chain(query.query_pairs());
            let named = parameters
                .find(|(key, _)| key == "default-graph-uri")
                .and_then(|own| NamedNode::new(own.1).ok());
            let usual = is_virtuoso.then(|| NamedNode::new_unchecked(VIRTUOSO_GRAPH));
            let login = LoginNames::default().login().map_err(SyncError::Wrong)?;
            let endpoints = Endpoints {
                query: query.clone(),
                update: update.clone(),
                is_virtuoso,
                login,
                patience: None,
            };
            Ok(Remote {
                reader,
                link: Link::new(endpoints, self.sources.clone()),
                graph: self.location.graph().cloned().or(named).or(usual),
            })
        };
        self.remote.get_or_try_init(open).await
    }

    /// Hands over each triple that it has and that fits, and gives the embedded graphs that have one.
    pub async fn read(
        &self,
        sieve: &Sieve,
        mut take: impl FnMut(Triple) -> io::Result<()>,
    ) -> Result<Vec<String>, SyncError> {
        match &self.location {
            Location::Store { folder, graph } if disk::is_store(folder) => {
                Ok(read_store(&Snapshot::open(folder)?, graph.as_ref(), sieve, take)?)
            }
            Location::Store { .. } => Ok(Vec::new()),
            Location::Endpoint { query, update, .. } => {
                let remote = self.remote(query, update).await?;
                let label = |term: Term| match &term {
                    Term::NamedNode(iri) => iri
                        .as_str()
                        .strip_prefix(SKOLEM)
                        .and_then(|own| BlankNode::new(own).ok())
                        .map_or(term.clone(), Term::from),
                    _ => term,
                };
                for pattern in &sieve.0 {
                    let triples =
                        remote.reader.fitting(pattern, remote.graph.as_ref()).await?.into_iter();
                    triples
                        .filter(|triple| !triple.iter().any(Term::is_blank_node))
                        .try_for_each(|triple| take(triple.map(label)))?;
                }
                Ok(Vec::new())
            }
        }
    }

    /// Deletes, and then inserts; doing so twice does no harm. An embedded store does it all at
    /// once, and deletes from its `other_graphs` too.
    pub async fn change(
        &self,
        deleted: impl Iterator<Item = Triple>,
        inserted: impl Iterator<Item = Triple>,
        other_graphs: &[String],
    ) -> Result<(), SyncError> {
        let mut changes =
            deleted.map(|own| (false, own)).chain(inserted.map(|own| (true, own))).peekable();
        match &self.location {
            Location::Store { folder, .. }
                if changes.peek().is_some() || !disk::is_store(folder) =>
            {
                let own = self
                    .location
                    .graph()
                    .map_or(disk::UNNAMED, NamedNode::as_ref)
                    .into_owned()
                    .into();
                let graphs = [own]
                    .into_iter()
                    .chain(other_graphs.iter().map(|name| graph_term(name)))
                    .collect_vec();
                change_store(writer(folder).await?, changes, &graphs)
                    .map_err(|error| SyncError::of_store(folder, &error))
            }
            Location::Endpoint { query, update, .. } if changes.peek().is_some() => {
                let remote = self.remote(query, update).await?;
                while changes.peek().is_some() {
                    remote.send(&mut changes).await?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Hands over the fitting triples of `graph`, or of all, and gives the graphs that have one.
pub(super) fn read_store(
    store: &Snapshot,
    graph: Option<&NamedNode>,
    sieve: &Sieve,
    mut take: impl FnMut(Triple) -> io::Result<()>,
) -> io::Result<Vec<String>> {
    let mut graphs = indexmap::IndexSet::new();
    for pattern in &sieve.0 {
        let [s, p, o] = pattern.0.each_ref().map(|slot| match slot {
            Slot::Term(term) => Some(DiskId::of(term.as_ref())),
            Slot::Variable(_) => None,
        });
        for [s, p, o, g] in store.scan([s, p, o, graph.map(|own| DiskId::of(own.into()))]) {
            let triple = store.terms([s, p, o]);
            if pattern.fits(&triple) {
                graphs.insert(g);
                take(triple)?;
            }
        }
    }
    Ok(graphs.into_iter().map(|graph| text_of(&store.term(graph)).into()).collect())
}

/// Inserts into the first of `graphs`, and deletes from all.
fn change_store(
    mut writer: Writer,
    changes: impl Iterator<Item = (bool, Triple)>,
    graphs: &[Term],
) -> io::Result<()> {
    let ids = graphs.iter().map(|graph| DiskId::of(graph.as_ref())).collect_vec();
    let (store, mut added, mut removed) = (writer.whole()?, writer.stage(), writer.stage());
    for (is_inserted, triple) in changes {
        if is_inserted {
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
    writer.commit()
}

impl Remote {
    /// Sends as many of `changes` as one update takes.
    async fn send(
        &self,
        changes: &mut impl Iterator<Item = (bool, Triple)>,
    ) -> Result<(), SyncError> {
        let size = if self.link.endpoints.is_virtuoso { VIRTUOSO_CHUNK } else { CHUNK };
        let (mut texts, mut witness) = ([String::new(), String::new()], None);
        for (is_inserted, triple) in changes.take(size) {
            let term = |term: &Term| match term {
                Term::BlankNode(node) => format!("<{SKOLEM}{}>", node.as_str()),
                other => other.to_string(),
            };
            let line = triple.iter().map(term).join(" ");
            let _ = writeln!(texts[usize::from(is_inserted)], "{line} .");
            if !triple[2].is_literal() || crate::store::usual_spelling(&triple[2]).is_none() {
                witness = Some((is_inserted, line));
            }
            if texts[0].len() + texts[1].len() > MAX_BYTES {
                break;
            }
        }
        let within = |text: &str| {
            self.graph.as_ref().map_or(text.into(), |graph| format!("GRAPH {graph} {{\n{text}}}"))
        };
        let operations =
            ["DELETE", "INSERT"].iter().zip(&texts).filter(|(_, text)| !text.is_empty());
        let update = operations
            .map(|(verb, text)| format!("{verb} DATA {{\n{}}}", within(text)))
            .join(" ;\n");
        let refused = |why: &dyn fmt::Display| {
            SyncError::Failed(format!(
                "{} did not take an update: {why}",
                self.link.endpoints.update
            ))
        };
        let is_page =
            self.link.update(&update, LogMode::Usual).await.map_err(|why| refused(&why))?;
        if let Some((is_inserted, line)) = witness.filter(|_| is_page)
            && (self.link.solutions(&within(&line)).await.map_err(|why| refused(&why))? > 0)
                != is_inserted
        {
            return Err(refused(
                &"it answered with a web page, and nothing has changed; is that the address for updates?",
            ));
        }
        Ok(())
    }
}
