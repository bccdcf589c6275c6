//! The store in memory, which rules read and write. It interns terms, builds each sorted index when
//! a query first needs it, and can be an overlay on another store without copying that one.

use super::orders::{self, GSPO, Key, from_key, to_key};
use crate::rdf::write::IndexedQuads;
use crate::rdf::{
    DEFAULT_GRAPH, DEFAULT_GRAPH_NAME, Dictionary, Id, IdQuad, Quads, is_non_canonical,
};
use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};
use oxigraph::model::Term;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

/// An indexed set of quads. Literals keep their lexical forms.
///
/// A store made by [`Store::overlay_on`] is an overlay: it has all the quads of its base, and records
/// only its own changes. So each endpoint of a run gets a store at no cost, and shares no lock.
#[derive(Clone, Debug)]
pub struct Store {
    base: Option<Arc<Store>>,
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
        let mut store = Self::with_base(None);
        store.intern(DEFAULT_GRAPH_NAME.into());
        store
    }
}

impl From<Quads> for Store {
    fn from(quads: Quads) -> Self {
        Self {
            has_non_canonical_literal: quads.terms.iter().any(is_non_canonical),
            terms: quads.terms,
            added: quads.list.into_iter().map(|quad| to_key(quad, GSPO)).collect(),
            ..Self::with_base(None)
        }
    }
}

impl Store {
    /// An overlay on `base`, with no changes yet.
    pub fn overlay_on(base: Arc<Store>) -> Self {
        Self::with_base(Some(base))
    }

    fn with_base(base: Option<Arc<Store>>) -> Self {
        Self {
            has_non_canonical_literal: base
                .as_ref()
                .is_some_and(|base| base.has_non_canonical_literal),
            first_id: base.as_ref().map_or(0, |base| base.next_id()),
            hidden_graphs: base.as_ref().map(|base| base.hidden_graphs.clone()).unwrap_or_default(),
            base,
            terms: Dictionary::default(),
            added: BTreeSet::new(),
            other_indexes: Default::default(),
            removed: HashSet::default(),
        }
    }

    /// One more than the highest id in use.
    pub fn next_id(&self) -> Id {
        self.first_id + self.terms.len() as Id
    }

    /// The id of `term`. `None` if neither this store nor its base knows the term.
    pub fn id(&self, term: &Term) -> Option<Id> {
        let index = self.terms.get_index_of(term);
        index.map(|index| self.first_id + index as Id).or_else(|| self.base.as_ref()?.id(term))
    }

    pub fn term(&self, id: Id) -> &Term {
        match &self.base {
            Some(base) if id < self.first_id => base.term(id),
            _ => &self.terms[(id - self.first_id) as usize],
        }
    }

    fn intern(&mut self, term: Term) -> Id {
        self.has_non_canonical_literal = self.has_non_canonical_literal || is_non_canonical(&term);
        let inherited = self.base.as_ref().and_then(|base| base.id(&term));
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
        self.base.as_ref().map_or(0, |base| base.len()) + self.added.len() - self.removed.len()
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
            && self.base.as_ref().is_some_and(|base| base.contains(quad))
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
        (self.range(order, low, high).map(move |key| from_key(key, order)))
            .filter(move |quad| orders::matches_pattern(quad, &pattern))
    }

    /// The keys from `low` to `high` in the index for `order`, merged with those of the base.
    fn range(&self, order: usize, low: Key, high: Key) -> impl Iterator<Item = Key> + use<'_> {
        let added = self.index_for(order).range(low..=high).copied();
        match &self.base {
            Some(base) if !base.is_empty() => {
                let inherited: Box<dyn Iterator<Item = Key> + '_> =
                    Box::new(base.range(order, low, high));
                let kept = inherited.filter(move |&key| {
                    self.removed.is_empty() || !self.removed.contains(&from_key(key, order))
                });
                Either::Left(added.merge(kept))
            }
            _ => Either::Right(added),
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
            let first = self.range(GSPO, Key::from(graph) << 96, Key::MAX).next()?;
            Some(from_key(first, GSPO)[3])
        };
        std::iter::successors(first_from(0), move |&graph| first_from(graph + 1))
    }

    /// A copy of all quads, including those of the base.
    pub fn quads(&self) -> Quads {
        self.copy(self.range(GSPO, Key::MIN, Key::MAX).map(|key| from_key(key, GSPO)))
    }

    /// A copy whose ids follow the order of the terms' text, so that the order of any scan depends
    /// only on the content.
    pub fn sorted(&self) -> Self {
        let mut used = vec![false; self.next_id() as usize];
        let quads = || self.range(GSPO, Key::MIN, Key::MAX).map(|key| from_key(key, GSPO));
        quads().flatten().for_each(|id| used[id as usize] = true);
        let mut order = (1..self.next_id()).filter(|&id| used[id as usize]).collect_vec();
        order.sort_by_cached_key(|&id| self.term(id).to_string());
        let mut copy = Quads::default();
        let mut new_ids = vec![0; used.len()];
        for id in order {
            new_ids[id as usize] = copy.intern_ref(self.term(id));
        }
        copy.list = quads().map(|quad| quad.map(|id| new_ids[id as usize])).collect();
        let mut sorted = Self::from(copy);
        let hidden_graphs = self.hidden_graphs.iter().map(|&id| self.term(id));
        for graph in hidden_graphs.sorted_by_key(|graph| graph.to_string()) {
            sorted.hide(graph.clone());
        }
        sorted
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
                quad.map(|id| *ids.entry(id).or_insert_with(|| copy.intern_ref(self.term(id))));
            copy.push_ids(quad);
        }
        copy
    }
}

impl IndexedQuads for Store {
    fn next_id(&self) -> Id {
        self.next_id()
    }

    fn term(&self, id: Id) -> &Term {
        self.term(id)
    }

    fn graphs(&self) -> impl Iterator<Item = Id> {
        self.graphs()
    }

    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = IdQuad> {
        self.scan(pattern)
    }
}
