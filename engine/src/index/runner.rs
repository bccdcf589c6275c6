//! Runs the rules of one phase for one endpoint, one by one in the order of their manifests, and
//! collects their problems and query traces.
//!
//! The rules are a tree of *assets*. A *manifest* lists entries and other manifests. An *entry* has
//! an optional *test*, made of `ASK` queries, and a list of assets for each result. An *action* has
//! the updates that write to the index, and may have *fallback* actions for when the endpoint fails
//! it.

use super::action_context::action_context;
use super::chains::{ChainLimiter, OutputLimit};
use super::functions;
use super::prefetch::Prefetcher;
use super::summary::{Problem, RunProblem};
use super::test_result::TestResult;
use super::trace::{self, Trace, Traces};
use crate::federation::{self, ExecutionContext, Fault, FaultKind, Party, StatementOutcome};
use crate::http::without_secrets;
use crate::manifest::vocabulary::QD;
use crate::manifest::{Action, AssetId, Plan, Role, Test};
use crate::source::{Failure, FailureKind};
use crate::store::Store;
use crate::system::fingerprint;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use std::sync::Arc;

/// Where the trace of each query is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TraceMode {
    Off,
    /// In a list, which is written with the index.
    OutputOnly,
    /// In the store at once, because a rule queries the traces.
    InStore,
}

/// The state of one phase's rules for one endpoint.
pub(super) struct RuleRunner {
    plan: Arc<Plan>,
    context: ExecutionContext,
    trace_mode: TraceMode,
    /// `None` in the pre and the post phase, which have no source.
    prefetcher: Option<Prefetcher>,
    /// For each asset, whether it has started. No asset runs twice.
    has_run: Vec<bool>,
    /// The assets that manifests have asked to run at the end of the phase.
    deferred: Vec<AssetId>,
    actions_run: usize,
    /// How many queries in a row have exceeded the limits of local evaluation.
    consecutive_runaways: u32,
    /// Stops chains of actions whose output keeps multiplying. `None` if they are unlimited.
    chains: Option<ChainLimiter>,
    /// The running action is a fallback for another one.
    is_in_fallback: bool,
    /// The store that the rules read and write.
    pub store: Arc<Store>,
    /// The problems that count against the endpoint.
    pub problems: Vec<Problem>,
    /// The problems of the run as a whole, such as a broken rule or a third party that fails.
    pub run_problems: Vec<RunProblem>,
    pub traces: Traces,
    /// The dumps that the rules run on, for `qd:dump()`.
    pub dump_urls: Vec<String>,
}

impl RuleRunner {
    pub fn new(
        plan: Arc<Plan>,
        context: ExecutionContext,
        store: Arc<Store>,
        trace_mode: TraceMode,
        chains: Option<ChainLimiter>,
    ) -> Self {
        Self {
            prefetcher: context
                .indexed_source
                .is_some()
                .then(|| Prefetcher::new(plan.clone(), context.clone())),
            has_run: vec![false; plan.assets.len()],
            deferred: Vec::new(),
            actions_run: 0,
            consecutive_runaways: 0,
            chains,
            is_in_fallback: false,
            traces: Traces {
                plan: plan.clone(),
                endpoint: context.endpoint.clone(),
                list: Vec::new(),
                are_read_by_rules: trace_mode == TraceMode::InStore,
            },
            plan,
            context,
            trace_mode,
            store,
            problems: Vec::new(),
            run_problems: Vec::new(),
            dump_urls: Vec::new(),
        }
    }

    /// Runs the assets `roots`, and then those that their manifests defer to the end.
    pub async fn run_roots(&mut self, roots: &[AssetId]) {
        self.run(roots, None).await;
        while !self.deferred.is_empty() {
            let deferred = std::mem::take(&mut self.deferred);
            self.run(&deferred, None).await;
        }
    }

    /// Runs those of `assets` that have not run yet. Their traces name `entry` as the test.
    fn run<'a>(&'a mut self, assets: &'a [AssetId], entry: Option<AssetId>) -> BoxFuture<'a, ()> {
        async move {
            if let Some(prefetcher) = &mut self.prefetcher {
                prefetcher.start(assets);
            }
            for &id in assets {
                if !std::mem::replace(&mut self.has_run[id], true) {
                    self.run_asset(id, entry).await;
                }
            }
        }
        .boxed()
    }

