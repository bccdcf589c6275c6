//! Gives the anonymous nodes that Oxigraph's parser has read their labels from [`AnonymousNodes`].
//!
//! That parser labels them with random numbers, which look like the labels in some files. So the
//! labels in its input are noted, and any other number is taken for an anonymous node.

use crate::rdf::read::anonymous::{AnonymousNodes, LABEL_DIGITS, random_number};
use foldhash::{HashMap, HashSet};
use memchr::memmem;
use oxigraph::model::{BlankNode, BlankNodeRef, GraphName, NamedOrBlankNode, Quad, Term};

/// The blank nodes that one parser has met.
#[derive(Default)]
pub(super) struct Relabeller {
    /// The labels in the input that look like random numbers.
    written: HashSet<u128>,
    /// The end of the input so far, in which a label may have begun.
    tail: Vec<u8>,
    /// The number that each random label has been given.
    numbers: HashMap<u128, u64>,
}

impl Relabeller {
    /// Notes the labels in the parser's next input.
    pub fn note(&mut self, text: &[u8]) {
        self.tail.extend_from_slice(text);
        self.written.extend(memmem::find_iter(&self.tail, b"_:").filter_map(|at| {
            let label = &self.tail[at + 2..];
            let digits =
                label.iter().take(LABEL_DIGITS).take_while(|byte| byte.is_ascii_hexdigit());
            random_number(BlankNodeRef::new_unchecked(
                str::from_utf8(&label[..digits.count()]).ok()?,
            ))
        }));
        self.tail.drain(..self.tail.len().saturating_sub(LABEL_DIGITS + 1));
    }

    pub fn relabel(&mut self, mut quad: Quad, anonymous: &mut AnonymousNodes) -> Quad {
        let mut relabel = |node: &mut BlankNode| {
            if let Some(id) = random_number(node.as_ref()).filter(|id| !self.written.contains(id)) {
                let number = *self.numbers.entry(id).or_insert_with(|| anonymous.add());
                *node = anonymous.node(number);
            }
        };
        if let NamedOrBlankNode::BlankNode(node) = &mut quad.subject {
            relabel(node);
        }
        if let Term::BlankNode(node) = &mut quad.object {
            relabel(node);
        }
        if let GraphName::BlankNode(node) = &mut quad.graph_name {
            relabel(node);
        }
        quad
    }
}
