//! Writes and reads a *segment*: an immutable file of sorted quads with its own dictionary. The
//! store on disk consists of such files.
//!
//! After [`MAGIC`] come four 64-bit counts: of terms, of quads, of sort orders and of bytes of
//! text. Then come each term's hash, in ascending order; the offset at which each term's text ends;
//! the text; and the quads in each order, each as a 128-bit key of four term numbers. All numbers
//! are little-endian. A term's number is the rank of its hash, so all segments sort their quads
//! alike, and their scans can be merged.

use crate::rdf::encoding::{self, TermHash};
use crate::rdf::terms::text_of;
use crate::rdf::{Id, IdQuad};
use crate::store::buffer::QuadBuffer;
use crate::store::orders::{self, GPOS, GSPO, Key, ORDERS, POSG, SPOG};
use itertools::Itertools;
use memmap2::Mmap;
use oxigraph::model::TermRef;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

const MAGIC: &[u8; 16] = b"quadrat quads 1\n";
const HEADER_BYTES: usize = MAGIC.len() + 4 * 8;
/// A segment is built in memory, so this and [`MAX_TEXT_BYTES`] bound the memory that a load takes.
const MAX_QUADS: usize = 2_000_000;
const MAX_TEXT_BYTES: usize = 192 << 20;

/// Collects the quads of one segment in memory. Until it is written, terms are numbered in order of
/// arrival.
#[derive(Default)]
pub(super) struct SegmentBuilder(QuadBuffer);

/// The facts about a written segment that the store's manifest records.
pub(super) struct SegmentSummary {
    pub graphs: Vec<String>,
    pub has_non_canonical_literal: bool,
    pub quads: usize,
}

impl SegmentBuilder {
    pub fn push(&mut self, quad: [TermRef<'_>; 4]) {
        let quad = quad.map(|term| self.0.intern(term));
        self.0.quads.push(quad);
    }

    pub fn is_empty(&self) -> bool {
        self.0.quads.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.quads.len() >= MAX_QUADS || self.0.terms.text_bytes() >= MAX_TEXT_BYTES
    }

    /// Renumbers the terms by hash, sorts the quads and drops duplicates, and writes and syncs the
    /// file.
    pub fn write(self, path: &Path) -> io::Result<SegmentSummary> {
        let mut buffer = self.0;
        let terms = buffer.sort_terms(|hash, _| hash);
        let text = |number: Id| buffer.terms.get(number);
        let graphs = buffer.quads.iter().map(|quad| quad[3]).dedup().unique().collect_vec();
        let keys = buffer.quads.iter().map(|&quad| orders::to_key(quad, SPOG));
        let mut keys = keys.sorted_unstable().dedup().collect_vec();
        // With one graph, the orders that start with it are the same as two of the others.
        let first_order = if graphs.len() == 1 { SPOG } else { GSPO };
        let stored_orders = first_order..ORDERS.len();

        let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
        file.write_all(MAGIC)?;
        for count in [terms.len(), keys.len(), stored_orders.len(), buffer.terms.text_bytes()] {
            file.write_all(&(count as u64).to_le_bytes())?;
        }
        terms.iter().try_for_each(|(hash, _)| file.write_all(&hash.to_le_bytes()))?;
        let mut end = 0;
        for &(_, number) in &terms {
            end += text(number).len() as u64;
            file.write_all(&end.to_le_bytes())?;
        }
        terms.iter().try_for_each(|&(_, number)| file.write_all(text(number)))?;
        let mut previous_order = SPOG;
        for order in stored_orders {
            keys.iter_mut().for_each(|key| {
                *key = orders::to_key(orders::from_key(*key, previous_order), order)
            });
            keys.sort_unstable();
            keys.iter().try_for_each(|key| file.write_all(&key.to_le_bytes()))?;
            previous_order = order;
        }
        file.into_inner()?.sync_all()?;
        let name = |rank: Id| text_of(&encoding::decode(text(terms[rank as usize].1))).into_owned();
        Ok(SegmentSummary {
            graphs: graphs.into_iter().map(name).collect(),
            has_non_canonical_literal: buffer.has_non_canonical_literal,
            quads: keys.len(),
        })
    }
}

/// The index of the first number in `sorted` that is not below `wanted`.
///
/// Hashes are spread evenly, and so are subjects, so `guess` can estimate a number's index. That
/// saves most steps of a binary search, and a bad guess only costs time.
fn seek(sorted: &[[u8; 16]], wanted: u128, guess: impl Fn(u128) -> usize) -> usize {
    let Some(last) = sorted.len().checked_sub(1) else { return 0 };
    let value = |at: usize| u128::from_le_bytes(sorted[at]);
    let goal = guess(wanted);
    // Correct the guess twice, by how far off it is for the number that it lands on.
    let at =
        (0..2).fold(goal.min(last), |at, _| (at + goal).saturating_sub(guess(value(at))).min(last));
    // Widen a range around it in growing steps, until the range contains the answer.
    let (mut low, mut high, mut step) = (at, at, 2);
    while low > 0 && value(low) >= wanted {
        (high, low, step) = (low, low.saturating_sub(step), step * 4);
    }
    while high < sorted.len() && value(high) < wanted {
        (low, high, step) = (high, sorted.len().min(high + step), step * 4);
    }
    low + sorted[low..high].partition_point(|&bytes| u128::from_le_bytes(bytes) < wanted)
}

/// A segment file that is mapped into memory, with the byte offsets of its sections.
pub(super) struct Segment {
    map: Mmap,
    hashes: Range<usize>,
    ends: Range<usize>,
    text_start: usize,
    keys_start: usize,
    bytes_per_order: usize,
    /// The first of [`ORDERS`] that the file has. With one graph, it omits GSPO and GPOS.
    first_order: usize,
}

impl Segment {
    /// Maps the file. Fails if its header does not agree with its length.
    pub fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: a segment is never changed once a manifest names it.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        let read_counts = || {
            let counts = map.strip_prefix(MAGIC)?.get(..32)?.as_chunks().0.iter();
            // The cap keeps the sums below from overflowing.
            counts.map(|&count| u64::from_le_bytes(count).min(1 << 48) as usize).collect_array()
        };
        let damaged = || io::Error::other(format!("{} is damaged", path.display()));
        let [terms, quads, orders, text_bytes] = read_counts().ok_or_else(damaged)?;
        let ends_start = HEADER_BYTES + 16 * terms;
        let text_start = ends_start + 8 * terms;
        let keys_start = text_start + text_bytes;
        let bytes_per_order = 16 * quads;
        if ![3, 5].contains(&orders) || map.len() != keys_start + bytes_per_order * orders {
            return Err(damaged());
        }
        Ok(Self {
            map,
            hashes: HEADER_BYTES..ends_start,
            ends: ends_start..text_start,
            text_start,
            keys_start,
            bytes_per_order,
            first_order: ORDERS.len() - orders,
        })
    }

