//! Writes the output of a run or a merge: the index as TriG, its summary as JSON, and on request an
//! Oxigraph store. Each is written under a temporary name and then renamed.

use super::error::RunError;
use super::in_memory::Index;
use super::summary::Summary;
use crate::rdf::write::TrigWriter;
use crate::store::{Store, rocksdb};
use crate::system::PendingFile;
use serde::Serialize;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

impl Index {
    /// The index, followed by the query traces in one small store for each endpoint and phase, so
    /// that the traces are never all in memory as quads.
    fn stores(&self) -> impl Iterator<Item = Arc<Store>> {
        let traces = self.traces.iter().filter(|traces| !traces.list.is_empty());
        std::iter::once(self.store.clone())
            .chain(self.shard_traces.iter().cloned())
            .chain(traces.map(|traces| Arc::new(traces.quads().into())))
    }

    /// Writes the index and its traces. A shard's index keeps its blank node labels, which `merge`
    /// relies on.
    fn write_trig(&self, out: impl Write) -> io::Result<()> {
        let mut writer = TrigWriter::new(out);
        writer.keeps_labels = self.is_shard;
        self.stores().try_for_each(|store| {
            writer.write(&*store)?;
            writer.keeps_labels = false;
            Ok(())
        })
    }

    /// Writes the index to a temporary file, which replaces `path` when it is published.
    fn pending_trig(&self, path: &Path) -> Result<PendingFile, RunError> {
        tokio::task::block_in_place(|| PendingFile::write(path, |file| self.write_trig(file)))
            .map_err(RunError::writing(path))
    }

    /// Writes the index as it is now to `path`, with no summary.
    pub(super) fn write_snapshot(&self, path: &Path) -> Result<(), RunError> {
        self.pending_trig(path)?.commit().map_err(RunError::writing(path))
    }

    /// Replaces the index at `path` and the summary beside it. Neither is touched until both are on
    /// disk. `summary` is called after the index is written, so that its duration includes the
    /// writing.
    pub(super) fn publish(
        &self,
        path: &Path,
        summary: impl FnOnce() -> Summary,
    ) -> Result<Summary, RunError> {
        let trig = self.pending_trig(path)?;
        let summary = summary();
        let summary_path = path.with_extension("summary.json");
        let json = pending_json(&summary_path, &summary)?;
        trig.commit().map_err(RunError::writing(path))?;
        json.commit().map_err(RunError::writing(&summary_path))?;
        Ok(summary)
    }

    /// Saves the index as an Oxigraph store in `folder`, and deletes whatever `folder` held.
    pub(super) fn save_store(&self, folder: &Path) -> Result<(), RunError> {
        let temporary = folder.with_extension("new");
        let remove =
            |folder: &Path| if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
        let save = || {
            remove(&temporary)?;
            rocksdb::save(&temporary, self.stores())?;
            remove(folder)?;
            fs::rename(&temporary, folder)
        };
        tokio::task::block_in_place(save).map_err(RunError::writing(folder))
    }
}

/// Writes `value` to a temporary file, which replaces `path` when it is published.
pub(super) fn pending_json(path: &Path, value: &impl Serialize) -> Result<PendingFile, RunError> {
    let write = |file: &mut io::BufWriter<fs::File>| {
        serde_json::to_writer_pretty(&mut *file, value)?;
        writeln!(file)
    };
    PendingFile::write(path, write).map_err(RunError::writing(path))
}
