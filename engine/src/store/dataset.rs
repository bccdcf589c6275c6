//! The interface through which the query planner and evaluator read quads, and its implementation
//! for the store in memory. The store on disk implements it too.

use super::memory::Store;
use crate::rdf::{DEFAULT_GRAPH, Id};
use oxigraph::model::Term;
use std::borrow::Cow;
use std::hash::Hash;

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
        graph == DEFAULT_GRAPH
    }

    fn id(&self, term: &Term) -> Option<Id> {
        self.id(term)
    }

    fn term(&self, id: Id) -> Cow<'_, Term> {
        Cow::Borrowed(self.term(id))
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
