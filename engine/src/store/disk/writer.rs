//! Changes a store on disk, which is a folder of immutable files of quads (*segments*) and a
//! manifest that lists them. Changes are made to a copy of the manifest, and readers see none of
//! them before [`Writer::commit`].

use super::manifest::{FORMAT, Load, Manifest, SEGMENTS_FOLDER, SegmentEntry, is_store};
use super::snapshot::Snapshot;
use super::staging::Staging;
use crate::rdf::read::STORE_MANIFEST;
use crate::system::{try_lock_file, write_atomically};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// A reader maps each segment into memory, and systems allow about 65,000 mappings.
const MAX_SEGMENTS: usize = 50_000;
const SCRATCH_FOLDER: &str = "scratch";
const LOCK_FILE: &str = "store.lock";

/// Write access to a store. It holds the store's lock, so there is one writer at a time.
pub struct Writer {
    folder: PathBuf,
    /// The manifest, including the changes that have not been committed yet.
    pub manifest: Manifest,
    /// For each graph, the graphs whose loads may have quads of it, so that emptying a graph need
    /// not look at every load.
    loaded_with: HashMap<String, HashSet<String>>,
    /// The number of the loads' segments.
    load_segments: usize,
    _lock: File,
    /// In a dry run, the temporary folder that `folder` points to. It is deleted on drop.
    dry_run_folder: Option<tempfile::TempDir>,
}

/// Removes `graph` from the segments in `entries`, and drops the segments that have no graph left.
/// Returns whether any segment had the graph.
fn remove_graph(entries: &mut Vec<SegmentEntry>, graph: &str) -> bool {
    let mut had_graph = false;
    for entry in entries.iter_mut().filter(|entry| entry.graphs.iter().any(|name| name == graph)) {
        entry.graphs.retain(|name| name != graph);
        entry.has_dead_graphs = true;
        had_graph = true;
    }
    entries.retain(|entry| !entry.graphs.is_empty());
    had_graph
}

