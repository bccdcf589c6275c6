//! Fetches RDF documents, from disk or the web.

use super::journal::{Note, Record};
use super::{Locator, Place, Sources};
use crate::http::{Caller, Failure, Kind, Request, Response, Retries};
use crate::store::terms::{fingerprint, with_plain_tag};
use crate::store::{self, Document, ReadError, Recovery, SyntaxFault, disk};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Quad;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const RDF_ACCEPT: &str = "text/turtle, application/trig, application/n-triples, application/n-quads, \
    application/rdf+xml;q=0.9, application/ld+json;q=0.8, */*;q=0.1";
/// What a document that a server pointed to may unpack to.
const MAX_POINTED_BYTES: u64 = 32 << 20;

/// The syntax that a `Content-Type` stands for. `text/plain` is said of anything.
pub fn announced_syntax(media_type: Option<&str>) -> Option<RdfFormat> {
    media_type.filter(|own| !own.starts_with("text/plain")).and_then(RdfFormat::from_media_type)
}

/// Who chose an address, which decides where it may lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBy {
    /// It stands in a flag, a config, a rule or a catalog on disk.
    User,
    /// It came from a server or from data.
    Server,
}

/// How to fetch a document.
#[derive(Clone, Copy)]
pub struct Fetch<'a> {
    pub named_by: NamedBy,
    pub caller: Option<&'a Caller>,
    pub timeout: Option<Duration>,
    pub retries: Retries,
    /// What it may unpack to, in place of the usual limit.
    pub max_bytes: Option<u64>,
    pub accept: &'static str,
}

impl Fetch<'_> {
    pub fn by(named_by: NamedBy) -> Self {
        Self {
            named_by,
            caller: None,
            timeout: None,
            retries: Retries::default(),
            max_bytes: None,
            accept: RDF_ACCEPT,
        }
    }
}

/// A document that has been found but not parsed.
pub struct Content {
    iri: String,
    data: Data,
    syntax: Option<RdfFormat>,
    max_bytes: u64,
}

enum Data {
    File(PathBuf),
    Bytes(Cow<'static, [u8]>),
}

impl Content {
    /// Its address, without any login.
    pub fn iri(&self) -> &str {
        &self.iri
    }

    /// Whether it came from the web.
    pub fn is_fetched(&self) -> bool {
        matches!(self.data, Data::Bytes(Cow::Owned(_)))
    }

    /// What to call it in messages: its path if it has one.
    pub fn name(&self) -> String {
        let Data::File(path) = &self.data else {
            return self.iri.clone();
        };
        let here = std::env::current_dir().unwrap_or_default();
        path.strip_prefix(here).or(path.strip_prefix(".")).unwrap_or(path).display().to_string()
    }

    fn failure(&self, error: impl Into<ReadError>) -> Failure {
        let error = error.into();
        let (kind, status) = match &error {
            ReadError::WebPage => (Kind::Html, None),
            ReadError::Encoding => (Kind::File, None),
            ReadError::TooLarge(_) => (Kind::TooLarge, None),
            ReadError::Io(io) => {
                (Kind::File, (io.kind() == io::ErrorKind::NotFound).then_some(404))
            }
        };
        Failure { kind, message: format!("cannot read {}: {error}", self.name()), status }
    }

    fn reader(&self) -> Result<Box<dyn Read + '_>, Failure> {
        Ok(match &self.data {
            Data::File(path) => Box::new(File::open(path).map_err(|e| self.failure(e))?),
            Data::Bytes(bytes) => Box::new(&**bytes),
        })
    }

    pub fn text(&self) -> Result<String, Failure> {
        store::read_text(self.reader()?, self.max_bytes).map_err(|error| self.failure(error))
    }

    /// The prefixes that it declares.
    pub fn prefixes(&self) -> Result<Vec<(String, String)>, Failure> {
        let text = self.text()?;
        let parser = RdfParser::from_format(self.syntax.unwrap_or(RdfFormat::TriG)).lenient();
        let mut quads = parser.clone().with_base_iri(&self.iri).unwrap_or(parser).for_slice(&text);
        quads.by_ref().take(text.len()).for_each(drop);
        Ok(quads.prefixes().map(|(name, iri)| (name.into(), iri.into())).collect())
    }

    pub fn parse(&self, recovery: Recovery) -> Result<Document, Failure> {
        if let Data::File(folder) = &self.data
            && folder.is_dir()
        {
            let quads = if disk::is_store(folder) {
                let plain = |quad: Quad| Quad { object: with_plain_tag(quad.object), ..quad };
                disk::Snapshot::open(folder).map(|store| store.quads(None).map(plain).collect())
            } else if store::rocks::is_store(folder) {
                store::rocks::read(folder)
            } else {
                return self.parse_folder(folder, recovery);
            };
            let quads = quads.map_err(|error| self.failure(error))?;
            return Ok(Document { quads, faults: Vec::new() });
        }
        self.parse_from(self.reader()?, recovery)
    }

