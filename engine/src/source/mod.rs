//! An endpoint, a file or a store behind one interface that gives whole rows or says why not.

mod batches;
mod blank_nodes;
mod content;
mod digits;
mod documents;
mod dump;
mod endpoint;
mod failure;
mod journal;
mod layout;
mod local;
mod locator;
mod paging;
mod record;
mod refusal;
mod results;
mod select;

pub use batches::{BatchLimit, Batches};
pub use blank_nodes::{BlankNodeLabels, replace_blank_node_rows};
pub use content::Content;
pub use documents::{Fetch, NamedBy, RDF_ACCEPT, announced_syntax};
pub use dump::{Dump, DumpReport};
pub use endpoint::{Probe, graphs_in, with_graphs, without_graphs, without_query};
pub use failure::{Failure, FailureKind, too_many_rows};
pub use journal::{Journal, JournalError, JournalMode};
pub use locator::{Locator, Place};
pub use refusal::{ServerLimit, excerpt, judge_rows};
pub use select::{Drain, Select, Selected, count_in};

use crate::http::{Caller, Client, Retries, host_name};
use crate::query::Dialect;
use crate::rdf::read::is_dump_name;
use crate::sparql::{Graphs, Layout};
use crate::store::Store;
use endpoint::Endpoint;
use local::Local;
use oxigraph::model::{NamedNode, Term};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::OnceCell;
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
    /// The size of one dataset's dumps on the web, unpacked. With 0, none is fetched.
    pub max_dump_bytes: u64,
    /// Take every document on the web for missing.
    pub offline: bool,
    /// Answers are kept as data, so a second request for all of a number's digits is worth it.
    pub copies: bool,
    /// Where a run writes, which is no part of a folder that it reads.
    pub output_folder: Option<PathBuf>,
    /// Graphs that are no part of any source's data.
    pub system_graphs: Vec<NamedNode>,
    /// Graphs that are data, whatever they hold.
    pub data_graphs: Vec<NamedNode>,
    /// Files imitate a server that keeps its data so.
    pub files_as: Option<Graphs>,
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
            output_folder: None,
            system_graphs: Vec::new(),
            data_graphs: Vec::new(),
            files_as: None,
        }
    }
}

/// Where an endpoint or a file is, with no login.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub url: String,
    pub named_by: NamedBy,
}

impl Address {
    /// The name under which its host's limits are kept, unless it is a file on disk.
    pub fn host(&self) -> Option<String> {
        Url::parse(&self.url).ok().filter(Url::has_host).map(|url| host_name(&url))
    }
}

/// What all sources share. It opens them, and fetches RDF documents.
pub struct Sources {
    pub client: Arc<Client>,
    pub journal: Journal,
    pub locator: Locator,
    pub settings: SourceSettings,
    this: Weak<Self>,
}

