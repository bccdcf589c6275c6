//! The [`Indexer`], which holds the rules of a run's three phases and runs them on an index.
//! This file runs the pre and the post phase, whose rules run once on the whole index.
//! `main_phase.rs` runs the main phase, whose rules run on each entry of the catalog.

use super::content::Index;
use super::inference;
use super::runner::{RuleRunner, TraceMode};
use super::summary::EndpointSummary;
use super::trace::LOGS;
use crate::federation::ExecutionContext;
use crate::manifest::{Phase, Plan};
use crate::sparql::needs_layout;
use crate::store::Store;
use crate::system::{cores, fingerprint, run_on_cpu_pool_mut};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;

/// A post rule's budget grows by its default size for every this many endpoints in the index.
const ENDPOINTS_PER_BUDGET: usize = 50;

/// Receives the progress of a run. `()` ignores it.
pub trait Progress: Send + Sync {
    /// A phase begins. The main phase runs on this many entries of the catalog, and the others give
    /// 0.
    fn phase(&self, _phase: Phase, _endpoints: usize) {}
    /// An entry of the catalog is done, and has produced these entries of the summary.
    fn entry(&self, _summaries: &[&EndpointSummary]) {}
}

impl Progress for () {}

/// The settings of an [`Indexer`].
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexerOptions {
    /// Record a trace of each query in the graph `kgi:Logs`.
    pub keeps_traces: bool,
    /// Apply OWL 2 RL inference before the post rules.
    pub infers: bool,
    /// If the catalog is a status file, send no request to the endpoints that it lists as offline.
    pub skips_offline: bool,
    /// Let a chain of rules go on however its output grows.
    pub has_unlimited_chains: bool,
}

/// Runs the rules of each phase on an [`Index`].
pub struct Indexer {
    /// The rules of the pre, main and post phases.
    pub(super) plans: [Arc<Plan>; 3],
    pub(super) context: ExecutionContext,
    trace_mode: TraceMode,
    /// A main rule has to know in which graphs each source keeps its data.
    pub(super) needs_layout: bool,
    pub(super) options: IndexerOptions,
    pub(super) progress: Arc<dyn Progress>,
    /// One lock for each endpoint URL. Entries that share an endpoint take turns, so that each has
    /// its full time budget.
    pub(super) endpoint_locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// Each open dataset of files takes buffers and disk space, so only a few are open at once.
    pub(super) file_permits: Semaphore,
}

impl Indexer {
    /// `plans` are those of the pre, main and post phases.
    pub fn new(
        plans: [Arc<Plan>; 3],
        context: ExecutionContext,
        options: IndexerOptions,
        progress: Arc<dyn Progress>,
    ) -> Arc<Self> {
        let reads_traces = plans
            .iter()
            .flat_map(|plan| plan.queries())
            .any(|(_, query)| query.statement.mentions(LOGS));
        let trace_mode = if !options.keeps_traces {
            TraceMode::Off
        } else if reads_traces {
            TraceMode::InStore
        } else {
            TraceMode::OutputOnly
        };

        let needs_layout = plans[Phase::Main as usize]
            .queries()
            .any(|(_, query)| needs_layout(&query.statement.text));
        let file_permits = Semaphore::new(cores());
        Arc::new(Self {
            plans,
            context,
            trace_mode,
            needs_layout,
            options,
            progress,
            file_permits,
            endpoint_locks: Mutex::default(),
        })
    }

    /// A runner for the rules of `phase`, which read and write `store`.
    pub(super) fn runner(
        &self,
        phase: Phase,
        context: ExecutionContext,
        store: Arc<Store>,
    ) -> RuleRunner {
        let chains = (!self.options.has_unlimited_chains).then(Default::default);
        RuleRunner::new(self.plans[phase as usize].clone(), context, store, self.trace_mode, chains)
    }

    /// Runs the pre or the post rules on the whole index.
    pub async fn run_pre_or_post(&self, phase: Phase, index: &mut Index) {
        if phase == Phase::Post && self.options.infers {
            run_on_cpu_pool_mut(&mut index.store, |store| {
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
        let context = ExecutionContext {
            blank_node_scope: fingerprint(&[phase.name()]),
            budget: self.context.budget.scaled(1 + index.endpoints.len() / ENDPOINTS_PER_BUDGET),
            ..self.context.clone()
        };
        let mut runner = self.runner(phase, context, std::mem::take(&mut index.store));
        runner.run_roots(&plan.roots).await;
        index.store = runner.store;
        index.traces.push(runner.traces);
        index.add_problems(runner.run_problems);
    }
}