    /// The RDF files in `folder` as one document.
    fn parse_folder(&self, folder: &Path, recovery: Recovery) -> Result<Document, Failure> {
        let entries = folder
            .read_dir()
            .and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
        let paths: Vec<PathBuf> = entries.map_err(|error| self.failure(error))?;
        let (mut all, mut files) = (Document::default(), 0);
        for path in paths
            .into_iter()
            .sorted()
            .filter(|path| path.is_file() && store::is_rdf_name(&path.to_string_lossy()))
        {
            let iri = Locator::iri_of_path(&path);
            let file = Self {
                syntax: store::syntax_of_name(&iri),
                iri,
                data: Data::File(path),
                max_bytes: self.max_bytes,
            };
            let document = file.parse(recovery)?;
            all.quads.extend(document.quads.into_quads());
            all.faults.extend(document.faults.into_iter().map(|fault| SyntaxFault {
                message: format!("{} (in {})", fault.message, file.name()),
                ..fault
            }));
            files += 1;
        }
        if files == 0 {
            return Err(
                self.failure(io::Error::other("the folder is not a store, and has no RDF file"))
            );
        }
        Ok(all)
    }

    /// Parses `input` in the document's place.
    pub fn parse_from(&self, input: impl Read, recovery: Recovery) -> Result<Document, Failure> {
        let mut document = store::read_rdf(input, self.syntax, &self.iri, recovery, self.max_bytes)
            .map_err(|error| self.failure(error))?;
        document.name_blank_nodes(&self.iri);
        Ok(document)
    }
}

impl Failure {
    /// Whether a document is simply not there, which is a finding and not a fault.
    pub fn is_absence(&self) -> bool {
        self.kind == Kind::Html || matches!(self.status, Some(400..=406 | 410))
    }
}

impl Sources {
    /// Finds the document at `iri`, and downloads it if it is on the web.
    pub async fn content(&self, iri: &str, fetch: Fetch<'_>) -> Result<Content, Failure> {
        let Fetch { named_by, timeout, retries, .. } = fetch;
        let iri = iri.split('#').next().unwrap_or(iri);
        let mut content = Content {
            iri: iri.into(),
            data: Data::Bytes(Cow::Borrowed(&[])),
            syntax: store::syntax_of_name(iri.split('?').next().unwrap_or(iri)),
            max_bytes: fetch.max_bytes.unwrap_or(u64::MAX),
        };
        match self.locator.place(iri, named_by)? {
            Place::File(path) => content.data = Data::File(path),
            Place::Embedded(bytes) => content.data = Data::Bytes(bytes.into()),
            Place::Web(_) if self.settings.offline => {
                return Err(Failure::new(
                    Kind::File,
                    format!("{iri} is on the web, which tests do not use"),
                )
                .with_status(404));
            }
            Place::Web(mut url) => {
                if self.client.take_login(&mut url) {
                    content.iri = url.to_string();
                }
                let mut request = Request { timeout, retries, ..Request::get(url, fetch.accept) };
                let mut usual = MAX_POINTED_BYTES;
                if named_by == NamedBy::User {
                    self.client.trust(&request.url);
                    usual = self.settings.max_file_bytes;
                }
                content.max_bytes = fetch.max_bytes.unwrap_or(usual);
                request.max_bytes =
                    Some(self.client.settings().max_answer_bytes.min(content.max_bytes as usize));
                let record =
                    self.download(&request, fetch.caller.unwrap_or(&Caller::default())).await?;
                content.syntax =
                    content.syntax.or(announced_syntax(record.note.media_type.as_deref()));
                content.data = Data::Bytes(record.body.into());
            }
        }
        Ok(content)
    }

    /// A manifest or a catalog, without which a run cannot start.
    pub async fn input(&self, iri: &str) -> Result<Content, Failure> {
        self.content(iri, Fetch { retries: self.settings.file_retries, ..Fetch::by(NamedBy::User) })
            .await
    }

    async fn download(&self, request: &Request, caller: &Caller) -> Result<Record, Failure> {
        let judge = |response: &Response| {
            // Virtuoso answers so for a `/.well-known/void` that was never set up.
            if response.status == 500 && request.url.path() == "/.well-known/void" {
                return Err(response.status_failure("").with_status(404));
            }
            let media_type = response.header("content-type").map(String::from);
            Ok(Record {
                body: response.whole()?.into(),
                note: Note { media_type, ..Note::default() },
            })
        };
        let key = fingerprint(&["GET", request.url.as_str()]);
        let fetch = self.client.send(request, caller, judge);
        self.journal.once(key, fetch, Failure::is_absence).await
    }
}