impl Sources {
    pub fn new(
        client: impl Into<Arc<Client>>,
        journal: Journal,
        locator: Locator,
        settings: SourceSettings,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            client: client.into(),
            journal,
            locator,
            settings,
        })
    }

    /// The same with another journal. The hosts' gates are shared.
    pub fn with_journal(&self, journal: Journal) -> Arc<Self> {
        Self::new(self.client.clone(), journal, self.locator.clone(), self.settings.clone())
    }

    /// The same with other settings, and no journal: nothing can be asked of the web.
    pub fn offline(&self, settings: SourceSettings) -> Result<Arc<Self>, JournalError> {
        let journal = Journal::temporary(JournalMode::Replay)?;
        Ok(Self::new(self.client.clone(), journal, self.locator.clone(), settings))
    }

    /// The source at `iri`, whose time starts now. Nothing is read or sent until it is asked.
    pub fn open(self: &Arc<Self>, iri: &str, named_by: NamedBy) -> Source {
        self.open_graphs(&Address { url: iri.into(), named_by }, &[])
    }

    /// Like [`open`](Self::open), for only `graphs` if there are any.
    pub fn open_graphs(self: &Arc<Self>, address: &Address, graphs: &[NamedNode]) -> Source {
        self.open_with(address.clone(), graphs.into(), Some(self.settings.budget))
    }

    fn open_with(
        self: &Arc<Self>,
        address: Address,
        graphs: Vec<NamedNode>,
        budget: Option<Duration>,
    ) -> Source {
        let Some(mut url) = endpoint_url(&address.url) else {
            let file = Dump { address, syntax: None, is_rdf: true, unread: None };
            return Source::new(Kinds::Local(Local::file(self.clone(), file, graphs).into()));
        };
        self.client.take_login(&mut url);
        if address.named_by == NamedBy::User {
            self.client.trust(&url);
        }
        let bare = if graphs.is_empty() { url.clone() } else { without_graphs(&url) };
        self.client.share_login(&url, &bare);
        let mut endpoint =
            Endpoint::new(self.clone(), bare, Caller::new(self.settings.spacing), budget);
        endpoint.graphs = graphs;
        Source::new(Kinds::Endpoint(endpoint.into()))
    }

    /// The file at an address that looks like an endpoint's. Its content has to look like RDF.
    pub fn open_file(self: &Arc<Self>, address: &Address) -> Source {
        let file = Dump { address: address.clone(), syntax: None, is_rdf: false, unread: None };
        Source::new(Kinds::Local(Local::file(self.clone(), file, Vec::new()).into()))
    }

    /// A source that is not asked: every query to it fails with `failure`.
    pub fn closed(self: &Arc<Self>, failure: Failure) -> Source {
        Source::new(Kinds::Local(
            Local::ready(self.clone(), Err(failure), Dialect::Standard).into(),
        ))
    }

    /// The files that a catalog gives for a dataset, as one source. If they have any of its
    /// `graphs`, it is only those.
    pub fn open_dumps(self: &Arc<Self>, dumps: &[Dump], graphs: &[NamedNode]) -> Source {
        let mut local = Local::dumps(self.clone(), dumps.into());
        local.graphs = graphs.into();
        Source::new(Kinds::Local(local.into()))
    }

    /// Like [`open`](Self::open), with no limit on the time that the source gets in all.
    pub fn open_without_budget(self: &Arc<Self>, address: Address) -> Source {
        self.open_with(address, Vec::new(), None)
    }

    /// A store in memory as a source.
    pub fn of_store(self: &Arc<Self>, store: Arc<Store>, dialect: Dialect) -> Source {
        Source::new(Kinds::Local(Local::ready(self.clone(), Ok(store), dialect).into()))
    }
}

/// `iri` as a URL, if it is that of an endpoint and not of a file.
pub fn endpoint_url(iri: &str) -> Option<Url> {
    let url = Url::parse(iri).ok()?;
    (matches!(url.scheme(), "http" | "https") && !is_dump_name(url.path())).then_some(url)
}

/// Whether `iri`, which was asked as an endpoint and met `failure`, may be that of a file.
pub fn may_be_file(iri: &str, failure: &Failure) -> bool {
    let is_no_answer = matches!(
        failure.kind,
        FailureKind::Malformed | FailureKind::TooLarge | FailureKind::Unsupported
    ) || failure.kind == FailureKind::HttpStatus
        && matches!(failure.status, Some(400 | 403..=406));
    is_no_answer && !has_endpoint_path(iri)
}

/// Whether the path of `iri` ends as those of endpoints do.
pub fn has_endpoint_path(iri: &str) -> bool {
    let path = iri.split(['?', '#']).next().unwrap_or(iri).trim_end_matches('/').to_lowercase();
    path.ends_with("/sparql") || path.ends_with("/query")
}