    /// Runs the assets that `id` requires, and then `id` itself.
    async fn run_asset(&mut self, id: AssetId, entry: Option<AssetId>) {
        let plan = self.plan.clone();
        let asset = &plan.assets[id];
        self.run(&asset.required, entry).await;
        match &asset.role {
            Role::Manifest { entries, includes, finally, .. } => {
                self.deferred.extend(finally);
                self.run(entries, None).await;
                self.run(includes, None).await;
            }
            Role::Entry { test, on_success, on_failure } => {
                let result = match test {
                    Some(test) => self.run_test(id, test).await,
                    None => TestResult::Passed,
                };
                match result {
                    TestResult::Passed => self.run(on_success, Some(id)).await,
                    TestResult::Failed => self.run(on_failure, Some(id)).await,
                    TestResult::Unknown => {}
                }
            }
            Role::Action(action) => self.run_action(id, action, entry.unwrap_or(id)).await,
            Role::Broken => {}
        }
    }

    /// Runs the queries of `test` until one passes. If none does, their faults are reported.
    async fn run_test(&mut self, id: AssetId, test: &Test) -> TestResult {
        let mut result = TestResult::Failed;
        let mut faults = Vec::new();
        for query_index in 0..test.queries.len() {
            let outcome = self.execute((id, query_index), id, self.context.clone()).await;
            result = result.max(TestResult::of(&outcome));
            if result == TestResult::Passed {
                break;
            }
            faults.extend(outcome.faults);
        }
        // That a service does not support a query answers the test, and is not a problem.
        let is_negative_answer =
            |fault: &Fault| fault.kind == FailureKind::Unsupported && fault.party != Party::Rule;
        if result != TestResult::Passed {
            faults
                .into_iter()
                .filter(|fault| !is_negative_answer(fault))
                .for_each(|fault| self.report(id, fault));
        }
        if test.is_check && result == TestResult::Failed {
            let title = self.plan.assets[id].title.as_deref().unwrap_or("figures agree");
            let failure =
                Failure::new(FailureKind::Inconsistent, format!("this check failed: {title}"));
            self.report(id, Fault::new(Party::IndexedSource, failure));
        }
        result
    }

    /// Runs `action`. If the endpoint fails it, its fallback runs, and a fallback that succeeds
    /// cancels the endpoint's faults.
    async fn run_action(&mut self, id: AssetId, action: &Action, entry: AssetId) {
        self.actions_run += 1;
        let mut faults = self.run_updates(id, action, entry).await;
        if faults.iter().any(|fault| fault.party == Party::IndexedSource)
            && !action.fallback.is_empty()
            && !self.is_given_up()
        {
            let actions_before = self.actions_run;
            let problems_before = self.problems.len();
            let was_in_fallback = std::mem::replace(&mut self.is_in_fallback, true);
            self.run(&action.fallback, Some(entry)).await;
            self.is_in_fallback = was_in_fallback;
            if self.actions_run > actions_before
                && self.problems.len() == problems_before
                && !self.is_given_up()
            {
                faults.retain(|fault| fault.party != Party::IndexedSource);
            }
        }
        faults.into_iter().for_each(|fault| self.report(id, fault));
    }

    /// The limiter that applies to the running action, if any. A fallback is no part of a chain.
    fn chains(&mut self) -> Option<&mut ChainLimiter> {
        self.chains.as_mut().filter(|_| !self.is_in_fallback)
    }

    /// Runs the updates of `action` within the limit on its chain, and returns their faults.
    async fn run_updates(&mut self, id: AssetId, action: &Action, entry: AssetId) -> Vec<Fault> {
        let limit = self.chains().map_or(OutputLimit::Unlimited, |chains| chains.limit_for(action));
        let mut faults = Vec::new();
        let mut context = action_context(action, &self.context);
        let quads_before = self.store.len();
        match limit {
            OutputLimit::Blocked { previous } => {
                self.end_chain(action, previous);
                return faults;
            }
            OutputLimit::Solutions { max, .. } => context.max_solutions = Some(max),
            OutputLimit::Unlimited => {}
        }
        for query_index in 0..action.updates.len() {
            faults.extend(self.execute((id, query_index), entry, context.clone()).await.faults);
        }
        let is_runaway = |fault: &Fault| fault.kind == FaultKind::Runaway;
        let written = self.store.len().saturating_sub(quads_before);
        if let OutputLimit::Solutions { previous, .. } = limit
            && faults.iter().any(is_runaway)
        {
            faults.retain(|fault| !is_runaway(fault));
            self.end_chain(action, previous);
        } else if let Some(chains) = self.chains() {
            chains.record(id, action, written);
        }
        faults
    }

