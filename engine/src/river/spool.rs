//! Groups triples by subject in bounded memory, so that `quadrat river` can build one document for
//! each subject from triples that arrive in any order and any number.
//!
//! A triple goes to one of many buckets by its subject's hash, and a full bucket is appended to a
//! temporary file.

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};

const BUCKETS: usize = 512;
/// A bucket is written to the file shortly before it reaches this size.
const BUCKET_BYTES: usize = 64 << 10;
/// Buckets are read back together until they have this many bytes.
const CHUNK_BYTES: usize = 4 << 20;

/// The kind of a triple's object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ObjectKind {
    Literal,
    /// An IRI that is replaced by its label, if it has one.
    Iri,
    /// An IRI that is not to be replaced by its label.
    PlainIri,
}

/// A triple, reduced to what a document needs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct CompactTriple<'a> {
    pub subject: &'a str,
    /// The predicate's index in the run's list of predicates.
    pub predicate: usize,
    pub kind: ObjectKind,
    /// The object's language tag, or an empty string.
    pub tag: &'a str,
    /// The object's IRI or lexical form. If it is empty, the triple only says that its subject has
    /// a document.
    pub text: &'a str,
}

impl<'a> CompactTriple<'a> {
    /// Appends the triple to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        postcard::to_io(self, bytes).expect("a vector takes anything");
    }

    /// The triples that [`Self::encode`] has appended to `bytes`.
    pub fn decode_all(mut bytes: &'a [u8]) -> Vec<Self> {
        let mut triples = Vec::new();
        while let Ok((triple, rest)) = postcard::take_from_bytes(bytes) {
            triples.push(triple);
            bytes = rest;
        }
        triples
    }
}

#[derive(Clone, Default)]
struct Bucket {
    /// The offset and the length of each part of the bucket that is in the file.
    extents: Vec<(u64, u64)>,
    /// The encoded triples that are not in the file yet.
    buffer: Vec<u8>,
}

/// Triples that wait, in memory and on disk, to be read back by subject.
pub(super) struct TripleSpool {
    buckets: Vec<Bucket>,
    file: File,
}

impl TripleSpool {
    pub fn new() -> io::Result<Self> {
        Ok(Self { buckets: vec![Bucket::default(); BUCKETS], file: tempfile::tempfile()? })
    }

    /// Adds a triple. All triples with the same `key` come back in the same chunk.
    pub fn push(&mut self, key: &str, triple: CompactTriple<'_>) -> io::Result<()> {
        let bucket = &mut self.buckets[FixedState::default().hash_one(key) as usize % BUCKETS];
        triple.encode(&mut bucket.buffer);
        if bucket.buffer.len() > BUCKET_BYTES - 1024 {
            bucket.extents.push((self.file.seek(SeekFrom::End(0))?, bucket.buffer.len() as u64));
            self.file.write_all(&bucket.buffer)?;
            bucket.buffer.clear();
        }
        Ok(())
    }

    /// All triples, in chunks for [`CompactTriple::decode_all`]. Only one such iterator may be in
    /// use at a time, because they share the file's position.
    pub fn chunks(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> + '_ {
        let (mut buckets, mut file) = (self.buckets.iter(), &self.file);
        let mut next_chunk = move || {
            let mut bytes = Vec::new();
            while bytes.len() < CHUNK_BYTES
                && let Some(bucket) = buckets.next()
            {
                for &(start, length) in &bucket.extents {
                    file.seek(SeekFrom::Start(start))?;
                    file.take(length).read_to_end(&mut bytes)?;
                }
                bytes.extend(&bucket.buffer);
            }
            Ok((!bytes.is_empty()).then_some(bytes))
        };
        std::iter::from_fn(move || next_chunk().transpose())
    }
}
