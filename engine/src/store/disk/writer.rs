//! Changes a store on disk, which is a folder of immutable files of quads (*segments*) and a
//! manifest that lists them. Changes are made to a copy of the manifest, and readers see none of
//! them before [`Writer::commit`].

use super::checksums::catch_damage;
use super::manifest::{
    Load, Manifest, Part, SCRATCH_FOLDER, SEGMENTS_FOLDER, SegmentEntry, is_store, sync,
};
use super::merge::share_file;
use super::merge_plan::files_to_merge;
use super::snapshot::Snapshot;
use super::staging::Staging;
use crate::system::try_lock_file;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

const LOCK_FILE: &str = "store.lock";

/// Write access to a store. It holds the store's lock, so there is one writer at a time.
pub struct Writer {
    folder: PathBuf,
    /// The manifest, including the changes that have not been committed yet.
    pub(super) manifest: Manifest,
    /// The graphs whose loads have changed since the last commit.
    changed: HashSet<String>,
    /// The files that the committed manifest lists.
    committed_files: HashSet<String>,
    /// For each file that has been read whole, whether it is as it was written.
    checked_files: Mutex<HashMap<String, bool>>,
    /// For each graph, the graphs whose loads may have quads of it, so that emptying a graph need
    /// not look at every load.
    loaded_with: HashMap<String, HashSet<String>>,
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

/// If `entry` has `graph` among others, stops counting its quads as live, so that the file is written
/// again when most of it is dead. Damaged quads are not counted.
fn subtract_graph(folder: &Path, entry: &mut SegmentEntry, graph: &str) {
    if entry.graphs.len() < 2 || !entry.graphs.iter().any(|name| name == graph) {
        return;
    }
    let graphs = std::mem::replace(&mut entry.graphs, vec![graph.into()]);
    entry.has_dead_graphs = true;
    let count = catch_damage(|| Some(Snapshot::of(folder, [&*entry]).ok()?.stream(None).count()));
    entry.graphs = graphs;
    entry.part.get_or_insert(Part { number: 0, file_quads: entry.quads });
    entry.quads = entry.quads.saturating_sub(count.ok().flatten().unwrap_or(0));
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
            changed: HashSet::new(),
            committed_files: HashSet::new(),
            checked_files: Mutex::default(),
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
        writer.discard_staged();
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
        self.committed_files = self.listed_files();
    }

    /// Records that `load`, a load into `graph`, is in the manifest.
    fn note_load(&mut self, graph: &str, load: &Load) {
        for name in load.segments.iter().flat_map(|segment| &segment.graphs) {
            self.loaded_with.entry(name.clone()).or_default().insert(graph.into());
        }
    }

    /// The manifest, including the changes that have not been committed yet.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The loads that make up `graph`: one, and any that were appended to it.
    pub fn loads(&self, graph: &str) -> &[Load] {
        self.manifest.loads.get(graph).map_or(&[], Vec::as_slice)
    }

    /// The same loads, for recording where they are published.
    pub fn loads_mut(&mut self, graph: &str) -> &mut [Load] {
        self.changed.insert(graph.into());
        self.manifest.loads.get_mut(graph).map_or(&mut [], Vec::as_mut_slice)
    }

    /// Sets the manifest's [`metadata`](Manifest::metadata).
    pub fn set_metadata(&mut self, metadata: serde_json::Value) {
        self.manifest.metadata = metadata;
    }

    /// Whether the file of `entry` is as it was written. The first call for a file reads it whole.
    pub fn is_intact(&self, entry: &SegmentEntry) -> bool {
        let mut checked = self.checked_files.lock().unwrap_or_else(PoisonError::into_inner);
        let check = || self.snapshot([entry]).is_ok_and(|stored| stored.is_intact());
        *checked.entry(entry.file.clone()).or_insert_with(check)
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
        Staging::new(self.folder.clone())
    }

