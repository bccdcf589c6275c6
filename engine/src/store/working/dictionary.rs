//! The numbered terms of a working store, or of one part of its input.

use crate::rdf::Id;
use crate::rdf::encoding::{self, TermHash};
use crate::system::{Array, ArrayWriter, Scratch};
use oxigraph::model::{Term, TermRef};
use std::io;
use std::ops::Range;

/// The most terms of a working store. The ids above are left for the terms that queries compute.
const MAX_TERMS: usize = 4_000_000_000;

/// The number by which a term is sorted: its hash, with its kind in place of the highest byte.
pub(super) fn sort_key(hash: TermHash, encoded: &[u8]) -> u128 {
    u128::from(encoded[0]) << 120 | hash << 8 >> 8
}

fn key_and_encoding(term: TermRef<'_>) -> (u128, Vec<u8>) {
    let mut encoded = Vec::new();
    encoding::encode(term, &mut encoded);
    (sort_key(encoding::hash(&encoded), &encoded), encoded)
}

/// Terms in the order of their [`sort_key`]s. A term's id is its position, so the ids of each kind
/// of term form one range.
pub struct TermDictionary {
    pub(super) keys: Array<u128>,
    /// For each term, the offset in `text` at which it starts, and then the length of `text`.
    offsets: Array<u64>,
    text: Array<u8>,
}

impl TermDictionary {
    pub(super) fn of_one(term: TermRef<'_>, scratch: &Scratch) -> io::Result<Self> {
        let (key, encoded) = key_and_encoding(term);
        let mut writer = DictionaryWriter::new(scratch);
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
        let (key, _) = key_and_encoding(term);
        self.keys.binary_search(&key).ok().map(|position| position as Id)
    }

    /// The ids of the terms whose encoding starts with the byte `kind`.
    pub fn ids_of_kind(&self, kind: u8) -> Range<Id> {
        let first = |kind: u8| self.keys.partition_point(|key| key >> 120 < kind.into()) as Id;
        first(kind)..first(kind + 1)
    }
}

/// Writes a [`TermDictionary`], whose terms have to come in ascending order of their keys.
pub(super) struct DictionaryWriter {
    keys: ArrayWriter<u128>,
    offsets: ArrayWriter<u64>,
    text: ArrayWriter<u8>,
}

impl DictionaryWriter {
    pub fn new(scratch: &Scratch) -> Self {
        Self { keys: scratch.writer(), offsets: scratch.writer(), text: scratch.writer() }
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
            keys: self.keys.finish()?,
            offsets: self.offsets.finish()?,
            text: self.text.finish()?,
        })
    }
}
