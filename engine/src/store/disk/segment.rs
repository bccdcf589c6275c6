//! Reads a *segment*: an immutable file of sorted quads with its own dictionary. The
//! store on disk consists of such files.
//!
//! After [`MAGIC`] come four 64-bit counts: of terms, of quads, of sort orders and of bytes of
//! text. Then come each term's hash, in ascending order; the offset at which each term's text ends;
//! the text; and the quads in each order, each as a 128-bit key of four term numbers. All numbers
//! are little-endian. A term's number is the rank of its hash, so all segments sort their quads
//! alike, and their scans can be merged. The checksums of all that come last.
//!
//! A segment that several loads share starts with [`MAGIC_WITH_PARTS`]. The keys of each order are
//! then followed by a 32-bit number for each: that of the *part*, or share of a load, which has the
//! quad. A quad that several parts have is repeated.

use super::checksums::{Checksums, catch_damage};
use crate::rdf::encoding::{self, TermHash};
use crate::rdf::{Id, IdQuad};
use crate::store::orders::{self, GPOS, GSPO, Key, ORDERS, POSG, SPOG};
use crate::system::release_pages;
use itertools::Itertools;
use memmap2::Mmap;
use std::fs::File;
use std::io::{self};
use std::ops::Range;
use std::path::Path;

pub(super) const MAGIC: &[u8; 16] = b"quadrat quads 2\n";
pub(super) const MAGIC_WITH_PARTS: &[u8; 16] = b"quadrat quads 3\n";
/// The start of a segment that has no checksums, and is otherwise the same.
const MAGIC_WITHOUT_CHECKSUMS: &[u8; 16] = b"quadrat quads 1\n";
pub(super) const HEADER_BYTES: usize = MAGIC.len() + 4 * 8;
const BATCH_QUADS: usize = 512;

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

/// A part of a segment is not as it was written.
pub(super) struct Damaged;

/// A segment file that is mapped into memory, with the byte offsets of its sections. A method that
/// meets damage and cannot return [`Damaged`] unwinds, as `checksums` describes.
#[derive(Default)]
pub(super) struct Segment {
    /// `None` if the file is missing, or is so damaged that nothing can be read of it.
    map: Option<Mmap>,
    checksums: Checksums,
    /// The error for damage. It names the segment's graphs, and the remedy.
    damage_message: String,
    hashes: Range<usize>,
    ends: Range<usize>,
    text_start: usize,
    keys_start: usize,
    quads: usize,
    /// 16 for the key of a quad, and 4 more if the segment has parts.
    bytes_per_quad: usize,
    /// The first of [`ORDERS`] that the file has. With one graph, it omits GSPO and GPOS.
    first_order: usize,
}

impl Segment {
    /// Maps the file, which holds quads of `graphs`. Damage shows only when the segment is read.
    pub fn open(path: &Path, graphs: &[&str]) -> io::Result<Self> {
        // SAFETY: a segment is never changed once a manifest names it.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        let unreadable = Self::unreadable(path, graphs);
        Ok(match Self::read_header(map) {
            Some(segment) => Self { damage_message: unreadable.damage_message, ..segment },
            None => unreadable,
        })
    }

    /// A segment of which every reading fails.
    pub fn unreadable(path: &Path, graphs: &[&str]) -> Self {
        let names = graphs.iter().take(3).join(", ");
        let more = if graphs.len() > 3 {
            format!(" and {} more", graphs.len() - 3)
        } else {
            String::new()
        };
        let damage_message = format!(
            "the stored quads of {names}{more} are damaged (in {}); load or mirror that again without --append, or drop it",
            path.display()
        );
        Self { damage_message, ..Self::default() }
    }

    /// `None` if the header does not agree with the file's length.
    fn read_header(map: Mmap) -> Option<Self> {
        let (magic, counts) = map.get(..HEADER_BYTES)?.split_at(MAGIC.len());
        // The cap keeps the sums below from overflowing.
        let counts = counts
            .as_chunks()
            .0
            .iter()
            .map(|&count| u64::from_le_bytes(count).min(1 << 48) as usize);
        let [terms, quads, orders, text_bytes] = counts.collect_array()?;
        let ends_start = HEADER_BYTES + 16 * terms;
        let text_start = ends_start + 8 * terms;
        let keys_start = text_start + text_bytes;
        let bytes_per_quad = if magic == MAGIC_WITH_PARTS { 20 } else { 16 };
        let body_bytes = keys_start
            + quads * bytes_per_quad * Some(orders).filter(|orders| [3, 5].contains(orders))?;
        let checksums = match magic {
            _ if [MAGIC, MAGIC_WITH_PARTS].iter().any(|known| magic == *known)
                && map.len() == Checksums::file_bytes(body_bytes) =>
            {
                Checksums::new(body_bytes)
            }
            _ if magic == MAGIC_WITHOUT_CHECKSUMS && map.len() == body_bytes => {
                Checksums::default()
            }
            _ => return None,
        };
        checksums.are_intact(&map, 0..HEADER_BYTES).then(|| Self {
            map: Some(map),
            checksums,
            damage_message: String::new(),
            hashes: HEADER_BYTES..ends_start,
            ends: ends_start..text_start,
            text_start,
            keys_start,
            quads,
            bytes_per_quad,
            first_order: ORDERS.len() - orders,
        })
    }

