//! An in-memory index from terms to the *segments* (the files of a store on disk) that have them.
//! With it, a join over thousands of graphs does not have to search every segment.

use super::segment::Segment;
use crate::rdf::encoding::TermHash;
use itertools::Itertools;

/// A segment with more terms is not indexed, and is always a candidate. Such segments are few, and
/// would fill the index.
const MAX_TERMS: usize = 100_000;

/// Finds the segments that may have a term. Segments are known by their index in a snapshot.
pub(super) struct TermIndex {
    /// Sorted pairs of the low 32 bits of a term's hash and a segment that has the term.
    entries: Vec<(u32, u32)>,
    /// The segments that are too large to be indexed, or damaged.
    large_segments: Vec<u32>,
}

impl TermIndex {
    pub fn new<'a>(segments: impl Iterator<Item = &'a Segment>) -> Self {
        let mut entries = Vec::new();
        let mut large_segments = Vec::new();
        for (index, segment) in (0..).zip(segments) {
            match (segment.term_count() <= MAX_TERMS).then(|| segment.hashes()) {
                Some(Ok(hashes)) => entries.extend(hashes.map(|hash| (hash as u32, index))),
                _ => large_segments.push(index),
            }
        }
        entries.sort_unstable();
        entries.dedup();
        Self { entries, large_segments }
    }

    /// The segments that may have all of `terms`: those of the rarest term, and the large ones.
    /// `None` if `terms` is empty.
    pub fn candidates(&self, terms: impl Iterator<Item = TermHash>) -> Option<Vec<u32>> {
        let entries_of = |hash: TermHash| {
            let rest =
                &self.entries[self.entries.partition_point(|&(bits, _)| bits < hash as u32)..];
            &rest[..rest.partition_point(|&(bits, _)| bits == hash as u32)]
        };
        let fewest = terms.map(entries_of).min_by_key(|entries| entries.len())?;
        Some(
            fewest
                .iter()
                .map(|&(_, segment)| segment)
                .chain(self.large_segments.iter().copied())
                .collect_vec(),
        )
    }
}
