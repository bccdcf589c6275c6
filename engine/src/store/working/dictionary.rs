//! The numbered terms of a working store, or of one part of its input.

use crate::rdf::Id;
use crate::rdf::encoding::{self, TermHash};
use crate::system::{Array, ArrayWriter, Scratch};
use oxigraph::model::{Term, TermRef};
use std::cmp::Ordering;
use std::io;
use std::ops::Range;

/// The most terms of a working store. The ids above are left for the terms that queries compute.
pub const MAX_TERMS: usize = 4_000_000_000;

/// The order in which a dictionary numbers its terms. In both, the ids of each kind of term form one
/// range.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum TermOrder {
    /// By kind and then by hash, which is the quickest to sort.
    #[default]
    Hash,
    /// By their encoding, so that scans give terms in alphabetical order, and like terms are near.
    Text,
}

/// A term's [key](TermOrder::key), and a way to get its encoding if the key does not decide.
type Sortable<F> = (u128, F);

impl TermOrder {
    /// The number by which a term is sorted first. Its highest byte is the term's kind.
    pub fn key(self, hash: TermHash, encoded: &[u8]) -> u128 {
        match self {
            Self::Hash => u128::from(encoded[0]) << 120 | hash << 8 >> 8,
            Self::Text => {
                u128::from_be_bytes(std::array::from_fn(|at| *encoded.get(at).unwrap_or(&0)))
            }
        }
    }

    #[inline]
    pub fn compare<'a>(
        self,
        (key, encoded): Sortable<impl FnOnce() -> &'a [u8]>,
        (other_key, other_encoded): Sortable<impl FnOnce() -> &'a [u8]>,
    ) -> Ordering {
        match key.cmp(&other_key) {
            Ordering::Equal if self == Self::Text => encoded().cmp(other_encoded()),
            decided => decided,
        }
    }

    fn key_and_encoding(self, term: TermRef<'_>) -> (u128, Vec<u8>) {
        let mut encoded = Vec::new();
        encoding::encode(term, &mut encoded);
        (self.key(encoding::hash(&encoded), &encoded), encoded)
    }
}

/// Sorted terms. A term's id is its position.
pub struct TermDictionary {
    order: TermOrder,
    pub(super) keys: Array<u128>,
    /// For each term, the offset in `text` at which it starts, and then the length of `text`.
    offsets: Array<u64>,
    text: Array<u8>,
}

impl TermDictionary {
    pub(super) fn of_one(
        term: TermRef<'_>,
        order: TermOrder,
        scratch: &Scratch,
    ) -> io::Result<Self> {
        let (key, encoded) = order.key_and_encoding(term);
        let mut writer = DictionaryWriter::new(order, scratch);
        writer.push(key, &encoded)?;
        writer.finish()
    }

    /// The number of terms.
    pub fn count(&self) -> Id {
        self.keys.len() as Id
    }

    pub fn encoded(&self, id: Id) -> &[u8] {
        let offsets = &self.offsets[id as usize..];
        &self.text[offsets[0] as usize..offsets[1] as usize]
    }

    pub fn term(&self, id: Id) -> Term {
        encoding::decode(self.encoded(id))
    }

    pub fn id(&self, term: TermRef<'_>) -> Option<Id> {
        let (key, encoded) = self.order.key_and_encoding(term);
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let id = low.midpoint(high);
            let other = (self.keys[id as usize], || self.encoded(id));
            match self.order.compare(other, (key, || &encoded)) {
                Ordering::Less => low = id + 1,
                Ordering::Equal => return Some(id),
                Ordering::Greater => high = id,
            }
        }
        None
    }

    /// The ids of the terms whose encoding starts with the byte `kind`.
    pub fn ids_of_kind(&self, kind: u8) -> Range<Id> {
        let first = |kind: u8| self.keys.partition_point(|key| key >> 120 < kind.into()) as Id;
        first(kind)..first(kind + 1)
    }
}

/// Writes a [`TermDictionary`], whose terms have to come in order.
pub(super) struct DictionaryWriter {
    order: TermOrder,
    keys: ArrayWriter<u128>,
    offsets: ArrayWriter<u64>,
    text: ArrayWriter<u8>,
}

impl DictionaryWriter {
    pub fn new(order: TermOrder, scratch: &Scratch) -> Self {
        Self { order, keys: scratch.writer(), offsets: scratch.writer(), text: scratch.writer() }
    }

    /// Adds a term, and returns its id.
    pub fn push(&mut self, key: u128, encoded: &[u8]) -> io::Result<Id> {
        let id = self.keys.len();
        if id == MAX_TERMS {
            return Err(io::Error::other(format!("it has more than {MAX_TERMS} distinct terms")));
        }
        self.keys.push(key)?;
        self.offsets.push(self.text.len() as u64)?;
        self.text.extend_from_slice(encoded)?;
        Ok(id as Id)
    }

    pub fn finish(mut self) -> io::Result<TermDictionary> {
        self.offsets.push(self.text.len() as u64)?;
        Ok(TermDictionary {
            order: self.order,
            keys: self.keys.finish()?,
            offsets: self.offsets.finish()?,
            text: self.text.finish()?,
        })
    }
}
