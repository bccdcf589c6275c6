//! The manifest of a store on disk: the JSON file that lists the store's *segments* (its immutable
//! files of quads) and records where they came from. Replacing the manifest commits a change.

use crate::rdf::read::STORE_MANIFEST;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

/// The subfolder of the segment files.
pub(super) const SEGMENTS_FOLDER: &str = "segments";
/// The version of the manifest's format. Format 2 is the same, but none of its segments has
/// checksums. Format 1 has no `changes` either.
pub(super) const FORMAT: u32 = 3;

/// The manifest's description of one segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SegmentEntry {
    /// The file's name in the folder of segments.
    pub(super) file: String,
    /// The graphs whose quads in this segment still count: each an IRI, or a blank node's label
    /// with `_:` in front.
    pub graphs: Vec<String>,
    /// Whether the file also has quads of graphs that have since been replaced or dropped.
    pub(super) has_dead_graphs: bool,
    /// Whether the segment has a literal that the evaluator would rewrite to its canonical form.
    #[serde(rename = "hasOddSpelling")]
    pub(super) has_non_canonical_literal: bool,
    /// The number of quads in the file.
    #[serde(default)]
    pub(super) quads: usize,
    /// The manifest's version when the segment was added. Later segments override earlier ones.
    #[serde(default)]
    pub(super) serial: u64,
    /// Whether the segment's quads are deletions from the earlier segments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) removes: bool,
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
    pub(super) format: u32,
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
}

/// The path of the manifest of the store in `folder`. Each commit replaces that file.
pub fn manifest_path(folder: &Path) -> PathBuf {
    folder.join(STORE_MANIFEST)
}

/// Whether `folder` has a manifest.
pub fn is_store(folder: &Path) -> bool {
    manifest_path(folder).is_file()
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
        let manifest =
            serde_json::from_slice::<Self>(&std::fs::read(folder.join(STORE_MANIFEST))?).ok();
        (manifest.filter(|manifest| (1..=FORMAT).contains(&manifest.format))).ok_or_else(|| {
            io::Error::other(format!("its {STORE_MANIFEST} is damaged, or from a later quadrat"))
        })
    }

    /// All segments of the store: those of loads, and then those of single changes.
    pub fn segments(&self) -> impl Iterator<Item = &SegmentEntry> {
        self.loads.values().flatten().flat_map(|load| &load.segments).chain(&self.changes)
    }
}
