//! One part of a run that is spread over machines.

use crate::catalog::Entry;
use crate::manifest::Plan;
use crate::system::fingerprint;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

const MAX_SHARDS: usize = 100_000;

/// Which part of a catalog, counted from 0, and of how many.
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
    /// The positions of its entries. All those of one host go to one shard, which alone asks it.
    /// The hosts with the most entries are dealt first, each to the shard with the fewest so far.
    pub(super) fn positions(self, entries: &[Entry]) -> Vec<usize> {
        // An entry whose endpoint and dumps are on several hosts ties those together.
        let (mut groups, mut first_on) = (UnionFind::new(entries.len()), HashMap::new());
        for (position, entry) in entries.iter().enumerate() {
            for address in entry.addresses() {
                let host = address.host().unwrap_or_else(|| address.url.clone());
                groups.union(*first_on.entry(host).or_insert(position), position);
            }
        }
        let hosts =
            (0..entries.len()).into_group_map_by(|&position| groups.find(position)).into_values();
        let mut loads: BinaryHeap<_> = (0..self.count).map(|shard| Reverse((0, shard))).collect();
        let mut own = Vec::new();
        for positions in hosts.sorted_by_key(|positions| (Reverse(positions.len()), positions[0])) {
            let mut lightest = loads.peek_mut().expect("there is a shard");
            lightest.0.0 += positions.len();
            if lightest.0.1 == self.index {
                own.extend(positions);
            }
        }
        own.into_iter().sorted().collect()
    }
}

/// What all shards of one run have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub version: String,
    /// Fingerprints of the catalog's entries, and of each phase's files.
    pub catalog: String,
    pub rules: [String; 3],
    /// What `--now` gave.
    pub now: Option<String>,
    pub inference: bool,
    pub query_log: bool,
}

/// Where a shard found what the post rules need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Whereabouts {
    pub post: Vec<String>,
    pub config: Option<PathBuf>,
    pub root: PathBuf,
    pub map: Vec<(String, PathBuf)>,
}

/// What a shard's summary tells `merge`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    #[serde(flatten)]
    pub shard: Shard,
    pub terms: Terms,
    pub whereabouts: Whereabouts,
    /// Of its endpoints in the catalog.
    pub positions: Vec<usize>,
    /// What its main rules deleted of the pre rules' output, which only shard 0 holds, as TriG.
    pub removed: String,
}

fn hex<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    format!("{:032x}", fingerprint(&parts.collect_vec()))
}

pub(super) fn fingerprint_of_entries(entries: &[Entry]) -> String {
    hex(entries.iter().map(|entry| entry.iri.as_str()))
}

/// It does not depend on where the files are.
pub(super) fn fingerprint_of_plan(plan: &Plan) -> String {
    hex(plan.files.iter().map(|file| &*file.text))
}
