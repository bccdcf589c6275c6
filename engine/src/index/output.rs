//! Writes an index to disk.

use super::error::RunError;
use super::indexer::Index;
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
    /// The index, and then its traces a few at a time.
    fn stores(&self) -> impl Iterator<Item = Arc<Store>> {
        let traces = self.traces.iter().filter(|traces| !traces.list.is_empty());
        std::iter::once(self.store.clone())
            .chain(self.shards_traces.iter().cloned())
            .chain(traces.map(|traces| Arc::new(traces.quads().into())))
    }

    pub fn write_trig(&self, out: impl Write) -> io::Result<()> {
        let mut writer = TrigWriter::new(out);
        writer.keeps_labels = self.is_shard;
        self.stores().try_for_each(|store| {
            writer.write(&*store)?;
            writer.keeps_labels = false;
            Ok(())
        })
    }

    fn draft(&self, path: &Path) -> Result<PendingFile, RunError> {
        tokio::task::block_in_place(|| PendingFile::write(path, |file| self.write_trig(file)))
            .map_err(RunError::writing(path))
    }

    /// Writes the index as it now stands.
    pub(super) fn snapshot(&self, path: &Path) -> Result<(), RunError> {
        self.draft(path)?.publish().map_err(RunError::writing(path))
    }

    /// Replaces the index and its summary. Neither is touched until both are on disk.
    pub(super) fn publish(
        &self,
        path: &Path,
        summary: impl FnOnce() -> Summary,
    ) -> Result<Summary, RunError> {
        let trig = self.draft(path)?;
        let (summary, summary_path) = (summary(), path.with_extension("summary.json"));
        let json = json_draft(&summary_path, &summary)?;
        trig.publish().map_err(RunError::writing(path))?;
        json.publish().map_err(RunError::writing(&summary_path))?;
        Ok(summary)
    }

    /// Replaces the Oxigraph store in `folder`, which is the run's own.
    pub(super) fn save_store(&self, folder: &Path) -> Result<(), RunError> {
        let draft = folder.with_extension("new");
        let clear =
            |folder: &Path| if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
        let save = || {
            clear(&draft)?;
            rocksdb::save(&draft, self.stores())?;
            clear(folder)?;
            fs::rename(&draft, folder)
        };
        tokio::task::block_in_place(save).map_err(RunError::writing(folder))
    }
}

pub(super) fn json_draft(path: &Path, value: &impl Serialize) -> Result<PendingFile, RunError> {
    let write = |file: &mut io::BufWriter<fs::File>| {
        serde_json::to_writer_pretty(&mut *file, value)?;
        writeln!(file)
    };
    PendingFile::write(path, write).map_err(RunError::writing(path))
}
