//! Writes the output of a run or a merge: the index as TriG, its summary as JSON, and on request an
//! Oxigraph store. Each is written under a temporary name and then renamed.

use super::content::Index;
use super::error::RunError;
use super::shard::TraceBytes;
use super::summary::Summary;
use super::trace::Traces;
use crate::rdf::Quads;
use crate::rdf::write::TrigWriter;
use crate::store::{Store, rocksdb};
use crate::system::PendingFile;
use flate2::CrcWriter;
use oxttl::TriGParser;
use serde::Serialize;
use std::fs;
use std::io::{self, Seek, Write};
use std::path::Path;

impl Index {
    /// The traces of this process's queries, for one endpoint and phase at a time, so that they are
    /// never all in memory as quads.
    fn trace_quads(&self) -> impl Iterator<Item = Quads> {
        self.traces.iter().filter(|traces| !traces.list.is_empty()).map(Traces::quads)
    }

    /// Writes the index and then its traces. A shard's index keeps its blank node labels, which
    /// `merge` relies on.
    fn write_trig(&self, out: &mut (impl Write + Seek)) -> io::Result<TraceBytes> {
        let mut writer = TrigWriter::new(&mut *out);
        writer.keeps_labels = self.is_shard;
        writer.write(&*self.store)?;
        let start = out.stream_position()?;
        let mut out = CrcWriter::new(out);
        for (file, traces) in &self.shard_traces {
            io::copy(&mut traces.read(file)?, &mut out)?;
        }
        let mut writer = TrigWriter::new(&mut out);
        self.trace_quads().try_for_each(|quads| writer.write(&Store::from(quads)))?;
        Ok(TraceBytes { start, crc32: out.crc().sum() })
    }

    /// Writes the index to a temporary file, which replaces `path` when it is published. Also
    /// returns the bytes that hold a shard's traces.
    fn pending_trig(&self, path: &Path) -> Result<(PendingFile, TraceBytes), RunError> {
        let mut traces = TraceBytes::default();
        let write = |file: &mut _| self.write_trig(file).map(|bytes| traces = bytes);
        let file = tokio::task::block_in_place(|| PendingFile::write(path, write));
        Ok((file.map_err(RunError::writing(path))?, traces))
    }

    /// Writes the index as it is now to `path`, with no summary.
    pub(super) fn write_snapshot(&self, path: &Path) -> Result<(), RunError> {
        self.pending_trig(path)?.0.commit().map_err(RunError::writing(path))
    }

    /// Replaces the index at `path` and the summary beside it. Neither is touched until both are on
    /// disk. `summary` is called after the index is written, so that its duration includes the
    /// writing, with the bytes that hold a shard's traces.
    pub(super) fn publish(
        &self,
        path: &Path,
        summary: impl FnOnce(TraceBytes) -> Summary,
    ) -> Result<Summary, RunError> {
        let (trig, traces) = self.pending_trig(path)?;
        let summary = summary(traces);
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
            let of_shards = self.shard_traces.iter().map(|(file, traces)| {
                let quads = TriGParser::new().lenient().for_reader(traces.read(file)?);
                Ok(quads.collect::<Result<_, _>>()?)
            });
            let batches = self.store.batches().chain(self.trace_quads()).map(Ok).chain(of_shards);
            rocksdb::save(&temporary, batches)?;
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