    fn hashes(&self) -> &[[u8; 16]] {
        self.map[self.hashes.clone()].as_chunks().0
    }

    pub fn term_count(&self) -> usize {
        self.hashes().len()
    }

    /// The hash of the term with this number.
    pub fn hash(&self, number: Id) -> TermHash {
        TermHash::from_le_bytes(self.hashes()[number as usize])
    }

    /// The number of the term with this hash. `None` if the segment lacks the term.
    pub fn number(&self, hash: TermHash) -> Option<Id> {
        let hashes = self.hashes();
        let at = seek(hashes, hash, |hash| (((hash >> 64) * hashes.len() as u128) >> 64) as usize);
        (hashes.get(at) == Some(&hash.to_le_bytes())).then_some(at as Id)
    }

    /// The term with this number, encoded.
    pub fn encoded(&self, number: Id) -> &[u8] {
        let ends = self.map[self.ends.clone()].as_chunks().0;
        let end = |number: Id| self.text_start + u64::from_le_bytes(ends[number as usize]) as usize;
        &self.map[number.checked_sub(1).map_or(self.text_start, end)..end(number)]
    }

    /// Finds where a scan for `pattern` starts. Returns the keys from the first possible match to
    /// the end of the index, the highest key that can match, and the order of the keys. That is
    /// `order`, or its equivalent if the segment has one graph.
    fn range(&self, pattern: [Option<Id>; 4], order: usize) -> (&[[u8; 16]], Key, usize) {
        let order = match order {
            GSPO if self.first_order > GSPO => SPOG,
            GPOS if self.first_order > GSPO => POSG,
            stored => stored,
        };
        let start = self.keys_start + (order - self.first_order) * self.bytes_per_order;
        let keys = self.map[start..start + self.bytes_per_order].as_chunks().0;
        let (low, high) = orders::bounds(pattern, order);
        let from = match order {
            SPOG => seek(keys, low, |key| (key >> 96) as usize * keys.len() / self.term_count()),
            _ => keys.partition_point(|&key| Key::from_le_bytes(key) < low),
        };
        (&keys[from..], high, order)
    }

    /// An upper bound on the number of quads that match `pattern`.
    pub fn estimate(&self, pattern: [Option<Id>; 4], order: usize) -> usize {
        let (keys, high, _) = self.range(pattern, order);
        keys.partition_point(|&key| Key::from_le_bytes(key) <= high)
    }

    /// The quads that match `pattern`, sorted in `order`.
    pub fn scan(
        &self,
        pattern: [Option<Id>; 4],
        order: usize,
    ) -> impl Iterator<Item = IdQuad> + '_ {
        let (keys, high, order) = self.range(pattern, order);
        (keys.iter().map(|&key| Key::from_le_bytes(key)))
            .take_while(move |&key| key <= high)
            .map(move |key| orders::from_key(key, order))
            .filter(move |quad| orders::matches_pattern(quad, &pattern))
    }

    /// Tells the system to drop the mapped pages that have been read, which would otherwise count
    /// as the process's memory.
    pub fn release_pages(&self) {
        // SAFETY: the mapping is shared and read-only, so the same bytes come back when they are read.
        #[cfg(unix)]
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeking_is_right_however_bad_the_guess() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let numbers = (0..length).map(|_| random.u128(..20).pow(2)).sorted().collect_vec();
            let bytes = numbers.iter().map(|number| number.to_le_bytes()).collect_vec();
            for (wanted, scale) in (0..400).step_by(7).cartesian_product([0, 1, 50]) {
                let found = seek(&bytes, wanted, |number| number as usize * scale / 2);
                assert_eq!(found, numbers.partition_point(|&number| number < wanted));
            }
        }
    }
}
