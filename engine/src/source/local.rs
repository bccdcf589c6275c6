//! A source that is evaluated in this process: RDF files, which are read into memory at the first
//! query, or a store that is already there.

use super::dump::{Downloads, Dump, DumpReader, DumpReport};
use super::failure::{Failure, FailureKind, too_many_rows};
use super::select::{Select, SelectResult};
use super::sources::Sources;
use super::stats::SourceStats;
use crate::http::Caller;
use crate::query::{Budget, Dialect, Evaluation, EvaluationError};
use crate::sparql::DataGraphs;
use crate::store::Store;
use crate::system::run_on_cpu_pool;
use oxigraph::model::{GraphName, NamedNode, Quad};
use spargebra::algebra::QueryDataset;
use spargebra::{Query, SparqlParser};
use std::sync::Arc;
use tokio::sync::{Mutex, OnceCell};

/// Files or a store in memory, queried like an endpoint.
pub(super) struct LocalSource {
    pub sources: Arc<Sources>,
    dumps: Vec<Dump>,
    /// Whether the files are the dumps that a catalog gives for a dataset.
    is_from_catalog: bool,
    /// The only graphs that queries see, unless this is empty.
    pub graphs: Vec<NamedNode>,
    caller: Caller,
    dialect: Dialect,
    /// The files, between their download and their parsing.
    downloads: Mutex<Option<Downloads>>,
    /// The files' quads, and which files were read. Set at the first use.
    store: OnceCell<(Result<Arc<Store>, Failure>, DumpReport)>,
}

impl LocalSource {
    /// A source of the dumps that a catalog gives for a dataset.
    pub fn dumps(sources: Arc<Sources>, dumps: Vec<Dump>) -> Self {
        Self {
            caller: Caller::new(sources.settings.request_interval),
            sources,
            dumps,
            is_from_catalog: true,
            graphs: Vec::new(),
            dialect: Dialect::Standard,
            downloads: Mutex::default(),
            store: OnceCell::new(),
        }
    }

    /// A source of one file, restricted to `graphs` unless that is empty.
    pub fn file(sources: Arc<Sources>, file: Dump, graphs: Vec<NamedNode>) -> Self {
        Self { is_from_catalog: false, graphs, ..Self::dumps(sources, vec![file]) }
    }

    /// A source with nothing to read: a store, or the failure that every query gets.
    pub fn ready(
        sources: Arc<Sources>,
        store: Result<Arc<Store>, Failure>,
        dialect: Dialect,
    ) -> Self {
        Self {
            dialect,
            store: OnceCell::from((store, DumpReport::default())),
            ..Self::dumps(sources, Vec::new())
        }
    }

    /// Whether reading has been tried and has failed.
    pub fn is_given_up(&self) -> bool {
        matches!(self.store.get(), Some((Err(_), _)))
    }

    pub fn facts(&self) -> SourceStats {
        SourceStats { requests: self.caller.requests(), ..SourceStats::default() }
    }

    pub fn report(&self) -> Option<&DumpReport> {
        self.store.get().map(|(_, report)| report)
    }

    fn reader(&self) -> DumpReader<'_> {
        let Self { sources, caller, dumps, is_from_catalog, .. } = self;
        DumpReader { sources, caller, dumps, is_from_catalog: *is_from_catalog }
    }

    /// Downloads the files to disk, once, without reading them into memory.
    pub async fn download(&self) {
        let mut downloads = self.downloads.lock().await;
        if downloads.is_none() && !self.store.initialized() {
            *downloads = Some(self.reader().download().await);
        }
    }

    /// The store to query. The first call downloads and parses the files.
    pub async fn open(&self) -> Result<Arc<Store>, Failure> {
        let read = async || {
            self.download().await;
            let downloads = self.downloads.lock().await.take().unwrap_or_default();
            let (store, report) = self.reader().read(downloads).await;
            (store.and_then(|store| self.restrict_to_graphs(store)).map(Arc::new), report)
        };
        let (store, _) = self.store.get_or_init(|| Box::pin(read())).await;
        store.clone()
    }

    /// Restricts `store` to `self.graphs`, as `FROM` and `FROM NAMED` with each of them would.
    /// Fails if one is missing, except that a catalog's dumps that have none of them are kept as
    /// they are.
    fn restrict_to_graphs(&self, store: Store) -> Result<Store, Failure> {
        let is_missing = |graph: &&NamedNode| store.graph(graph.as_str()).is_none();
        if self.graphs.is_empty()
            || self.is_from_catalog && self.graphs.iter().all(|graph| is_missing(&graph))
        {
            return Ok(store);
        } else if let Some(graph) = self.graphs.iter().find(is_missing) {
            return Err(Failure::new(FailureKind::File, format!("the file has no graph {graph}")));
        }
        let is_wanted =
            |quad: &Quad| self.graphs.iter().any(|graph| quad.graph_name.as_ref() == graph.into());
        let also_in_default_graph =
            |quad: Quad| [Quad { graph_name: GraphName::DefaultGraph, ..quad.clone() }, quad];
        let quads: crate::rdf::Quads =
            store.quads().into_quads().filter(is_wanted).flat_map(also_in_default_graph).collect();
        Ok(quads.into())
    }

    /// Evaluates `select`, within the limits on time, rows and memory.
    pub async fn select(&self, select: &Select) -> Result<SelectResult, Failure> {
        let store = self.open().await?;
        let unsupported = |message: String| Failure::new(FailureKind::Unsupported, message);
        let query = SparqlParser::new().parse_query(&select.text(select.limit));
        let Query::Select { pattern, base_iri, .. } =
            query.map_err(|error| unsupported(error.to_string()))?
        else {
            return Err(unsupported("not a SELECT query".into()));
        };
        let budget = Budget {
            time: select.timeout.unwrap_or(self.sources.client.settings().timeout),
            rows: self.sources.settings.max_rows,
            bytes: Budget::default().bytes + 200 * store.len(),
        };
        let mut evaluation = Evaluation::new(store, self.dialect, budget);
        evaluation.base_iri = base_iri;
        if self.sources.settings.simulated_layout == Some(DataGraphs::Named)
            && self.dialect == Dialect::Standard
        {
            evaluation.dataset = Some(QueryDataset { default: Vec::new(), named: None });
        }
        let variables = select.variables.clone();
        match run_on_cpu_pool(move || evaluation.rows(pattern, &variables)).await {
            Ok(rows) => Ok(SelectResult::new(rows.rows, select.limit)),
            Err(EvaluationError::Query(message)) => Err(unsupported(message)),
            Err(error @ EvaluationError::Panic) => {
                Err(Failure::new(FailureKind::Incomplete, format!("the query {error}")))
            }
            Err(EvaluationError::Rows(limit)) => Err(too_many_rows(limit)),
            Err(error @ EvaluationError::Time(_)) => {
                Err(Failure::new(FailureKind::Timeout, format!("the query {error}")))
            }
            Err(error) => Err(Failure::new(FailureKind::TooLarge, format!("the query {error}"))),
        }
    }
}
