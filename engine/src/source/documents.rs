//! Fetches RDF documents, from disk or the web.

use super::Sources;
use super::content::{Content, Data};
use super::failure::{Failure, FailureKind};
use super::locator::Place;
use super::record::{Download, Note, Record};
use crate::http::{Caller, Request, Response, Retries, Spool};
use crate::rdf::read::{Contexts, built_in_context, syntax_of_name};
use crate::system::fingerprint;
use oxigraph::io::RdfFormat;
use std::sync::Arc;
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// What it may unpack to if it is on the web, in place of the usual limit.
    pub max_bytes: Option<u64>,
    pub accept: &'static str,
    /// It is a dump, which goes to disk and may take longer than one time-out.
    pub is_dump: bool,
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
            is_dump: false,
        }
    }
}

impl Failure {
    /// Whether a document is simply not there, which is a finding and not a fault.
    pub fn is_absence(&self) -> bool {
        self.kind == FailureKind::Html || matches!(self.status, Some(400..=406 | 410))
    }
}

impl Sources {
    /// Finds the document at `iri`, and downloads it if it is on the web.
    pub async fn content(&self, iri: &str, fetch: Fetch<'_>) -> Result<Content, Failure> {
        let Fetch { named_by, timeout, retries, .. } = fetch;
        let is_twin = iri.contains('#') && iri.parse().is_ok_and(|url| self.client.has_login(&url));
        let iri = iri.split('#').next().filter(|_| !is_twin).unwrap_or(iri);
        let found = |iri: &str, data, contexts_named_by| Content {
            iri: iri.into(),
            base: iri.into(),
            data,
            syntax: syntax_of_name(iri.split(['?', '#']).next().unwrap_or(iri)),
            max_bytes: u64::MAX,
            contexts: self.contexts(contexts_named_by),
            ignored: self.settings.output_folder.clone(),
        };
        let mut url = match self.locator.place(iri, named_by)? {
            Place::File(path) => return Ok(found(iri, Data::Path(path), named_by)),
            Place::Embedded(bytes) => return Ok(found(iri, Data::Embedded(bytes), named_by)),
            Place::Web(_) if self.settings.offline => {
                let message = format!("{iri} is on the web, which tests do not use");
                return Err(Failure::new(FailureKind::File, message).with_status(404));
            }
            Place::Web(url) => url,
        };
        let iri = if self.client.take_login(&mut url) { url.to_string() } else { iri.into() };
        self.client.reserve(&url);
        let mut usual = MAX_POINTED_BYTES;
        if named_by == NamedBy::User {
            self.client.trust(&url);
            usual = self.settings.max_file_bytes;
        }
        let max_bytes = fetch.max_bytes.unwrap_or(usual);
        let request = Request { timeout, retries, ..Request::get(url, fetch.accept) };
        let anonymous = Caller::default();
        let caller = fetch.caller.unwrap_or(&anonymous);
        let (note, data) = match fetch.is_dump {
            true => Box::pin(self.download_to_disk(request, max_bytes, caller)).await?,
            false => self.download(request, max_bytes, caller).await?,
        };
        let content = found(&iri, data, NamedBy::Server);
        Ok(Content {
            base: note.location.unwrap_or(iri),
            syntax: content.syntax.or(announced_syntax(note.media_type.as_deref())),
            max_bytes,
            ..content
        })
    }

    /// A manifest or a catalog, without which a run cannot start.
    pub async fn input(&self, iri: &str) -> Result<Content, Failure> {
        self.content(iri, Fetch { retries: self.settings.file_retries, ..Fetch::by(NamedBy::User) })
            .await
    }

    /// The JSON-LD contexts for a document, each fetched once. Only one that the user named, and
    /// that is on disk, can have a file for its context.
    pub fn contexts(&self, named_by: NamedBy) -> Contexts {
        let (sources, runtime) = (self.this.clone(), tokio::runtime::Handle::current());
        Arc::new(move |url| {
            let sources = sources.upgrade().ok_or("the run has ended")?;
            let is_mapped =
                matches!(sources.locator.place(url, NamedBy::Server), Ok(Place::File(_)));
            if let Some(context) = built_in_context(url).filter(|_| !is_mapped) {
                return Ok(context);
            }
            let named_by = if url.starts_with("file:") { named_by } else { NamedBy::Server };
            let fetch =
                Fetch { accept: "application/ld+json, application/json", ..Fetch::by(named_by) };
            let text =
                runtime.block_on(sources.content(url, fetch)).and_then(|content| content.text());
            text.map(String::into_bytes)
                .map_err(|failure| format!("{url}: {failure}; --map {url}=FILE reads a copy"))
        })
    }

    async fn download(
        &self,
        mut request: Request,
        max_bytes: u64,
        caller: &Caller,
    ) -> Result<(Note, Data), Failure> {
        request.max_bytes = Some(self.client.settings().max_answer_bytes.min(max_bytes as usize));
        let judge = |response: &Response| {
            // Virtuoso answers so for a `/.well-known/void` that was never set up.
            if response.status == 500 && request.url.path() == "/.well-known/void" {
                return Err(Failure::from(response.status_failure("")).with_status(404));
            }
            Ok(Record { body: response.whole()?.into(), note: note_of(&request, response) })
        };
        let fetch = self.client.send(&request, caller, judge);
        let record = self.journal.once(key_of(&request), fetch, Failure::is_absence).await?;
        Ok((record.note, Data::Fetched(record.body.into())))
    }

    async fn download_to_disk(
        &self,
        request: Request,
        max_bytes: u64,
        caller: &Caller,
    ) -> Result<(Note, Data), Failure> {
        let key = key_of(&request);
        let fetch = async {
            let unwritable = |error| {
                Failure::new(FailureKind::File, format!("cannot keep the download: {error}"))
            };
            let file = self.journal.scratch_file().map_err(unwritable)?.into_temp_path();
            let spool = Spool {
                path: file.to_path_buf(),
                progress: |_| (),
                budget: Some(self.settings.budget),
            };
            let request =
                Request { spool: Some(spool), max_bytes: Some(max_bytes as usize), ..request };
            let judge = |response: &Response| {
                response.whole().map(|_| note_of(&request, response)).map_err(Failure::from)
            };
            Ok(Download { note: self.client.send(&request, caller, judge).await?, file })
        };
        // A resumed run asks again for a dump that was missing, as it does for an endpoint.
        let download = self.journal.once(key, fetch, |_| false).await?;
        Ok((download.note, Data::Downloaded(download.file.into())))
    }
}

fn key_of(request: &Request) -> u128 {
    fingerprint(&["GET", request.url.as_str()])
}

fn note_of(request: &Request, response: &Response) -> Note {
    // The query of a redirect's target is often a signature, which has no place in an IRI.
    let mut location = response.url.clone();
    location.set_query(None);
    Note {
        media_type: response.header("content-type").map(String::from),
        location: (response.url != request.url).then(|| location.into()),
        ..Note::default()
    }
}