    #[cold]
    pub fn unwind_for_damage(&self) -> ! {
        std::panic::resume_unwind(Box::new(io::Error::other(self.damage_message.clone())))
    }

    /// The bytes in `range`, which have not been checked.
    fn unchecked(&self, range: Range<usize>) -> Result<&[u8], Damaged> {
        self.map.as_ref().and_then(|map| map.get(range)).ok_or(Damaged)
    }

    #[inline]
    fn checked(&self, range: Range<usize>) -> Result<&[u8], Damaged> {
        let map = self.map.as_ref().ok_or(Damaged)?;
        map.get(range.clone()).filter(|_| self.checksums.are_intact(map, range)).ok_or(Damaged)
    }

    /// The number of `N` bytes at the position `at` of the section that begins at `start`.
    #[inline]
    fn number_at<const N: usize>(&self, start: usize, at: usize) -> [u8; N] {
        let bytes = self.checked(start + N * at..start + N * (at + 1));
        *bytes.ok().and_then(<[u8]>::first_chunk).unwrap_or_else(|| self.unwind_for_damage())
    }

    /// Checks that a search among the sorted 16-byte numbers of `section` was right to end at the
    /// position `at`. Whatever else it read, it was if the numbers on both sides are intact.
    fn check_search(&self, section: &Range<usize>, at: usize) -> Result<(), Damaged> {
        let start = section.start + 16 * at.saturating_sub(1);
        self.checked(start..section.end.min(section.start + 16 * (at + 1))).map(drop)
    }

    /// Whether the whole file is as it was written, as far as that can be told.
    pub fn is_intact(&self) -> bool {
        let is_intact =
            self.map.as_ref().is_some_and(|map| match map.starts_with(MAGIC_WITHOUT_CHECKSUMS) {
                true => catch_damage(|| self.is_consistent()).unwrap_or(false),
                false => self.checksums.are_intact(map, 0..map.len()),
            });
        self.release_pages();
        is_intact
    }

    /// Whether each term has its hash, and the orders are sorted and have the same quads. This stands
    /// in for checksums, so that a merge never spreads damage to other graphs.
    fn is_consistent(&self) -> bool {
        let terms = 0..self.term_count() as Id;
        let has_its_hash = |number| encoding::hash(self.encoded(number)) == self.hash(number);
        let sum_of_quads = |order| {
            let (mut previous, mut sum) = (None, 0_u128);
            for (quad, _) in self.batches(order).flatten() {
                let key = Some(orders::to_key(quad, order));
                if key <= previous || !quad.iter().all(|number| terms.contains(number)) {
                    return None;
                }
                previous = key;
                sum = sum.wrapping_add(orders::to_key(quad, SPOG));
            }
            Some(sum)
        };
        let sums = (self.first_order..ORDERS.len()).map(sum_of_quads);
        terms.clone().all(has_its_hash) && matches!(sums.dedup().exactly_one(), Ok(Some(_)))
    }

    pub fn term_count(&self) -> usize {
        self.hashes.len() / 16
    }

    /// The hash of the term with this number.
    pub fn hash(&self, number: Id) -> TermHash {
        TermHash::from_le_bytes(self.number_at(self.hashes.start, number as usize))
    }

    /// The number of the term with this hash. `None` if the segment lacks the term.
    pub fn try_number(&self, hash: TermHash) -> Result<Option<Id>, Damaged> {
        let hashes = self.unchecked(self.hashes.clone())?.as_chunks().0;
        let at = seek(hashes, hash, |hash| (((hash >> 64) * hashes.len() as u128) >> 64) as usize);
        self.check_search(&self.hashes, at)?;
        Ok((hashes.get(at) == Some(&hash.to_le_bytes())).then_some(at as Id))
    }

