//! An RDF document that has been located or downloaded, and the ways to parse it. Catalogs,
//! manifests, dumps and the documents of `LOAD` are all read through [`Content`].

use super::failure::{Failure, FailureKind};
use crate::rdf::Quads;
use crate::rdf::read::{
    ContextLoader, Document, QuadSink, ReadError, Reader, Tally, Tolerance, read_text,
};
use crate::rdf::terms::with_lowercase_tag;
use crate::store::disk::{self, catch_damage};
use crate::store::working::StagedQuads;
use crate::store::{self, StoreKind};
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Quad;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempPath;

/// A document that is ready to be read: a file, a folder, a store or a response's body.
#[derive(Clone)]
pub struct Content {
    pub(super) iri: String,
    /// The IRI that relative IRIs are resolved against.
    pub(super) base: String,
    pub(super) body: Body,
    /// The syntax that the name or the `Content-Type` states.
    pub(super) syntax: Option<RdfFormat>,
    /// The largest size after decompression.
    pub(super) max_bytes: u64,
    /// Loads JSON-LD contexts.
    pub(super) contexts: ContextLoader,
    /// A folder to skip, if the document is a folder that holds it.
    pub(super) ignored: Option<PathBuf>,
}

/// Where a document's bytes are.
#[derive(Clone)]
pub(super) enum Body {
    /// A file, a folder or a store.
    Path(PathBuf),
    /// A file that is built into the program.
    Embedded(&'static [u8]),
    /// A response's body in memory.
    Fetched(Arc<[u8]>),
    /// A response's body in a temporary file.
    Downloaded(Arc<TempPath>),
}

/// A dump whose download has started.
#[derive(Clone)]
pub struct Arrival {
    /// The document, whose file is still being written.
    pub(super) content: Content,
    /// The size that the file will have.
    pub(super) length: u64,
}

/// What was read of a dump.
pub struct StagedDocument {
    pub quads: StagedQuads,
    pub tally: Tally,
    /// The error that ended the reading early, if any.
    pub error: Option<ReadError>,
}

impl Content {
    /// The document's address, without any login.
    pub fn iri(&self) -> &str {
        &self.iri
    }

    /// Whether the document came from the web.
    pub fn is_fetched(&self) -> bool {
        matches!(self.body, Body::Fetched(_) | Body::Downloaded(_))
    }

    /// The size of the document, if it was downloaded to a file.
    pub(super) fn downloaded_bytes(&self) -> Option<u64> {
        let Body::Downloaded(path) = &self.body else { return None };
        Some(path.metadata().ok()?.len())
    }

    /// The document's path, if it is a folder.
    pub fn folder(&self) -> Option<&PathBuf> {
        match &self.body {
            Body::Path(path) if path.is_dir() => Some(path),
            _ => None,
        }
    }

    /// The document's name for messages: its path if it has one, or else its IRI.
    pub fn name(&self) -> String {
        let Body::Path(path) = &self.body else {
            return self.iri.clone();
        };
        let current_dir = std::env::current_dir().unwrap_or_default();
        path.strip_prefix(current_dir)
            .or(path.strip_prefix("."))
            .unwrap_or(path)
            .display()
            .to_string()
    }

    /// Turns an error from reading the document into a failure that names the document.
    pub fn failure(&self, error: &ReadError) -> Failure {
        let (kind, status) = match error {
            ReadError::WebPage => (FailureKind::Html, None),
            ReadError::TooLarge(_) => (FailureKind::TooLarge, None),
            ReadError::Io(io) if io.kind() == io::ErrorKind::NotFound => {
                (FailureKind::File, Some(404))
            }
            _ => (FailureKind::File, None),
        };
        let message = match error {
            ReadError::Syntax(fault) => format!("{}, {fault}", self.name()),
            _ => format!("cannot read {}: {error}", self.name()),
        };
        Failure { kind, message, status }
    }

