//! Splits a run over several machines. `quadrat run --shard I/N` indexes one *shard*, a part of the
//! catalog's entries, and records in its summary what `quadrat merge` needs to join the shards.

use crate::catalog::Entry;
use crate::manifest::Plan;
use crate::system::fingerprint;
use flate2::CrcReader;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::PathBuf;
use std::str::FromStr;

const MAX_SHARDS: usize = 100_000;

/// Part `index` of the `count` parts of a catalog, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split('/').map(|number| number.trim().parse().ok()).collect_tuple();
        match numbers {
            Some((Some(index), Some(count))) if index < count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => Err(format!("expected I/N, with I from 0 to N - 1, and N at most {MAX_SHARDS}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// The positions in `entries` of this shard's entries. All the entries of one host go to one
    /// shard, so that only one machine sends requests to it. The hosts with the most entries are
    /// assigned first, each to the shard with the fewest entries so far.
    pub(super) fn positions(self, entries: &[Entry]) -> Vec<usize> {
        // An entry whose endpoint and dumps are on several hosts ties those together.
        let mut groups = UnionFind::new(entries.len());
        let mut first_entry_by_host = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            for address in entry.addresses() {
                let host = address.host().unwrap_or_else(|| address.url.clone());
                groups.union(*first_entry_by_host.entry(host).or_insert(position), position);
            }
        }
        let host_groups =
            (0..entries.len()).into_group_map_by(|&position| groups.find(position)).into_values();
        let mut loads: BinaryHeap<_> = (0..self.count).map(|shard| Reverse((0, shard))).collect();
        let mut assigned = Vec::new();
        for positions in
            host_groups.sorted_by_key(|positions| (Reverse(positions.len()), positions[0]))
        {
            let mut lightest = loads.peek_mut().expect("there is a shard");
            let Reverse((load, shard)) = &mut *lightest;
            *load += positions.len();
            if *shard == self.index {
                assigned.extend(positions);
            }
        }
        assigned.into_iter().sorted().collect()
    }
}

/// The settings that all shards of one run must have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedSettings {
    /// The version of quadrat.
    pub version: String,
    /// A fingerprint of the catalog's entries.
    pub catalog: String,
    /// A fingerprint of each phase's rule files.
    pub rules: [String; 3],
    /// The value of `--now`.
    pub now: Option<String>,
    pub inference: bool,
    pub query_log: bool,
}

/// The locations from which a shard read its post rules and its config. They are the defaults of
/// `quadrat merge`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PostRuleLocations {
    /// The IRIs of the post rules' top manifests.
    pub post: Vec<String>,
    pub config: Option<PathBuf>,
    /// The value of `--root`.
    pub root: PathBuf,
    /// The values of `--map`: IRI prefixes, and the folders that hold their local copies.
    pub map: Vec<(String, PathBuf)>,
}

/// The part of a shard's summary that `quadrat merge` reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardMetadata {
    #[serde(flatten)]
    pub shard: Shard,
    #[serde(rename = "terms")]
    pub settings: SharedSettings,
    #[serde(rename = "whereabouts")]
    pub locations: PostRuleLocations,
    /// For each of the summary's endpoints, the position of its entry in the whole catalog.
    pub positions: Vec<usize>,
    /// The quads of the pre rules that this shard's main rules deleted, as TriG. Only shard 0
    /// writes the pre rules' output, so the merge has to delete them.
    pub removed: String,
    #[serde(default)]
    pub traces: Option<TraceBytes>,
}

/// The end of a shard's TriG file, which holds the traces of its queries and has no blank node
/// label. The merge copies it without parsing it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TraceBytes {
    pub start: u64,
    pub crc32: u32,
}

impl TraceBytes {
    /// Reads the traces from the shard's `file`.
    pub(super) fn read(self, mut file: &File) -> io::Result<&File> {
        file.seek(SeekFrom::Start(self.start)).map(|_| file)
    }

    /// Whether `file` ends with the traces as they were written.
    pub(super) fn are_in(self, file: &File) -> io::Result<bool> {
        let mut reader = CrcReader::new(self.read(file)?);
        let length = io::copy(&mut reader, &mut io::sink())?;
        Ok(length > 0 && reader.crc().sum() == self.crc32)
    }
}

fn hex_fingerprint<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    format!("{:032x}", fingerprint(&parts.collect_vec()))
}

pub(super) fn fingerprint_of_entries(entries: &[Entry]) -> String {
    hex_fingerprint(entries.iter().map(|entry| entry.iri.as_str()))
}

/// A fingerprint of the texts of the rule files, which does not depend on where they are.
pub(super) fn fingerprint_of_plan(plan: &Plan) -> String {
    hex_fingerprint(plan.files.iter().map(|file| &*file.text))
}
