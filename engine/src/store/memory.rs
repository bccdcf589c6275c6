//! The store that rules read and write. It interns terms, and builds each sorted index when a query
//! first needs it. It holds its own changes in memory, and can be an overlay on another such store,
//! or on a working store of any size, without copying that one.

use super::orders::{self, GSPO, Key, from_key, to_key};
use super::working::{NumberedQuads, StagedQuads, WorkingStore};
use crate::rdf::encoding::BLANK_NODE;
use crate::rdf::write::IndexedQuads;
use crate::rdf::{
    DEFAULT_GRAPH, DEFAULT_GRAPH_NAME, Dictionary, Id, IdQuad, Quads, is_non_canonical,
};
use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};
use oxigraph::model::Term;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};

/// What lies under an overlay.
#[derive(Clone)]
enum Base {
    None,
    Store(Arc<Store>),
    Working(WorkingStore),
}

/// An indexed set of quads. Literals keep their lexical forms.
///
/// A store made by [`Store::overlay_on`] is an overlay: it has all the quads of its base, and records
/// only its own changes. So each endpoint of a run gets a store at no cost, and shares no lock.
#[derive(Clone)]
pub struct Store {
    base: Base,
    /// The id of [`DEFAULT_GRAPH_NAME`].
    default_graph: Id,
    /// Ids below this one belong to the base.
    first_id: Id,
    /// The terms that the base lacks. The first has the id `first_id`.
    terms: Dictionary,
    /// The quads that the base lacks, in [`GSPO`] order.
    added: BTreeSet<Key>,
    /// The same quads in the other orders, each built when a query first needs it.
    other_indexes: [OnceLock<BTreeSet<Key>>; 4],
    /// The quads of the base that have been removed in this overlay.
    removed: HashSet<IdQuad>,
    hidden_graphs: HashSet<Id>,
    /// Whether any term is a literal that the evaluator would rewrite to its canonical form.
    pub(super) has_non_canonical_literal: bool,
}

impl Default for Store {
    fn default() -> Self {
        Quads::default().into()
    }
}

impl From<Quads> for Store {
    fn from(quads: Quads) -> Self {
        Self {
            base: Base::None,
            default_graph: DEFAULT_GRAPH,
            first_id: 0,
            has_non_canonical_literal: quads.terms.iter().any(is_non_canonical),
            terms: quads.terms,
            added: quads.list.into_iter().map(|quad| to_key(quad, GSPO)).collect(),
            other_indexes: Default::default(),
            removed: HashSet::default(),
            hidden_graphs: HashSet::default(),
        }
    }
}

impl Store {
    /// An overlay on `base`, with no changes yet.
    pub fn overlay_on(base: Arc<Store>) -> Self {
        Self {
            default_graph: base.default_graph,
            first_id: base.next_id(),
            has_non_canonical_literal: base.has_non_canonical_literal,
            hidden_graphs: base.hidden_graphs.clone(),
            base: Base::Store(base),
            terms: Dictionary::default(),
            ..Self::default()
        }
    }

    /// A store of `quads`, made by [`StagedQuads::for_store`], which stay in temporary files if they
    /// are many. Its scans have an order that depends only on the content.
    pub fn from_staged(quads: StagedQuads) -> io::Result<Self> {
        let scratch = quads.scratch.clone();
        let base = WorkingStore::new(NumberedQuads::new(vec![quads], &scratch)?)?;
        // With this index in place, only queries can fail for lack of disk space.
        base.index_in(GSPO)?;
        let mut store = Self {
            first_id: base.terms().count(),
            has_non_canonical_literal: base.has_non_canonical_term(),
            base: Base::Working(base),
            terms: Dictionary::default(),
            ..Self::default()
        };
        store.default_graph = store.intern(DEFAULT_GRAPH_NAME.into());
        Ok(store)
    }

    pub fn default_graph(&self) -> Id {
        self.default_graph
    }

    /// One more than the highest id in use.
    pub fn next_id(&self) -> Id {
        self.first_id + self.terms.len() as Id
    }