    pub(super) fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.body {
            Body::Path(path) => Box::new(File::open(path)?),
            Body::Downloaded(path) => Box::new(File::open(&**path)?),
            Body::Embedded(bytes) => Box::new(*bytes),
            Body::Fetched(bytes) => Box::new(&**bytes),
        })
    }

    /// The document as text.
    pub fn text(&self) -> Result<String, Failure> {
        let read = || read_text(self.bytes()?, self.max_bytes);
        read().map_err(|error| self.failure(&error))
    }

    /// The prefixes that the document declares, as pairs of a name and an IRI.
    pub fn prefixes(&self) -> Result<Vec<(String, String)>, Failure> {
        let text = self.text()?;
        let parser = RdfParser::from_format(self.syntax.unwrap_or(RdfFormat::TriG)).lenient();
        let mut quads = parser.clone().with_base_iri(&self.base).unwrap_or(parser).for_slice(&text);
        quads.by_ref().take(text.len()).for_each(drop);
        Ok(quads.prefixes().map(|(name, iri)| (name.into(), iri.into())).collect())
    }

    /// A reader with the document's syntax and limits. It may wait for a JSON-LD context, so run it
    /// on a blocking thread.
    pub fn reader(&self, tolerance: Tolerance) -> Reader {
        Reader {
            syntax: self.syntax,
            tolerance,
            max_bytes: self.max_bytes,
            context_loader: self.contexts.clone(),
            ignored_folder: self.ignored.clone(),
            ..Reader::new(&self.base)
        }
    }

    /// The quads that `reader` can read, with the error that stopped it, if any.
    pub async fn read(&self, reader: Reader) -> Document {
        let content = self.clone();
        let read = move || {
            Document::collect(Some(&content.iri), |sink, tally| {
                content.read_into(&reader, sink, tally)
            })
        };
        let document = tokio::task::spawn_blocking(read).await;
        document.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Like [`read`](Self::read), but in bounded memory: the quads are staged for a working store.
    pub async fn stage(&self, reader: Reader, mut quads: StagedQuads) -> StagedDocument {
        let content = self.clone();
        let read = move || {
            let mut tally = Tally::default();
            let result = content.read_into(&reader, &mut quads, &mut tally);
            let error = result.and_then(|()| quads.finish().map_err(ReadError::Sink)).err();
            StagedDocument { quads, tally, error }
        };
        let document = tokio::task::spawn_blocking(read).await;
        document.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Parses the document, skipping bad statements. Fails if it is truncated or is mostly not RDF.
    pub async fn parse(&self, tolerance: Tolerance) -> Result<Document, Failure> {
        let mut document = self.read(self.reader(tolerance)).await;
        match document.error.take().or(document.tally.check_mostly_valid().err()) {
            Some(error) => Err(self.failure(&error)),
            None => Ok(document),
        }
    }

    /// Parses the document, and fails for any bad statement.
    pub async fn parse_strict(&self) -> Result<Quads, Failure> {
        let document = self.parse(Tolerance::Statements).await?;
        document.into_complete_quads().map_err(|fault| self.failure(&ReadError::Syntax(fault)))
    }

    /// Parses `text` with the document's syntax and base IRI. Terms are kept as they are written,
    /// valid or not.
    pub fn parse_text(&self, text: &str, tolerance: Tolerance) -> Document {
        let reader = Reader {
            syntax: self.syntax,
            tolerance,
            checks_terms: false,
            ..Reader::new(&self.base)
        };
        Document::collect(Some(&self.iri), |sink, tally| reader.read(text.as_bytes(), sink, tally))
    }

    /// Hands each quad to `sink`. The folder of a quadrat or Oxigraph store is read as a store.
    fn read_into(
        &self,
        reader: &Reader,
        sink: &mut dyn QuadSink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        let mut accept = |quad: Quad| {
            tally.accepted += 1;
            sink.accept(Quad { object: with_lowercase_tag(quad.object), ..quad })
        };
        match &self.body {
            Body::Path(path) => match StoreKind::of(path) {
                Some(StoreKind::Embedded) => {
                    let read =
                        || disk::Snapshot::open_data(path)?.quads(None).try_for_each(&mut accept);
                    Ok(catch_damage(read)??)
                }
                Some(StoreKind::Oxigraph) => {
                    Ok(store::rocksdb::read(path)?.into_quads().try_for_each(accept)?)
                }
                Some(StoreKind::Jena) | None => reader.read_path(path, sink, tally),
            },
            Body::Downloaded(path) => reader.read_path(path, sink, tally),
            _ => reader.read(self.bytes()?, sink, tally),
        }
    }
}
