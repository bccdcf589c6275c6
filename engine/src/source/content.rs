//! A document that has been found, and its parsing.

use super::failure::{Failure, FailureKind};
use crate::rdf::Quads;
use crate::rdf::read::{Contexts, Document, ReadError, Reader, Sink, Tally, Tolerance, read_text};
use crate::rdf::terms::with_plain_tag;
use crate::store::{self, StoreKind, disk};
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Quad;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempPath;

/// A document that has been found but not parsed.
#[derive(Clone)]
pub struct Content {
    pub(super) iri: String,
    /// What its relative IRIs are resolved against.
    pub(super) base: String,
    pub(super) data: Data,
    pub(super) syntax: Option<RdfFormat>,
    pub(super) max_bytes: u64,
    pub(super) contexts: Contexts,
    pub(super) ignored: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) enum Data {
    /// A file, a folder or a store.
    Path(PathBuf),
    Embedded(&'static [u8]),
    Fetched(Arc<[u8]>),
    Downloaded(Arc<TempPath>),
}

impl Content {
    /// Its address, without any login.
    pub fn iri(&self) -> &str {
        &self.iri
    }

    /// Whether it came from the web.
    pub fn is_fetched(&self) -> bool {
        matches!(self.data, Data::Fetched(_) | Data::Downloaded(_))
    }

    /// Its path, if it is a folder.
    pub fn folder(&self) -> Option<&PathBuf> {
        match &self.data {
            Data::Path(path) if path.is_dir() => Some(path),
            _ => None,
        }
    }

    /// What to call it in messages: its path if it has one.
    pub fn name(&self) -> String {
        let Data::Path(path) = &self.data else {
            return self.iri.clone();
        };
        let here = std::env::current_dir().unwrap_or_default();
        path.strip_prefix(here).or(path.strip_prefix(".")).unwrap_or(path).display().to_string()
    }

    /// `error`, which its reading met, with its name.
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

    fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.data {
            Data::Path(path) => Box::new(File::open(path)?),
            Data::Downloaded(path) => Box::new(File::open(&**path)?),
            Data::Embedded(bytes) => Box::new(*bytes),
            Data::Fetched(bytes) => Box::new(&**bytes),
        })
    }

    pub fn text(&self) -> Result<String, Failure> {
        let read = || read_text(self.bytes()?, self.max_bytes);
        read().map_err(|error| self.failure(&error))
    }

    /// The prefixes that it declares.
    pub fn prefixes(&self) -> Result<Vec<(String, String)>, Failure> {
        let text = self.text()?;
        let parser = RdfParser::from_format(self.syntax.unwrap_or(RdfFormat::TriG)).lenient();
        let mut quads = parser.clone().with_base_iri(&self.base).unwrap_or(parser).for_slice(&text);
        quads.by_ref().take(text.len()).for_each(drop);
        Ok(quads.prefixes().map(|(name, iri)| (name.into(), iri.into())).collect())
    }

    /// The reader for it. It may wait for a JSON-LD context, so it belongs on a blocking thread.
    pub fn reader(&self, tolerance: Tolerance) -> Reader {
        Reader {
            syntax: self.syntax,
            tolerance,
            max_bytes: self.max_bytes,
            contexts: self.contexts.clone(),
            ignored: self.ignored.clone(),
            ..Reader::new(&self.base)
        }
    }

    /// As much of it as `reader` reads, and the error that stopped it.
    pub async fn read(&self, reader: Reader) -> Document {
        let content = self.clone();
        let read = move || {
            Document::collect(Some(&content.iri), |sink, tally| content.feed(&reader, sink, tally))
        };
        let document = tokio::task::spawn_blocking(read).await;
        document.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Its quads, less its bad statements. Fails if it is cut, or is hardly RDF.
    pub async fn parse(&self, tolerance: Tolerance) -> Result<Document, Failure> {
        let mut document = self.read(self.reader(tolerance)).await;
        match document.error.take().or(document.tally.check().err()) {
            Some(error) => Err(self.failure(&error)),
            None => Ok(document),
        }
    }

    /// Its quads. Fails for any fault.
    pub async fn parse_whole(&self) -> Result<Quads, Failure> {
        let document = self.parse(Tolerance::Statements).await?;
        document.whole().map_err(|fault| self.failure(&ReadError::Syntax(fault)))
    }

    /// Parses `text` in the document's place, with terms as they are written, valid or not.
    pub fn parse_text(&self, text: &str, tolerance: Tolerance) -> Document {
        let reader = Reader {
            syntax: self.syntax,
            tolerance,
            checks_terms: false,
            ..Reader::new(&self.base)
        };
        Document::collect(Some(&self.iri), |sink, tally| reader.read(text.as_bytes(), sink, tally))
    }

    fn feed(
        &self,
        reader: &Reader,
        sink: &mut dyn Sink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        let mut accept = |quad: Quad| {
            tally.accepted += 1;
            sink.accept(Quad { object: with_plain_tag(quad.object), ..quad })
        };
        match &self.data {
            Data::Path(path) => match StoreKind::of(path) {
                Some(StoreKind::Embedded) => {
                    Ok(disk::Snapshot::open_data(path)?.quads(None).try_for_each(&mut accept)?)
                }
                Some(StoreKind::Oxigraph) => {
                    Ok(store::rocksdb::read(path)?.into_quads().try_for_each(accept)?)
                }
                Some(StoreKind::Jena) | None => reader.read_path(path, sink, tally),
            },
            Data::Downloaded(path) => reader.read_path(path, sink, tally),
            _ => reader.read(self.bytes()?, sink, tally),
        }
    }
}
