//! Reads the inputs that `load` accepts (files, URLs and folders) without loading them into the
//! user's store: quad by quad for `follow` and `river`, or into a temporary store for commands that
//! query or publish a file.

use super::error::GraphError;
use super::fetch::fetch;
use super::inputs::load_requests;
use super::load::{LoadOptions, Loader};
use super::progress::Progress;
use super::provenance::Provenance;
use crate::rdf::read::{QuadSink, Reader, Tally, Tolerance};
use crate::rdf::{Quads, terms_of};
use crate::source::{Locator, Sources};
use crate::store::disk::{self, Snapshot, Writer};
use crate::store::{StoreError, UNNAMED_GRAPH};
use oxigraph::model::{NamedNode, Quad};
use std::io;
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

/// A sink that hands each quad to a closure.
struct ClosureSink<F>(F);

impl<F: FnMut(Quad) -> io::Result<()>> QuadSink for ClosureSink<F> {
    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.0(quad)
    }
}

/// Hands each quad of a file, a URL or a folder to `on_quad`, with blank node labels as they are
/// written. Bad statements are skipped with a warning. Downloads go to `scratch`.
pub async fn read_files(
    name: &str,
    scratch: &Path,
    sources: &Arc<Sources>,
    progress: Progress,
    mut on_quad: impl FnMut(Quad) -> io::Result<()>,
) -> Result<(), GraphError> {
    for input in
        load_requests(&[name.into()], None, sources)?.iter().flat_map(|request| &request.inputs)
    {
        let Some(file) = fetch(input, None, scratch, sources, progress).await? else { continue };
        let reader =
            Reader { requires_rdf_namespace: true, ..file.reader(Tolerance::Statements, sources) };
        let mut tally = Tally::default();
        tokio::task::block_in_place(|| {
            file.read(&reader, &mut ClosureSink(&mut on_quad), &mut tally, progress)
        })
        .map_err(|error| GraphError::Load(format!("{}: {error}", input.url)))?;
        match tally {
            Tally { accepted: 0, .. } => tracing::warn!("{} has no triples", input.url),
            Tally { rejected: 0, .. } => {}
            Tally { rejected, .. } => {
                tracing::warn!("{}: skipped {rejected} bad statement(s), which -v shows", input.url)
            }
        }
    }
    Ok(())
}

/// A snapshot of a store on disk: an existing one, or a temporary one that holds some files.
pub struct OpenedStore {
    pub snapshot: Arc<Snapshot>,
    /// The folder of a temporary store, which is deleted on drop.
    _folder: Option<TempDir>,
}

impl OpenedStore {
    /// Opens the store in `folder`.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        Self::on_disk(folder, Snapshot::open)
    }

    /// Opens the store in `folder`, without the provenance of its loads.
    pub fn open_without_provenance(folder: &Path) -> Result<Self, StoreError> {
        Self::on_disk(folder, Snapshot::open_data)
    }

    fn on_disk(folder: &Path, open: fn(&Path) -> io::Result<Snapshot>) -> Result<Self, StoreError> {
        let snapshot = open(folder).map_err(|error| StoreError::new(folder, error))?;
        Ok(Self { snapshot: snapshot.into(), _folder: None })
    }

    /// Writes `quads` to a temporary store.
    pub fn from_quads(quads: Quads) -> Result<Self, GraphError> {
        let folder = tempfile::tempdir()?;
        let mut writer = Writer::open(folder.path())?;
        let mut staging = writer.stage();
        for quad in quads.into_quads() {
            staging.push(terms_of(&quad, UNNAMED_GRAPH))?;
        }
        writer.apply_change(staging, writer.stage())?;
        Ok(Self { snapshot: writer.full_snapshot()?.into(), _folder: Some(folder) })
    }

    /// Opens the store that `names` names, or else loads `names` into a temporary store. Triples in
    /// no graph go to `graph`. A bad statement is an error, or with `Tolerance::Lenient` is skipped
    /// with a warning.
    pub async fn open_or_load(
        names: &[String],
        graph: Option<&NamedNode>,
        sources: &Arc<Sources>,
        tolerance: Tolerance,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        if let [name] = names
            && !Locator::is_iri(name)
            && disk::is_store(name.as_ref())
        {
            return Ok(Self::open(name.as_ref())?);
        }
        let failed = |error| GraphError::Load(format!("cannot make a temporary store: {error}"));
        let folder = tempfile::tempdir().map_err(failed)?;
        let writer = Writer::open(folder.path()).map_err(failed)?;
        let mut loader = Loader::new(
            writer,
            sources.clone(),
            LoadOptions { tolerance, ..LoadOptions::default() },
            Provenance::none(),
            Vec::new(),
            progress,
        );
        for request in load_requests(names, graph, sources)? {
            for damage in loader.load(&request).await?.fault_messages {
                if tolerance != Tolerance::Lenient {
                    return Err(GraphError::Load(format!(
                        "{damage}; `quadrat load` sets them aside and keeps the rest"
                    )));
                }
                tracing::warn!("{damage}");
            }
        }
        loader.commit()?;
        Ok(Self { snapshot: Self::open(folder.path())?.snapshot, _folder: Some(folder) })
    }
}
