//! An endpoint, a file or a store behind one interface that gives whole rows or says why not.

mod batches;
mod digits;
mod documents;
mod endpoint;
mod journal;
mod local;
mod locator;
mod paging;
mod refusal;
mod results;
mod select;

pub use batches::Batches;
pub use documents::{Content, Fetch, NamedBy, RDF_ACCEPT, announced_syntax};
pub use endpoint::{Probe, without_query};
pub use journal::{Journal, JournalError, JournalMode};
pub use locator::{Locator, Place};
pub use refusal::{excerpt, judge_rows};
pub use select::{Drain, Select, Selected};

use crate::http::{Caller, Client, Failure, Kind, Retries};
use crate::store::{self, Dialect, Store};
use endpoint::Endpoint;
use local::Local;
use oxigraph::model::Term;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use url::Url;

/// Limits for each source.
#[derive(Clone, Debug)]
pub struct SourceSettings {
    /// The least time between two requests to one endpoint.
    pub spacing: Option<Duration>,
    /// The time that one endpoint gets in all.
    pub budget: Duration,
    /// Rows in one result, over all its pages.
    pub max_rows: usize,
    /// For manifests and catalogs on the web.
    pub file_retries: Retries,
    /// The size of a downloaded file, unpacked.
    pub max_file_bytes: u64,
    /// The size of a dump that stands in for an endpoint, unpacked. With 0, none does.
    pub max_dump_bytes: u64,
    /// Take every document on the web for missing.
    pub offline: bool,
    /// Answers are kept as data, so a second request for all of a number's digits is worth it.
    pub copies: bool,
}

impl Default for SourceSettings {
    fn default() -> Self {
        Self {
            spacing: None,
            budget: Duration::from_secs(3600),
            max_rows: 2_000_000,
            file_retries: Retries::default(),
            max_file_bytes: 1 << 30,
            max_dump_bytes: 512 << 20,
            offline: false,
            copies: false,
        }
    }
}

/// What all sources share. It opens them, and fetches RDF documents.
pub struct Sources {
    pub client: Arc<Client>,
    pub journal: Journal,
    pub locator: Locator,
    pub settings: SourceSettings,
    third_parties: Mutex<HashMap<String, Arc<Source>>>,
}

impl Sources {
    pub fn new(
        client: impl Into<Arc<Client>>,
        journal: Journal,
        locator: Locator,
        settings: SourceSettings,
    ) -> Arc<Self> {
        Arc::new(Self {
            client: client.into(),
            journal,
            locator,
            settings,
            third_parties: Mutex::default(),
        })
    }

    /// The same with another journal. The hosts' gates are shared.
    pub fn with_journal(&self, journal: Journal) -> Arc<Self> {
        Self::new(self.client.clone(), journal, self.locator.clone(), self.settings.clone())
    }

    /// The source at `iri`, whose time starts now. Nothing is read or sent until it is asked.
    pub fn open(self: &Arc<Self>, iri: &str, named_by: NamedBy) -> Source {
        self.open_with(iri, named_by, Some(self.settings.budget))
    }

    fn open_with(
        self: &Arc<Self>,
        iri: &str,
        named_by: NamedBy,
        budget: Option<Duration>,
    ) -> Source {
        let caller = Caller::new(self.settings.spacing);
        Source(match endpoint_url(iri) {
            Some(url) => {
                if named_by == NamedBy::User {
                    self.client.trust(&url);
                }
                Kinds::Endpoint(Box::new(Endpoint::new(self.clone(), url, caller, budget)))
            }
            None => {
                Kinds::Local(Local::files(self.clone(), vec![iri.into()], named_by, None).into())
            }
        })
    }

    /// A source that is not asked: every query to it fails with `failure`.
    pub fn closed(self: &Arc<Self>, failure: Failure) -> Source {
        Source(Kinds::Local(Local::ready(self.clone(), Err(failure), Dialect::Standard).into()))
    }

    /// The files of a dump as one source.
    pub fn open_dump(self: &Arc<Self>, files: &[String], named_by: NamedBy) -> Source {
        let max_bytes = Some(self.settings.max_dump_bytes / files.len().max(1) as u64);
        Source(Kinds::Local(Local::files(self.clone(), files.to_vec(), named_by, max_bytes).into()))
    }