    /// Like [`try_number`](Self::try_number), but unwinds.
    pub fn number(&self, hash: TermHash) -> Option<Id> {
        self.try_number(hash).unwrap_or_else(|Damaged| self.unwind_for_damage())
    }

    /// The term with this number, encoded.
    pub fn encoded(&self, number: Id) -> &[u8] {
        let end = |number: Id| {
            let end = u64::from_le_bytes(self.number_at(self.ends.start, number as usize));
            self.text_start.saturating_add(end as usize)
        };
        let text = self.checked(number.checked_sub(1).map_or(self.text_start, end)..end(number));
        text.unwrap_or_else(|Damaged| self.unwind_for_damage())
    }

    pub fn has_parts(&self) -> bool {
        self.bytes_per_quad > 16
    }

    /// The bytes of the keys in `order`, and their real order. That is `order`, or its equivalent if
    /// the segment has one graph.
    fn index(&self, order: usize) -> (Range<usize>, usize) {
        let order = match order {
            GSPO if self.first_order > GSPO => SPOG,
            GPOS if self.first_order > GSPO => POSG,
            stored => stored,
        };
        let start = self.keys_start + (order - self.first_order) * self.quads * self.bytes_per_quad;
        (start..start + 16 * self.quads, order)
    }

    /// Finds where a scan for `pattern` starts. Returns the bytes of the [`index`](Self::index), the
    /// position of the first key that can match, the highest key that can, and the order of the keys.
    fn range(
        &self,
        pattern: [Option<Id>; 4],
        order: usize,
    ) -> Result<(Range<usize>, usize, Key, usize), Damaged> {
        let (section, order) = self.index(order);
        let keys = self.unchecked(section.clone())?.as_chunks().0;
        let (low, high) = orders::bounds(pattern, order);
        let from = match order {
            SPOG => seek(keys, low, |key| (key >> 96) as usize * keys.len() / self.term_count()),
            _ => keys.partition_point(|&key| Key::from_le_bytes(key) < low),
        };
        self.check_search(&section, from)?;
        Ok((section, from, high, order))
    }

    /// An upper bound on the number of quads that match `pattern`, unless the segment is damaged.
    pub fn estimate(&self, pattern: [Option<Id>; 4], order: usize) -> Result<usize, Damaged> {
        let (section, from, high, _) = self.range(pattern, order)?;
        let keys = &self.unchecked(section)?.as_chunks().0[from..];
        Ok(keys.partition_point(|&key| Key::from_le_bytes(key) <= high))
    }

    /// The quads that match `pattern`, sorted in `order`, each with the number of its part. That is 0
    /// if the segment has no parts.
    pub fn scan(
        &self,
        pattern: [Option<Id>; 4],
        order: usize,
    ) -> impl Iterator<Item = (IdQuad, u32)> + '_ {
        let (section, from, high, order) =
            self.range(pattern, order).unwrap_or_else(|Damaged| self.unwind_for_damage());
        let Range { start: keys, end: parts } = section;
        let part = move |at| u32::from_le_bytes(self.number_at(parts, at));
        (from..self.quads)
            .map(move |at| (Key::from_le_bytes(self.number_at(keys, at)), at))
            .take_while(move |&(key, _)| key <= high)
            .map(move |(key, at)| (orders::from_key(key, order), at))
            .filter(move |(quad, _)| orders::matches_pattern(quad, &pattern))
            .map(move |(quad, at)| (quad, if self.has_parts() { part(at) } else { 0 }))
    }

    /// Like [`scan`](Self::scan) for all quads, but quicker, since they come in batches.
    pub fn batches(
        &self,
        order: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (IdQuad, u32)>> {
        let (Range { start: keys, end: parts }, order) = self.index(order);
        let read = |bytes| self.checked(bytes).unwrap_or_else(|Damaged| self.unwind_for_damage());
        (0..self.quads).step_by(BATCH_QUADS).map(move |from| {
            let to = self.quads.min(from + BATCH_QUADS);
            let keys = read(keys + 16 * from..keys + 16 * to).as_chunks().0;
            let parts = if self.has_parts() { read(parts + 4 * from..parts + 4 * to) } else { &[] };
            keys.iter().enumerate().map(move |(at, &key)| {
                let part = parts.as_chunks().0.get(at).copied().map_or(0, u32::from_le_bytes);
                (orders::from_key(Key::from_le_bytes(key), order), part)
            })
        })
    }

    /// Tells the system to drop the mapped pages that have been read, which would otherwise count
    /// as the process's memory.
    pub fn release_pages(&self) {
        self.map.iter().for_each(release_pages);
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