    /// Stops the chain that `action` would continue, and reports a problem for `previous`, the
    /// chain's last action.
    fn end_chain(&mut self, action: &Action, previous: AssetId) {
        if let Some(chains) = self.chains() {
            chains.end_series(action);
        }
        let message = "this rule ends a chain whose output keeps multiplying, and those that would go on with it wrote nothing (`unlimitedChains`)";
        self.report(previous, Fault::of_rule(FaultKind::Runaway, message));
    }

    /// Executes one query of the test or action `id`, and records its trace.
    async fn execute(
        &mut self,
        (id, query_index): (AssetId, usize),
        entry: AssetId,
        mut context: ExecutionContext,
    ) -> StatementOutcome {
        let plan = self.plan.clone();
        let asset = &plan.assets[id];
        let started = trace::now();
        let statement = &asset.queries()[query_index].statement;
        if let Some(prefetcher) = &self.prefetcher {
            prefetcher.skip(id);
        }
        context.blank_node_scope ^=
            fingerprint(&[context.endpoint.as_str(), &asset.iri, &format!("{id} {query_index}")]);
        // Rules that exceed the budget come in series, each a little larger than the last, so each
        // one in a row halves the time for the next, down to an eighth.
        context.budget.time /= 1 << self.consecutive_runaways.min(3);
        if statement.text.contains(QD) {
            let source = context.indexed_source.as_ref().map(|(_, source)| &**source);
            // The functions that the context already has come last, and so take precedence.
            context.functions.splice(
                ..0,
                functions::current(
                    &plan,
                    source,
                    &self.problems,
                    &self.run_problems,
                    &self.dump_urls,
                )
                .await,
            );
        }
        let mut outcome = match asset.role {
            Role::Action(_) => {
                federation::run_action(statement, &mut self.store, &context).boxed().await
            }
            _ => federation::run_test(statement, &mut self.store, &context).boxed().await,
        };
        let hit_limit = outcome.faults.iter().any(|fault| fault.kind == FaultKind::Runaway);
        self.consecutive_runaways = if hit_limit { self.consecutive_runaways + 1 } else { 0 };
        for notice in std::mem::take(&mut outcome.warnings) {
            if notice.kind != FailureKind::Unsupported {
                self.report(id, notice);
            }
        }
        if self.trace_mode != TraceMode::Off {
            let faults = without_secrets(&outcome.faults.iter().join("; "));
            let failure_reason = if outcome.is_false_ask {
                Some("false".into())
            } else {
                (!faults.is_empty()).then_some(faults)
            };
            self.traces.list.push(Trace {
                entry,
                query: (id, query_index),
                started,
                ended: trace::now(),
                failure_reason,
            });
        }
        if self.trace_mode == TraceMode::InStore {
            Arc::make_mut(&mut self.store).insert(self.traces.quads());
            self.traces.list.clear();
        }
        outcome
    }

    /// Whether the endpoint has been given up, so that every further query fails at once.
    fn is_given_up(&self) -> bool {
        self.context.indexed_source.as_ref().is_some_and(|(_, source)| source.is_given_up())
    }

    /// Records a fault of the rule `id`, as a problem of the endpoint or of the run as a whole.
    fn report(&mut self, id: AssetId, Fault { party, kind, message }: Fault) {
        let rule = &self.plan.assets[id].iri;
        let mut problem = Problem::new(rule, kind, &message);
        let is_endpoint_problem = match &party {
            Party::IndexedSource => true,
            // These faults of a rule depend on this endpoint's data, and affect this endpoint
            // alone.
            Party::Rule => kind == FaultKind::Runaway || kind == FailureKind::BadTerm,
            Party::Third(_) => false,
        };
        if is_endpoint_problem && self.context.indexed_source.is_some() {
            // Once the endpoint is given up, every rule fails for the same reason.
            let is_repeat = |known: &Problem| {
                known.message == problem.message && (self.is_given_up() || known.rule == *rule)
            };
            if !self.problems.iter().any(is_repeat) {
                self.problems.push(problem);
            }
            return;
        }
        let key = match party {
            Party::Third(iri) if kind == FailureKind::File => iri,
            Party::Third(iri) => {
                problem.message = without_secrets(&format!("{iri}: {}", problem.message));
                iri
            }
            _ => format!("{rule} {kind}"),
        };
        self.run_problems.push(RunProblem { key: without_secrets(&key), problem });
    }
}
