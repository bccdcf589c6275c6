//! The three phases, in memory.

use super::summary::seconds_since;
use super::trace::{LOGS, Traces};
use super::walk::{Shared, Tracing, Walk};
use super::{EndpointSummary, Problem, Verdict, functions, inference};
use crate::catalog::Entry;
use crate::federation::Context;
use crate::http::{Failure, Kind};
use crate::manifest::{Phase, Plan, Role};
use crate::source::Source;
use crate::store::terms::fingerprint;
use crate::store::{Quads, Store, change, compute, cores, in_line};
use indexmap::IndexMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, mpsc};

/// A post rule gets its budget once more for each time that the index has this many endpoints.
const ENDPOINTS_PER_BUDGET: usize = 50;

/// Endpoints that start at once. Each later one starts when the cores have caught up with those
/// before it, since until then it would only hold connections and answers.
const FIRST_WAVE: usize = 128;

/// Hears how a run is getting on.
pub trait Progress: Send + Sync {
    fn phase(&self, _phase: Phase, _endpoints: usize) {}
    fn endpoint(&self, _summary: &EndpointSummary) {}
}

impl Progress for () {}

/// What the rules have written so far.
pub struct Index {
    pub store: Arc<Store>,
    pub endpoints: Vec<EndpointSummary>,
    pub(super) traces: Vec<Traces>,
    pub(super) shards_traces: Vec<Arc<Store>>,
    /// It is to be merged with others.
    pub(super) is_shard: bool,
    pub(super) problems: IndexMap<String, Problem>,
}

impl Default for Index {
    fn default() -> Self {
        let mut store = Store::default();
        store.hide(LOGS.into());
        Self {
            store: Arc::new(store),
            endpoints: Vec::new(),
            traces: Vec::new(),
            shards_traces: Vec::new(),
            is_shard: false,
            problems: IndexMap::new(),
        }
    }
}

impl Index {
    /// Those of the run as a whole.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.values()
    }

    /// Further writes go to a new layer. Gives what lies under it.
    pub fn new_layer(&mut self) -> Arc<Store> {
        let base = self.store.clone();
        self.store = Arc::new(Store::over(base.clone()));
        base
    }

    fn note(&mut self, shared: Vec<Shared>) {
        for (key, problem) in shared {
            self.problems.entry(key).or_insert_with(|| {
                tracing::warn!("{}: {}", problem.rule, problem.message);
                problem
            });
        }
    }
}

/// What an [`Indexer`] does besides running the rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub keeps_traces: bool,
    /// Apply OWL 2 RL inference before the post rules.
    pub infers: bool,
    /// Ask nothing of the endpoints that the catalog, a status file, says are offline.
    pub skips_offline: bool,
}

/// Runs plans.
pub struct Indexer {
    plans: [Arc<Plan>; 3],
    context: Context,
    tracing: Tracing,
    options: Options,
    progress: Arc<dyn Progress>,
    /// Files are held in memory while they are indexed, so only a few are open at once.
    files: Semaphore,
}

/// What one endpoint's rules left.
struct Finished {
    added: Quads,
    removed: Quads,
    summary: EndpointSummary,
    traces: Vec<Traces>,
    shared: Vec<Shared>,
}

impl Indexer {
    /// `plans` are those of the pre, main and post phases.
    pub fn new(
        plans: [Arc<Plan>; 3],
        context: Context,
        options: Options,
        progress: Arc<dyn Progress>,
    ) -> Arc<Self> {
        let names_logs = |text: &str| text.contains(":Logs") || text.contains("#Logs");
        let tracing = match plans
            .iter()
            .flat_map(|plan| plan.queries())
            .any(|(_, q)| names_logs(&q.statement.text))
        {
            _ if !options.keeps_traces => Tracing::Off,
            true => Tracing::InStore,
            false => Tracing::Apart,
        };
        let files = Semaphore::new(cores());
        Arc::new(Self { plans, context, tracing, options, progress, files })
    }

    pub(super) fn reads_traces(&self) -> bool {
        self.tracing == Tracing::InStore
    }

    /// Runs the pre or the post rules on the whole index.
    pub async fn run_once(&self, phase: Phase, index: &mut Index) {
        if phase == Phase::Post && self.options.infers {
            change(&mut index.store, |store| {
                let inferred = inference::infer(store);
                Arc::make_mut(store).insert(inferred);
            })
            .await;
        }
        let plan = &self.plans[phase as usize];
        if plan.roots.is_empty() {
            return;
        }
        self.progress.phase(phase, 0);
        // So that it does not matter whether the endpoints came from one run or from shards.
        if phase == Phase::Post && plan.queries().any(|(_, query)| query.statement.sees_order()) {
            change(&mut index.store, |store| *store = Arc::new(store.sorted())).await;
        }
        let context = Context {
            scope: fingerprint(&[phase.name()]),
            budget: self.context.budget.times(1 + index.endpoints.len() / ENDPOINTS_PER_BUDGET),
            ..self.context.clone()
        };
        let mut walk =
            Walk::new(plan.clone(), context, std::mem::take(&mut index.store), self.tracing);
        walk.run(&plan.roots, None).await;
        index.store = walk.store;
        index.traces.push(walk.traces);
        index.note(walk.shared);
    }

