//! Merges *segments*, the immutable files of the store on disk, so that a look-up has few to search.
//! The segments of one load are joined. Those of several loads become the *parts* of one file, each
//! of which can still be read, replaced or dropped alone.

use super::checksums::catch_damage;
use super::manifest::{Part, SCRATCH_FOLDER, SEGMENTS_FOLDER, SegmentEntry};
use super::renumbering::{Occurrence, Renumbering};
use super::segment_writer::{SegmentWriter, random_file_name, stored_orders};
use super::snapshot::{Snapshot, by_file};
use crate::system::Scratch;
use itertools::Itertools;
use std::io;
use std::path::Path;

/// The most files that are merged at once. So many full segments have a billion quads.
pub(super) const MAX_MERGED_FILES: usize = 500;
/// A segment with fewer quads is merged with any smaller ones.
const SMALL_SEGMENT: usize = 2048;

/// How many of the first `sizes`, which are numbers of quads, are to be merged. They reach to the last
/// that is small, or is no larger than all before it together. A quad is thus rewritten only a few
/// times, and few segments remain.
pub(super) fn outgrown_count(sizes: impl Iterator<Item = usize>) -> usize {
    let (mut earlier_quads, mut count) = (0, 0);
    for (position, quads) in sizes.enumerate() {
        if position > 0 && quads <= earlier_quads.max(SMALL_SEGMENT) {
            count = position + 1;
        }
        earlier_quads += quads;
    }
    count
}

/// Replaces `entries`, which are new segments of one load into the store `folder`, by one.
pub(super) fn join(folder: &Path, entries: &[SegmentEntry]) -> io::Result<SegmentEntry> {
    if let [only] = entries {
        return Ok(only.clone());
    }
    let graphs = entries.iter().flat_map(|entry| &entry.graphs).unique().cloned().collect_vec();
    let (file, quads) = write(folder, entries, |quads, writer, order, _| {
        writer.write_order(quads.occurrences(order).map(|quad| quad.key).dedup().map(Ok))
    })?;
    for entry in entries {
        std::fs::remove_file(folder.join(SEGMENTS_FOLDER).join(&entry.file))?;
    }
    let has_non_canonical_literal = entries.iter().any(|entry| entry.has_non_canonical_literal);
    Ok(SegmentEntry { file, graphs, has_non_canonical_literal, quads, ..SegmentEntry::default() })
}

/// Writes one file in which each of `entries` is a part, and changes them to name it. They must be
/// intact, and no deletion may have come between any two.
pub(super) fn share_file(folder: &Path, entries: &mut [&mut SegmentEntry]) -> io::Result<()> {
    let old = entries.iter().map(|entry| (**entry).clone()).collect_vec();
    // For each old file, the new number of each of its parts.
    let files = by_file(&old);
    let mut new_numbers = vec![Vec::new(); files.len()];
    for (entry, number) in old.iter().zip(0..) {
        let numbers = &mut new_numbers[files.get_index_of(&*entry.file).expect("it is listed")];
        numbers.resize(numbers.len().max(entry.part_number() + 1), 0);
        numbers[entry.part_number()] = number;
    }
    let mut sizes = vec![0; old.len()];
    let (file, file_quads) = write(folder, &old, |quads, writer, order, scratch| {
        let mut parts = scratch.writer();
        sizes.fill(0);
        writer.write_order(quads.occurrences(order).map(|Occurrence { key, segment, part }| {
            let number: u32 = new_numbers[segment as usize][part as usize];
            sizes[number as usize] += 1;
            parts.push(number).map(|()| key)
        }))?;
        writer.write_parts(&parts.finish()?)
    })?;
    for ((entry, quads), number) in entries.iter_mut().zip(sizes).zip(0..) {
        entry.file.clone_from(&file);
        entry.part = Some(Part { number, file_quads });
        entry.quads = quads;
        entry.has_dead_graphs = false;
    }
    Ok(())
}

/// Writes a new segment with the terms of `entries`, and has `write_order` write the quads in each
/// order. Returns the file's name and its number of quads.
fn write(
    folder: &Path,
    entries: &[SegmentEntry],
    mut write_order: impl FnMut(&Renumbering, &mut SegmentWriter, usize, &Scratch) -> io::Result<()>,
) -> io::Result<(String, usize)> {
    let scratch = Scratch::new(&folder.join(SCRATCH_FOLDER));
    let graphs = entries.iter().flat_map(|entry| &entry.graphs).unique().count();
    let file = random_file_name();
    let path = folder.join(SEGMENTS_FOLDER).join(&file);
    let quads = catch_damage(|| {
        let quads = Renumbering::new(Snapshot::of(folder, entries)?.segments, true, &scratch)?;
        let mut writer = SegmentWriter::create(&path, quads.hashes(), || quads.encoded_terms())?;
        for order in stored_orders(graphs) {
            write_order(&quads, &mut writer, order, &scratch)?;
        }
        writer.finish()
    })?;
    Ok((file, quads?))
}
