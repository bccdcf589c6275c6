//! Fetches single RDF documents from disk or the web: catalogs, manifests, dumps, JSON-LD contexts
//! and the documents of `LOAD`. Downloads are recorded in the journal, so each is made once.

use super::address::NamedBy;
use super::content::{Arrival, Body, Content};
use super::failure::{Failure, FailureKind};
use super::locator::DocumentLocation;
use super::record::{Download, Record, ResponseMetadata};
use super::sources::Sources;
use crate::http::{Caller, DownloadStart, DownloadTarget, Request, Response, Retries};
use crate::rdf::read::{ContextLoader, built_in_context, syntax_of_name};
use crate::system::fingerprint;
use oxigraph::io::RdfFormat;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use url::Url;

/// The `Accept` header for an RDF document.
pub const RDF_ACCEPT: &str = "text/turtle, application/trig, application/n-triples, application/n-quads, \
    application/rdf+xml;q=0.9, application/ld+json;q=0.8, */*;q=0.1";
/// The largest size, after decompression, of a document whose address came from a server.
const MAX_SERVER_NAMED_BYTES: u64 = 32 << 20;

/// The syntax that a `Content-Type` stands for. `text/plain` is ignored, because servers send it
/// for any file.
pub fn announced_syntax(media_type: Option<&str>) -> Option<RdfFormat> {
    media_type
        .filter(|media_type| !media_type.starts_with("text/plain"))
        .and_then(RdfFormat::from_media_type)
}

/// How to fetch a document.
#[derive(Clone, Copy)]
pub struct FetchOptions<'a> {
    pub named_by: NamedBy,
    /// Counts and paces the request, if it belongs to a source.
    pub caller: Option<&'a Caller>,
    pub timeout: Option<Duration>,
    pub retries: Retries,
    /// The largest size of a download after decompression, in place of the default limit.
    pub max_bytes: Option<u64>,
    /// The `Accept` header.
    pub accept: &'static str,
    /// Set for a dump, which is downloaded to disk and may take longer than one time-out. Each time
    /// that its download starts, this is sent the dump, or `None` if its size is not known.
    pub dump_arrivals: Option<&'a watch::Sender<Option<Arrival>>>,
}

impl FetchOptions<'_> {
    /// The default options for an address that `named_by` chose.
    pub fn by(named_by: NamedBy) -> Self {
        Self {
            named_by,
            caller: None,
            timeout: None,
            retries: Retries::default(),
            max_bytes: None,
            accept: RDF_ACCEPT,
            dump_arrivals: None,
        }
    }
}

impl Failure {
    /// Whether the failure only means that there is no such document, which is a definite answer.
    pub fn is_not_found(&self) -> bool {
        self.kind == FailureKind::Html || matches!(self.status, Some(400..=406 | 410))
    }
}

impl Sources {
    /// Finds the document at `iri`, and downloads it if it is on the web.
    pub async fn fetch_document(
        &self,
        iri: &str,
        fetch: FetchOptions<'_>,
    ) -> Result<Content, Failure> {
        let FetchOptions { named_by, timeout, retries, .. } = fetch;
        // The client tells several logins for one URL apart by a fragment, which then has to stay.
        let fragment_names_login =
            iri.contains('#') && iri.parse().is_ok_and(|url| self.client.has_login(&url));
        let iri = if fragment_names_login { iri } else { iri.split('#').next().unwrap_or(iri) };
        let content_of = |iri: &str, body, contexts_named_by| Content {
            iri: iri.into(),
            base: iri.into(),
            body,
            syntax: syntax_of_name(iri.split(['?', '#']).next().unwrap_or(iri)),
            max_bytes: u64::MAX,
            contexts: self.contexts(contexts_named_by),
            ignored: self.settings.output_folder.clone(),
        };
        let mut url = match self.locator.locate(iri, named_by)? {
            DocumentLocation::File(path) => return Ok(content_of(iri, Body::Path(path), named_by)),
            DocumentLocation::Embedded(bytes) => {
                return Ok(content_of(iri, Body::Embedded(bytes), named_by));
            }
            DocumentLocation::Web(_) if self.settings.offline => {
                let message = format!("{iri} is on the web, which tests do not use");
                return Err(Failure::new(FailureKind::File, message).with_status(404));
            }
            DocumentLocation::Web(url) => url,
        };
        let iri = if self.client.take_login(&mut url) { url.to_string() } else { iri.into() };
        self.client.reserve_url(&url);
        let mut default_max_bytes = MAX_SERVER_NAMED_BYTES;
        if named_by == NamedBy::User {
            self.client.trust(&url);
            default_max_bytes = self.settings.max_file_bytes;
        }
        let max_bytes = fetch.max_bytes.unwrap_or(default_max_bytes);
        let request = Request { timeout, retries, ..Request::get(url, fetch.accept) };
        let anonymous = Caller::default();
        let caller = fetch.caller.unwrap_or(&anonymous);
        let downloaded = |metadata: ResponseMetadata, body| {
            let content = content_of(&iri, body, NamedBy::Server);
            Content {
                base: metadata.location.unwrap_or(iri.clone()),
                syntax: content.syntax.or(announced_syntax(metadata.media_type.as_deref())),
                max_bytes,
                ..content
            }
        };
        let Some(arrivals) = fetch.dump_arrivals else {
            let (metadata, body) = self.download(request, max_bytes, caller).await?;
            return Ok(downloaded(metadata, body));
        };
        let (starts, mut started) = watch::channel(None::<DownloadStart>);
        let first_url = request.url.clone();
        let announce = async {
            while started.changed().await.is_ok() {
                arrivals.send_replace(started.borrow_and_update().clone().and_then(|start| {
                    let metadata = metadata_of(&first_url, &start.url, start.media_type.as_deref());
                    let content = downloaded(metadata, Body::Path(start.path));
                    Some(Arrival { content, length: start.length? })
                }));
            }
        };
        let download = Box::pin(self.download_to_disk(request, max_bytes, caller, starts));
        let (metadata, body) = futures::future::join(download, announce).await.0?;
        Ok(downloaded(metadata, body))
    }