/// Something that answers `SELECT` queries.
pub struct Source {
    kind: Kinds,
    layout: OnceCell<Result<Layout, Failure>>,
}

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
    fn new(kind: Kinds) -> Self {
        Self { kind, layout: OnceCell::new() }
    }

    fn settings(&self) -> &SourceSettings {
        match &self.kind {
            Kinds::Endpoint(endpoint) => &endpoint.sources.settings,
            Kinds::Local(local) => &local.sources.settings,
        }
    }

    /// Whether it is only some graphs, which were chosen by name.
    fn names_graphs(&self) -> bool {
        match &self.kind {
            Kinds::Endpoint(endpoint) => !endpoint.graphs.is_empty(),
            Kinds::Local(local) => !local.graphs.is_empty(),
        }
    }

    pub async fn is_virtuoso(&self) -> Result<bool, Failure> {
        match &self.kind {
            Kinds::Endpoint(endpoint) => Box::pin(endpoint.is_virtuoso()).await,
            Kinds::Local(_) => Ok(false),
        }
    }

    /// With numbers as the server writes them, and no drain.
    async fn select_as_sent(&self, select: &Select) -> Result<Selected, Failure> {
        match &self.kind {
            Kinds::Endpoint(endpoint) => paging::select(endpoint, select).await,
            Kinds::Local(local) => local.select(select).await,
        }
    }

    /// All the rows of `select`, or as many as its limit asks for.
    ///
    /// The blank nodes of an endpoint carry its own labels, which mean nothing elsewhere.
    pub async fn select(&self, select: &Select) -> Result<Selected, Failure> {
        let mut selected = match &self.kind {
            Kinds::Endpoint(endpoint)
                if endpoint.sources.settings.copies && self.is_virtuoso().await? =>
            {
                Box::pin(digits::select(endpoint, select)).await?
            }
            _ => self.select_as_sent(select).await?,
        };
        select.drain.iter().for_each(|drain| drain.empty(&mut selected.rows));
        Ok(selected)
    }

    /// Succeeds if the source has given a whole answer, or gives one now.
    /// The value is its `Server` header.
    pub async fn reach(&self) -> Result<Option<String>, Failure> {
        match &self.kind {
            Kinds::Endpoint(endpoint) => endpoint.server().await,
            Kinds::Local(local) => local.open().await.map(|_| None),
        }
    }

    /// Brings any files to the disk, so that reading them need not wait for the network.
    pub async fn download(&self) {
        if let Kinds::Local(local) = &self.kind {
            local.download().await;
        }
    }

    /// What came of reading its files, once it has been reached.
    pub fn dump_report(&self) -> Option<&DumpReport> {
        match &self.kind {
            Kinds::Endpoint(_) => None,
            Kinds::Local(local) => local.report(),
        }
    }

    /// What it was found to lack when it was reached: statements, files or graphs.
    pub fn problems(&self) -> Vec<Failure> {
        match &self.kind {
            Kinds::Endpoint(endpoint) => endpoint.empty_graphs().into_iter().collect(),
            Kinds::Local(local) => {
                local.report().map(|report| report.problems.clone()).unwrap_or_default()
            }
        }
    }

    /// Whether it is evaluated here, so that its blank nodes are the same in every answer.
    pub fn is_local(&self) -> bool {
        matches!(self.kind, Kinds::Local(_))
    }

    /// Whether it gave `term` in a faulty form, so that it would not know it as it is now.
    pub fn has_repaired(&self, term: &Term) -> bool {
        matches!(&self.kind, Kinds::Endpoint(endpoint) if endpoint.has_repaired(term))
    }

    /// Whether it has been given up, so that every further query fails at once.
    pub fn is_given_up(&self) -> bool {
        match &self.kind {
            Kinds::Endpoint(endpoint) => endpoint.is_given_up(),
            Kinds::Local(local) => local.is_given_up(),
        }
    }

    /// The endpoint's caller, if `iri` is on its host, where a request counts as one of its own.
    pub fn caller_for(&self, iri: &str) -> Option<&Caller> {
        match &self.kind {
            Kinds::Endpoint(endpoint)
                if Url::parse(iri).ok()?.origin() == endpoint.url.origin() =>
            {
                Some(&endpoint.caller)
            }
            _ => None,
        }
    }

    pub fn facts(&self) -> Facts {
        match &self.kind {
            Kinds::Endpoint(endpoint) => endpoint.facts(),
            Kinds::Local(local) => local.facts(),
        }
    }
}
