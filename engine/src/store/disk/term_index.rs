//! Which segments have a term, so that a join over thousands of graphs need not ask each.

use super::encoding::Hash;
use super::segment::Segment;
use itertools::Itertools;

/// A segment with more terms is always asked. There are few such, and they would fill the list.
const MAX_TERMS: usize = 100_000;

pub(super) struct Directory {
    /// A part of each term's hash, and a segment that has it, sorted.
    places: Vec<(u32, u32)>,
    large: Vec<u32>,
}

impl Directory {
    pub fn new<'a>(segments: impl Iterator<Item = &'a Segment>) -> Self {
        let (mut places, mut large) = (Vec::new(), Vec::new());
        for (index, segment) in (0..).zip(segments) {
            match segment.terms() {
                terms @ ..=MAX_TERMS => places
                    .extend((0..terms as u32).map(|number| (segment.hash(number) as u32, index))),
                _ => large.push(index),
            }
        }
        places.sort_unstable();
        places.dedup();
        Self { places, large }
    }

    /// The segments that may have all of `terms`. `None` if there is no term.
    pub fn candidates(&self, terms: impl Iterator<Item = Hash>) -> Option<Vec<u32>> {
        let places_of = |hash: Hash| {
            let rest = &self.places[self.places.partition_point(|own| own.0 < hash as u32)..];
            &rest[..rest.partition_point(|own| own.0 == hash as u32)]
        };
        let fewest = terms.map(places_of).min_by_key(|places| places.len())?;
        Some(fewest.iter().map(|own| own.1).chain(self.large.iter().copied()).collect_vec())
    }
}