    /// The id of `term`. `None` if neither this store nor its base knows the term.
    pub fn id(&self, term: &Term) -> Option<Id> {
        let index = self.terms.get_index_of(term);
        index.map(|index| self.first_id + index as Id).or_else(|| self.inherited_id(term))
    }

    fn inherited_id(&self, term: &Term) -> Option<Id> {
        match &self.base {
            Base::None => None,
            Base::Store(base) => base.id(term),
            Base::Working(store) => store.terms().id(term.as_ref()),
        }
    }

    pub fn term(&self, id: Id) -> Cow<'_, Term> {
        match &self.base {
            Base::Store(base) if id < self.first_id => base.term(id),
            Base::Working(store) if id < self.first_id => Cow::Owned(store.terms().term(id)),
            _ => Cow::Borrowed(&self.terms[(id - self.first_id) as usize]),
        }
    }

    fn intern(&mut self, term: Term) -> Id {
        self.has_non_canonical_literal = self.has_non_canonical_literal || is_non_canonical(&term);
        let inherited = self.inherited_id(&term);
        inherited.unwrap_or_else(|| self.first_id + self.terms.insert_full(term).0 as Id)
    }

    /// Excludes `graph` from the union of all graphs and from `GRAPH ?g`. A query that names it
    /// still reads it.
    pub fn hide(&mut self, graph: Term) {
        let id = self.intern(graph);
        self.hidden_graphs.insert(id);
    }

    pub(super) fn is_hidden(&self, graph: Id) -> bool {
        !self.hidden_graphs.is_empty() && self.hidden_graphs.contains(&graph)
    }

    pub fn len(&self) -> usize {
        self.base_len() + self.added.len() - self.removed.len()
    }

    fn base_len(&self) -> usize {
        match &self.base {
            Base::None => 0,
            Base::Store(base) => base.len(),
            Base::Working(store) => store.quad_count(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn contains(&self, quad: IdQuad) -> bool {
        self.added.contains(&to_key(quad, GSPO))
            || (self.base_contains(quad) && !self.removed.contains(&quad))
    }

    fn base_contains(&self, quad: IdQuad) -> bool {
        quad.iter().all(|&id| id < self.first_id)
            && match &self.base {
                Base::None => false,
                Base::Store(base) => base.contains(quad),
                Base::Working(_) => self.scan_base(quad.map(Some)).next().is_some(),
            }
    }

    /// The indexes other than GSPO that have been built so far, each with its order.
    fn built_indexes(&mut self) -> impl Iterator<Item = (usize, &mut BTreeSet<Key>)> {
        (1..)
            .zip(&mut self.other_indexes)
            .filter_map(|(order, keys)| Some((order, keys.get_mut()?)))
    }

    pub fn insert(&mut self, quads: Quads) {
        if quads.len() > self.added.len() / 4 {
            // Sorting once, if a query ever asks, is cheaper than this many insertions.
            self.other_indexes = Default::default();
        }
        let mut used = vec![false; quads.terms.len()];
        for &id in quads.list.as_flattened() {
            used[id as usize] = true;
        }
        let ids: Vec<Id> = (quads.terms.into_iter().zip(used))
            .map(|(term, used)| if used { self.intern(term) } else { 0 })
            .collect();
        for quad in quads.list {
            let quad = quad.map(|id| ids[id as usize]);
            if self.base_contains(quad) {
                self.removed.remove(&quad);
            } else if self.added.insert(to_key(quad, GSPO)) {
                for (order, keys) in self.built_indexes() {
                    keys.insert(to_key(quad, order));
                }
            }
        }
    }

    /// Removes `quads`. With `everywhere`, a triple in their default graph is removed from every
    /// graph.
    pub fn remove(&mut self, quads: &Quads, everywhere: bool) {
        let ids: Vec<_> = quads.terms.iter().map(|term| self.id(term)).collect();
        for quad in &quads.list {
            let mut pattern = quad.map(|id| ids[id as usize]);
            if pattern.iter().all(Option::is_some) {
                if everywhere && quad[3] == DEFAULT_GRAPH {
                    pattern[3] = None;
                }
                self.remove_matching(pattern);
            }
        }
    }

    /// Removes the quads that match `pattern`, in which `None` matches any term.
    pub fn remove_matching(&mut self, pattern: [Option<Id>; 4]) {
        for quad in self.scan(pattern).collect_vec() {
            if self.added.remove(&to_key(quad, GSPO)) {
                for (order, keys) in self.built_indexes() {
                    keys.remove(&to_key(quad, order));
                }
            } else {
                self.removed.insert(quad);
            }
        }
    }

    /// The quads that match `pattern`, in which `None` matches any term. If the graph is `None`,
    /// the copies of one triple are adjacent. If only the graph is given, the quads of one subject
    /// are.
    pub fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = IdQuad> + use<'_> {
        let order = orders::order_for(pattern.map(|id| id.is_some()));
        let (low, high) = orders::bounds(pattern, order);
        let added = (self.index_for(order).range(low..=high).map(move |&key| from_key(key, order)))
            .filter(move |quad| orders::matches_pattern(quad, &pattern));
        if self.base_len() == 0 || pattern.iter().flatten().any(|&id| id >= self.first_id) {
            return Either::Left(added);
        }
        let kept = (self.scan_base(pattern))
            .filter(|quad| self.removed.is_empty() || !self.removed.contains(quad));
        Either::Right(added.merge_by(kept, move |&a, &b| to_key(a, order) < to_key(b, order)))
    }

    /// Like [`scan`](Self::scan), in the base alone. Unwinds with an `io::Error` if an index is needed
    /// and cannot be written.
    fn scan_base(&self, pattern: [Option<Id>; 4]) -> Box<dyn Iterator<Item = IdQuad> + '_> {
        match &self.base {
            Base::None => Box::new(std::iter::empty()),
            Base::Store(base) => Box::new(base.scan(pattern)),
            Base::Working(store) => {
                let index = store.index_in(orders::order_for(pattern.map(|id| id.is_some())));
                Box::new(index.unwrap_or_else(|error| resume_unwind(Box::new(error))).scan(pattern))
            }
        }
    }

    /// The added quads sorted in `order`. The index is built on first use.
    fn index_for(&self, order: usize) -> &BTreeSet<Key> {
        if order == GSPO {
            return &self.added;
        }
        self.other_indexes[order - 1].get_or_init(|| {
            let mut keys =
                (self.added.iter()).map(|&key| to_key(from_key(key, GSPO), order)).collect_vec();
            keys.sort_unstable();
            keys.into_iter().collect()
        })
    }

    /// The graphs that hold a quad, the default graph and hidden ones included.
    pub fn graphs(&self) -> impl Iterator<Item = Id> + use<'_> {
        let first_from = |graph: Id| {
            let first = self.added.range(Key::from(graph) << 96..).next()?;
            Some(from_key(*first, GSPO)[3])
        };
        let added = std::iter::successors(first_from(0), move |&graph| first_from(graph + 1));
        let inherited: Box<dyn Iterator<Item = Id>> = match &self.base {
            Base::None => Box::new(std::iter::empty()),
            Base::Store(base) => Box::new(base.graphs()),
            Base::Working(store) => Box::new(store.graphs().iter().copied()),
        };
        let has_quad = |&graph: &Id| {
            self.removed.is_empty() || self.scan([None, None, None, Some(graph)]).next().is_some()
        };
        added.merge(inherited.filter(has_quad)).dedup()
    }

    /// A copy of all quads, including those of the base.
    pub fn quads(&self) -> Quads {
        self.copy(self.all())
    }

    /// Copies of all quads, a few thousand at a time.
    pub fn batches(&self) -> impl Iterator<Item = Quads> {
        let batches = self.all().batching(|quads| Some(self.copy(quads.take(1 << 14))));
        batches.take_while(|batch| !batch.is_empty())
    }

    fn all(&self) -> impl Iterator<Item = IdQuad> {
        self.graphs().flat_map(|graph| self.scan([None, None, None, Some(graph)]))
    }

    /// The quads that this overlay added to its base, and those that it removed.
    pub fn changes(&self) -> (Quads, Quads) {
        let added = self.added.iter().map(|&key| from_key(key, GSPO));
        (self.copy(added), self.copy(self.removed.iter().copied()))
    }

    /// Copies `quads` of this store into a list with a dictionary of only their terms.
    fn copy(&self, quads: impl Iterator<Item = IdQuad>) -> Quads {
        let mut copy = Quads::default();
        let mut ids = HashMap::default();
        for quad in quads {
            let quad =
                quad.map(|id| *ids.entry(id).or_insert_with(|| copy.intern_ref(&self.term(id))));
            copy.push_ids(quad);
        }
        copy
    }
}