    /// A snapshot of only these segments, which need not be committed.
    pub fn snapshot<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a SegmentEntry>,
    ) -> io::Result<Snapshot> {
        Snapshot::of(&self.folder, entries)
    }

    /// Adds `load` to the loads of `graph`. With `replaces`, it first removes the graph's earlier
    /// loads, and any other quads in the graph.
    pub fn add_load(&mut self, graph: &str, mut load: Load, replaces: bool) {
        self.assign_serial(&mut load.segments);
        if replaces {
            self.manifest.loads.remove(graph);
            self.clear_graph(graph);
        }
        self.note_load(graph, &load);
        self.changed.insert(graph.into());
        self.manifest.loads.entry(graph.into()).or_default().push(load);
    }

    /// Empties `graph`, whichever loads or changes put quads into it. Other graphs keep their
    /// quads.
    pub fn clear_graph(&mut self, graph: &str) {
        for loaded in self.loaded_with.remove(graph).unwrap_or_default() {
            let folder = self.folder.clone();
            for load in self.loads_mut(&loaded) {
                load.segments.iter_mut().for_each(|entry| subtract_graph(&folder, entry, graph));
                if remove_graph(&mut load.segments, graph) {
                    // The load no longer matches its source, so it must not count as up to date.
                    load.settings_fingerprint.clear();
                }
            }
        }
        if remove_graph(&mut self.manifest.changes, graph) {
            self.manifest.emptied_at_version.insert(graph.into(), self.manifest.version);
        }
        let has_segments = |loads: &Vec<Load>| loads.iter().any(|load| !load.segments.is_empty());
        if self.manifest.loads.get(graph).is_some_and(|loads| !has_segments(loads)) {
            self.manifest.loads.remove(graph);
            self.changed.insert(graph.into());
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
        // The store is right without the merge, which the next commit tries again.
        if let Err(error) = self.merge_loads() {
            tracing::warn!("cannot merge the files of {}: {error}", self.folder.display());
        }
        // New files and their names have to be on disk before the manifest, and that before anything
        // is deleted.
        let (segments, listed) = (self.folder.join(SEGMENTS_FOLDER), self.listed_files());
        for file in listed.difference(&self.committed_files) {
            File::options().append(true).open(segments.join(file))?.sync_all()?;
        }
        sync(&segments)?;
        // A write that fails may still have taken effect.
        self.committed_files.extend(listed.iter().cloned());
        self.manifest.write(&self.folder, &self.changed)?;
        self.changed.clear();
        self.committed_files = listed;
        self.delete_files_except(&self.committed_files);
        Ok(())
    }

    /// Merges the files of loads until they are few, and none consists mostly of dead quads.
    fn merge_loads(&mut self) -> io::Result<()> {
        loop {
            let files = files_to_merge(&self.manifest, |entry| self.is_intact(entry));
            if files.is_empty() {
                return Ok(());
            }
            let mut entries = Vec::new();
            for (graph, loads) in &mut self.manifest.loads {
                let all = loads.iter_mut().flat_map(|load| &mut load.segments);
                for entry in all.filter(|entry| files.contains(&entry.file)) {
                    self.changed.insert(graph.clone());
                    entries.push(entry);
                }
            }
            share_file(&self.folder, &mut entries)?;
        }
    }

    fn listed_files(&self) -> HashSet<String> {
        self.manifest.segments().map(|entry| &entry.file).unique().cloned().collect()
    }

    /// Deletes the files that neither this writer's manifest nor the committed one lists, such as
    /// those of a failed load. No [`Staging`] may be in progress.
    pub fn discard_staged(&self) {
        self.delete_files_except(&(&self.listed_files() | &self.committed_files));
    }

    /// A reader that has a deleted file open can go on using it.
    fn delete_files_except(&self, kept: &HashSet<String>) {
        for entry in self.folder.join(SEGMENTS_FOLDER).read_dir().into_iter().flatten().flatten() {
            if !kept.contains(&*entry.file_name().to_string_lossy()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
