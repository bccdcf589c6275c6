//! Takes the quads of one file, archive or folder from the RDF reader, in bounded memory. They are
//! cut into *chunks*, each of which numbers its own terms.

use super::dictionary::{DictionaryWriter, TermDictionary, TermOrder};
use crate::rdf::encoding;
use crate::rdf::read::{QuadBlock, QuadSink, anonymous_number, random_number};
use crate::rdf::{DEFAULT_GRAPH_NAME, Id, IdQuad, Quads, terms_of};
use crate::store::buffer::{QuadBuffer, UNNAMED_GRAPH};
use crate::system::{Array, Scratch, fingerprint};
use foldhash::HashMap;
use oxigraph::io::RdfFormat;
use oxigraph::model::{BlankNode, NamedNodeRef, Quad, TermRef};
use std::io;
use std::thread::JoinHandle;

/// Consecutive quads, in the ids of their own dictionary.
pub(super) struct Chunk {
    pub terms: TermDictionary,
    pub quads: Array<IdQuad>,
    pub has_non_canonical_literal: bool,
}

impl Chunk {
    fn new(mut buffer: QuadBuffer, order: TermOrder, scratch: &Scratch) -> io::Result<Self> {
        let mut terms = DictionaryWriter::new(order, scratch);
        for (key, id) in buffer.sort_terms(|hash, encoded| order.key(hash, encoded)) {
            terms.push(key, buffer.terms.get(id))?;
        }
        Ok(Self {
            terms: terms.finish()?,
            quads: scratch.array(buffer.quads)?,
            has_non_canonical_literal: buffer.has_non_canonical_literal,
        })
    }
}

/// The quads of one file, in the file's order.
pub struct StagedQuads {
    pub(in crate::store) scratch: Scratch,
    pub(super) order: TermOrder,
    /// The name that the default graph gets.
    default_graph: NamedNodeRef<'static>,
    /// The quads of the chunk that is being filled.
    buffer: QuadBuffer,
    /// The thread that sorts and writes the previous chunk meanwhile.
    writing: Option<JoinHandle<io::Result<Chunk>>>,
    chunks: Vec<Chunk>,
    /// The number of quads that have left the buffer.
    flushed: usize,
    /// For each document in the file, the index of its first quad and its syntax.
    pub document_starts: Vec<(usize, RdfFormat)>,
    /// Sets the blank nodes of this file apart from those of others.
    file_scope: u128,
    /// The anonymous blank nodes of the current RDF/XML or JSON-LD document, whose labels are random.
    /// They are numbered in order, as the reader numbers those of Turtle.
    anonymous_nodes: HashMap<u128, u64>,
}

/// The blank node of a document's `scope` that has this `number`: the hash of its label, or its number
/// among the anonymous nodes, whose new labels are thus in the file's order.
fn scoped_node(scope: u128, number: u128) -> BlankNode {
    BlankNode::new_from_unique_id(scope.wrapping_add(number))
}

impl StagedQuads {
    /// `name` has to differ between the files that go into one store. The default graph is named
    /// [`UNNAMED_GRAPH`].
    pub fn new(name: &str, scratch: &Scratch) -> Self {
        Self {
            scratch: scratch.clone(),
            order: TermOrder::Hash,
            default_graph: UNNAMED_GRAPH,
            buffer: QuadBuffer::default(),
            writing: None,
            chunks: Vec::new(),
            flushed: 0,
            document_starts: Vec::new(),
            file_scope: fingerprint(&[name]),
            anonymous_nodes: HashMap::default(),
        }
    }

    /// Quads that are to become the base of a [`Store`](crate::store::Store).
    pub fn for_store(scratch: &Scratch) -> Self {
        let staged = Self::new("", &scratch.small());
        Self { order: TermOrder::Text, default_graph: DEFAULT_GRAPH_NAME, ..staged }
    }

    /// Adds `quads`, whose blank nodes keep their labels.
    pub fn extend(&mut self, quads: &Quads) -> io::Result<()> {
        let mut ids = vec![None; quads.terms.len()];
        for quad in quads.ids() {
            let quad = quad.map(|id| {
                *ids[id as usize].get_or_insert_with(|| self.buffer.intern(quads.term(id).as_ref()))
            });
            self.buffer.quads.push(quad);
        }
        self.flush_if_full()
    }