    /// Runs the main rules on all of `entries` side by side. Each sees `base`, which is what the pre
    /// rules left, and its own writes. They go into `index` in the order of `entries`.
    pub async fn run_main(
        self: &Arc<Self>,
        entries: &[Entry],
        base: &Arc<Store>,
        index: &mut Index,
    ) {
        let (tasks, mut started) = mpsc::unbounded_channel();
        let (indexer, entries, base) = (self.clone(), entries.to_vec(), base.clone());
        tokio::spawn(async move {
            for (place, entry) in (1..).zip(entries) {
                if place > FIRST_WAVE && place.is_multiple_of(cores()) {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    in_line(place, compute(|| ())).await;
                }
                let endpoint = indexer.clone().endpoint(entry, base.clone());
                let _ = tasks.send(tokio::spawn(in_line(place, endpoint)));
            }
        });
        while let Some(task) = started.recv().await {
            let finished =
                task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            change(&mut index.store, move |store| {
                let store = Arc::make_mut(store);
                store.remove(&finished.removed, false);
                store.insert(finished.added);
            })
            .await;
            index.endpoints.push(finished.summary);
            index.traces.extend(finished.traces);
            index.note(finished.shared);
        }
    }

    fn walk(&self, entry: &Entry, source: &Arc<Source>, workspace: Arc<Store>) -> Walk {
        let context = Context {
            endpoint: entry.iri.clone(),
            own: Some((entry.iri.clone(), source.clone())),
            ..self.context.clone()
        };
        let plan = self.plans[Phase::Main as usize].clone();
        Walk::new(plan, context, workspace, self.tracing)
    }

    async fn endpoint(self: Arc<Self>, entry: Entry, base: Arc<Store>) -> Finished {
        let plan = &self.plans[Phase::Main as usize];
        let source = Arc::new(match self.options.skips_offline && entry.is_online == Some(false) {
            true => self.context.sources.closed(Failure::new(
                Kind::Skipped,
                "it was offline at its latest status check, and was not asked",
            )),
            false => self.context.sources.open(&entry.address, entry.named_by),
        });
        let _file = if source.is_local() { Some(self.files.acquire().await) } else { None };
        let started = Instant::now();
        let mut walk = self.walk(&entry, &source, Store::over(base.clone()).into());
        walk.run(&plan.roots, None).await;

        let verdict = functions::verdict(&source, &walk.problems).await;
        if let Err(failure) = source.reach().await
            && walk.problems.is_empty()
        {
            let root = plan.roots.first().map_or("", |&root| &plan.assets[root].iri);
            walk.problems.push(Problem::new(root, failure));
        }
        let facts = source.facts();
        let mut summary = EndpointSummary {
            url: entry.iri.as_str().into(),
            title: entry.title.clone(),
            verdict,
            requests: facts.requests,
            seconds: 0.0,
            odd_terms: facts.odd_terms,
            row_cap: facts.row_cap,
            dump: Vec::new(),
            problems: std::mem::take(&mut walk.problems),
        };
        let mut traces = Vec::new();
        if let Some(mut again) = self.on_dump(&entry, &source, &mut summary, base).await {
            std::mem::swap(&mut walk, &mut again);
            traces.push(again.traces);
        }
        let (added, removed) = compute(move || walk.store.changes()).await;
        traces.push(walk.traces);
        summary.seconds = seconds_since(started);
        self.progress.endpoint(&summary);
        Finished { added, removed, summary, traces, shared: walk.shared }
    }

    /// If the endpoint is dead or too slow and the catalog gives a dump, the rule sets that accept
    /// one start again on it. The others start again too, on the answers in the journal.
    async fn on_dump(
        &self,
        entry: &Entry,
        endpoint: &Arc<Source>,
        summary: &mut EndpointSummary,
        base: Arc<Store>,
    ) -> Option<Walk> {
        let plan = &self.plans[Phase::Main as usize];
        let accepts = |root: &usize| {
            matches!(plan.assets[*root].role, Role::Manifest { accepts_dump: true, .. })
        };
        let (roots, others): (Vec<_>, Vec<_>) = plan.roots.iter().copied().partition(accepts);
        let is_out = |problem: &Problem| {
            matches!(
                problem.kind,
                Kind::Timeout | Kind::Budget | Kind::Incomplete | Kind::TooLarge | Kind::Refused
            )
        };
        let is_needed =
            summary.verdict == Verdict::Unreachable || summary.problems.iter().any(is_out);
        if !is_needed
            || entry.dumps.is_empty()
            || roots.is_empty()
            || self.context.sources.settings.max_dump_bytes == 0
        {
            return None;
        }
        let _file = self.files.acquire().await;
        let source = Arc::new(self.context.sources.open_dump(&entry.dumps, entry.named_by));
        if let Err(failure) = source.reach().await {
            let failure =
                Failure::new(failure.kind, format!("its dump cannot stand in for it: {failure}"));
            summary.problems.push(Problem::new(&plan.assets[roots[0]].iri, failure));
            return None;
        }
        let mut before = self.walk(entry, endpoint, Store::over(base).into());
        before.run(&others, None).await;
        let mut walk = self.walk(entry, &source, before.store);
        walk.shared = before.shared;
        walk.dump.clone_from(&entry.dumps);
        walk.run(&roots, None).await;
        summary.dump.clone_from(&entry.dumps);
        summary.problems.append(&mut walk.problems);
        Some(walk)
    }
}
