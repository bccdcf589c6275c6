//! Changes a store on disk. One process at a time can.

use super::segment::Builder;
use super::snapshot::Snapshot;
use super::{FORMAT, Load, Manifest, Part, SEGMENTS, is_store};
use crate::rdf::read::STORE_MANIFEST;
use crate::system::{lock, write_atomically};
use oxigraph::model::{Term, TermRef};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

/// Each is a mapping in a reader, and systems allow about 65,000 of those.
const MAX_SEGMENTS: usize = 50_000;
const SCRATCH: &str = "scratch";
const LOCK: &str = "store.lock";

pub struct Writer {
    folder: PathBuf,
    /// With what has not been committed yet.
    pub manifest: Manifest,
    _lock: File,
    rehearsal: Option<tempfile::TempDir>,
}

/// The segments of a load that is under way. They count once a committed manifest names them.
pub struct Staging {
    segments: PathBuf,
    builder: Builder,
    /// The segment before, which is written while this one fills.
    writing: Option<JoinHandle<io::Result<Part>>>,
    parts: Vec<Part>,
}

/// Takes `graph` out of `parts`, and tells whether one had it.
fn strike(parts: &mut Vec<Part>, graph: &str) -> bool {
    let mut had_it = false;
    for part in parts.iter_mut().filter(|part| part.graphs.iter().any(|own| own == graph)) {
        part.graphs.retain(|own| own != graph);
        (part.has_dead_graphs, had_it) = (true, true);
    }
    parts.retain(|part| !part.graphs.is_empty());
    had_it
}

impl Writer {
    /// Makes the store if need be, and clears away what a crash left.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let is_foreign =
            |name: std::ffi::OsString| name != LOCK && !name.to_string_lossy().starts_with('.');
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        if !is_store(folder) && entries.any(|entry| is_foreign(entry.file_name())) {
            let message = "the folder holds other files, and is not a store of quadrat's";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let busy = || {
            io::Error::new(
                io::ErrorKind::ResourceBusy,
                "it is in use by another process that writes to it",
            )
        };
        let lock = lock(&folder.join(LOCK))?.ok_or_else(busy)?;
        let manifest = match is_store(folder) {
            true => Manifest::read(folder)?,
            false => Manifest::default(),
        };
        let mut writer = Self { folder: folder.into(), manifest, _lock: lock, rehearsal: None };
        if !is_store(folder) {
            writer.commit()?;
        }
        let _ = fs::remove_dir_all(writer.scratch());
        [SEGMENTS, SCRATCH]
            .into_iter()
            .try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        writer.sweep(&Manifest::default());
        Ok(writer)
    }

    /// One that knows what the store in `folder` has, and works in a temporary folder.
    pub fn rehearse(folder: &Path) -> io::Result<Self> {
        let temporary = tempfile::tempdir()?;
        let mut writer = Self::open(temporary.path())?;
        if is_store(folder) {
            writer.manifest = Manifest::read(folder)?;
        }
        writer.rehearsal = Some(temporary);
        Ok(writer)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A folder for downloads, which is emptied each time the store is opened.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join(SCRATCH)
    }

    pub fn stage(&self) -> Staging {
        let segments = self.folder.join(SEGMENTS);
        Staging { segments, builder: Builder::default(), writing: None, parts: Vec::new() }
    }

    pub fn snapshot<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> io::Result<Snapshot> {
        Snapshot::of(&self.folder, parts)
    }

    /// Adds `load` to those of `graph`. If it `replaces`, those go, and so does whatever loads into
    /// other graphs had put into this one.
    pub fn put(&mut self, graph: &str, mut load: Load, replaces: bool) -> io::Result<()> {
        self.number(&mut load.parts);
        let loads = &mut self.manifest.loads;
        let own = if replaces {
            loads.get(graph).into_iter().flatten().map(|own| own.parts.len()).sum()
        } else {
            0
        };
        let all: usize = loads.values().flatten().map(|load| load.parts.len()).sum();
        if all - own + load.parts.len() > MAX_SEGMENTS {
            let message = format!(
                "a store holds {MAX_SEGMENTS} segments; load several files into one graph at once"
            );
            return Err(io::Error::other(message));
        }
        if replaces {
            loads.remove(graph);
            self.clear(graph);
        }
        self.manifest.loads.entry(graph.into()).or_default().push(load);
        Ok(())
    }

