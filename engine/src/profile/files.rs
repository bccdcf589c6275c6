//! Reads back the index that `quadrat run` wrote and the status file that `quadrat catalog status`
//! wrote: from their files for `report` and `diff`, or from among a store's graphs for `serve`.

use super::error::ProfileError;
use super::index::{IndexProfile, is_index_name};
use crate::catalog::status::Status;
use crate::index::Summary;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::read::{ReadError, Tolerance};
use crate::rdf::terms::{text_of, with_lowercase_tag};
use crate::source::{Locator, Sources};
use crate::store::disk::{DiskId, Snapshot};
use crate::store::working::StagedQuads;
use crate::store::{Dataset, Store};
use crate::system::run_on_cpu_pool;
use itertools::Itertools;
use oxigraph::model::Quad;
use std::path::Path;

/// Only a status file has this property.
const SERVER_STATUS: &str = "schema:serverStatus";

/// An index that was read from a file, with the summary beside it if there is one.
pub struct IndexFile {
    name: String,
    store: Store,
    summary: Option<Summary>,
}

/// A file that quadrat wrote, as recognised by its content.
pub enum OutputFile {
    Index(Box<IndexFile>),
    Status(Status),
}

impl IndexFile {
    /// Reads what the index says of each endpoint. Fails if it describes none.
    pub fn profile(&self) -> Result<IndexProfile<'_>, ProfileError> {
        let profile = IndexProfile::new(&self.store, self.summary.as_ref());
        match profile.profiles.is_empty() {
            true => Err(ProfileError::Empty(self.name.clone())),
            false => Ok(profile),
        }
    }
}

/// The summary beside the index at `index`, a path or a URL, if there is one.
pub async fn read_summary(index: &str, sources: &Sources) -> Result<Option<Summary>, ProfileError> {
    let summary_path = Summary::path_beside(Path::new(&Locator::iri_of_name(index)));
    let content = sources.fetch_input(&summary_path.to_string_lossy()).await;
    match content.and_then(|content| Ok((content.text()?, content.name()))) {
        Ok((text, name)) => Ok(Some(Summary::parse(name, &text)?)),
        Err(failure) if failure.is_not_found() => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

impl OutputFile {
    /// Reads `file`, a path or a URL. One bad statement fails the read, since whatever was skipped
    /// would seem to be missing from the data.
    pub async fn read(file: &str, sources: &Sources) -> Result<Self, ProfileError> {
        let content = sources.fetch_input(&Locator::iri_of_name(file)).await?;
        let staged = StagedQuads::for_store(&sources.journal.scratch());
        let document = content.stage(content.reader(Tolerance::Statements), staged).await;
        let name = content.name();
        if let Some(error) = document.error.as_ref().filter(|error| !error.is_syntax_error()) {
            return Err(content.failure(error).into());
        }
        if let Some(fault) = document.tally.faults_and(document.error.as_ref()).next() {
            return Err(ProfileError::Syntax(name, fault));
        }
        let store = run_on_cpu_pool(|| Store::from_staged(document.quads)).await;
        let store = store.map_err(|error| content.failure(&ReadError::Sink(error)))?;
        if store.graphs().eq([store.default_graph()])
            && store.union().subjects_and_objects(SERVER_STATUS).next().is_some()
        {
            return Ok(Self::Status(Status::from_store(&name, &store)?));
        }
        let summary = read_summary(content.iri(), sources).await?;
        Ok(Self::Index(IndexFile { name, store, summary }.into()))
    }
}

/// The index and the status that are among the graphs of `store`. Graphs of other data are not
/// read, however large they are.
pub fn outputs_in(store: &Snapshot) -> (Store, Status) {
    let has_index_name = |id: DiskId| is_index_name(&text_of(&store.term(id)));
    let graphs_with = |property| {
        let property = DiskId::of(expand(property).as_ref().into());
        let quads = store.scan([None, Some(property), None, None]);
        quads.filter(|&[subject, ..]| has_index_name(subject)).map(|[.., graph]| graph)
    };
    let index_graphs = store.graphs().filter(|&graph| has_index_name(graph));
    let index = copy_graphs(store, index_graphs.chain(graphs_with("void:sparqlEndpoint")));
    let status =
        Status::from_store("the status file", &copy_graphs(store, graphs_with(SERVER_STATUS)));
    (index, status.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default())
}

/// Copies `graphs` from `store` to a store in memory.
fn copy_graphs(store: &Snapshot, graphs: impl Iterator<Item = DiskId>) -> Store {
    let quads = graphs.unique().flat_map(|graph| store.quads(Some(graph)));
    quads
        .map(|quad| Quad { object: with_lowercase_tag(quad.object), ..quad })
        .collect::<Quads>()
        .into()
}
