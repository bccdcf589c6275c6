//! Writes the file of a *segment*, in the format that `segment` describes, from terms and quads that
//! are already sorted.

use super::checksums::ChecksumWriter;
use super::segment::{HEADER_BYTES, MAGIC, MAGIC_WITH_PARTS};
use crate::rdf::encoding::TermHash;
use crate::store::orders::{GSPO, Key, ORDERS, SPOG};
use std::io;
use std::ops::Range;
use std::path::Path;

/// The orders that a segment with this many graphs stores. With one graph, those that start with
/// the graph are the same as two of the others.
pub(super) fn stored_orders(graphs: usize) -> Range<usize> {
    (if graphs == 1 { SPOG } else { GSPO })..ORDERS.len()
}

/// A name for a new segment's file.
pub(super) fn random_file_name() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub(super) struct SegmentWriter {
    file: ChecksumWriter,
    terms: usize,
    text_bytes: usize,
    /// The number of keys in each order.
    quads: usize,
    orders: usize,
    has_parts: bool,
}

impl SegmentWriter {
    /// Creates the file, and writes its dictionary. `hashes` are ascending, and each call of
    /// `encoded` gives their terms.
    pub fn create<'a, I: Iterator<Item = &'a [u8]>>(
        path: &Path,
        mut hashes: impl Iterator<Item = TermHash>,
        encoded: impl Fn() -> I,
    ) -> io::Result<Self> {
        let mut file = ChecksumWriter::create(path, HEADER_BYTES)?;
        hashes.try_for_each(|hash| file.write_all(&hash.to_le_bytes()))?;
        let (mut terms, mut text_bytes) = (0, 0);
        for term in encoded() {
            terms += 1;
            text_bytes += term.len();
            file.write_all(&(text_bytes as u64).to_le_bytes())?;
        }
        encoded().try_for_each(|term| file.write_all(term))?;
        Ok(Self { file, terms, text_bytes, quads: 0, orders: 0, has_parts: false })
    }

    /// Writes the keys of the next of the [`stored_orders`].
    pub fn write_order(&mut self, keys: impl Iterator<Item = io::Result<Key>>) -> io::Result<()> {
        self.orders += 1;
        self.quads = 0;
        for key in keys {
            self.quads += 1;
            self.file.write_all(&key?.to_le_bytes())?;
        }
        Ok(())
    }

    /// Writes the number of the part of each key of the last order.
    pub fn write_parts(&mut self, parts: &[u32]) -> io::Result<()> {
        self.has_parts = true;
        parts.iter().try_for_each(|part| self.file.write_all(&part.to_le_bytes()))
    }

    /// Completes the file, and returns its number of quads. A commit syncs it.
    pub fn finish(self) -> io::Result<usize> {
        let mut header = Vec::from(if self.has_parts { MAGIC_WITH_PARTS } else { MAGIC });
        for count in [self.terms, self.quads, self.orders, self.text_bytes] {
            header.extend((count as u64).to_le_bytes());
        }
        self.file.finish(&header).map(|()| self.quads)
    }
}
