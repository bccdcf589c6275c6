//! The three phases, in memory.

use super::entry::EntryRun;
use super::inference;
use super::summary::{EndpointSummary, Problem};
use super::trace::{LOGS, Traces};
use super::walk::{Shared, Tracing, Walk};
use crate::catalog::{Entry, Skipped};
use crate::federation::Context;
use crate::manifest::{Phase, Plan};
use crate::sparql::needs_layout;
use crate::store::Store;
use crate::system::{change, compute, cores, fingerprint, in_line};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc};

/// A post rule gets its budget once more for each time that the index has this many endpoints.
const ENDPOINTS_PER_BUDGET: usize = 50;

/// Endpoints that start at once. Each later one starts when the cores have caught up with those
/// before it, since until then it would only hold connections and answers.
const FIRST_WAVE: usize = 128;

/// Hears how a run is getting on.
pub trait Progress: Send + Sync {
    fn phase(&self, _phase: Phase, _endpoints: usize) {}
    /// An entry of the catalog is done, and has given these entries of the summary.
    fn entry(&self, _summaries: &[&EndpointSummary]) {}
}

impl Progress for () {}

/// What the rules have written so far.
pub struct Index {
    pub store: Arc<Store>,
    pub endpoints: Vec<EndpointSummary>,
    /// The datasets that are in no entry.
    pub skipped: Vec<Skipped>,
    /// The catalog could be read only in part.
    pub(super) has_partial_catalog: bool,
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
            skipped: Vec::new(),
            has_partial_catalog: false,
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
    /// Let a chain of rules go on however its output grows.
    pub has_unlimited_chains: bool,
}

/// Runs plans.
pub struct Indexer {
    pub(super) plans: [Arc<Plan>; 3],
    pub(super) context: Context,
    tracing: Tracing,
    /// A main rule has to know how each source keeps its graphs.
    pub(super) needs_layout: bool,
    pub(super) options: Options,
    pub(super) progress: Arc<dyn Progress>,
    /// Entries that share an endpoint take turns, so that each has its whole time budget.
    pub(super) turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// Files are held in memory while they are indexed, so only a few are open at once.
    pub(super) files: Semaphore,
}

impl Indexer {
    /// `plans` are those of the pre, main and post phases.
    pub fn new(
        plans: [Arc<Plan>; 3],
        context: Context,
        options: Options,
        progress: Arc<dyn Progress>,
    ) -> Arc<Self> {
        let tracing = match plans
            .iter()
            .flat_map(|plan| plan.queries())
            .any(|(_, query)| query.statement.mentions(LOGS))
        {
            _ if !options.keeps_traces => Tracing::Off,
            true => Tracing::InStore,
            false => Tracing::Apart,
        };
        let needs_layout = plans[Phase::Main as usize]
            .queries()
            .any(|(_, query)| needs_layout(&query.statement.text));
        let files = Semaphore::new(cores());
        Arc::new(Self {
            plans,
            context,
            tracing,
            needs_layout,
            options,
            progress,
            files,
            turns: Mutex::default(),
        })
    }

    pub(super) fn reads_traces(&self) -> bool {
        self.tracing == Tracing::InStore
    }

    pub(super) fn walk(&self, phase: Phase, context: Context, store: Arc<Store>) -> Walk {
        let chains = (!self.options.has_unlimited_chains).then(Default::default);
        Walk::new(self.plans[phase as usize].clone(), context, store, self.tracing, chains)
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
        let mut walk = self.walk(phase, context, std::mem::take(&mut index.store));
        walk.run_roots(&plan.roots).await;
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
        let has_partial_catalog = index.has_partial_catalog;
        tokio::spawn(async move {
            for (place, entry) in (1..).zip(entries) {
                if place > FIRST_WAVE && place.is_multiple_of(cores()) {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    in_line(place, compute(|| ())).await;
                }
                let run =
                    EntryRun { indexer: indexer.clone(), base: base.clone(), has_partial_catalog };
                let _ = tasks.send(tokio::spawn(in_line(place, run.run(entry))));
            }
        });
        while let Some(task) = started.recv().await {
            let outcome =
                task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            index.skipped.extend(outcome.skipped);
            for finished in outcome.finished {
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
    }
}
