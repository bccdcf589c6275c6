//! The manifest of a store on disk: the JSON file that lists the store's *segments* (its immutable
//! files of quads) and records where they came from.
//!
//! Replacing the file commits a change. So does appending a line to a large one. Such a line is a
//! manifest too, but has the loads of only those graphs that changed, and none for a graph that is
//! gone. It counts once its line break is there.

use crate::rdf::read::STORE_MANIFEST;
use crate::system::write_atomically;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The subfolder of the segment files.
pub(super) const SEGMENTS_FOLDER: &str = "segments";
/// The subfolder of downloads and other temporary files.
pub(super) const SCRATCH_FOLDER: &str = "scratch";
/// The version of the manifest's format. Format 2 has no appended lines, and none of its segments
/// has checksums or parts. Format 1 has no `changes` either.
const FORMAT: u32 = 3;
/// A manifest that is smaller than this is always written whole.
const MIN_BYTES_TO_APPEND: usize = 64 << 10;

/// The manifest's description of one segment, or of one load's part of a shared segment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SegmentEntry {
    /// The file's name in the folder of segments.
    pub(super) file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) part: Option<Part>,
    /// The graphs whose quads in this segment still count: each an IRI, or a blank node's label
    /// with `_:` in front.
    pub graphs: Vec<String>,
    /// Whether the file also has quads of graphs that have since been replaced or dropped.
    pub(super) has_dead_graphs: bool,
    /// Whether the segment has a literal that the evaluator would rewrite to its canonical form.
    #[serde(rename = "hasOddSpelling")]
    pub(super) has_non_canonical_literal: bool,
    /// The number of quads in the file, or of the live ones in the part.
    #[serde(default)]
    pub quads: usize,
    /// The manifest's version when the segment was added. Later segments override earlier ones.
    #[serde(default)]
    pub(super) serial: u64,
    /// Whether the segment's quads are deletions from the earlier segments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) removes: bool,
}

/// One load's share of a segment that has other quads too.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Part {
    pub number: u32,
    /// The number of quads in the whole file, including those of parts that are gone.
    pub file_quads: usize,
}

impl SegmentEntry {
    /// The number of the entry's part. A segment without parts counts as part 0.
    pub(super) fn part_number(&self) -> usize {
        self.part.map_or(0, |part| part.number as usize)
    }
}

/// One load into a graph: its segments, its sources, and where it has been published.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    /// The files that were loaded.
    pub origins: Vec<Origin>,
    /// A fingerprint of the settings that decide what is written. It is emptied when some of the
    /// load's quads are dropped, so that the load no longer counts as up to date.
    #[serde(rename = "settings")]
    pub settings_fingerprint: String,
    /// The IRI that describes this load in the provenance, if any was written.
    #[serde(rename = "nodeSet")]
    pub provenance_node: Option<String>,
    pub triples: u64,
    #[serde(rename = "parts")]
    pub segments: Vec<SegmentEntry>,
    /// The external stores to which the load has yet to be published, each with whether it is to be
    /// appended there.
    #[serde(rename = "owed")]
    pub pending_publications: BTreeMap<String, bool>,
    /// For each external store that has the load, the number of triples that each of its graphs had
    /// there after publishing.
    pub published: BTreeMap<String, BTreeMap<String, u64>>,
}

/// A file that was loaded, with what is needed to tell whether it has changed since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub url: String,
    pub sha256: String,
    pub md5: String,
    /// The server's `ETag`.
    pub etag: Option<String>,
}

/// The content of a store's manifest file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// A counter that grows with each change.
    pub version: u64,
    /// For each graph that was loaded into, the load that replaced it and the loads appended since.
    pub loads: BTreeMap<String, Vec<Load>>,
    /// The segments that add and remove single quads, the oldest first.
    #[serde(default)]
    pub(super) changes: Vec<SegmentEntry>,
    /// For each graph that has lost such `changes` to a load or a drop, the version at which that
    /// last happened.
    #[serde(rename = "emptied", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub emptied_at_version: BTreeMap<String, u64>,
    /// Any JSON that the store's user wants committed atomically with the quads. `follow` keeps its
    /// cursors here.
    #[serde(rename = "note", default, skip_serializing_if = "serde_json::Value::is_null")]
    pub metadata: serde_json::Value,
    /// How many bytes may still be appended to the file, before it is written whole again.
    #[serde(skip)]
    spare_bytes: usize,
}

