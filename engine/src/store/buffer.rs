//! Collects quads in memory with their terms encoded and numbered, until there are enough to be
//! written to a store's file.

use crate::rdf::encoding::{self, BLANK_NODE, EncodedTerms, TYPED_LITERAL, TermHash};
use crate::rdf::read::{NO_GRAPH, QuadBlock};
use crate::rdf::{Id, IdQuad, is_non_canonical};
use foldhash::HashMap;
use oxigraph::model::{BlankNode, NamedNodeRef, TermRef};

/// The graph name under which a store on disk or a working store keeps a default graph: that of a replica, or of a
/// file that is queried directly.
pub const UNNAMED_GRAPH: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("urn:quadrat:unnamed");

/// Quads whose terms are numbered in order of arrival.
#[derive(Default)]
pub(super) struct QuadBuffer {
    ids: HashMap<TermHash, Id>,
    pub terms: EncodedTerms,
    pub quads: Vec<IdQuad>,
    /// Whether any term is a literal that the evaluator would rewrite to its canonical form.
    pub has_non_canonical_literal: bool,
    /// Space for encoding one term.
    encoded: Vec<u8>,
}

impl QuadBuffer {
    pub fn intern(&mut self, term: TermRef<'_>) -> Id {
        let mut encoded = std::mem::take(&mut self.encoded);
        encoded.clear();
        encoding::encode(term, &mut encoded);
        let id = self.intern_encoded(encoding::hash(&encoded), &encoded);
        self.encoded = encoded;
        id
    }

    fn intern_encoded(&mut self, hash: TermHash, encoded: &[u8]) -> Id {
        *self.ids.entry(hash).or_insert_with(|| {
            if encoded[0] == TYPED_LITERAL && !self.has_non_canonical_literal {
                self.has_non_canonical_literal = is_non_canonical(&encoding::decode(encoded));
            }
            self.terms.push(hash, encoded)
        })
    }

    pub fn push(&mut self, quad: [TermRef<'_>; 4]) {
        let quad = quad.map(|term| self.intern(term));
        self.quads.push(quad);
    }

    /// Adds the quads of `block`, with `default_graph` for those that name none. `relabel` is given
    /// each blank node's hash and label, and returns the node to use in its place, if any.
    pub fn push_block(
        &mut self,
        block: &QuadBlock,
        default_graph: NamedNodeRef<'_>,
        relabel: impl Fn(TermHash, &[u8]) -> Option<BlankNode>,
    ) {
        let intern = |(hash, encoded): (TermHash, &[u8])| match encoded
            .strip_prefix(&[BLANK_NODE])
            .and_then(|label| relabel(hash, label))
        {
            Some(node) => self.intern(node.as_ref().into()),
            None => self.intern_encoded(hash, encoded),
        };
        let ids: Vec<_> = block.terms.iter().map(intern).collect();
        let default_graph = self.intern(default_graph.into());
        let renumber = |id: Id| if id == NO_GRAPH { default_graph } else { ids[id as usize] };
        self.quads.extend(block.quads.iter().map(|quad| quad.map(renumber)));
    }

    /// About how much memory the buffer takes.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_TERM: usize = 72;
        self.terms.text_bytes() + BYTES_PER_TERM * self.ids.len() + size_of_val(&self.quads[..])
    }

    /// Renumbers the quads so that each term's id is its rank by `key`, and then by its encoding.
    /// Returns the terms' keys and their ids in `self.terms`, in that order. No term can be added
    /// afterwards.
    pub fn sort_terms(&mut self, key: impl Fn(TermHash, &[u8]) -> u128) -> Vec<(u128, Id)> {
        self.ids = HashMap::default();
        let mut sorted: Vec<_> =
            self.terms.iter().map(|(hash, encoded)| key(hash, encoded)).zip(0..).collect();
        sorted.sort_unstable_by_key(|&(key, _)| key);
        for same_key in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
            same_key.sort_unstable_by_key(|&(_, id)| self.terms.get(id));
        }
        let mut ranks = vec![0; sorted.len()];
        for (rank, &(_, id)) in (0..).zip(&sorted) {
            ranks[id as usize] = rank;
        }
        self.quads.as_flattened_mut().iter_mut().for_each(|id| *id = ranks[*id as usize]);
        sorted
    }
}