    /// Fetches a manifest, a catalog or a config that the user named. A run cannot start without
    /// it, so it has its own retry settings.
    pub async fn fetch_input(&self, iri: &str) -> Result<Content, Failure> {
        self.fetch_document(
            iri,
            FetchOptions { retries: self.settings.file_retries, ..FetchOptions::by(NamedBy::User) },
        )
        .await
    }

    /// A loader of JSON-LD contexts, which fetches each once. A context may be a local file only if
    /// `named_by` is the user, which callers pass only for the user's documents on disk.
    pub fn contexts(&self, named_by: NamedBy) -> ContextLoader {
        let (sources, runtime) = (self.this.clone(), tokio::runtime::Handle::current());
        Arc::new(move |url| {
            let sources = sources.upgrade().ok_or("the run has ended")?;
            let is_mapped = matches!(
                sources.locator.locate(url, NamedBy::Server),
                Ok(DocumentLocation::File(_))
            );
            if let Some(context) = built_in_context(url).filter(|_| !is_mapped) {
                return Ok(context);
            }
            let named_by = if url.starts_with("file:") { named_by } else { NamedBy::Server };
            let fetch = FetchOptions {
                accept: "application/ld+json, application/json",
                ..FetchOptions::by(named_by)
            };
            let text = runtime
                .block_on(sources.fetch_document(url, fetch))
                .and_then(|content| content.text());
            text.map(String::into_bytes)
                .map_err(|failure| format!("{url}: {failure}; --map {url}=FILE reads a copy"))
        })
    }

    /// Downloads a document into memory, through the journal.
    async fn download(
        &self,
        mut request: Request,
        max_bytes: u64,
        caller: &Caller,
    ) -> Result<(ResponseMetadata, Body), Failure> {
        request.max_bytes = Some(self.client.settings().max_answer_bytes.min(max_bytes as usize));
        let validate = |response: &Response| {
            // Virtuoso gives status 500 for a `/.well-known/void` that was never set up.
            if response.status == 500 && request.url.path() == "/.well-known/void" {
                return Err(Failure::from(response.status_error("")).with_status(404));
            }
            Ok(Record {
                body: response.complete_body()?.into(),
                metadata: metadata_of(&request.url, &response.url, response.header("content-type")),
            })
        };
        let fetch = self.client.send(&request, caller, validate);
        let record =
            self.journal.get_or_fetch(journal_key(&request), fetch, Failure::is_not_found).await?;
        Ok((record.metadata, Body::Fetched(record.body.into())))
    }

    /// Downloads a dump to a temporary file, through the journal.
    async fn download_to_disk(
        &self,
        request: Request,
        max_bytes: u64,
        caller: &Caller,
        starts: watch::Sender<Option<DownloadStart>>,
    ) -> Result<(ResponseMetadata, Body), Failure> {
        let key = journal_key(&request);
        let fetch = async {
            let unwritable = |error| {
                Failure::new(FailureKind::File, format!("cannot keep the download: {error}"))
            };
            let file = self.journal.scratch_file().map_err(unwritable)?.into_temp_path();
            let spool = DownloadTarget {
                is_copied: true,
                starts: Some(starts),
                path: file.to_path_buf(),
                progress: |_| (),
                budget: Some(self.settings.budget),
            };
            let request = Request {
                download_to: Some(spool),
                max_bytes: Some(max_bytes as usize),
                ..request
            };
            let validate = |response: &Response| {
                response
                    .complete_body()
                    .map(|_| {
                        metadata_of(&request.url, &response.url, response.header("content-type"))
                    })
                    .map_err(Failure::from)
            };
            Ok(Download { metadata: self.client.send(&request, caller, validate).await?, file })
        };
        // A resumed run asks again for a dump that was missing, as it does for an endpoint.
        let download = self.journal.get_or_fetch(key, fetch, |_| false).await?;
        Ok((download.metadata, Body::Downloaded(download.file.into())))
    }
}

/// The key under which the journal records the response to `request`.
fn journal_key(request: &Request) -> u128 {
    fingerprint(&["GET", request.url.as_str()])
}

/// The metadata of the response that `last_url` gave to a request for `first_url`.
fn metadata_of(first_url: &Url, last_url: &Url, media_type: Option<&str>) -> ResponseMetadata {
    // The query of a redirect's target is often a signature, which has no place in an IRI.
    let mut location = last_url.clone();
    location.set_query(None);
    ResponseMetadata {
        media_type: media_type.map(String::from),
        location: (last_url != first_url).then(|| location.into()),
        ..ResponseMetadata::default()
    }
}
