//! Quads sorted by subject, in which a subject's quads are found without a search.

use crate::rdf::Id;
use crate::store::orders::{self, Key, SPOG};
use crate::system::{Array, Scratch};
use std::io;

pub(super) struct SubjectIndex {
    /// The quads in SPOG order.
    pub keys: Array<Key>,
    /// For each 64 ids, a bit for each that is a subject, and the number of subjects before them.
    /// This is small enough for the processor's cache, so a term that is no subject costs little.
    subjects: Array<[u64; 2]>,
    /// For each subject, the position of its first quad; and then the number of quads.
    starts: Array<u64>,
}

impl SubjectIndex {
    /// Indexes `keys`, which are distinct and in SPOG order.
    pub fn new(keys: Array<Key>, scratch: &Scratch) -> io::Result<Self> {
        let (mut subjects, mut starts) = (scratch.writer(), scratch.writer());
        let mut word = [0, 0];
        let mut last_subject = None;
        for (position, &key) in (0..).zip(keys.iter()) {
            let [subject, ..] = orders::from_key(key, SPOG);
            if last_subject.replace(subject) != Some(subject) {
                while subjects.len() < subject as usize / 64 {
                    subjects.push(std::mem::replace(&mut word, [0, starts.len() as u64]))?;
                }
                word[0] |= 1 << (subject % 64);
                starts.push(position)?;
            }
        }
        subjects.push(word)?;
        starts.push(keys.len() as u64)?;
        Ok(Self { keys, subjects: subjects.finish()?, starts: starts.finish()? })
    }

    pub fn directory(&self) -> SubjectDirectory<'_> {
        SubjectDirectory { subjects: &self.subjects, starts: &self.starts }
    }
}

/// Finds subjects in the keys of a [`SubjectIndex`].
#[derive(Clone, Copy)]
pub(super) struct SubjectDirectory<'a> {
    subjects: &'a [[u64; 2]],
    starts: &'a [u64],
}

impl SubjectDirectory<'_> {
    /// The positions of the quads of `subject`.
    #[inline]
    pub fn positions(&self, subject: Id) -> std::ops::Range<usize> {
        let bit = 1 << (subject % 64);
        match self.subjects.get(subject as usize / 64) {
            Some(&[bits, before]) if bits & bit != 0 => {
                let rank = before as usize + (bits & (bit - 1)).count_ones() as usize;
                self.starts[rank] as usize..self.starts[rank + 1] as usize
            }
            _ => 0..0,
        }
    }
}
