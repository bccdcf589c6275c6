//! The id of a term in the store on disk. That store consists of *segments*, files that each number
//! their own terms, so a term is identified across them by its hash.

use crate::rdf::Id;
use crate::rdf::encoding::{TermHash, hash_of};
use oxigraph::model::TermRef;
use std::cmp::Ordering;

/// In place of a segment's index: the term's location is unknown, or a query computed the term.
pub(super) const NO_SEGMENT: u32 = u32::MAX;

/// The hash of a term, and one location from which the term can be read. Only the hash counts for
/// equality and order.
#[derive(Clone, Copy, Debug)]
pub struct DiskId {
    /// The high and the low half of the hash. A `u128` would pad the struct.
    hash: [u64; 2],
    /// The index of a segment that has the term, in the snapshot that made this id.
    pub(super) segment: u32,
    /// The term's number in that segment.
    pub(super) number: Id,
}

impl DiskId {
    /// An id with which `term` can be searched for in any snapshot. It has no location, so the term
    /// cannot be read back from it.
    pub fn of(term: TermRef<'_>) -> Self {
        Self::new(hash_of(term), NO_SEGMENT, 0)
    }

    /// This id without its location, so that it can be searched for in another snapshot.
    pub fn without_location(self) -> Self {
        Self { segment: NO_SEGMENT, ..self }
    }

    pub(super) fn new(hash: TermHash, segment: u32, number: Id) -> Self {
        Self { hash: [(hash >> 64) as u64, hash as u64], segment, number }
    }

    pub(super) fn hash(self) -> TermHash {
        TermHash::from(self.hash[0]) << 64 | TermHash::from(self.hash[1])
    }
}

impl PartialEq for DiskId {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for DiskId {}

impl Ord for DiskId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.hash.cmp(&other.hash)
    }
}

impl PartialOrd for DiskId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for DiskId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash[1]);
    }
}