    /// A source that rules call besides the one they run on. It is opened once for the run.
    pub fn third_party(self: &Arc<Self>, iri: &str, named_by: NamedBy) -> Arc<Source> {
        let mut open = self.third_parties.lock().unwrap_or_else(PoisonError::into_inner);
        (open.entry(format!("{named_by:?} {iri}")))
            .or_insert_with(|| Arc::new(self.open_with(iri, named_by, None)))
            .clone()
    }

    /// A store in memory as a source.
    pub fn of_store(self: &Arc<Self>, store: Arc<Store>, dialect: Dialect) -> Source {
        Source(Kinds::Local(Local::ready(self.clone(), Ok(store), dialect).into()))
    }
}

/// `iri` as a URL, if it is that of an endpoint and not of a file.
pub fn endpoint_url(iri: &str) -> Option<Url> {
    let url = Url::parse(iri).ok()?;
    (matches!(url.scheme(), "http" | "https") && !store::is_rdf_name(url.path())).then_some(url)
}

/// By what [`Source::reach`] gives.
pub fn is_virtuoso(server: Option<String>) -> bool {
    server.is_some_and(|name| name.contains("Virtuoso"))
}

/// Something that answers `SELECT` queries.
pub struct Source(Kinds);

enum Kinds {
    Endpoint(Box<Endpoint>),
    Local(Box<Local>),
}

/// What has been learnt about a source.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub requests: u64,
    /// Terms in its answers that were mended or are ill-formed.
    pub odd_terms: usize,
    /// The most rows that it gives in one answer, if an answer was seen to be cut.
    pub row_cap: Option<usize>,
}

impl Source {
    /// All the rows of `select`, or as many as its limit asks for.
    ///
    /// The blank nodes of an endpoint carry its own labels, which mean nothing elsewhere.
    pub async fn select(&self, select: &Select) -> Result<Selected, Failure> {
        let mut selected = match &self.0 {
            Kinds::Endpoint(endpoint)
                if endpoint.sources.settings.copies && is_virtuoso(endpoint.server().await?) =>
            {
                Box::pin(digits::select(endpoint, select)).await?
            }
            Kinds::Endpoint(endpoint) => paging::select(endpoint, select).await?,
            Kinds::Local(local) => local.select(select).await?,
        };
        select.drain.iter().for_each(|drain| drain.empty(&mut selected.rows));
        Ok(selected)
    }

    /// Succeeds if the source has given a whole answer, or gives one now.
    /// The value is its `Server` header.
    pub async fn reach(&self) -> Result<Option<String>, Failure> {
        match &self.0 {
            Kinds::Endpoint(endpoint) => endpoint.server().await,
            Kinds::Local(local) => local.open().await.map(|_| None),
        }
    }

    /// Whether it is evaluated here, so that its blank nodes are the same in every answer.
    pub fn is_local(&self) -> bool {
        matches!(self.0, Kinds::Local(_))
    }

    /// Whether it gave `term` in a faulty form, so that it would not know it as it is now.
    pub fn has_mended(&self, term: &Term) -> bool {
        matches!(&self.0, Kinds::Endpoint(endpoint) if endpoint.has_mended(term))
    }

    /// Whether it has been given up, so that every further query fails at once.
    pub fn is_given_up(&self) -> bool {
        match &self.0 {
            Kinds::Endpoint(endpoint) => endpoint.is_given_up(),
            Kinds::Local(local) => local.is_given_up(),
        }
    }

    /// The endpoint's caller, if `iri` is on its host, where a request counts as one of its own.
    pub fn caller_for(&self, iri: &str) -> Option<&Caller> {
        match &self.0 {
            Kinds::Endpoint(endpoint)
                if Url::parse(iri).ok()?.origin() == endpoint.url.origin() =>
            {
                Some(&endpoint.caller)
            }
            _ => None,
        }
    }

    pub fn facts(&self) -> Facts {
        match &self.0 {
            Kinds::Endpoint(endpoint) => endpoint.facts(),
            Kinds::Local(local) => local.facts(),
        }
    }
}

pub(crate) fn too_many_rows(limit: usize) -> Failure {
    Failure::new(Kind::TooLarge, format!("the result has more than {limit} rows (`maxRows`)"))
}
