//! A source that is evaluated in this process: RDF files, which are read into a working store at the
//! first query, or a store in memory.

use super::dump::{Downloads, Dump, DumpReader, DumpReport};
use super::failure::{Failure, FailureKind, too_many_rows};
use super::select::{Select, SelectResult};
use super::sources::Sources;
use super::stats::SourceStats;
use crate::http::Caller;
use crate::query::{Budget, Dialect, Evaluation, EvaluationError};
use crate::rdf::terms::with_lowercase_tag;
use crate::sparql::DataGraphs;
use crate::store::disk::{self, Snapshot, catch_damage};
use crate::store::working::{NumberedQuads, WorkingStore};
use crate::store::{Dataset, Store};
use crate::system::run_on_cpu_pool;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::QueryDataset;
use spargebra::{Query, SparqlParser};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::{Mutex, OnceCell, Semaphore};

/// A query over files gets its time once more for each this many quads.
const QUADS_PER_TIMEOUT: usize = 5_000_000;

/// Each query uses all cores, but not all the time, so a second one fills the gaps.
const MAX_EVALUATIONS: usize = 2;
/// The most cells of results that one source keeps.
const MAX_KEPT_CELLS: usize = 1_000_000;

type SharedResult = Result<SelectResult, Failure>;
/// It is locked while its query is evaluated.
type ResultSlot = Arc<Mutex<Option<SharedResult>>>;

/// The quads of a [`LocalSource`].
#[derive(Clone)]
pub(super) enum LocalStore {
    Memory(Arc<Store>),
    Working(Arc<WorkingStore>),
}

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
    /// The results of earlier queries over files, by their texts and columns. A query that was sent
    /// ahead of its rule, or that several rules have, is evaluated once.
    results: Mutex<HashMap<(String, Vec<Variable>), ResultSlot>>,
    /// The number of cells in `results`.
    kept_cells: AtomicUsize,
    /// Permits to evaluate a query.
    evaluations: Semaphore,
    /// The files' quads, and which files were read. Set at the first use.
    store: OnceCell<(Result<LocalStore, Failure>, DumpReport)>,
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
            results: Mutex::default(),
            kept_cells: 0.into(),
            evaluations: Semaphore::new(MAX_EVALUATIONS),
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
            store: OnceCell::from((store.map(LocalStore::Memory), DumpReport::default())),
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
    pub async fn open(&self) -> Result<LocalStore, Failure> {
        let read = async || {
            self.download().await;
            let downloads = self.downloads.lock().await.take().unwrap_or_default();
            if let Some(opened) = self.open_in_place(&downloads).await {
                return opened;
            }
            let (quads, report) = self.reader().read(downloads).await;
            let (graphs, is_from_catalog) = (self.graphs.clone(), self.is_from_catalog);
            let index = move || {
                let store =
                    WorkingStore::new(restrict_to_graphs(quads?, &graphs, is_from_catalog)?);
                Ok(LocalStore::Working(store.map_err(file_failure)?.into()))
            };
            (run_on_cpu_pool(index).await, report)
        };
        let (store, _) = self.store.get_or_init(|| Box::pin(read())).await;
        store.clone()
    }

    /// Opens the source without copying it, if it is all of one store that `quadrat load` wrote.
    async fn open_in_place(
        &self,
        downloads: &Downloads,
    ) -> Option<(Result<LocalStore, Failure>, DumpReport)> {
        let ([dump], [Ok(fetched)]) = (&self.dumps[..], &downloads[..]) else { return None };
        let folder = fetched.content.folder().filter(|folder| disk::is_store(folder))?.clone();
        if self.is_from_catalog || !self.graphs.is_empty() {
            return None;
        }
        let scratch = self.sources.journal.scratch();
        let open =
            move || catch_damage(|| Snapshot::open_data(&folder)?.to_working_store(&scratch))?;
        Some(match run_on_cpu_pool(open).await {
            Ok(store) => {
                let loaded = vec![dump.address.url.clone()];
                (Ok(LocalStore::Working(store.into())), DumpReport { loaded, ..Default::default() })
            }
            Err(error) => (Err(fetched.content.failure(&error.into())), DumpReport::default()),
        })
    }

    /// The result of `select`, from an earlier evaluation if there was one.
    pub async fn select(&self, select: &Select) -> Result<SelectResult, Failure> {
        if self.dumps.is_empty() {
            return self.evaluate(select).await;
        }
        let key = (select.text(select.limit), select.variables.clone());
        let slot = self.results.lock().await.entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(result) = &*slot {
            return result.clone();
        }
        let result = {
            let _permit = self.evaluations.acquire().await;
            self.evaluate(select).await
        };
        let cells = result.as_ref().map_or(0, |result| result.rows.len() * select.variables.len());
        let add = |kept: usize| Some(kept + cells).filter(|&kept| kept <= MAX_KEPT_CELLS);
        if select.volatile.is_empty() && self.kept_cells.fetch_update(Relaxed, Relaxed, add).is_ok()
        {
            *slot = Some(result.clone());
        }
        result
    }

    /// Evaluates `select`, within the limits on time, rows and memory.
    async fn evaluate(&self, select: &Select) -> Result<SelectResult, Failure> {
        let time = select.timeout.unwrap_or(self.sources.client.settings().timeout);
        let budget = |quads: usize| Budget {
            time: time.saturating_mul(1 + (quads / QUADS_PER_TIMEOUT) as u32),
            rows: self.sources.settings.max_rows,
            bytes: Budget::default().bytes + 200 * quads.min(QUADS_PER_TIMEOUT),
        };
        match self.open().await? {
            LocalStore::Memory(store) => self.select_in(budget(store.len()), store, select).await,
            LocalStore::Working(store) => {
                self.select_in(budget(store.quad_count()), store, select).await
            }
        }
    }

    async fn select_in(
        &self,
        budget: Budget,
        store: Arc<impl Dataset + Send + Sync>,
        select: &Select,
    ) -> Result<SelectResult, Failure> {
        let unsupported = |message: String| Failure::new(FailureKind::Unsupported, message);
        let query = SparqlParser::new().parse_query(&select.text(select.limit));
        let Query::Select { pattern, base_iri, .. } =
            query.map_err(|error| unsupported(error.to_string()))?
        else {
            return Err(unsupported("not a SELECT query".into()));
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
            Ok(mut rows) => {
                // A store on disk keeps the letter case of language tags.
                for cell in rows.rows.iter_mut().flatten() {
                    *cell = cell.take().map(with_lowercase_tag);
                }
                Ok(SelectResult::new(rows.rows, select.limit))
            }
            Err(EvaluationError::Query(message)) => Err(unsupported(message)),
            Err(error @ EvaluationError::Panic) => {
                Err(Failure::new(FailureKind::Incomplete, format!("the query {error}")))
            }
            Err(EvaluationError::Io(message)) => Err(Failure::new(FailureKind::File, message)),
            Err(EvaluationError::Rows(limit)) => Err(too_many_rows(limit)),
            Err(error @ EvaluationError::Time(_)) => {
                Err(Failure::new(FailureKind::Timeout, format!("the query {error}")))
            }
            Err(error) => Err(Failure::new(FailureKind::TooLarge, format!("the query {error}"))),
        }
    }
}

