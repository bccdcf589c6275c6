//! Gives the terms of several staged files one numbering, by merging their chunks' dictionaries.

use super::dictionary::{DictionaryWriter, TermDictionary, TermOrder};
use super::staged::{Chunk, StagedQuads};
use crate::rdf::{Id, IdQuad};
use crate::store::buffer::UNNAMED_GRAPH;
use crate::system::{Array, Scratch};
use itertools::Itertools;
use rayon::prelude::*;
use std::io;

/// The quads of several files in the ids of one dictionary. They can still be filtered before
/// they are indexed.
pub struct NumberedQuads {
    pub scratch: Scratch,
    pub terms: TermDictionary,
    /// For each file, its quads in the file's order.
    pub files: Vec<Array<IdQuad>>,
    /// The id of the default graph's name.
    pub default_graph: Id,
    pub(super) has_non_canonical_literal: bool,
}

impl NumberedQuads {
    pub fn new(files: Vec<StagedQuads>, scratch: &Scratch) -> io::Result<Self> {
        let order = files.first().map(|file| file.order).unwrap_or_default();
        let files: Vec<_> = files.into_iter().map(StagedQuads::into_chunks).try_collect()?;
        let chunks = files.iter().flatten().collect_vec();
        let (terms, new_ids) = merge_dictionaries(&chunks, order, scratch)?;
        let has_non_canonical_literal = chunks.iter().any(|chunk| chunk.has_non_canonical_literal);
        let mut new_ids = new_ids.into_iter();
        let files = files
            .into_iter()
            .map(|chunks| chunks.into_iter().zip(&mut new_ids).collect_vec())
            .collect_vec();
        let renumber = |chunks: Vec<(Chunk, Array<Id>)>| {
            let mut quads = scratch.writer();
            for (chunk, new_ids) in chunks {
                let new_ids = &new_ids[..];
                chunk
                    .quads
                    .iter()
                    .try_for_each(|quad| quads.push(quad.map(|id| new_ids[id as usize])))?;
            }
            quads.finish()
        };
        Ok(Self {
            scratch: scratch.clone(),
            default_graph: terms.id(UNNAMED_GRAPH.into()).expect("the merge adds it"),
            terms,
            files: files.into_par_iter().map(renumber).collect::<io::Result<_>>()?,
            has_non_canonical_literal,
        })
    }
}

/// One dictionary of the terms of all `chunks` and the default graph's name, and for each chunk the
/// new ids of its terms.
fn merge_dictionaries(
    chunks: &[&Chunk],
    order: TermOrder,
    scratch: &Scratch,
) -> io::Result<(TermDictionary, Vec<Array<Id>>)> {
    let default_graph = TermDictionary::of_one(UNNAMED_GRAPH.into(), order, scratch)?;
    let dictionaries =
        chunks.iter().map(|chunk| &chunk.terms).chain([&default_graph]).collect_vec();
    let mut merged = DictionaryWriter::new(order, scratch);
    let mut new_ids = dictionaries.iter().map(|_| scratch.writer()).collect_vec();
    let terms = dictionaries.iter().enumerate().map(|(index, terms)| {
        terms.keys.iter().zip(0..).map(move |(&key, id)| (key, index as u32, id))
    });
    let encoded = |index: u32, id: Id| dictionaries[index as usize].encoded(id);
    let compare = |&(key, index, id): &_, &(other_key, other_index, other_id): &_| {
        order.compare((key, || encoded(index, id)), (other_key, || encoded(other_index, other_id)))
    };
    let mut last = None;
    for term @ (key, index, id) in terms.kmerge_by(|a, b| compare(a, b).is_lt()) {
        let new_id = match last {
            Some((last_term, new_id)) if compare(&last_term, &term).is_eq() => new_id,
            _ => merged.push(key, encoded(index, id))?,
        };
        new_ids[index as usize].push(new_id)?;
        last = Some((term, new_id));
    }
    Ok((merged.finish()?, new_ids.into_iter().map(|ids| ids.finish()).try_collect()?))
}