    /// Adds a quad, whose blank nodes keep their labels.
    pub fn push(&mut self, quad: [TermRef<'_>; 4]) -> io::Result<()> {
        self.buffer.push(quad);
        self.flush_if_full()
    }

    /// Adds the quads of `block`, whose blank nodes keep their labels.
    pub fn push_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        self.buffer.push_block(block, self.default_graph, |_, _| None);
        self.flush_if_full()
    }

    /// The number of quads, counting duplicates.
    pub fn count(&self) -> usize {
        self.flushed + self.buffer.quads.len()
    }

    /// A number that sets the blank nodes of the current document apart from all others.
    fn scope(&self) -> u128 {
        self.file_scope.wrapping_add((self.document_starts.len() as u128) << 64)
    }

    fn intern(&mut self, term: TermRef<'_>) -> Id {
        let TermRef::BlankNode(node) = term else { return self.buffer.intern(term) };
        let number = match self.document_starts.last() {
            Some((_, RdfFormat::RdfXml | RdfFormat::JsonLd { .. })) => {
                random_number(node).map(|id| {
                    let next = self.anonymous_nodes.len() as u64;
                    *self.anonymous_nodes.entry(id).or_insert(next)
                })
            }
            _ => anonymous_number(node.as_str().as_bytes()),
        };
        let number = number.map_or_else(|| encoding::hash_of(term), u128::from);
        self.buffer.intern(scoped_node(self.scope(), number).as_ref().into())
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.bytes() < self.scratch.buffer_bytes {
            return Ok(());
        }
        self.wait()?;
        let (buffer, order, scratch) = (self.take_buffer(), self.order, self.scratch.clone());
        self.writing = Some(std::thread::spawn(move || Chunk::new(buffer, order, &scratch)));
        Ok(())
    }

    fn take_buffer(&mut self) -> QuadBuffer {
        self.flushed += self.buffer.quads.len();
        std::mem::take(&mut self.buffer)
    }

    /// Waits until the previous chunk has been written.
    fn wait(&mut self) -> io::Result<()> {
        if let Some(writing) = self.writing.take() {
            self.chunks
                .push(writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(())
    }

    /// Makes a chunk of the last quads, and frees the buffers.
    pub fn finish(&mut self) -> io::Result<()> {
        self.anonymous_nodes = HashMap::default();
        let buffer = self.take_buffer();
        let last = (!buffer.quads.is_empty())
            .then(|| Chunk::new(buffer, self.order, &self.scratch))
            .transpose();
        self.wait()?;
        self.chunks.extend(last?);
        Ok(())
    }

    pub(super) fn into_chunks(mut self) -> io::Result<Vec<Chunk>> {
        self.finish()?;
        Ok(self.chunks)
    }
}

impl QuadSink for StagedQuads {
    fn begin(&mut self, syntax: RdfFormat) {
        self.anonymous_nodes = HashMap::default();
        self.document_starts.push((self.count(), syntax));
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let quad = terms_of(&quad, self.default_graph).map(|term| self.intern(term));
        self.buffer.quads.push(quad);
        self.flush_if_full()
    }

    fn accept_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        let scope = self.scope();
        self.buffer.push_block(block, self.default_graph, |hash, label| {
            Some(scoped_node(scope, anonymous_number(label).map_or(hash, u128::from)))
        });
        self.flush_if_full()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rdf::read::{Reader, Tally};

    #[test]
    fn anonymous_nodes_are_labelled_in_order_and_alike_on_every_reading() {
        let subjects = |text: &str| {
            let mut quads = StagedQuads::new("a", &Scratch::new(&std::env::temp_dir()));
            Reader::new("").read(text.as_bytes(), &mut quads, &mut Tally::default()).unwrap();
            let QuadBuffer { terms, quads, .. } = &quads.buffer;
            quads.iter().map(|quad| terms.get(quad[0]).to_vec()).collect::<Vec<_>>()
        };
        let turtle = "[] <urn:p> 1 .\n".repeat(20);
        let labels = subjects(&turtle.repeat(2));
        assert!(labels.len() == 40 && labels.is_sorted_by(|a, b| a < b));
        // From the rare escape on, Oxigraph's parser reads the statements.
        assert_eq!(subjects(&format!("{turtle}PREFIX : <urn:\\uD83D\\uDE00>\n{turtle}")), labels);
        let nodes = r#"<r:Description r:value="1"/>"#.repeat(40);
        let namespace = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
        assert_eq!(subjects(&format!(r#"<r:RDF xmlns:r="{namespace}">{nodes}</r:RDF>"#)), labels);
    }
}
