//! Sorts quads in memory, and writes them as a *segment*: an immutable file of the store on disk.

use super::manifest::SegmentEntry;
use super::segment_writer::{SegmentWriter, random_file_name, stored_orders};
use crate::rdf::terms::text_of;
use crate::rdf::{Id, encoding};
use crate::store::buffer::QuadBuffer;
use crate::store::orders::{self, SPOG};
use itertools::Itertools;
use std::io;
use std::path::Path;

/// A segment is built in memory, so this and [`MAX_TEXT_BYTES`] bound the memory that a load takes.
const MAX_QUADS: usize = 2_000_000;

const MAX_TEXT_BYTES: usize = 192 << 20;

/// Collects the quads of one segment in memory. Until it is written, terms are numbered in order of
/// arrival.
#[derive(Default)]
pub(super) struct SegmentBuilder(pub QuadBuffer);

impl SegmentBuilder {
    pub fn is_empty(&self) -> bool {
        self.0.quads.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.quads.len() >= MAX_QUADS || self.0.terms.text_bytes() >= MAX_TEXT_BYTES
    }

    /// Renumbers the terms by hash, sorts the quads and drops duplicates, and writes a new file
    /// in `folder`.
    pub fn write(self, folder: &Path) -> io::Result<SegmentEntry> {
        let mut buffer = self.0;
        let terms = buffer.sort_terms(|hash, _| hash);
        let text = |number: Id| buffer.terms.get(number);
        let graphs = buffer.quads.iter().map(|quad| quad[3]).dedup().unique().collect_vec();
        let keys = buffer.quads.iter().map(|&quad| orders::to_key(quad, SPOG));
        let mut keys = keys.sorted_unstable().dedup().collect_vec();
        let file = random_file_name();
        let mut writer = SegmentWriter::create(
            &folder.join(&file),
            terms.iter().map(|&(hash, _)| hash),
            || terms.iter().map(|&(_, number)| text(number)),
        )?;
        let mut previous_order = SPOG;
        for order in stored_orders(graphs.len()) {
            keys.iter_mut().for_each(|key| {
                *key = orders::to_key(orders::from_key(*key, previous_order), order)
            });
            keys.sort_unstable();
            writer.write_order(keys.iter().copied().map(Ok))?;
            previous_order = order;
        }
        let name = |rank: Id| text_of(&encoding::decode(text(terms[rank as usize].1))).into_owned();
        Ok(SegmentEntry {
            file,
            graphs: graphs.into_iter().map(name).collect(),
            has_non_canonical_literal: buffer.has_non_canonical_literal,
            quads: writer.finish()?,
            ..SegmentEntry::default()
        })
    }
}