fn file_failure(error: std::io::Error) -> Failure {
    Failure::new(FailureKind::File, error.to_string())
}

/// Restricts `quads` to the graphs called `names`, unless that is empty. Fails if one is missing,
/// except that a catalog's dumps that have none of them are kept as they are.
fn restrict_to_graphs(
    mut quads: NumberedQuads,
    names: &[NamedNode],
    is_from_catalog: bool,
) -> Result<NumberedQuads, Failure> {
    if names.is_empty() {
        return Ok(quads);
    }
    let all = || quads.files.iter().flat_map(|file| file.iter());
    let present: HashSet<_> = all().map(|&[.., graph]| graph).dedup().collect();
    let id_of =
        |name: &NamedNode| quads.terms.id(name.as_ref().into()).filter(|id| present.contains(id));
    let wanted: HashSet<_> = names.iter().filter_map(id_of).collect();
    if is_from_catalog && wanted.is_empty() {
        return Ok(quads);
    } else if let Some(graph) = names.iter().find(|name| id_of(name).is_none()) {
        return Err(Failure::new(FailureKind::File, format!("the file has no graph {graph}")));
    }
    // As with `FROM` and `FROM NAMED`, their triples are in the default graph too.
    let kept = all().filter(|[.., graph]| wanted.contains(graph));
    let kept = kept.flat_map(|&quad @ [s, p, o, _]| [[s, p, o, quads.default_graph], quad]);
    quads.files = vec![quads.scratch.collect(kept).map_err(file_failure)?];
    Ok(quads)
}
