//! Navigates a [`Store`] from node to node without SPARQL, for code that reads RDF of a
//! known shape, such as an index or a status file. Properties are given as prefixed names, such as
//! `"dcterms:title"`.

use super::memory::Store;
use crate::rdf::Id;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{best_text, text_of};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::borrow::Cow;
use std::str::FromStr;

/// A view of one graph of a store, or of the union of all its graphs.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    store: &'a Store,
    /// The id of the graph's name. `None` for the union.
    name: Option<Id>,
}

/// A term, with the [`Graph`] in which its properties are looked up.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: Graph<'a>,
    id: Id,
}

fn into_text(term: Cow<'_, Term>) -> Cow<'_, str> {
    match term {
        Cow::Borrowed(term) => text_of(term),
        Cow::Owned(term) => text_of(&term).into_owned().into(),
    }
}

impl Store {
    /// The union of all graphs.
    pub fn union(&self) -> Graph<'_> {
        Graph { store: self, name: None }
    }

    /// The graph named `iri`. `None` if it has no triple.
    pub fn graph(&self, iri: &str) -> Option<Graph<'_>> {
        let name = Some(self.id(&NamedNode::new_unchecked(iri).into())?);
        let has_triple = self.scan([None, None, None, name]).next().is_some();
        has_triple.then_some(Graph { store: self, name })
    }

    /// Each graph with its name.
    pub fn each_graph(&self) -> impl Iterator<Item = (Cow<'_, str>, Graph<'_>)> {
        self.graphs().map(|id| (into_text(self.term(id)), Graph { store: self, name: Some(id) }))
    }
}

impl<'a> Graph<'a> {
    /// The node `iri`, if the store knows that term.
    pub fn node(self, iri: &str) -> Option<Node<'a>> {
        Some(Node { graph: self, id: self.store.id(&NamedNode::new_unchecked(iri).into())? })
    }

    /// The subject and object of each triple with `property`. This scans the whole graph, and so
    /// builds no index.
    pub fn subjects_and_objects(
        self,
        property: &'static str,
    ) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let property = self.store.id(&expand(property).into());
        let graphs = match self.name {
            _ if property.is_none() => Vec::new(),
            Some(name) => vec![name],
            None => self.store.graphs().collect(),
        };
        (graphs.into_iter().flat_map(|graph| self.store.scan([None, None, None, Some(graph)])))
            .filter(move |quad| Some(quad[1]) == property)
            .map(move |[s, _, o, _]| (Node { graph: self, id: s }, Node { graph: self, id: o }))
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'a> Node<'a> {
    pub fn term(self) -> Cow<'a, Term> {
        self.graph.store.term(self.id)
    }

    /// The IRI, the literal's lexical form, or the blank node's label with `_:` in front.
    pub fn text(self) -> Cow<'a, str> {
        into_text(self.term())
    }

    /// The node's trimmed text as a `T`, if it parses.
    pub fn parse<T: FromStr>(self) -> Option<T> {
        self.text().trim().parse().ok()
    }

    /// The same term, viewed in the graph `iri`. `None` if that graph has no triple.
    pub fn in_graph(self, iri: &str) -> Option<Self> {
        Some(Self { graph: self.graph.store.graph(iri)?, ..self })
    }

    /// The distinct objects of this node's `property`.
    pub fn values(self, property: &'static str) -> impl Iterator<Item = Node<'a>> {
        let Graph { store, name } = self.graph;
        (store.id(&expand(property).into()).into_iter())
            .flat_map(move |property| store.scan([Some(self.id), Some(property), None, name]))
            .map(move |[_, _, id, _]| Self { id, ..self })
            .dedup()
    }

    /// Any one object of this node's `property`.
    pub fn value(self, property: &'static str) -> Option<Node<'a>> {
        self.values(property).next()
    }

    /// The text of any one object of this node's `property`.
    pub fn string(self, property: &'static str) -> Option<String> {
        Some(self.value(property)?.text().into())
    }

    /// The object of `property` as a `T`. `None` unless there is exactly one, and it parses.
    pub fn parse_single_value<T: FromStr>(self, property: &'static str) -> Option<T> {
        self.values(property).exactly_one().ok()?.parse()
    }

    /// A literal to show, preferably in English, from the first of `properties` that has one.
    pub fn display_text(self, properties: &[&'static str]) -> Option<String> {
        properties.iter().find_map(|property| {
            best_text(
                self.values(property).map(Self::term).collect_vec().iter().map(|term| &**term),
            )
        })
    }
}
