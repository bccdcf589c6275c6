//! Writes stores as TriG that people can read and `diff` can compare: prefixes, one block for
//! each subject, blank nodes in brackets, and an order that depends only on the content.

use crate::rdf::prefixes::{PREFIXES, shorten, split};
use crate::rdf::quads::{DEFAULT_GRAPH, Id};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use itertools::Itertools;
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{Literal, Term};
use std::fmt::Write as _;
use std::hash::BuildHasher;
use std::io::{self, Write};

/// Blank nodes nested deeper than this, or in a cycle, get labels.
const MAX_DEPTH: usize = 12;
const INDENT: &str = "    ";

/// What the writer needs of a store: numbered terms, and quads that can be looked up.
pub trait IndexedQuads {
    /// All terms have smaller numbers than this.
    fn next_id(&self) -> Id;

    fn term(&self, id: Id) -> &Term;

    fn graphs(&self) -> impl Iterator<Item = Id>;

    /// The quads that match `pattern`. Those of one subject in one graph come together.
    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = [Id; 4]>;

    fn to_trig(&self) -> String
    where
        Self: Sized,
    {
        to_text(self, false)
    }

    /// Like [`to_trig`](Self::to_trig), with [`TrigWriter::keeps_labels`].
    fn to_labelled_trig(&self) -> String
    where
        Self: Sized,
    {
        to_text(self, true)
    }
}

fn to_text(store: &impl IndexedQuads, keeps_labels: bool) -> String {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = TrigWriter { keeps_labels, ..TrigWriter::new(&mut bytes) }.write(store);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Writes one or more stores, which share no blank node, to one TriG file.
pub struct TrigWriter<W> {
    out: W,
    declared: [bool; PREFIXES.len()],
    labels_used: usize,
    /// Write each blank node with its own label, so that it is the same when it is read again.
    pub keeps_labels: bool,
}

impl<W: Write> TrigWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, declared: [false; PREFIXES.len()], labels_used: 0, keeps_labels: false }
    }

    pub fn write(&mut self, store: &impl IndexedQuads) -> io::Result<()> {
        let layout = Layout::of(store, Some(self.labels_used).filter(|_| !self.keeps_labels));
        self.labels_used += layout.labels.len();
        self.declare_prefixes(&layout)?;
        let graphs = (store.graphs()).map(|id| (id != DEFAULT_GRAPH, layout.name(id), id));
        for (named, name, graph) in graphs.sorted() {
            let depth = usize::from(named);
            if named {
                write!(self.out, "\n{name} {{")?;
            }
            let (anonymous, mut subjects): (Vec<_>, Vec<_>) = store
                .scan([None, None, None, Some(graph)])
                .map(|[subject, ..]| subject)
                .dedup()
                .filter(|&subject| !layout.is_nested(subject))
                .partition(|&subject| layout.is_anonymous(subject));
            subjects.sort_by_cached_key(|&subject| layout.name(subject));
            let block = |subject| layout.block(subject, graph, depth);
            let anonymous = anonymous.into_iter().map(block).sorted();
            for block in subjects.into_iter().map(block).chain(anonymous) {
                write!(self.out, "\n{}{block} .\n", INDENT.repeat(depth))?;
            }
            if named {
                writeln!(self.out, "}}")?;
            }
        }
        Ok(())
    }

    fn declare_prefixes(&mut self, layout: &Layout<'_, impl IndexedQuads>) -> io::Result<()> {
        let mut needed = [false; PREFIXES.len()];
        for (id, _) in (0..).zip(&layout.uses).filter(|(_, uses)| uses.graph.is_some()) {
            let iri = match layout.store.term(id) {
                Term::NamedNode(node) => node.as_ref(),
                Term::Literal(literal) if shows_datatype(literal) => literal.datatype(),
                _ => continue,
            };
            if let Some((prefix, _)) = split(iri.as_str()) {
                needed[prefix] = true;
            }
        }
        for (i, (prefix, namespace)) in PREFIXES.iter().enumerate() {
            if needed[i] && !std::mem::replace(&mut self.declared[i], true) {
                writeln!(self.out, "@prefix {prefix}: <{namespace}> .")?;
            }
        }
        Ok(())
    }
}

/// Where a term occurs.
#[derive(Clone, Copy, Default)]
struct Uses {
    graph: Option<Id>,
    /// The subject of which it is the object.
    parent: Option<Id>,
    /// It is in several graphs, names one, or is an object twice.
    shared: bool,
}

struct Layout<'a, S> {
    store: &'a S,
    uses: Vec<Uses>,
    labels: HashMap<Id, usize>,
    keeps_labels: bool,
}

impl<'a, S: IndexedQuads> Layout<'a, S> {
    /// With no `first_label`, blank nodes keep their own.
    fn of(store: &'a S, first_label: Option<usize>) -> Self {
        let mut uses = vec![Uses::default(); store.next_id() as usize];
        for graph in store.graphs() {
            uses[graph as usize].shared = true;
            for quad @ [subject, _, object, _] in store.scan([None, None, None, Some(graph)]) {
                for id in quad {
                    let term = &mut uses[id as usize];
                    term.shared |= term.graph.replace(graph).is_some_and(|g| g != graph);
                }
                let object = &mut uses[object as usize];
                object.shared |= object.parent.replace(subject).is_some();
            }
        }
        let Some(first_label) = first_label else {
            return Self { store, uses, labels: HashMap::default(), keeps_labels: true };
        };
        let is_blank = |id: &Id| store.term(*id).is_blank_node();
        let needs_label = |&id: &Id| {
            let parent = |&id: &Id| {
                let Uses { parent, shared, .. } = uses[id as usize];
                parent.filter(|parent| !shared && is_blank(parent))
            };
            uses[id as usize].shared
                || std::iter::successors(Some(id), parent).nth(MAX_DEPTH).is_some()
        };
        let mut labelled =
            ((0..store.next_id()).filter(needs_label).filter(is_blank)).collect_vec();
        if labelled.len() > 1 {
            let colours = colours(store);
            labelled.sort_by_key(|&id| colours[id as usize]);
        }
        Self {
            store,
            labels: labelled.into_iter().zip(first_label..).collect(),
            uses,
            keeps_labels: false,
        }
    }