impl IndexedQuads for Store {
    fn next_id(&self) -> Id {
        self.next_id()
    }

    fn term(&self, id: Id) -> Cow<'_, Term> {
        self.term(id)
    }

    fn is_blank_node(&self, id: Id) -> bool {
        match &self.base {
            Base::Store(base) if id < self.first_id => base.is_blank_node(id),
            Base::Working(store) if id < self.first_id => store.terms().kind(id) == BLANK_NODE,
            _ => self.term(id).is_blank_node(),
        }
    }

    fn default_graph(&self) -> Id {
        self.default_graph
    }

    fn graphs(&self) -> impl Iterator<Item = Id> {
        self.graphs()
    }

    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = IdQuad> {
        self.scan(pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Scratch;
    use oxigraph::model::{BlankNode, GraphName, Literal, NamedNode, Quad};

    fn random_quads(random: &mut fastrand::Rng, count: usize) -> Quads {
        let iri = |number| NamedNode::new_unchecked(format!("http://example.org/{number}"));
        let quad = |_| {
            let number = random.u8(..12);
            let object: Term = match random.u8(..3) {
                0 => iri(number).into(),
                1 => BlankNode::new_from_unique_id(number.into()).into(),
                _ => Literal::from(number.to_string()).into(),
            };
            let graph = random.u8(..4).checked_sub(1).map(iri);
            let graph = graph.map_or(GraphName::DefaultGraph, Into::into);
            Quad::new(iri(random.u8(..12)), iri(random.u8(..3)), object, graph)
        };
        (0..count).map(quad).collect()
    }

    #[test]
    fn a_store_in_temporary_files_changes_and_scans_like_one_in_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut scratch = Scratch::new(&std::env::temp_dir());
        scratch.buffer_bytes = 8 << 10;
        let mut staged = StagedQuads::for_store(&scratch);
        let mut in_memory = Store::default();
        for _ in 0..50 {
            let quads = random_quads(&mut random, 20);
            staged.extend(&quads).unwrap();
            in_memory.insert(quads);
        }
        let mut stores = [in_memory, Store::from_staged(staged).unwrap()];
        for round in 0..20 {
            assert_eq!(stores[0].to_trig(), stores[1].to_trig());
            let (added, removed) = (random_quads(&mut random, 30), random_quads(&mut random, 90));
            let example = added.ids()[0].map(|id| added.term(id));
            for store in &mut stores {
                store.remove(&removed, round % 2 == 0);
                store.insert(added.clone());
            }
            for bound in 0..16 {
                let [expected, found] = stores.each_ref().map(|store| {
                    let id = |at: usize| store.id(example[at]).filter(|_| bound >> at & 1 == 1);
                    let quads = store.scan(std::array::from_fn(id)).collect_vec();
                    let triples = quads.iter().map(|quad| &quad[..3]);
                    assert!(triples.dedup().all_unique(), "the copies of a triple are adjacent");
                    let texts = |quad: &IdQuad| quad.map(|id| store.term(id).to_string());
                    quads.iter().map(texts).sorted().collect_vec()
                });
                assert_eq!(found, expected);
            }
        }
    }
}
