//! Writes stores, such as the index of a run, as TriG that people can read and `diff` can compare:
//! with prefixes, one block for each subject, blank nodes nested in brackets, and in an order that
//! depends only on the content.

use crate::rdf::prefixes::{PREFIXES, shorten, split};
use crate::rdf::quads::Id;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};
use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Write as _;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::rc::Rc;

/// Blank nodes nested deeper than this, or in a cycle, get labels.
const MAX_DEPTH: usize = 12;
/// The most formatted terms that are kept for their next occurrence.
const MAX_CACHED_TERMS: usize = 1 << 14;
const INDENT: &str = "    ";

/// The access to a store that [`TrigWriter`] needs: terms by their ids, and quads by pattern.
pub trait IndexedQuads {
    /// One more than the highest id of a term.
    fn next_id(&self) -> Id;

    fn term(&self, id: Id) -> Cow<'_, Term>;

    fn is_blank_node(&self, id: Id) -> bool;

    fn default_graph(&self) -> Id;

    /// The graphs that have a quad, including the default graph.
    fn graphs(&self) -> impl Iterator<Item = Id>;

    /// The quads that match `pattern`, in which `None` matches any term. The quads of one subject
    /// in one graph are adjacent.
    fn scan(&self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = [Id; 4]>;

    /// The store as a TriG document.
    fn to_trig(&self) -> String
    where
        Self: Sized,
    {
        to_text(self, false)
    }

    /// Like [`to_trig`](Self::to_trig), but every blank node is written with the label that it has.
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
    /// For each of [`PREFIXES`], whether its `@prefix` line has been written.
    declared: [bool; PREFIXES.len()],
    /// The number of blank node labels given out so far, so that the next store gets new ones.
    labels_used: usize,
    /// Whether to write each blank node with its existing label, so that it is the same node when
    /// the file is read again. Otherwise blank nodes are nested where possible, and else numbered.
    pub keeps_labels: bool,
}

impl<W: Write> TrigWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, declared: [false; PREFIXES.len()], labels_used: 0, keeps_labels: false }
    }

    /// Appends all graphs of `store`: the default graph first, and then the others by name.
    pub fn write(&mut self, store: &impl IndexedQuads) -> io::Result<()> {
        let layout = Layout::of(store, (!self.keeps_labels).then_some(self.labels_used));
        self.labels_used += layout.labels.len();
        self.declare_prefixes(&layout)?;
        let graphs =
            (store.graphs()).map(|id| (id != store.default_graph(), layout.format_term(id), id));
        for (is_named, name, graph) in graphs.sorted() {
            let depth = usize::from(is_named);
            if is_named {
                write!(self.out, "\n{name} {{")?;
            }
            let (anonymous, mut subjects): (Vec<_>, Vec<_>) = store
                .scan([None, None, None, Some(graph)])
                .map(|[subject, ..]| subject)
                .dedup()
                .filter(|&subject| !layout.is_nested(subject))
                .partition(|&subject| layout.is_anonymous(subject));
            subjects.sort_by_cached_key(|&subject| layout.format_term(subject));
            let block = |subject| layout.format_block(subject, graph, depth);
            let anonymous = anonymous.into_iter().map(block).sorted();
            for block in subjects.into_iter().map(block).chain(anonymous) {
                write!(self.out, "\n{}{block} .\n", INDENT.repeat(depth))?;
            }
            if is_named {
                writeln!(self.out, "}}")?;
            }
        }
        Ok(())
    }

    /// Writes the `@prefix` lines that the store needs and that have not been written yet.
    fn declare_prefixes(&mut self, layout: &Layout<'_, impl IndexedQuads>) -> io::Result<()> {
        let mut needed = [false; PREFIXES.len()];
        let used = (0..).zip(&layout.occurrences).filter(|(_, places)| places.graph != NONE);
        for (id, _) in used.filter(|&(id, _)| !layout.store.is_blank_node(id)) {
            let term = layout.store.term(id);
            let iri = match &*term {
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

/// In [`Occurrences`], in place of an id.
const NONE: Id = Id::MAX;
const SHARED: Id = Id::MAX - 1;

/// The places where a term occurs, which decide whether a blank node can be nested. There is one of
/// these for each term of a store, so it is kept small.
#[derive(Clone, Copy)]
struct Occurrences {
    /// A graph in which the term occurs. [`NONE`] if no quad uses the term.
    graph: Id,
    /// The subject of the quad that has the term as its object, or [`NONE`]. [`SHARED`] if the term
    /// occurs in several graphs, names a graph, or is an object more than once.
    parent: Id,
}

/// Formats the terms and subjects of one store, and knows which blank nodes need a label.
struct Layout<'a, S> {
    store: &'a S,
    /// The occurrences of each term, by its id.
    occurrences: Vec<Occurrences>,
    /// The number in the label of each blank node that cannot be written in brackets.
    labels: HashMap<Id, usize>,
    keeps_labels: bool,
    /// Terms that were formatted lately.
    formatted: RefCell<HashMap<Id, Rc<str>>>,
}

impl<'a, S: IndexedQuads> Layout<'a, S> {
    /// Numbers the blank nodes that need a label from `first_label` on. With `None`, every blank
    /// node keeps its existing label.
    fn of(store: &'a S, first_label: Option<usize>) -> Self {
        let mut occurrences =
            vec![Occurrences { graph: NONE, parent: NONE }; store.next_id() as usize];
        for graph in store.graphs() {
            occurrences[graph as usize].parent = SHARED;
            for quad @ [subject, _, object, _] in store.scan([None, None, None, Some(graph)]) {
                for id in quad {
                    let term = &mut occurrences[id as usize];
                    if ![NONE, graph].contains(&std::mem::replace(&mut term.graph, graph)) {
                        term.parent = SHARED;
                    }
                }
                let parent = &mut occurrences[object as usize].parent;
                *parent = if *parent == NONE { subject } else { SHARED };
            }
        }
        let needs_label = |&id: &Id| {
            let parent = |&id: &Id| {
                let parent = occurrences[id as usize].parent;
                (parent < SHARED && store.is_blank_node(parent)).then_some(parent)
            };
            occurrences[id as usize].parent == SHARED
                || std::iter::successors(Some(id), parent).nth(MAX_DEPTH).is_some()
        };
        let mut labels = HashMap::default();
        if let Some(first_label) = first_label {
            let blank_nodes = (0..store.next_id()).filter(|&id| store.is_blank_node(id));
            let mut labelled = blank_nodes.filter(needs_label).collect_vec();
            if labelled.len() > 1 {
                let structural_hashes = structural_hashes(store);
                labelled.sort_by_key(|&id| structural_hashes[id as usize]);
            }
            labels.extend(labelled.into_iter().zip(first_label..));
        }
        let keeps_labels = first_label.is_none();
        Self { store, occurrences, labels, keeps_labels, formatted: RefCell::default() }
    }

    /// Whether `id` is a blank node that is written in brackets, without a label.
    fn is_anonymous(&self, id: Id) -> bool {
        !self.keeps_labels && self.store.is_blank_node(id) && !self.labels.contains_key(&id)
    }

    /// Whether `id` is written inside the block of the subject that refers to it.
    fn is_nested(&self, id: Id) -> bool {
        self.is_anonymous(id) && self.occurrences[id as usize].parent != NONE
    }

    /// The term `id` in TriG syntax.
    fn format_term(&self, id: Id) -> Rc<str> {
        let mut formatted = self.formatted.borrow_mut();
        if formatted.len() == MAX_CACHED_TERMS {
            formatted.clear();
        }
        let format = || match &*self.store.term(id) {
            Term::NamedNode(node) => format_iri(node.as_str()),
            Term::Literal(value) => format_literal(value),
            Term::BlankNode(node) if self.keeps_labels => node.to_string(),
            Term::BlankNode(_) => (self.labels.get(&id)).map_or("[]".into(), |n| format!("_:b{n}")),
        };
        formatted.entry(id).or_insert_with(|| format().into()).clone()
    }

    /// `subject` with all its properties in `graph`, without the final dot.
    fn format_block(&self, subject: Id, graph: Id, depth: usize) -> String {
        let properties = self.format_properties(subject, graph, depth + 1);
        let separator = format!(" ;\n{}", INDENT.repeat(depth + 1));
        format!("{} {}", self.format_term(subject), properties.join(&separator))
    }

    /// Each property of `subject` with its objects, for lines indented by `depth`. `rdf:type` comes
    /// first, and the rest are sorted.
    fn format_properties(&self, subject: Id, graph: Id, depth: usize) -> Vec<String> {
        let quads = self.store.scan([Some(subject), None, None, Some(graph)]);
        let mut lines = Vec::new();
        for (predicate, quads) in &quads.chunk_by(|quad| quad[1]) {
            let objects =
                quads.map(|[_, _, object, _]| self.format_object(object, graph, depth + 1));
            let objects = objects.sorted().collect_vec();
            let name = self.format_term(predicate);
            let is_type = &*name == "rdf:type";
            let mut line = String::from(if is_type { "a" } else { &name });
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

    /// An object in TriG syntax. An anonymous blank node is written with its properties in
    /// brackets.
    fn format_object(&self, object: Id, graph: Id, depth: usize) -> Rc<str> {
        if !self.is_anonymous(object) {
            return self.format_term(object);
        }
        let properties = self.format_properties(object, graph, depth);
        if properties.is_empty() {
            "[]".into()
        } else if properties.iter().map(String::len).sum::<usize>() < 90
            && !properties.iter().any(|line| line.contains('\n'))
        {
            format!("[ {} ]", properties.join(" ; ")).into()
        } else {
            let separator = format!(" ;\n{}  ", INDENT.repeat(depth));
            format!("[ {} ]", properties.join(&separator)).into()
        }
    }
}

/// A hash for each term, by its id. A blank node's hash depends on the quads up to three steps
/// around it and not on its label (colour refinement), so sorting by hash gives a stable numbering.
fn structural_hashes(store: &impl IndexedQuads) -> Vec<u64> {
    let hasher = FixedState::default();
    let mut structural_hashes: Vec<u64> = (0..store.next_id())
        .map(|id| if store.is_blank_node(id) { 0 } else { hasher.hash_one(&*store.term(id)) })
        .collect();
    for _ in 0..3 {
        let mut next = structural_hashes.clone();
        for quad in (store.graphs()).flat_map(|graph| store.scan([None, None, None, Some(graph)])) {
            let around = quad.map(|id| structural_hashes[id as usize]);
            for (position, id) in quad.into_iter().enumerate() {
                if store.is_blank_node(id) {
                    let hash = &mut next[id as usize];
                    *hash = hash.wrapping_add(hasher.hash_one((around, position)));
                }
            }
        }
        structural_hashes = next;
    }
    structural_hashes
}

/// `iri` as a prefixed name if possible, and otherwise in angle brackets.
fn format_iri(iri: &str) -> String {
    shorten(iri).unwrap_or_else(|| ["<", iri, ">"].concat())
}

/// Whether `literal` is an integer or a boolean that is written without quotes and datatype.
fn is_bare(literal: &Literal) -> bool {
    let value = literal.value();
    match literal.datatype() {
        xsd::INTEGER => !value.is_empty() && value.bytes().all(|b| b.is_ascii_digit()),
        xsd::BOOLEAN => value == "true" || value == "false",
        _ => false,
    }
}

/// Whether `literal` is written with `^^` and its datatype.
fn shows_datatype(literal: &Literal) -> bool {
    literal.language().is_none() && literal.datatype() != xsd::STRING && !is_bare(literal)
}

fn format_literal(literal: &Literal) -> String {
    if is_bare(literal) {
        return literal.value().into();
    }
    let mut text = oxigraph::model::LiteralRef::new_simple_literal(literal.value()).to_string();
    if let Some(language) = literal.language() {
        let _ = write!(text, "@{language}");
    } else if shows_datatype(literal) {
        let _ = write!(text, "^^{}", format_iri(literal.datatype().as_str()));
    }
    text
}