    fn is_anonymous(&self, id: Id) -> bool {
        !self.keeps_labels && self.store.term(id).is_blank_node() && !self.labels.contains_key(&id)
    }

    fn is_nested(&self, id: Id) -> bool {
        self.is_anonymous(id) && self.uses[id as usize].parent.is_some()
    }

    fn name(&self, id: Id) -> String {
        match self.store.term(id) {
            Term::NamedNode(node) => iri(node.as_str()),
            Term::Literal(value) => literal(value),
            Term::BlankNode(node) if self.keeps_labels => node.to_string(),
            Term::BlankNode(_) => (self.labels.get(&id)).map_or("[]".into(), |n| format!("_:b{n}")),
        }
    }

    fn block(&self, subject: Id, graph: Id, depth: usize) -> String {
        let properties = self.properties(subject, graph, depth + 1);
        let separator = format!(" ;\n{}", INDENT.repeat(depth + 1));
        format!("{} {}", self.name(subject), properties.join(&separator))
    }

    /// Each property of `subject` with its objects, for lines indented by `depth`.
    fn properties(&self, subject: Id, graph: Id, depth: usize) -> Vec<String> {
        let quads = self.store.scan([Some(subject), None, None, Some(graph)]);
        let mut lines = Vec::new();
        for (predicate, quads) in &quads.chunk_by(|quad| quad[1]) {
            let objects = quads.map(|[_, _, object, _]| self.object(object, graph, depth + 1));
            let objects = objects.sorted().collect_vec();
            let is_type =
                matches!(self.store.term(predicate), Term::NamedNode(p) if *p == rdf::TYPE);
            let mut line = if is_type { "a".into() } else { self.name(predicate) };
            let is_short = objects.iter().map(|object| object.len() + 2).sum::<usize>() < 70;
            let gap = if is_short || objects.len() == 1 && !objects[0].contains('\n') {
                " ".into()
            } else {
                format!("\n{}", INDENT.repeat(depth + 1))
            };
            for (i, object) in objects.iter().enumerate() {
                line.extend([if i == 0 { "" } else { "," }, &gap, object]);
            }
            lines.push((!is_type, line));
        }
        lines.sort();
        lines.into_iter().map(|(_, line)| line).collect()
    }

    fn object(&self, object: Id, graph: Id, depth: usize) -> String {
        if !self.is_anonymous(object) {
            return self.name(object);
        }
        let properties = self.properties(object, graph, depth);
        if properties.is_empty() {
            "[]".into()
        } else if properties.iter().map(String::len).sum::<usize>() < 90
            && !properties.iter().any(|line| line.contains('\n'))
        {
            format!("[ {} ]", properties.join(" ; "))
        } else {
            let separator = format!(" ;\n{}  ", INDENT.repeat(depth));
            format!("[ {} ]", properties.join(&separator))
        }
    }
}

/// A number for each term. That of a blank node depends on its surroundings, not on its label.
fn colours(store: &impl IndexedQuads) -> Vec<u64> {
    let hasher = FixedState::default();
    let mut colours: Vec<u64> = (0..store.next_id())
        .map(|id| match store.term(id) {
            Term::BlankNode(_) => 0,
            other => hasher.hash_one(other),
        })
        .collect();
    for _ in 0..3 {
        let mut next = colours.clone();
        for quad in (store.graphs()).flat_map(|graph| store.scan([None, None, None, Some(graph)])) {
            let around = quad.map(|id| colours[id as usize]);
            for (position, id) in quad.into_iter().enumerate() {
                if store.term(id).is_blank_node() {
                    let colour = &mut next[id as usize];
                    *colour = colour.wrapping_add(hasher.hash_one((around, position)));
                }
            }
        }
        colours = next;
    }
    colours
}

fn iri(iri: &str) -> String {
    shorten(iri).unwrap_or_else(|| ["<", iri, ">"].concat())
}

fn is_bare(literal: &Literal) -> bool {
    let value = literal.value();
    match literal.datatype() {
        xsd::INTEGER => !value.is_empty() && value.bytes().all(|b| b.is_ascii_digit()),
        xsd::BOOLEAN => value == "true" || value == "false",
        _ => false,
    }
}

fn shows_datatype(literal: &Literal) -> bool {
    literal.language().is_none() && literal.datatype() != xsd::STRING && !is_bare(literal)
}

fn literal(literal: &Literal) -> String {
    if is_bare(literal) {
        return literal.value().into();
    }
    let mut text = oxigraph::model::LiteralRef::new_simple_literal(literal.value()).to_string();
    if let Some(language) = literal.language() {
        let _ = write!(text, "@{language}");
    } else if shows_datatype(literal) {
        let _ = write!(text, "^^{}", iri(literal.datatype().as_str()));
    }
    text
}
