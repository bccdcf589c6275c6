//! Gathers the facts of each subject, in any order and any number, in bounded memory.
//!
//! Facts go to one of many buckets by their subject's hash, and a full bucket goes to disk.

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};

const BUCKETS: usize = 512;
const BUCKET_BYTES: usize = 64 << 10;
/// Buckets are read back together until they have this much.
const LOAD_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Literal,
    Iri,
    /// An IRI that is not to be replaced by its label.
    PlainIri,
}

/// A triple. One with no text only says that its subject has a document.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Fact<'a> {
    pub subject: &'a str,
    /// Its number in the harvest.
    pub predicate: usize,
    pub kind: Kind,
    pub tag: &'a str,
    pub text: &'a str,
}

impl<'a> Fact<'a> {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        postcard::to_io(self, bytes).expect("a vector takes anything");
    }

    /// Those that were written to `bytes`.
    pub fn read(mut bytes: &'a [u8]) -> Vec<Self> {
        let next =
            || postcard::take_from_bytes(bytes).ok().map(|(fact, rest)| (bytes = rest, fact).1);
        std::iter::from_fn(next).collect()
    }
}

#[derive(Clone, Default)]
struct Bucket {
    /// Where in the file its earlier parts start, and their lengths.
    extents: Vec<(u64, u64)>,
    rest: Vec<u8>,
}

pub(super) struct Spool {
    buckets: Vec<Bucket>,
    file: File,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self { buckets: vec![Bucket::default(); BUCKETS], file: tempfile::tempfile()? })
    }

    /// Facts with the same `key` come back together.
    pub fn push(&mut self, key: &str, fact: Fact<'_>) -> io::Result<()> {
        let bucket = &mut self.buckets[FixedState::default().hash_one(key) as usize % BUCKETS];
        fact.write(&mut bucket.rest);
        if bucket.rest.len() > BUCKET_BYTES - 1024 {
            bucket.extents.push((self.file.seek(SeekFrom::End(0))?, bucket.rest.len() as u64));
            self.file.write_all(&bucket.rest)?;
            bucket.rest.clear();
        }
        Ok(())
    }

    /// All facts, for [`Fact::read`]. One reader at a time.
    pub fn loads(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> + '_ {
        let (mut buckets, mut file) = (self.buckets.iter(), &self.file);
        let mut next = move || {
            let mut bytes = Vec::new();
            while bytes.len() < LOAD_BYTES
                && let Some(bucket) = buckets.next()
            {
                for &(start, length) in &bucket.extents {
                    file.seek(SeekFrom::Start(start))?;
                    file.take(length).read_to_end(&mut bytes)?;
                }
                bytes.extend(&bucket.rest);
            }
            Ok((!bytes.is_empty()).then_some(bytes))
        };
        std::iter::from_fn(move || next().transpose())
    }
}
