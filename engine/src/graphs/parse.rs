//! Parses a fetched file for `load`: reports progress, stages the quads for the embedded store, and
//! writes the rejected statements to a file.

use super::fetch::FetchedFile;
use super::progress::Progress;
use crate::rdf::read::{QuadBlock, QuadSink, ReadError, Reader, SyntaxFault, Tally, Tolerance};
use crate::rdf::terms::scoped_blank_node;
use crate::rdf::terms_of;
use crate::source::{NamedBy, Sources};
use crate::store::disk::Staging;
use crate::system::fingerprint;
use oxigraph::io::RdfFormat;
use oxigraph::model::{NamedNodeRef, Quad, TermRef};
use std::fs::File;
use std::io::{self, BufWriter, Write};

/// Progress is reported after every so many quads.
const PROGRESS_STRIDE: u64 = 100_000;

/// Reports how far the reading of a file has come, and passes everything on to `sink`.
struct ProgressSink<'a> {
    sink: &'a mut dyn QuadSink,
    url: &'a str,
    progress: Progress,
    accepted: u64,
}

impl ProgressSink<'_> {
    fn count(&mut self, quads: u64) {
        self.accepted += quads;
        if self.accepted % PROGRESS_STRIDE < quads {
            (self.progress)(&format!("{} triples of {}", self.accepted, self.url));
        }
    }
}

impl QuadSink for ProgressSink<'_> {
    fn begin(&mut self, syntax: RdfFormat) {
        self.sink.begin(syntax);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.count(1);
        self.sink.accept(quad)
    }

    fn accept_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        self.count(block.quads.len() as u64);
        self.sink.accept_block(block)
    }

    fn reject(&mut self, text: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        tracing::info!("{}, {fault}", self.url);
        self.sink.reject(text, fault)
    }
}

impl FetchedFile {
    /// A reader for the file. Only a local file may have local files as its JSON-LD contexts.
    pub fn reader(&self, tolerance: Tolerance, sources: &Sources) -> Reader {
        let is_on_disk = self.origin.url.starts_with("file:");
        Reader {
            syntax: self.syntax,
            tolerance,
            keeps_tag_case: true,
            context_loader: sources.contexts(if is_on_disk {
                NamedBy::User
            } else {
                NamedBy::Server
            }),
            ..Reader::new(&self.base)
        }
    }

    /// Parses the file into `sink`. Fails if it is truncated, is not RDF, or is mostly bad. It may
    /// block.
    pub fn read(
        &self,
        reader: &Reader,
        sink: &mut dyn QuadSink,
        tally: &mut Tally,
        progress: Progress,
    ) -> Result<(), ReadError> {
        let url = &self.origin.url;
        reader.read_path(
            &self.path,
            &mut ProgressSink { sink, url, progress, accepted: 0 },
            tally,
        )?;
        if let Some(files) = tally.describe_non_rdf_files() {
            tracing::warn!("{url}: {files}");
        }
        tally.check_mostly_valid()
    }
}

/// Stages the quads of one load, with blank node labels that are unique to each document.
pub(super) struct StagingSink<'a> {
    /// The graph for triples that name none.
    pub graph: NamedNodeRef<'a>,
    pub staging: &'a mut Staging,
    /// The file for rejected statements.
    pub rejects: BufWriter<&'a File>,
    /// The URL of the file that is being read.
    pub url: String,
    /// A hash that sets the blank nodes of the current document apart from all others.
    pub blank_node_scope: u128,
}

impl QuadSink for StagingSink<'_> {
    fn begin(&mut self, _: RdfFormat) {
        self.blank_node_scope = self.blank_node_scope.wrapping_add(1);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let terms = terms_of(&quad, self.graph);
        let scoped = terms.map(|term| match term {
            TermRef::BlankNode(node) => {
                Some(scoped_blank_node(self.blank_node_scope, node.as_str()))
            }
            _ => None,
        });
        self.staging.push(std::array::from_fn(|position| {
            scoped[position].as_ref().map_or(terms[position], Into::into)
        }))
    }

    fn accept_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        let scope = self.blank_node_scope;
        self.staging.push_block(block, self.graph, |label| scoped_blank_node(scope, label))
    }

    fn reject(&mut self, text: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        writeln!(self.rejects, "# {}, {fault}", self.url)?;
        self.rejects.write_all(&[text, b"\n"].concat())
    }
}

impl StagingSink<'_> {
    /// Parses and stages one file.
    pub fn read(
        &mut self,
        file: &FetchedFile,
        reader: &Reader,
        tally: &mut Tally,
        progress: Progress,
    ) -> Result<(), ReadError> {
        self.blank_node_scope =
            fingerprint(&[self.graph.as_str(), &file.origin.url, &file.origin.sha256]);
        self.url.clone_from(&file.origin.url);
        file.read(reader, self, tally, progress)?;
        self.rejects.flush().map_err(ReadError::Sink)
    }
}
