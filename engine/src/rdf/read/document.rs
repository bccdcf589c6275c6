//! Collects everything that the RDF reader finds in a file, an archive or a folder in memory, for
//! callers that do not stream.

use super::error::{ReadError, SyntaxFault};
use super::sink::QuadSink;
use super::tally::Tally;
use crate::rdf::quads::{DEFAULT_GRAPH, Id, Quads};
use crate::rdf::terms::{is_well_formed, repair_iri};
use crate::system::fingerprint;
use foldhash::HashMap;
use oxigraph::io::RdfFormat;
use oxigraph::model::{BlankNode, GraphName, Quad, Term};
use std::io;

/// The quads of a file, an archive or a folder, with the faults that were met in reading it.
#[derive(Debug, Default)]
pub struct Document {
    pub quads: Quads,
    pub tally: Tally,
    /// The error that ended the reading early, if any. `quads` has what came before it.
    pub error: Option<ReadError>,
    /// For each file, the index of its first quad and its syntax.
    pub file_starts: Vec<(usize, RdfFormat)>,
}

/// The sink that fills a [`Document`].
struct Collector {
    document: Document,
    /// The number from which new blank node ids are counted. With `None`, blank nodes keep their
    /// labels.
    scope: Option<u128>,
    /// The ids given to the blank nodes of the current file.
    blank_nodes: HashMap<BlankNode, Id>,
}

impl Collector {
    fn intern(&mut self, term: Term) -> Id {
        let quads = &mut self.document.quads;
        match (term, self.scope) {
            (Term::BlankNode(node), Some(scope)) => {
                *self.blank_nodes.entry(node).or_insert_with(|| {
                    quads.intern(BlankNode::new_from_unique_id(
                        scope.wrapping_add(quads.terms.len() as u128),
                    ))
                })
            }
            (term, _) => quads.intern(term),
        }
    }
}

impl QuadSink for Collector {
    fn begin(&mut self, syntax: RdfFormat) {
        self.blank_nodes = HashMap::default();
        self.document.file_starts.push((self.document.quads.len(), syntax));
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let [subject, predicate, object] =
            [quad.subject.into(), quad.predicate.into(), quad.object].map(|term| self.intern(term));
        let graph = match quad.graph_name {
            GraphName::NamedNode(name) => self.intern(name.into()),
            GraphName::BlankNode(name) => self.intern(name.into()),
            GraphName::DefaultGraph => DEFAULT_GRAPH,
        };
        self.document.quads.push_ids([subject, predicate, object, graph]);
        Ok(())
    }
}

impl Document {
    /// Calls `read`, and collects the quads that it sends to the sink. Blank nodes get ids derived
    /// from `scope`, so that they are the same on every reading and differ from those of other
    /// files. With no scope they keep their labels.
    pub fn collect(
        scope: Option<&str>,
        read: impl FnOnce(&mut dyn QuadSink, &mut Tally) -> Result<(), ReadError>,
    ) -> Self {
        let scope = scope.map(|scope| fingerprint(&[scope]));
        let mut collector =
            Collector { document: Self::default(), scope, blank_nodes: HashMap::default() };
        let mut tally = Tally::default();
        let error = read(&mut collector, &mut tally).err();
        Self { tally, error, ..collector.document }
    }

    /// The faults that were skipped, followed by the error that ended the reading, if any.
    pub fn faults(&self) -> impl Iterator<Item = SyntaxFault> {
        self.tally.faults_and(self.error.as_ref())
    }

    /// The quads if there was no fault at all, and otherwise the first fault.
    pub fn into_complete_quads(self) -> Result<Quads, SyntaxFault> {
        let fault = self.faults().next();
        fault.map_or(Ok(self.quads), Err)
    }

    /// Percent-encodes invalid IRIs where that makes them valid, and drops the quads that still
    /// have an ill-formed term.
    pub fn repair(&mut self) {
        let quads = &mut self.quads;
        // For each term, the id of its valid form, if it has one.
        let valid_ids: Vec<Option<Id>> = (0..quads.terms.len() as Id)
            .map(|id| match quads.term(id) {
                term if is_well_formed(term) => Some(id),
                Term::NamedNode(node) => repair_iri(node.as_str()).map(|iri| quads.intern(iri)),
                _ => None,
            })
            .collect();
        quads.list.retain_mut(|quad| {
            for id in quad {
                let Some(valid_id) = valid_ids[*id as usize] else { return false };
                *id = valid_id;
            }
            true
        });
    }
}
