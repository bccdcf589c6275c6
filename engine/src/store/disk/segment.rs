//! A file of sorted quads with its own dictionary, which is written once and then only read.
//!
//! After [`MAGIC`] come four 64-bit numbers: of terms, of quads, of orders and of bytes of text.
//! Then each term's hash, in ascending order; where each term's text ends; the text; and the
//! quads' keys in each order. All numbers are little-endian. A term's number is its hash's rank,
//! so all segments sort their quads alike, and their scans can be merged.

use super::encoding::{self, Hash};
use crate::rdf::terms::text_of;
use crate::rdf::{Id, IdQuad, is_non_canonical};
use crate::store::orders::{self, GPOS, GSPO, Key, ORDERS, POSG, SPOG};
use foldhash::HashMap;
use itertools::Itertools;
use memmap2::Mmap;
use oxigraph::model::{Term, TermRef};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

const MAGIC: &[u8; 16] = b"quadrat quads 1\n";
const HEAD: usize = MAGIC.len() + 4 * 8;
/// A segment is built in memory, so these bound what a load takes.
const MAX_QUADS: usize = 2_000_000;
const MAX_TEXT: usize = 192 << 20;

#[derive(Default)]
pub(super) struct Builder {
    numbers: HashMap<Hash, Id>,
    ends: Vec<usize>,
    text: Vec<u8>,
    quads: Vec<IdQuad>,
    /// It has a literal that the evaluator would respell.
    has_non_canonical_literal: bool,
}

/// What the manifest says of a segment that has been written.
pub(super) struct Written {
    pub graphs: Vec<String>,
    pub has_non_canonical_literal: bool,
    pub quads: usize,
}

impl Builder {
    fn intern(&mut self, term: TermRef<'_>) -> Id {
        let (start, next) = (self.text.len(), self.ends.len() as Id);
        encoding::encode(term, &mut self.text);
        let number = *self.numbers.entry(encoding::hash(&self.text[start..])).or_insert(next);
        if number == next {
            self.ends.push(self.text.len());
            self.has_non_canonical_literal |= !self.has_non_canonical_literal
                && self.text[start] == b'^'
                && is_non_canonical(&term.into());
        } else {
            self.text.truncate(start);
        }
        number
    }

    pub fn push(&mut self, quad: [TermRef<'_>; 4]) {
        let quad = quad.map(|term| self.intern(term));
        self.quads.push(quad);
    }

    pub fn is_empty(&self) -> bool {
        self.quads.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.quads.len() >= MAX_QUADS || self.text.len() >= MAX_TEXT
    }

    pub fn write(mut self, path: &Path) -> io::Result<Written> {
        let terms = std::mem::take(&mut self.numbers).into_iter().sorted_unstable().collect_vec();
        let text = |number: Id| {
            let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
            &self.text[start..self.ends[number as usize]]
        };
        let graphs = self.quads.iter().map(|quad| quad[3]).dedup().unique().collect_vec();
        let mut ranks = vec![0; terms.len()];
        (0..).zip(&terms).for_each(|(rank, &(_, number))| ranks[number as usize] = rank);
        let ranked = |quad: &IdQuad| orders::key(quad.map(|number| ranks[number as usize]), SPOG);
        let mut keys = self.quads.iter().map(ranked).sorted_unstable().dedup().collect_vec();
        // With one graph, the orders that start with it are the same as two of the others.
        let kept = if graphs.len() == 1 { SPOG } else { GSPO }..ORDERS.len();

        let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
        file.write_all(MAGIC)?;
        for count in [terms.len(), keys.len(), kept.len(), self.text.len()] {
            file.write_all(&(count as u64).to_le_bytes())?;
        }
        terms.iter().try_for_each(|(hash, _)| file.write_all(&hash.to_le_bytes()))?;
        let mut end = 0;
        for &(_, number) in &terms {
            end += text(number).len() as u64;
            file.write_all(&end.to_le_bytes())?;
        }
        terms.iter().try_for_each(|&(_, number)| file.write_all(text(number)))?;
        let mut last = SPOG;
        for order in kept {
            keys.iter_mut().for_each(|key| *key = orders::key(orders::quad(*key, last), order));
            keys.sort_unstable();
            keys.iter().try_for_each(|key| file.write_all(&key.to_le_bytes()))?;
            last = order;
        }
        file.into_inner()?.sync_all()?;
        let name = |number| text_of(&encoding::decode(text(number))).into_owned();
        Ok(Written {
            graphs: graphs.into_iter().map(name).collect(),
            has_non_canonical_literal: self.has_non_canonical_literal,
            quads: keys.len(),
        })
    }
}

/// The place of the first of `sorted` that is not below `wanted`. Hashes are spread evenly, and so
/// are subjects, so a `guess` of each number's place saves most steps of a binary search.
fn seek(sorted: &[[u8; 16]], wanted: u128, guess: impl Fn(u128) -> usize) -> usize {
    let Some(last) = sorted.len().checked_sub(1) else { return 0 };
    let (value, goal) = (|at: usize| u128::from_le_bytes(sorted[at]), guess(wanted));
    let at =
        (0..2).fold(goal.min(last), |at, _| (at + goal).saturating_sub(guess(value(at))).min(last));
    let (mut low, mut high, mut step) = (at, at, 2);
    while low > 0 && value(low) >= wanted {
        (high, low, step) = (low, low.saturating_sub(step), step * 4);
    }
    while high < sorted.len() && value(high) < wanted {
        (low, high, step) = (high, sorted.len().min(high + step), step * 4);
    }
    low + sorted[low..high].partition_point(|&own| u128::from_le_bytes(own) < wanted)
}

pub(super) struct Segment {
    map: Mmap,
    hashes: Range<usize>,
    ends: Range<usize>,
    text: usize,
    /// Where the keys start, and how many bytes each order has.
    keys: (usize, usize),
    /// The first of the orders that it has.
    first_order: usize,
}

impl Segment {
    pub fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: a segment is never changed once a manifest names it.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        let layout = || {
            let counts = map.strip_prefix(MAGIC)?.get(..32)?.as_chunks().0.iter();
            let [terms, quads, orders, text] = counts
                .map(|&count| u64::from_le_bytes(count).min(1 << 48) as usize)
                .collect_array()?;
            let keys = HEAD + 24 * terms + text;
            let is_whole = [3, 5].contains(&orders) && map.len() == keys + 16 * quads * orders;
            is_whole.then(|| (terms, (keys, 16 * quads), ORDERS.len() - orders))
        };
        let damaged = || io::Error::other(format!("{} is damaged", path.display()));
        let (terms, keys, first_order) = layout().ok_or_else(damaged)?;
        let (ends, text) = (HEAD + 16 * terms, HEAD + 24 * terms);
        Ok(Self { map, hashes: HEAD..ends, ends: ends..text, text, keys, first_order })
    }

