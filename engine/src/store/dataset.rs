//! The interface through which the query planner and evaluator read quads, and its implementations
//! for the store in memory and the working store. The store on disk implements it too.

use super::memory::Store;
use super::working::WorkingStore;
use crate::rdf::Id;
use crate::system::Scratch;
use oxigraph::model::Term;
use std::borrow::Cow;
use std::hash::Hash;
use std::panic::resume_unwind;

/// A read-only set of quads whose terms are represented by ids.
pub trait Dataset: 'static {
    /// The id of a term.
    type Id: Copy + Ord + Hash;

    /// Whether `graph` is the one that holds the triples of the default graph.
    fn is_default_graph(&self, graph: Self::Id) -> bool;

    /// The id of `term`. `None` if the dataset does not know the term.
    fn id(&self, term: &Term) -> Option<Self::Id>;

    fn term(&self, id: Self::Id) -> Cow<'_, Term>;

    /// The quads that match `pattern`, each once. A pattern has subject, predicate, object and
    /// graph, and `None` matches any term. If the graph is `None`, the copies of one triple are
    /// adjacent. If only the graph is given, the quads of one subject are.
    fn scan(&self, pattern: [Option<Self::Id>; 4]) -> impl Iterator<Item = [Self::Id; 4]> + '_;

    /// The approximate number of quads that match a pattern, if it is known without reading them.
    fn estimate(&self, _: [Option<Self::Id>; 4]) -> Option<usize> {
        None
    }

    /// The same quads in a working store, for a query whose triple patterns have about this many
    /// `matches` each. `None` if there is none, and if making one would cost more than it saves.
    fn working_store(&self, _matches: &dyn Fn() -> Vec<usize>) -> Option<WorkingStore> {
        None
    }

    /// Where a large query keeps its temporary files.
    fn query_scratch(&self) -> Scratch {
        Scratch::new(&std::env::temp_dir())
    }

    /// The graphs that hold a quad.
    fn graphs(&self) -> impl Iterator<Item = Self::Id> + '_;

    /// Whether `graph` is excluded from the union of all graphs and from `GRAPH ?g`.
    fn is_hidden(&self, graph: Self::Id) -> bool;

    /// Whether the dataset may have a literal that the evaluator would rewrite to its canonical
    /// form.
    fn has_non_canonical_literal(&self) -> bool;

    /// An id for a term that a query computes and the dataset lacks. The query numbers such terms
    /// from 0.
    fn computed_term_id(&self, number: usize) -> Self::Id;

    /// The number of the computed term that `id` stands for. `None` for a term of the dataset.
    fn computed_term_number(&self, id: Self::Id) -> Option<usize>;
}

impl Dataset for Store {
    type Id = Id;

    fn is_default_graph(&self, graph: Id) -> bool {
        graph == self.default_graph()
    }

    fn id(&self, term: &Term) -> Option<Id> {
        self.id(term)
    }

    fn term(&self, id: Id) -> Cow<'_, Term> {
        self.term(id)
    }

    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = [Id; 4]> + '_ {
        self.scan(pattern)
    }

    fn graphs(&self) -> impl Iterator<Item = Id> + '_ {
        self.graphs()
    }

    fn is_hidden(&self, graph: Id) -> bool {
        self.is_hidden(graph)
    }

    fn has_non_canonical_literal(&self) -> bool {
        self.has_non_canonical_literal
    }

    fn computed_term_id(&self, number: usize) -> Id {
        self.next_id() + number as Id
    }

    fn computed_term_number(&self, id: Id) -> Option<usize> {
        Some(id.checked_sub(self.next_id())? as usize)
    }
}

impl Dataset for WorkingStore {
    type Id = Id;

    fn is_default_graph(&self, graph: Id) -> bool {
        self.is_default_graph(graph)
    }

    fn id(&self, term: &Term) -> Option<Id> {
        self.terms().id(term.as_ref())
    }

    fn term(&self, id: Id) -> Cow<'_, Term> {
        Cow::Owned(self.terms().term(id))
    }

    /// Unwinds with an `io::Error` if an index is needed and cannot be written.
    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = [Id; 4]> + '_ {
        let can_match = pattern.iter().flatten().all(|&id| id < self.terms().count());
        let index = can_match.then(|| self.index_for(pattern.map(|id| id.is_some())));
        let index = index.transpose().unwrap_or_else(|error| resume_unwind(Box::new(error)));
        index.into_iter().flat_map(move |index| index.scan(pattern))
    }

    fn estimate(&self, pattern: [Option<Id>; 4]) -> Option<usize> {
        Some(self.index_for(pattern.map(|id| id.is_some())).ok()?.range(pattern).len())
    }

    fn working_store(&self, _: &dyn Fn() -> Vec<usize>) -> Option<WorkingStore> {
        Some(self.clone())
    }

    fn query_scratch(&self) -> Scratch {
        self.scratch().clone()
    }

    fn graphs(&self) -> impl Iterator<Item = Id> + '_ {
        self.graphs().iter().copied()
    }

    fn is_hidden(&self, _: Id) -> bool {
        false
    }

    fn has_non_canonical_literal(&self) -> bool {
        self.has_non_canonical_term()
    }

    fn computed_term_id(&self, number: usize) -> Id {
        self.terms().count() + number as Id
    }

    fn computed_term_number(&self, id: Id) -> Option<usize> {
        Some(id.checked_sub(self.terms().count())? as usize)
    }
}
