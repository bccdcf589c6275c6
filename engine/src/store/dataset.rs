//! What a query needs of the quads that it reads, be they in memory or on disk.

use super::memory::Store;
use crate::rdf::{DEFAULT_GRAPH, Id};
use oxigraph::model::Term;
use std::borrow::Cow;
use std::hash::Hash;

pub trait Dataset: 'static {
    /// Stands for a term.
    type Id: Copy + Ord + Hash;

    /// Whether `graph` holds the triples that name no graph.
    fn is_unnamed(&self, graph: Self::Id) -> bool;

    fn id(&self, term: &Term) -> Option<Self::Id>;

    fn term(&self, id: Self::Id) -> Cow<'_, Term>;

    /// The quads that match `pattern`, each once. If it leaves the graph open, the copies of one
    /// triple come one after another; if it gives the graph alone, those of one subject do.
    fn scan(&self, pattern: [Option<Self::Id>; 4]) -> impl Iterator<Item = [Self::Id; 4]> + '_;

    /// About how many those are, if that is known without reading them.
    fn estimate(&self, _: [Option<Self::Id>; 4]) -> Option<usize> {
        None
    }

    /// The graphs that hold a quad.
    fn graphs(&self) -> impl Iterator<Item = Self::Id> + '_;

    /// Whether `graph` is left out of the union and of `GRAPH ?g`.
    fn is_hidden(&self, graph: Self::Id) -> bool;

    /// Whether it has a literal that the evaluator would respell.
    fn has_non_canonical_literal(&self) -> bool;

    /// An id for the `number`th term that a query computes and the dataset lacks.
    fn spare_id(&self, number: usize) -> Self::Id;

    /// That number, if `id` is such an id.
    fn spare_number(&self, id: Self::Id) -> Option<usize>;
}

impl Dataset for Store {
    type Id = Id;

    fn is_unnamed(&self, graph: Id) -> bool {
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

    fn spare_id(&self, number: usize) -> Id {
        self.next_id() + number as Id
    }

    fn spare_number(&self, id: Id) -> Option<usize> {
        Some(id.checked_sub(self.next_id())? as usize)
    }
}