/// The path of the manifest of the store in `folder`. Each commit changes that file.
pub fn manifest_path(folder: &Path) -> PathBuf {
    folder.join(STORE_MANIFEST)
}

/// Whether `folder` has a manifest.
pub fn is_store(folder: &Path) -> bool {
    manifest_path(folder).is_file()
}

/// Makes a file, or the names in a folder, durable. Not every system can open a folder.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    File::open(path).map_or(Ok(()), |file| file.sync_all())
}

/// Whether a file has hard links, as in a backup made by `cp -al`, which must not change with it.
fn has_other_names(path: &Path) -> io::Result<bool> {
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::nlink(&path.metadata()?) > 1);
    #[cfg(not(unix))]
    Ok(true)
}

/// How many bytes may be appended to a manifest of this length. Each byte that is appended thus
/// costs at most a few more when the file is written whole.
fn spare_bytes(length: usize) -> usize {
    if length < MIN_BYTES_TO_APPEND { 0 } else { length / 2 }
}

impl Manifest {
    /// Reads the manifest of the store in `folder`. The error is `NotFound` if there is no store.
    pub fn read(folder: &Path) -> io::Result<Self> {
        if !is_store(folder) {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                "there is no store; `quadrat load` makes one",
            ));
        }
        Self::parse(&std::fs::read(manifest_path(folder))?).ok_or_else(|| {
            io::Error::other(format!("its {STORE_MANIFEST} is damaged, or from a later quadrat"))
        })
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Self>();
        let mut manifest = values.next()?.ok()?;
        let (whole, appended) = bytes.split_at(values.byte_offset());
        let lines = appended.split_inclusive(|&byte| byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n") && !line.trim_ascii().is_empty()) {
            let mut later: Self = serde_json::from_slice(line).ok()?;
            for (graph, loads) in std::mem::replace(&mut later.loads, manifest.loads) {
                match loads.is_empty() {
                    true => later.loads.remove(&graph),
                    false => later.loads.insert(graph, loads),
                };
            }
            manifest = later;
        }
        if manifest.format == FORMAT && appended.ends_with(b"\n") {
            manifest.spare_bytes = spare_bytes(whole.len()).saturating_sub(appended.len());
        }
        (1..=FORMAT).contains(&manifest.format).then_some(manifest)
    }

    /// Commits the manifest to the store in `folder`, where it differs at most in the loads of the
    /// `changed` graphs, and in what is not a load.
    pub(super) fn write(&mut self, folder: &Path, changed: &HashSet<String>) -> io::Result<()> {
        self.format = FORMAT;
        self.version += 1;
        let path = manifest_path(folder);
        // After an error, the file may end in half a line.
        let spare = std::mem::take(&mut self.spare_bytes);
        if spare > 0 && !has_other_names(&path)? {
            let loads_of = |graph| self.loads.get(graph).cloned().unwrap_or_default();
            let loads = changed.iter().map(|graph| (graph.clone(), loads_of(graph))).collect();
            let all_loads = std::mem::replace(&mut self.loads, loads);
            let line = serde_json::to_vec(self);
            self.loads = all_loads;
            let line = line?;
            if line.len() < spare {
                let mut file = File::options().append(true).open(&path)?;
                for bytes in [&line[..], b"\n"] {
                    file.write_all(bytes)?;
                    file.sync_data()?;
                }
                self.spare_bytes = spare - line.len();
                return Ok(());
            }
        }
        let text = serde_json::to_string(self)?;
        write_atomically(&path, |file| writeln!(file, "{text}"))?;
        sync(folder)?;
        self.spare_bytes = spare_bytes(text.len());
        Ok(())
    }

    /// All segments of the store: those of loads, and then those of single changes.
    pub fn segments(&self) -> impl Iterator<Item = &SegmentEntry> {
        self.loads.values().flatten().flat_map(|load| &load.segments).chain(&self.changes)
    }
}
