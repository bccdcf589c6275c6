//! The embedded store: a folder of segments that never change, and a manifest that names them.
//!
//! A load writes new segments, and then one rename of the manifest puts them in the old ones'
//! place. So a crash leaves the old graph or the new one, and readers never wait. Single quads
//! are changed by further segments: of those that have a quad, the latest decides.

mod changes;
mod directory;
mod encoding;
mod segment;
mod snapshot;
mod writer;

pub use changes::Change;
pub use snapshot::{DiskId, Snapshot};
pub use writer::{Staging, Writer};

use super::dataset::Dataset;
use crate::rdf::read::STORE_MANIFEST;
use oxigraph::model::{GraphNameRef, NamedNodeRef, Quad, TermRef};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

/// Stands for the default graph: that of a replica, or of a file that is queried as it is.
pub const UNNAMED: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("urn:quadrat:unnamed");
const SEGMENTS: &str = "segments";
/// Format 1 is the same without `changes`.
const FORMAT: u32 = 2;

/// One segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    file: String,
    /// An IRI, or a blank node's label after `_:`.
    pub graphs: Vec<String>,
    /// It has quads of other graphs too, which later loads have replaced.
    has_dead_graphs: bool,
    #[serde(rename = "hasOddSpelling")]
    has_non_canonical_literal: bool,
    #[serde(default)]
    quads: usize,
    /// The manifest's version when it came.
    #[serde(default)]
    serial: u64,
    /// Its quads are taken out of the earlier segments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    removes: bool,
}

/// One load: what it brought, and what it is known by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub origins: Vec<Origin>,
    /// A fingerprint of the settings that decide what is written.
    pub settings: String,
    /// Its node in the provenance.
    pub node_set: Option<String>,
    pub triples: u64,
    pub parts: Vec<Part>,
    /// The outside stores that it has yet to reach, and whether it is to be appended there.
    pub owed: BTreeMap<String, bool>,
    /// For each outside store that has it, how many triples its graphs then had there.
    pub published: BTreeMap<String, BTreeMap<String, u64>>,
}

/// A file that was loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub url: String,
    pub sha256: String,
    pub md5: String,
    /// The server's `ETag`.
    pub etag: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// Grows with each change.
    pub version: u64,
    /// For each graph that was loaded into, the load that replaced it and those appended since.
    pub loads: BTreeMap<String, Vec<Load>>,
    /// What has been added and removed quad by quad, the oldest first.
    #[serde(default)]
    changes: Vec<Part>,
    /// For each graph that has lost such changes to a load or a drop, the version when it last did.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub emptied: BTreeMap<String, u64>,
    /// What the store's owner wants to have committed together with its quads.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub note: serde_json::Value,
}

/// For [`Staging::push`], in `graph` if it names none.
pub fn terms_of<'a>(quad: &'a Quad, graph: NamedNodeRef<'a>) -> [TermRef<'a>; 4] {
    let graph = match quad.graph_name.as_ref() {
        GraphNameRef::NamedNode(name) => name.into(),
        GraphNameRef::BlankNode(name) => name.into(),
        GraphNameRef::DefaultGraph => graph.into(),
    };
    [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), quad.object.as_ref(), graph]
}

/// The file that each commit replaces.
pub fn manifest_path(folder: &Path) -> PathBuf {
    folder.join(STORE_MANIFEST)
}

pub fn is_store(folder: &Path) -> bool {
    manifest_path(folder).is_file()
}

impl Manifest {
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

    /// The segments of the store in `folder` that hold the provenance of loads. A load writes
    /// that last, to a segment of its own, which goes if its graph is dropped.
    pub fn provenance_parts(&self, folder: &Path) -> io::Result<Vec<&Part>> {
        let mut parts = Vec::new();
        for load in self.loads.values().flatten() {
            let (Some(node), Some(part)) = (&load.node_set, load.parts.last()) else { continue };
            let node = NamedNodeRef::new_unchecked(node).into();
            parts.extend(Snapshot::of(folder, [part])?.id(&node).map(|_| part));
        }
        Ok(parts)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.loads.values().flatten().flat_map(|load| &load.parts).chain(&self.changes)
    }
}
