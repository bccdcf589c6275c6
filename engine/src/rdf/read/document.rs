//! A file's quads in memory.

use super::Sink;
use super::error::{ReadError, SyntaxFault};
use super::tally::Tally;
use crate::rdf::quads::{DEFAULT_GRAPH, Id, Quads};
use crate::rdf::terms::{is_well_formed, repair_iri};
use crate::system::fingerprint;
use foldhash::HashMap;
use oxigraph::io::RdfFormat;
use oxigraph::model::{BlankNode, GraphName, Quad, Term};
use std::io;

/// What was read of a file, an archive or a folder.
#[derive(Debug, Default)]
pub struct Document {
    pub quads: Quads,
    pub tally: Tally,
    /// Why it was not read to its end.
    pub error: Option<ReadError>,
    /// Where each file's quads start, and its syntax.
    pub parts: Vec<(usize, RdfFormat)>,
}

struct Collector {
    document: Document,
    /// What blank nodes are numbered from, unless they keep their labels.
    scope: Option<u128>,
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

impl Sink for Collector {
    fn begin(&mut self, syntax: RdfFormat) {
        self.blank_nodes = HashMap::default();
        self.document.parts.push((self.document.quads.len(), syntax));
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
    /// Keeps what `read` gives. Blank nodes are named after `scope`, so that they are the same on
    /// every reading and differ from those of other files. With no scope they keep their labels.
    pub fn collect(
        scope: Option<&str>,
        read: impl FnOnce(&mut dyn Sink, &mut Tally) -> Result<(), ReadError>,
    ) -> Self {
        let scope = scope.map(|scope| fingerprint(&[scope]));
        let mut collector =
            Collector { document: Self::default(), scope, blank_nodes: HashMap::default() };
        let mut tally = Tally::default();
        let error = read(&mut collector, &mut tally).err();
        Self { tally, error, ..collector.document }
    }

    /// The faults that it was read past, and then any that it ended at.
    pub fn faults(&self) -> impl Iterator<Item = SyntaxFault> {
        let last = self.error.as_ref().map(|error| match error {
            ReadError::Syntax(fault) => fault.clone(),
            other => SyntaxFault::new(other, None),
        });
        self.tally.faults.iter().cloned().chain(last)
    }

    /// Its quads, if it has no fault.
    pub fn whole(self) -> Result<Quads, SyntaxFault> {
        let fault = self.faults().next();
        fault.map_or(Ok(self.quads), Err)
    }

    /// Mends the IRIs that can be mended, and drops the quads with other ill-formed terms.
    pub fn repair(&mut self) {
        let quads = &mut self.quads;
        let ids: Vec<Option<Id>> = (0..quads.terms.len() as Id)
            .map(|id| match quads.term(id) {
                term if is_well_formed(term) => Some(id),
                Term::NamedNode(node) => repair_iri(node.as_str()).map(|iri| quads.intern(iri)),
                _ => None,
            })
            .collect();
        quads.list.retain_mut(|quad| {
            (quad.iter_mut()).all(|id| ids[*id as usize].map(|mended| *id = mended).is_some())
        });
    }
}
