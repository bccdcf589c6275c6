//! Gives the terms of several *segments*, the files of the store on disk, one numbering. Each segment
//! numbers its terms in the order of their hashes, and so does the result. The segments' quads
//! therefore stay sorted, and are merged in one pass.

use super::open_segment::{OpenSegment, releasing_pages};
use crate::rdf::encoding::TermHash;
use crate::rdf::{Id, IdQuad};
use crate::store::orders::{self, Key, SPOG};
use crate::store::working::{MAX_TERMS, SortedSource};
use crate::system::{Array, Scratch};
use itertools::Itertools;
use std::io;
use std::sync::Arc;

/// The mapped pages are released after this many terms or quads.
const RELEASE_STRIDE: usize = 1 << 19;

pub(super) struct Renumbering {
    /// The segments, the oldest first.
    segments: Arc<[OpenSegment]>,
    /// For each new id, the index of a segment that has the term, and its number there.
    locations: Array<[u32; 2]>,
    /// For each segment, the new id of each of its terms.
    new_ids: Vec<Array<Id>>,
}

/// A quad in the new ids, and where it comes from.
#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub key: Key,
    pub segment: u32,
    pub part: u32,
}

impl Renumbering {
    /// With `drops_unused`, the terms that no live quad has get no id. Unwinds if a segment is
    /// damaged, as do the other methods.
    pub fn new(
        segments: Arc<[OpenSegment]>,
        drops_unused: bool,
        scratch: &Scratch,
    ) -> io::Result<Self> {
        let find_unused = |segment: &OpenSegment| {
            let mut is_unused = Vec::new();
            if drops_unused && !segment.is_all_live {
                is_unused = vec![true; segment.file.term_count()];
                let quads =
                    releasing_pages(&segments, segment.scan([None; 4], SPOG), RELEASE_STRIDE);
                quads.flatten().for_each(|number| is_unused[number as usize] = false);
            }
            is_unused
        };
        let unused = segments.iter().map(find_unused).collect_vec();
        let terms = (0..).zip(&*segments).map(|(index, segment): (u32, _)| {
            let numbers = 0..segment.file.term_count() as Id;
            numbers.map(move |number| (segment.file.hash(number), index, number))
        });
        // An unreadable segment has no terms, and its quads must not be taken to be none.
        segments.iter().for_each(|segment| _ = segment.file.number(0));
        let mut locations = scratch.writer();
        let mut new_ids = segments.iter().map(|_| scratch.writer()).collect_vec();
        let mut last_hash = None;
        for (hash, index, number) in releasing_pages(&segments, terms.kmerge(), RELEASE_STRIDE) {
            let is_used = unused[index as usize].get(number as usize) != Some(&true);
            if is_used && last_hash.replace(hash) != Some(hash) {
                locations.push([index, number])?;
            }
            new_ids[index as usize].push(locations.len().wrapping_sub(1) as Id)?;
        }
        if locations.len() > MAX_TERMS {
            return Err(io::Error::other(format!(
                "there are more than {MAX_TERMS} distinct terms"
            )));
        }
        let new_ids = new_ids.into_iter().map(|ids| ids.finish()).try_collect()?;
        Ok(Self { locations: locations.finish()?, new_ids, segments })
    }

    fn hash_at(&self, &[index, number]: &[u32; 2]) -> TermHash {
        self.segments[index as usize].file.hash(number)
    }

    fn encoded_at(&self, &[index, number]: &[u32; 2]) -> &[u8] {
        self.segments[index as usize].file.encoded(number)
    }

    fn each_location(&self) -> impl Iterator<Item = &[u32; 2]> {
        releasing_pages(&self.segments, self.locations.iter(), RELEASE_STRIDE)
    }

    /// The hashes of all terms, in the order of their ids.
    pub fn hashes(&self) -> impl Iterator<Item = TermHash> {
        self.each_location().map(|location| self.hash_at(location))
    }

    /// All terms, encoded, in the order of their ids.
    pub fn encoded_terms(&self) -> impl Iterator<Item = &[u8]> {
        self.each_location().map(|location| self.encoded_at(location))
    }

    /// The live quads of all segments, sorted in `order`. Of the copies of one quad, that of the
    /// latest segment comes first.
    pub fn occurrences(&self, order: usize) -> impl Iterator<Item = Occurrence> {
        let scans = self.segments.iter().zip(&self.new_ids).zip(0..);
        let scans = scans.map(move |((open, new_ids), segment)| {
            let new_ids = &new_ids[..];
            let renumber = move |(quad, part): (IdQuad, u32)| {
                let key = orders::to_key(quad.map(|number| new_ids[number as usize]), order);
                Occurrence { key, segment, part }
            };
            open.file.batches(order).flat_map(move |batch| {
                let mut live = Vec::with_capacity(batch.size_hint().0);
                batch.filter(|quad| open.is_live(quad)).for_each(|quad| live.push(renumber(quad)));
                live
            })
        });
        let merged = scans.kmerge_by(|a, b| (a.key, b.segment) < (b.key, a.segment));
        releasing_pages(&self.segments, merged, RELEASE_STRIDE)
    }
}

impl SortedSource for Renumbering {
    fn term_count(&self) -> Id {
        self.locations.len() as Id
    }

    fn encoded(&self, id: Id) -> &[u8] {
        self.encoded_at(&self.locations[id as usize])
    }

    fn id(&self, hash: TermHash) -> Option<Id> {
        let found = self.locations.binary_search_by_key(&hash, |location| self.hash_at(location));
        found.ok().map(|id| id as Id)
    }

    fn kinds(&self, scratch: &Scratch) -> io::Result<Array<u8>> {
        scratch.collect(self.encoded_terms().map(|encoded| encoded[0]))
    }

    fn keys(&self, order: usize, scratch: &Scratch) -> io::Result<Array<Key>> {
        let mut keys = scratch.writer();
        let mut previous = None;
        for Occurrence { key, segment, .. } in self.occurrences(order) {
            if previous.replace(key) != Some(key) && !self.segments[segment as usize].removes {
                keys.push(key)?;
            }
        }
        keys.finish()
    }
}
