//! An unindexed list of quads whose terms are interned in a dictionary. It carries RDF between
//! parsers, stores and writers.

use super::prefixes::expand;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use oxigraph::model::{
    GraphName, GraphNameRef, NamedNode, NamedNodeRef, NamedOrBlankNode, Quad, Term, TermRef,
};

/// The index of a term in a [`Dictionary`].
pub type Id = u32;
/// The ids of a quad's subject, predicate, object and graph.
pub type IdQuad = [Id; 4];
/// A set of terms in which each has a stable index, its [`Id`].
pub type Dictionary = IndexSet<Term, RandomState>;

/// The id of the default graph in every dictionary.
pub const DEFAULT_GRAPH: Id = 0;
/// The term that has the id [`DEFAULT_GRAPH`]. Rules that were written for the Corese SPARQL engine
/// know the default graph by this IRI.
pub const DEFAULT_GRAPH_NAME: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://ns.inria.fr/corese/kgram/default");

/// A list of quads, such as a parsed file or the output of an update. It may contain duplicates.
/// Literals keep their lexical forms.
#[derive(Clone, Debug)]
pub struct Quads {
    /// The dictionary for `list`. It may also have terms that no quad uses.
    pub terms: Dictionary,
    pub list: Vec<IdQuad>,
}

impl Default for Quads {
    fn default() -> Self {
        Self { terms: std::iter::once(DEFAULT_GRAPH_NAME.into()).collect(), list: Vec::new() }
    }
}

impl Quads {
    /// The id of `term`, which is added to the dictionary if it is new.
    pub fn intern(&mut self, term: impl Into<Term>) -> Id {
        self.terms.insert_full(term.into()).0 as Id
    }

    /// Like [`intern`](Self::intern), but copies `term` only if it is new.
    pub fn intern_ref(&mut self, term: &Term) -> Id {
        match self.terms.get_index_of(term) {
            Some(id) => id as Id,
            None => self.intern(term.clone()),
        }
    }

    fn intern_graph(&mut self, graph: GraphName) -> Id {
        match graph {
            GraphName::NamedNode(name) => self.intern(name),
            GraphName::BlankNode(name) => self.intern(name),
            GraphName::DefaultGraph => DEFAULT_GRAPH,
        }
    }

    pub fn term(&self, id: Id) -> &Term {
        &self.terms[id as usize]
    }

    /// The quads as ids, in the order they were added.
    pub fn ids(&self) -> &[IdQuad] {
        &self.list
    }

    /// Adds a quad whose ids are from this list's dictionary.
    pub fn push_ids(&mut self, quad: IdQuad) {
        self.list.push(quad);
    }

    pub fn push(&mut self, quad: Quad) {
        let ids = [
            self.intern(quad.subject),
            self.intern(quad.predicate),
            self.intern(quad.object),
            self.intern_graph(quad.graph_name),
        ];
        self.list.push(ids);
    }

    /// Adds a triple to the default graph.
    pub fn push_triple(&mut self, triple: [Term; 3]) {
        let [subject, property, object] = triple.map(|term| self.intern(term));
        self.list.push([subject, property, object, DEFAULT_GRAPH]);
    }

    /// Adds a triple to the default graph for each of `values`. `property` is a prefixed name.
    pub fn push_values<T: Into<Term>>(
        &mut self,
        subject: &(impl Into<Term> + Clone),
        property: &'static str,
        values: impl IntoIterator<Item = T>,
    ) {
        for value in values {
            let subject = self.intern(subject.clone());
            let property = self.intern(expand(property));
            let value = self.intern(value);
            self.list.push([subject, property, value, DEFAULT_GRAPH]);
        }
    }

    /// Keeps the quads whose subject, predicate and object `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn([&Term; 3]) -> bool) {
        self.list.retain(|&[s, p, o, _]| keep([s, p, o].map(|id| &self.terms[id as usize])));
    }

    /// Every quad's subject, predicate and object, in the order they were added.
    pub fn triples(&self) -> impl Iterator<Item = [&Term; 3]> {
        self.list.iter().map(|&[s, p, o, _]| [s, p, o].map(|id| self.term(id)))
    }

    /// The quads, in the order they were added. Any that is not valid RDF, such as one with a
    /// literal as its subject, is skipped.
    pub fn into_quads(mut self) -> impl Iterator<Item = Quad> {
        std::mem::take(&mut self.list).into_iter().filter_map(move |[s, p, o, g]| {
            let node = |id| NamedOrBlankNode::try_from(self.term(id).clone()).ok();
            let graph = if g == DEFAULT_GRAPH { GraphName::DefaultGraph } else { node(g)?.into() };
            let predicate = NamedNode::try_from(self.term(p).clone()).ok()?;
            Some(Quad::new(node(s)?, predicate, self.term(o).clone(), graph))
        })
    }

    /// Moves the quads of the default graph, or with `all` every quad, to `graph`.
    pub fn move_to_graph(&mut self, graph: GraphName, all: bool) {
        let graph = self.intern_graph(graph);
        for quad in &mut self.list {
            if all || quad[3] == DEFAULT_GRAPH {
                quad[3] = graph;
            }
        }
    }

    /// Removes the quads of `graph`, and returns them.
    pub fn take_graph(&mut self, graph: &Term) -> Self {
        let graph = self.terms.get_index_of(graph).map(|id| id as Id);
        let mut taken = Self::default();
        for quad in self.list.extract_if(.., |quad| Some(quad[3]) == graph) {
            let quad = quad.map(|id| taken.intern_ref(&self.terms[id as usize]));
            taken.push_ids(quad);
        }
        taken
    }

    /// Whether any quad is outside the default graph.
    pub fn has_named_graph(&self) -> bool {
        self.list.iter().any(|quad| quad[3] != DEFAULT_GRAPH)
    }

    /// Sorts the quads by their ids, and drops duplicates.
    pub fn dedup(&mut self) {
        self.list.sort_unstable();
        self.list.dedup();
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl Extend<Quad> for Quads {
    fn extend<I: IntoIterator<Item = Quad>>(&mut self, quads: I) {
        quads.into_iter().for_each(|quad| self.push(quad));
    }
}

impl FromIterator<Quad> for Quads {
    fn from_iter<I: IntoIterator<Item = Quad>>(quads: I) -> Self {
        let mut list = Self::default();
        list.extend(quads);
        list
    }
}

/// Builds a quad from terms, in the default graph if `graph` is `None`. Returns `None` if RDF does
/// not allow a term in its position, such as a literal as the subject.
pub fn quad_of([subject, predicate, object]: [Term; 3], graph: Option<Term>) -> Option<Quad> {
    let graph = match graph {
        Some(name) => NamedOrBlankNode::try_from(name).ok()?.into(),
        None => GraphName::DefaultGraph,
    };
    Some(Quad::new(
        NamedOrBlankNode::try_from(subject).ok()?,
        NamedNode::try_from(predicate).ok()?,
        object,
        graph,
    ))
}

/// The terms of `quad`, with `graph` in place of the default graph.
pub fn terms_of<'a>(quad: &'a Quad, graph: NamedNodeRef<'a>) -> [TermRef<'a>; 4] {
    let graph = match quad.graph_name.as_ref() {
        GraphNameRef::NamedNode(name) => name.into(),
        GraphNameRef::BlankNode(name) => name.into(),
        GraphNameRef::DefaultGraph => graph.into(),
    };
    [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), quad.object.as_ref(), graph]
}
