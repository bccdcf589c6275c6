//! Reads a fetched file into a load's segments.

use super::Progress;
use super::fetch::Fetched;
use crate::rdf::read::{ReadError, Reader, Sink, SyntaxFault, Tally, Tolerance};
use crate::rdf::terms::scoped_blank_node;
use crate::source::{NamedBy, Sources};
use crate::store::disk::{Staging, terms_of};
use crate::system::fingerprint;
use oxigraph::io::RdfFormat;
use oxigraph::model::{NamedNodeRef, Quad, TermRef};
use std::fs::File;
use std::io::{self, BufWriter, Write};

const PROGRESS_STRIDE: u64 = 100_000;

/// Tells how far the reading of a file has come, and passes everything on.
struct Reporting<'a> {
    sink: &'a mut dyn Sink,
    url: &'a str,
    progress: Progress,
    accepted: u64,
}

impl Sink for Reporting<'_> {
    fn begin(&mut self, syntax: RdfFormat) {
        self.sink.begin(syntax);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.accepted += 1;
        if self.accepted.is_multiple_of(PROGRESS_STRIDE) {
            (self.progress)(&format!("{} triples of {}", self.accepted, self.url));
        }
        self.sink.accept(quad)
    }

    fn reject(&mut self, text: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        tracing::info!("{}, {fault}", self.url);
        self.sink.reject(text, fault)
    }
}

impl Fetched {
    pub fn reader(&self, tolerance: Tolerance, sources: &Sources) -> Reader {
        let is_on_disk = self.origin.url.starts_with("file:");
        Reader {
            syntax: self.syntax,
            tolerance,
            keeps_tag_case: true,
            contexts: sources.contexts(if is_on_disk { NamedBy::User } else { NamedBy::Server }),
            ..Reader::new(&self.base)
        }
    }

    /// Fails if the file is cut, is not RDF, or is mostly bad. It may block.
    pub fn read(
        &self,
        reader: &Reader,
        sink: &mut dyn Sink,
        tally: &mut Tally,
        progress: Progress,
    ) -> Result<(), ReadError> {
        let url = &self.origin.url;
        reader.read_path(&self.path, &mut Reporting { sink, url, progress, accepted: 0 }, tally)?;
        tally.passed_over().inspect(|files| tracing::warn!("{url}: {files}"));
        tally.check()
    }
}

/// Takes the quads of one load.
pub(super) struct Intake<'a> {
    /// Where triples go that name no graph.
    pub graph: NamedNodeRef<'a>,
    pub staging: &'a mut Staging,
    pub rejects: BufWriter<&'a File>,
    /// Of the file that is being read.
    pub url: String,
    /// What sets the blank nodes of the present document apart.
    pub scope: u128,
}

impl Sink for Intake<'_> {
    fn begin(&mut self, _: RdfFormat) {
        self.scope = self.scope.wrapping_add(1);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let terms = terms_of(&quad, self.graph);
        let scoped = terms.map(|term| match term {
            TermRef::BlankNode(node) => Some(scoped_blank_node(self.scope, node.as_str())),
            _ => None,
        });
        self.staging.push(std::array::from_fn(|i| scoped[i].as_ref().map_or(terms[i], Into::into)))
    }

    fn reject(&mut self, text: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        writeln!(self.rejects, "# {}, {fault}", self.url)?;
        self.rejects.write_all(&[text, b"\n"].concat())
    }
}

impl Intake<'_> {
    pub fn read(
        &mut self,
        file: &Fetched,
        reader: &Reader,
        tally: &mut Tally,
        progress: Progress,
    ) -> Result<(), ReadError> {
        self.scope = fingerprint(&[self.graph.as_str(), &file.origin.url, &file.origin.sha256]);
        self.url.clone_from(&file.origin.url);
        file.read(reader, self, tally, progress)?;
        self.rejects.flush().map_err(ReadError::Sink)
    }
}
