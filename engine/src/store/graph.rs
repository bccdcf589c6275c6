//! Walks a store from node to node, for code that reads files of a known shape.

use super::memory::Store;
use crate::rdf::Id;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{best_text, text_of};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::borrow::Cow;
use std::str::FromStr;

/// One graph of a store, or all of them together. Properties are given as prefixed names.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    store: &'a Store,
    name: Option<Id>,
}

/// A term in a [`Graph`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: Graph<'a>,
    id: Id,
}

impl Store {
    pub fn union(&self) -> Graph<'_> {
        Graph { store: self, name: None }
    }

    /// The graph of that name, if it has a triple.
    pub fn graph(&self, iri: &str) -> Option<Graph<'_>> {
        let name = self.id(&NamedNode::new_unchecked(iri).into());
        name.and_then(|_| self.scan([None, None, None, name]).next())?;
        Some(Graph { store: self, name })
    }

    /// Each graph with its name.
    pub fn each_graph(&self) -> impl Iterator<Item = (Cow<'_, str>, Graph<'_>)> {
        self.graphs().map(|id| (text_of(self.term(id)), Graph { store: self, name: Some(id) }))
    }
}

impl<'a> Graph<'a> {
    /// The node `iri`, if the store knows that term.
    pub fn node(self, iri: &str) -> Option<Node<'a>> {
        Some(Node { graph: self, id: self.store.id(&NamedNode::new_unchecked(iri).into())? })
    }

    /// Each subject of `property` with its value. It reads the whole graph, and builds no index.
    pub fn pairs(self, property: &'static str) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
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
    pub fn term(self) -> &'a Term {
        self.graph.store.term(self.id)
    }

    pub fn text(self) -> Cow<'a, str> {
        text_of(self.term())
    }

    pub fn parse<T: FromStr>(self) -> Option<T> {
        self.text().trim().parse().ok()
    }

    /// The same term in the graph `iri`.
    pub fn in_graph(self, iri: &str) -> Option<Self> {
        Some(Self { graph: self.graph.store.graph(iri)?, ..self })
    }

    pub fn values(self, property: &'static str) -> impl Iterator<Item = Node<'a>> {
        let Graph { store, name } = self.graph;
        (store.id(&expand(property).into()).into_iter())
            .flat_map(move |property| store.scan([Some(self.id), Some(property), None, name]))
            .map(move |[_, _, id, _]| Self { id, ..self })
            .dedup()
    }

    pub fn value(self, property: &'static str) -> Option<Node<'a>> {
        self.values(property).next()
    }

    pub fn string(self, property: &'static str) -> Option<String> {
        Some(self.value(property)?.text().into())
    }

    /// The value of `property`, if there is exactly one, and it is a `T`.
    pub fn one<T: FromStr>(self, property: &'static str) -> Option<T> {
        self.values(property).exactly_one().ok()?.parse()
    }

    /// The best text of the first of `properties` that has one.
    pub fn words(self, properties: &[&'static str]) -> Option<String> {
        properties.iter().find_map(|property| best_text(self.values(property).map(Self::term)))
    }
}
