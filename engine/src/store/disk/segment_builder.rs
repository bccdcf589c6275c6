//! Writes a *segment*: an immutable file of sorted quads, in the format that `segment` describes.

use super::checksums::ChecksumWriter;
use super::segment::MAGIC;
use crate::rdf::terms::text_of;
use crate::rdf::{Id, encoding};
use crate::store::buffer::QuadBuffer;
use crate::store::orders::{self, GSPO, ORDERS, SPOG};
use itertools::Itertools;
use oxigraph::model::TermRef;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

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

        let mut file = ChecksumWriter::new(BufWriter::with_capacity(1 << 20, File::create(path)?));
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
        file.finish()?.into_inner()?.sync_all()?;
        let name = |rank: Id| text_of(&encoding::decode(text(terms[rank as usize].1))).into_owned();
        Ok(SegmentSummary {
            graphs: graphs.into_iter().map(name).collect(),
            has_non_canonical_literal: buffer.has_non_canonical_literal,
            quads: keys.len(),
        })
    }
}
