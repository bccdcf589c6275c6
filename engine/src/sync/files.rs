//! Reads what `load` takes without keeping it: quad by quad, or as a store that does not last.

use super::fetch::fetch;
use super::parse::{contexts, read_any};
use super::{Loader, Options, Progress, Provenance, SyncError, orders};
use crate::source::{Locator, Sources};
use crate::store::Quads;
use crate::store::disk::{self, Snapshot, Writer};
use crate::store::stream::{Reading, Sink};
use oxigraph::model::{NamedNode, Quad};
use std::io;
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

struct Counting<'a, F> {
    take: F,
    name: &'a str,
    progress: Progress,
    accepted: u64,
    rejected: u64,
}

impl<F: FnMut(Quad) -> io::Result<()>> Sink for Counting<'_, F> {
    fn begin(&mut self) {}

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.accepted += 1;
        if self.accepted.is_multiple_of(100_000) {
            (self.progress)(&format!("{} triples of {}", self.accepted, self.name));
        }
        (self.take)(quad)
    }

    fn reject(&mut self, _: &[u8], why: &str) -> io::Result<()> {
        self.rejected += 1;
        tracing::info!("{}: {}", self.name, why.replace(char::is_control, " "));
        Ok(())
    }
}

/// Hands over the quads of a file, a URL or a folder, with the blank nodes' labels as they are
/// written. Bad statements are skipped with a warning. Downloads go to `scratch`.
pub async fn read_files(
    name: &str,
    scratch: &Path,
    sources: &Arc<Sources>,
    progress: Progress,
    mut take: impl FnMut(Quad) -> io::Result<()>,
) -> Result<(), SyncError> {
    for input in orders(&[name.into()], None, sources)?.iter().flat_map(|order| &order.inputs) {
        let Some(file) = fetch(input, None, scratch, sources, progress).await? else { continue };
        let reading = Reading {
            syntax: file.syntax,
            base: &file.base,
            is_strict: false,
            is_wary: true,
            contexts: contexts(sources),
        };
        let mut sink =
            Counting { take: &mut take, name: &input.url, progress, accepted: 0, rejected: 0 };
        let failed = |why: String| SyncError::Failed(format!("{}: {why}", input.url));
        tokio::task::block_in_place(|| read_any(&file, reading, &mut sink))
            .map_err(|error| failed(error.to_string()))?;
        match (sink.accepted, sink.rejected) {
            (0, 0) => tracing::warn!("{} has no triples", input.url),
            (_, 0) => {}
            (good, bad) if bad >= good => {
                return Err(failed(format!("{bad} of its {} statements are bad", good + bad)));
            }
            (_, bad) => {
                tracing::warn!("{}: skipped {bad} bad statement(s), which -v shows", input.url)
            }
        }
    }
    Ok(())
}

/// Graphs to read, which may lie in a folder that goes with them.
pub struct Opened {
    pub snapshot: Arc<Snapshot>,
    _folder: Option<TempDir>,
}

impl Opened {
    pub fn store(folder: &Path) -> Result<Self, SyncError> {
        let snapshot =
            Snapshot::open(folder).map_err(|error| SyncError::of_store(folder, &error))?;
        Ok(Self { snapshot: snapshot.into(), _folder: None })
    }

    pub fn of_quads(quads: Quads) -> Result<Self, SyncError> {
        let folder = tempfile::tempdir()?;
        let mut writer = Writer::open(folder.path())?;
        let mut staging = writer.stage();
        for quad in quads.into_quads() {
            staging.push(disk::terms_of(&quad, disk::UNNAMED))?;
        }
        writer.change(staging, writer.stage())?;
        Ok(Self { snapshot: writer.whole()?.into(), _folder: Some(folder) })
    }

    /// A store; or what `load` takes, whose triples in no graph go to `graph`.
    pub async fn of(
        names: &[String],
        graph: Option<&NamedNode>,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, SyncError> {
        if let [name] = names
            && !Locator::is_iri(name)
            && disk::is_store(name.as_ref())
        {
            return Self::store(name.as_ref());
        }
        let failed = |error| SyncError::Failed(format!("cannot make a temporary store: {error}"));
        let folder = tempfile::tempdir().map_err(failed)?;
        let writer = Writer::open(folder.path()).map_err(failed)?;
        let mut loader = Loader::new(
            writer,
            sources.clone(),
            Options::default(),
            Provenance::none(),
            Vec::new(),
            progress,
        );
        for order in orders(names, graph, sources)? {
            let rejected = loader.load(&order).await?.rejected;
            if rejected > 0 {
                return Err(SyncError::Failed(format!(
                    "{} has {rejected} bad statement(s); `quadrat load` sets them aside and keeps the rest",
                    names.join(" or ")
                )));
            }
        }
        loader.commit()?;
        Ok(Self { snapshot: Self::store(folder.path())?.snapshot, _folder: Some(folder) })
    }
}
