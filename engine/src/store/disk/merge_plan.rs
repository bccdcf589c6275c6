//! Chooses the *segments* of loads, the immutable files of the store on disk, that a commit merges.

use super::manifest::{Manifest, SegmentEntry};
use super::merge::{MAX_MERGED_FILES, outgrown_count};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// Up to this many files are left as they are, so that in a store of few graphs each has its own.
const MAX_FILES: usize = 16;
/// A merged file has at most this many quads, so that its terms can be numbered in 32 bits.
const MAX_QUADS: usize = 1_000_000_000;

/// The names of the files to merge next. Empty if there are none.
pub(super) fn files_to_merge(
    manifest: &Manifest,
    is_intact: impl Fn(&SegmentEntry) -> bool,
) -> HashSet<String> {
    // For each file, one of its entries and its number of live quads.
    let mut files = HashMap::new();
    for entry in manifest.loads.values().flatten().flat_map(|load| &load.segments) {
        files.entry(&entry.file).or_insert((entry, 0)).1 += entry.quads;
    }
    let is_mostly_dead = |&&(entry, live): &&(&SegmentEntry, usize)| {
        entry.part.is_some_and(|part| 2 * live < part.file_quads) && is_intact(entry)
    };
    if let Some((entry, _)) = files.values().find(is_mostly_dead) {
        return [entry.file.clone()].into();
    }
    // A deletion hides the quads of earlier loads only, so those cannot share a file with later ones.
    let earlier_deletions = |(entry, _): &(&SegmentEntry, usize)| {
        let deletions = manifest.changes.iter().filter(|change| change.removes);
        deletions.filter(|deletion| deletion.serial < entry.serial).count()
    };
    for mut group in files.into_values().into_group_map_by(earlier_deletions).into_values() {
        group.sort_by_key(|&(entry, live)| (live, entry.serial));
        while group.len() > MAX_FILES {
            let mut total = 0;
            let sizes = group.iter().map(|&(_, live)| live).take(MAX_MERGED_FILES);
            let chosen = &group[..outgrown_count(sizes.take_while(|live| {
                total += live;
                total <= MAX_QUADS
            }))];
            match chosen.iter().position(|(entry, _)| !is_intact(entry)) {
                Some(damaged) => _ = group.remove(damaged),
                None if chosen.is_empty() => break,
                None => return chosen.iter().map(|(entry, _)| entry.file.clone()).collect(),
            }
        }
    }
    HashSet::new()
}