impl Writer {
    /// Opens and locks the store in `folder`, creating it if needed, and deletes what a crash left
    /// behind. Fails if another process writes to the store, or if the folder holds other files.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let is_foreign = |name: std::ffi::OsString| {
            name != LOCK_FILE && !name.to_string_lossy().starts_with('.')
        };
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
        let lock = try_lock_file(&folder.join(LOCK_FILE))?.ok_or_else(busy)?;
        let manifest = match is_store(folder) {
            true => Manifest::read(folder)?,
            false => Manifest::default(),
        };
        let mut writer = Self {
            folder: folder.into(),
            manifest: Manifest::default(),
            loaded_with: HashMap::new(),
            load_segments: 0,
            _lock: lock,
            dry_run_folder: None,
        };
        writer.start_from(manifest);
        if !is_store(folder) {
            writer.commit()?;
        }
        let _ = fs::remove_dir_all(writer.scratch());
        [SEGMENTS_FOLDER, SCRATCH_FOLDER]
            .into_iter()
            .try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        writer.delete_unlisted_segments(&Manifest::default());
        Ok(writer)
    }

    /// A writer for a dry run. It starts with the manifest of the store in `folder`, but writes
    /// only to a temporary folder.
    pub fn open_dry_run(folder: &Path) -> io::Result<Self> {
        let temporary = tempfile::tempdir()?;
        let mut writer = Self::open(temporary.path())?;
        if is_store(folder) {
            writer.start_from(Manifest::read(folder)?);
        }
        writer.dry_run_folder = Some(temporary);
        Ok(writer)
    }

    fn start_from(&mut self, manifest: Manifest) {
        for (graph, loads) in &manifest.loads {
            loads.iter().for_each(|load| self.note_load(graph, load));
        }
        self.manifest = manifest;
    }

    /// Records that `load`, a load into `graph`, is in the manifest.
    fn note_load(&mut self, graph: &str, load: &Load) {
        self.load_segments += load.segments.len();
        for name in load.segments.iter().flat_map(|segment| &segment.graphs) {
            self.loaded_with.entry(name.clone()).or_default().insert(graph.into());
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A folder for downloads, which is emptied each time the store is opened.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join(SCRATCH_FOLDER)
    }

    /// Starts writing new segments for this store.
    pub fn stage(&self) -> Staging {
        Staging::new(self.folder.join(SEGMENTS_FOLDER))
    }

    /// A snapshot of only these segments, which need not be committed.
    pub fn snapshot<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a SegmentEntry>,
    ) -> io::Result<Snapshot> {
        Snapshot::of(&self.folder, entries)
    }

    /// Adds `load` to the loads of `graph`. With `replaces`, it first removes the graph's earlier
    /// loads, and any other quads in the graph. Fails if the store would have too many segments.
    pub fn add_load(&mut self, graph: &str, mut load: Load, replaces: bool) -> io::Result<()> {
        self.assign_serial(&mut load.segments);
        let loads = &mut self.manifest.loads;
        let replaced = if replaces {
            loads.get(graph).into_iter().flatten().map(|load| load.segments.len()).sum()
        } else {
            0
        };
        if self.load_segments + self.manifest.changes.len() - replaced + load.segments.len()
            > MAX_SEGMENTS
        {
            let message = format!(
                "a store holds {MAX_SEGMENTS} segments; load several files into one graph at once"
            );
            return Err(io::Error::other(message));
        }
        if replaces {
            loads.remove(graph);
            self.load_segments -= replaced;
            self.clear_graph(graph);
        }
        self.note_load(graph, &load);
        self.manifest.loads.entry(graph.into()).or_default().push(load);
        Ok(())
    }

    /// Empties `graph`, whichever loads or changes put quads into it. Other graphs keep their
    /// quads.
    pub fn clear_graph(&mut self, graph: &str) {
        for loaded in self.loaded_with.remove(graph).unwrap_or_default() {
            for load in self.manifest.loads.get_mut(&loaded).into_iter().flatten() {
                self.load_segments -= load.segments.len();
                if remove_graph(&mut load.segments, graph) {
                    // The load no longer matches its source, so it must not count as up to date.
                    load.settings_fingerprint.clear();
                }
                self.load_segments += load.segments.len();
            }
        }
        if remove_graph(&mut self.manifest.changes, graph) {
            self.manifest.emptied_at_version.insert(graph.into(), self.manifest.version);
        }
        let has_segments = |loads: &Vec<Load>| loads.iter().any(|load| !load.segments.is_empty());
        if self.manifest.loads.get(graph).is_some_and(|loads| !has_segments(loads)) {
            self.manifest.loads.remove(graph);
        }
    }

    /// Gives `entries` a new serial number, so that these segments override all earlier ones.
    pub(super) fn assign_serial(&mut self, entries: &mut [SegmentEntry]) {
        self.manifest.version += 1;
        for entry in entries {
            entry.serial = self.manifest.version;
        }
    }

    /// Makes all changes visible atomically, and deletes the segments that are no longer listed. No
    /// [`Staging`] may be in progress, since its segments would be deleted too.
    pub fn commit(&mut self) -> io::Result<()> {
        // The names of new files, and the rename, have to be on disk before anything is deleted.
        let sync = |folder: &Path| File::open(folder).map_or(Ok(()), |folder| folder.sync_all());
        sync(&self.folder.join(SEGMENTS_FOLDER))?;
        self.manifest.format = FORMAT;
        self.manifest.version += 1;
        write_atomically(&self.folder.join(STORE_MANIFEST), |file| {
            Ok(serde_json::to_writer(file, &self.manifest)?)
        })?;
        sync(&self.folder)?;
        self.delete_unlisted_segments(&Manifest::default());
        Ok(())
    }

    /// Deletes the segments that a failed load has written. No [`Staging`] may be in progress.
    pub fn discard_staged(&self) -> io::Result<()> {
        Manifest::read(&self.folder).map(|committed| self.delete_unlisted_segments(&committed))
    }

    /// Deletes the segment files that neither this writer's manifest nor `other` lists. A reader
    /// that has such a file open can go on using it.
    fn delete_unlisted_segments(&self, other: &Manifest) {
        let listed: HashSet<_> = self
            .manifest
            .segments()
            .chain(other.segments())
            .map(|segment| segment.file.as_ref())
            .collect();
        for entry in self.folder.join(SEGMENTS_FOLDER).read_dir().into_iter().flatten().flatten() {
            if !listed.contains(entry.file_name().as_os_str()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
