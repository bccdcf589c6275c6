//! Writes a stream of quads to new *segments*, the immutable files of the store on disk. They
//! become part of the store only when a committed manifest lists them.

use super::manifest::{SEGMENTS_FOLDER, SegmentEntry};
use super::merge::{MAX_MERGED_FILES, join};
use super::segment_builder::SegmentBuilder;
use crate::rdf::read::QuadBlock;
use oxigraph::model::{BlankNode, NamedNodeRef, Term, TermRef};
use std::io;
use std::path::PathBuf;
use std::thread::JoinHandle;

/// The new segments of a load or a change that is in progress.
pub struct Staging {
    /// The store's folder.
    folder: PathBuf,
    /// The segment that is being filled.
    builder: SegmentBuilder,
    /// The thread that writes the previous segment while `builder` fills.
    writing: Option<JoinHandle<io::Result<SegmentEntry>>>,
    /// The segments that have been written.
    written: Vec<SegmentEntry>,
}

impl Staging {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, builder: SegmentBuilder::default(), writing: None, written: Vec::new() }
    }

    /// Adds a quad, given as subject, predicate, object and graph.
    pub fn push(&mut self, quad: [TermRef<'_>; 4]) -> io::Result<()> {
        self.builder.0.push(quad);
        self.flush_if_full()
    }

    /// Adds the quads of `block`, with `graph` for those that name none. `relabel` gives the blank node
    /// for a label.
    pub fn push_block(
        &mut self,
        block: &QuadBlock,
        graph: NamedNodeRef<'_>,
        relabel: impl Fn(&str) -> BlankNode,
    ) -> io::Result<()> {
        let relabel = |_, label: &[u8]| Some(relabel(&String::from_utf8_lossy(label)));
        self.builder.0.push_block(block, graph, relabel);
        self.flush_if_full()
    }

    /// Adds a triple to `graph`.
    pub fn push_triple(&mut self, [s, p, o]: &[Term; 3], graph: TermRef<'_>) -> io::Result<()> {
        self.push([s.as_ref(), p.as_ref(), o.as_ref(), graph])
    }

    /// Waits until the previous segment has been written.
    fn wait(&mut self) -> io::Result<()> {
        if let Some(writing) = self.writing.take() {
            let entry = writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.written.push(entry);
        }
        Ok(())
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.builder.is_full() { self.flush() } else { Ok(()) }
    }

    /// Starts writing the current segment, unless it is empty.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.wait()?;
        let builder = std::mem::take(&mut self.builder);
        let segments = self.folder.join(SEGMENTS_FOLDER);
        self.writing =
            (!builder.is_empty()).then(|| std::thread::spawn(move || builder.write(&segments)));
        Ok(())
    }

    /// Writes what is left, and returns the segments of all quads that were pushed since the last
    /// call. They are joined, so that there is one for about a billion quads.
    pub fn finish(&mut self) -> io::Result<Vec<SegmentEntry>> {
        self.flush()?;
        self.wait()?;
        let written = std::mem::take(&mut self.written);
        written.chunks(MAX_MERGED_FILES).map(|entries| join(&self.folder, entries)).collect()
    }
}

impl Drop for Staging {
    /// Waits for the writing thread, so that no file appears after unlisted segments were deleted.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