    fn hashes(&self) -> &[[u8; 16]] {
        self.map[self.hashes.clone()].as_chunks().0
    }

    pub fn terms(&self) -> usize {
        self.hashes().len()
    }

    pub fn hash(&self, number: Id) -> Hash {
        Hash::from_le_bytes(self.hashes()[number as usize])
    }

    pub fn number(&self, hash: Hash) -> Option<Id> {
        let all = self.hashes();
        let at = seek(all, hash, |hash| (((hash >> 64) * all.len() as u128) >> 64) as usize);
        (all.get(at) == Some(&hash.to_le_bytes())).then_some(at as Id)
    }

    pub fn term(&self, number: Id) -> Term {
        let ends = self.map[self.ends.clone()].as_chunks().0;
        let end = |number: Id| self.text + u64::from_le_bytes(ends[number as usize]) as usize;
        encoding::decode(&self.map[number.checked_sub(1).map_or(self.text, end)..end(number)])
    }

    /// The keys from the first that `pattern` can have, the last that it can have, and their order.
    fn range(&self, pattern: [Option<Id>; 4], order: usize) -> (&[[u8; 16]], Key, usize) {
        let order = match order {
            GSPO if self.first_order > GSPO => SPOG,
            GPOS if self.first_order > GSPO => POSG,
            own => own,
        };
        let start = self.keys.0 + (order - self.first_order) * self.keys.1;
        let keys = self.map[start..start + self.keys.1].as_chunks().0;
        let (low, high) = orders::bounds(pattern, order);
        let from = match order {
            SPOG => seek(keys, low, |key| (key >> 96) as usize * keys.len() / self.terms()),
            _ => keys.partition_point(|&key| Key::from_le_bytes(key) < low),
        };
        (&keys[from..], high, order)
    }

    /// No fewer than the quads that match `pattern`.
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
            .map(move |key| orders::quad(key, order))
            .filter(move |quad| orders::fits(quad, &pattern))
    }

    /// Hands back the pages that have been read, which would count as the process's memory.
    pub fn release(&self) {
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
            let bytes = numbers.iter().map(|own| own.to_le_bytes()).collect_vec();
            for (wanted, scale) in (0..400).step_by(7).cartesian_product([0, 1, 50]) {
                let found = seek(&bytes, wanted, |own| own as usize * scale / 2);
                assert_eq!(found, numbers.partition_point(|&own| own < wanted));
            }
        }
    }
}