    /// Empties `graph`, whatever put quads into it, and no other.
    pub fn clear(&mut self, graph: &str) {
        for load in self.manifest.loads.values_mut().flatten() {
            if strike(&mut load.parts, graph) {
                // It is no longer what its source would give.
                load.settings.clear();
            }
        }
        if strike(&mut self.manifest.changes, graph) {
            self.manifest.emptied.insert(graph.into(), self.manifest.version);
        }
        let is_left = |loads: &Vec<Load>| loads.iter().any(|load| !load.parts.is_empty());
        if self.manifest.loads.get(graph).is_some_and(|own| !is_left(own)) {
            self.manifest.loads.remove(graph);
        }
    }

    /// Makes `parts` the latest.
    pub(super) fn number(&mut self, parts: &mut [Part]) {
        self.manifest.version += 1;
        parts.iter_mut().for_each(|part| part.serial = self.manifest.version);
    }

    /// Makes all that has been put visible, at once. No staging may be under way.
    pub fn commit(&mut self) -> io::Result<()> {
        // The names of new files, and the rename, have to be on disk before anything is deleted.
        let sync = |folder: &Path| File::open(folder).map_or(Ok(()), |folder| folder.sync_all());
        sync(&self.folder.join(SEGMENTS))?;
        (self.manifest.format, self.manifest.version) = (FORMAT, self.manifest.version + 1);
        write_atomically(&self.folder.join(STORE_MANIFEST), |file| {
            Ok(serde_json::to_writer(file, &self.manifest)?)
        })?;
        sync(&self.folder)?;
        self.sweep(&Manifest::default());
        Ok(())
    }

    /// Frees the disk of what a failed load has written. No staging may be under way.
    pub fn discard_staged(&self) -> io::Result<()> {
        Manifest::read(&self.folder).map(|committed| self.sweep(&committed))
    }

    /// Deletes the segments that neither its manifest nor `other` names. A reader that has one open
    /// keeps it.
    fn sweep(&self, other: &Manifest) {
        let named: HashSet<_> =
            self.manifest.parts().chain(other.parts()).map(|part| part.file.as_ref()).collect();
        for entry in self.folder.join(SEGMENTS).read_dir().into_iter().flatten().flatten() {
            if !named.contains(entry.file_name().as_os_str()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Staging {
    /// Subject, predicate, object and graph.
    pub fn push(&mut self, quad: [TermRef<'_>; 4]) -> io::Result<()> {
        self.builder.push(quad);
        if self.builder.is_full() { self.flush() } else { Ok(()) }
    }

    /// The same for a triple of terms.
    pub fn push_triple(&mut self, [s, p, o]: &[Term; 3], graph: TermRef<'_>) -> io::Result<()> {
        self.push([s.as_ref(), p.as_ref(), o.as_ref(), graph])
    }

    fn wait(&mut self) -> io::Result<()> {
        if let Some(writing) = self.writing.take() {
            self.parts
                .push(writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.wait()?;
        let (builder, file) =
            (std::mem::take(&mut self.builder), format!("{:032x}", fastrand::u128(..)));
        let path = self.segments.join(&file);
        self.writing = (!builder.is_empty()).then(|| {
            std::thread::spawn(move || {
                let written = builder.write(&path)?;
                Ok(Part {
                    file,
                    graphs: written.graphs,
                    has_dead_graphs: false,
                    has_non_canonical_literal: written.has_non_canonical_literal,
                    quads: written.quads,
                    serial: 0,
                    removes: false,
                })
            })
        });
        Ok(())
    }

    /// The segments of all that has been pushed since the last call, on disk.
    pub fn finish(&mut self) -> io::Result<Vec<Part>> {
        self.flush()?;
        self.wait()?;
        Ok(std::mem::take(&mut self.parts))
    }
}

impl Drop for Staging {
    /// So that no segment appears after a sweep.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
