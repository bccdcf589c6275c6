//! Runs one phase's rules for one endpoint, one by one in list order.

use super::chains::{Allowance, Chains};
use super::functions;
use super::prefetch::Prefetcher;
use super::summary::Problem;
use super::trace::{self, Trace, Traces};
use crate::federation::{self, Context, Fault, FaultKind, Outcome, Party};
use crate::http::without_secrets;
use crate::manifest::vocabulary::QD;
use crate::manifest::{Action, AssetId, Plan, Role, Test};
use crate::source::{Failure, FailureKind};
use crate::store::Store;
use crate::system::fingerprint;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::sync::Arc;

/// What a test's query came to. The greatest of a test's decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Decision {
    /// It is false, the endpoint does not support it, or a third party does not answer.
    Failed,
    /// There is no whole answer, so neither list runs.
    Unknown,
    Passed,
}

impl Decision {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome.faults.first() {
            None if outcome.is_false => Self::Failed,
            None => Self::Passed,
            Some(Fault { party: Party::Third(_), kind, .. })
                if *kind != FailureKind::NotRecorded =>
            {
                Self::Failed
            }
            Some(Fault { party: Party::Own, kind, .. }) if *kind == FailureKind::Unsupported => {
                Self::Failed
            }
            Some(_) => Self::Unknown,
        }
    }
}

pub(super) fn context_for(action: &Action, context: &Context) -> Context {
    let without_login = |endpoint: &NamedNode| {
        let mut url = endpoint.as_str().parse().ok()?;
        context.sources.client.take_login(&mut url).then(|| NamedNode::new_unchecked(url))
    };
    let endpoint =
        action.endpoint.as_ref().map(|given| without_login(given).unwrap_or(given.clone()));
    Context {
        endpoint: endpoint.unwrap_or(context.endpoint.clone()),
        timeout: action.timeout,
        page_size: action.page_size,
        batch_size: action.batch_size.or(context.batch_size),
        ..context.clone()
    }
}

/// Where traces go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tracing {
    Off,
    /// Into a list, for the output.
    Apart,
    /// Into the store at once, because a rule reads them.
    InStore,
}

/// A problem of the run as a whole, and what makes it the same as another.
pub(super) type Shared = (String, Problem);

pub(super) struct Walk {
    plan: Arc<Plan>,
    context: Context,
    tracing: Tracing,
    prefetcher: Option<Prefetcher>,
    done: Vec<bool>,
    /// What the manifests that have run leave to the end.
    finally: Vec<AssetId>,
    actions_run: usize,
    /// How many queries in a row have run away.
    runaways: u32,
    /// `None` if they have no limit.
    chains: Option<Chains>,
    /// An action that is running stands in for another, and so goes on with no chain.
    is_in_fallback: bool,
    pub store: Arc<Store>,
    /// The endpoint's own.
    pub problems: Vec<Problem>,
    pub shared: Vec<Shared>,
    pub traces: Traces,
    /// The dumps that it runs on.
    pub dump: Vec<String>,
}

impl Walk {
    pub fn new(
        plan: Arc<Plan>,
        context: Context,
        store: Arc<Store>,
        tracing: Tracing,
        chains: Option<Chains>,
    ) -> Self {
        let is_remote = context.own.as_ref().is_some_and(|(_, source)| !source.is_local());
        Self {
            prefetcher: is_remote.then(|| Prefetcher::new(plan.clone(), context.clone())),
            done: vec![false; plan.assets.len()],
            finally: Vec::new(),
            actions_run: 0,
            runaways: 0,
            chains,
            is_in_fallback: false,
            traces: Traces {
                plan: plan.clone(),
                endpoint: context.endpoint.clone(),
                list: Vec::new(),
                are_read_by_rules: tracing == Tracing::InStore,
            },
            plan,
            context,
            tracing,
            store,
            problems: Vec::new(),
            shared: Vec::new(),
            dump: Vec::new(),
        }
    }

    /// Runs `roots`, and then what their manifests leave to the end.
    pub async fn run_roots(&mut self, roots: &[AssetId]) {
        self.run(roots, None).await;
        while !self.finally.is_empty() {
            let last = std::mem::take(&mut self.finally);
            self.run(&last, None).await;
        }
    }

    /// Runs `assets`, which belong to `entry`.
    fn run<'a>(&'a mut self, assets: &'a [AssetId], entry: Option<AssetId>) -> BoxFuture<'a, ()> {
        async move {
            if let Some(prefetcher) = &mut self.prefetcher {
                prefetcher.explore(assets);
            }
            for &id in assets {
                if !std::mem::replace(&mut self.done[id], true) {
                    self.asset(id, entry).await;
                }
            }
        }
        .boxed()
    }

    async fn asset(&mut self, id: AssetId, entry: Option<AssetId>) {
        let plan = self.plan.clone();
        let asset = &plan.assets[id];
        self.run(&asset.required, entry).await;
        match &asset.role {
            Role::Manifest { entries, includes, finally, .. } => {
                self.finally.extend(finally);
                self.run(entries, None).await;
                self.run(includes, None).await;
            }
            Role::Entry { test, on_success, on_failure } => {
                let decision = match test {
                    Some(test) => self.test(id, test).await,
                    None => Decision::Passed,
                };
                match decision {
                    Decision::Passed => self.run(on_success, Some(id)).await,
                    Decision::Failed => self.run(on_failure, Some(id)).await,
                    Decision::Unknown => {}
                }
            }
            Role::Action(action) => self.action(id, action, entry.unwrap_or(id)).await,
            Role::Broken => {}
        }
    }

    async fn test(&mut self, id: AssetId, test: &Test) -> Decision {
        let (mut decision, mut faults) = (Decision::Failed, Vec::new());
        for number in 0..test.queries.len() {
            let outcome = self.execute((id, number), id, self.context.clone()).await;
            decision = decision.max(Decision::of(&outcome));
            if decision == Decision::Passed {
                break;
            }
            faults.extend(outcome.faults);
        }
        let is_finding =
            |fault: &Fault| fault.kind == FailureKind::Unsupported && fault.party != Party::Rule;
        if decision != Decision::Passed {
            faults
                .into_iter()
                .filter(|fault| !is_finding(fault))
                .for_each(|fault| self.report(id, fault));
        }
        if test.is_check && decision == Decision::Failed {
            let title = self.plan.assets[id].title.as_deref().unwrap_or("figures agree");
            let failure =
                Failure::new(FailureKind::Inconsistent, format!("this check failed: {title}"));
            self.report(id, Fault::new(Party::Own, failure));
        }
        decision
    }

    async fn action(&mut self, id: AssetId, action: &Action, entry: AssetId) {
        self.actions_run += 1;
        let mut faults = self.updates(id, action, entry).await;
        if faults.iter().any(|fault| fault.party == Party::Own)
            && !action.fallback.is_empty()
            && !self.is_given_up()
        {
            let (actions, problems) = (self.actions_run, self.problems.len());
            let was_in_fallback = std::mem::replace(&mut self.is_in_fallback, true);
            self.run(&action.fallback, Some(entry)).await;
            self.is_in_fallback = was_in_fallback;
            if self.actions_run > actions && self.problems.len() == problems && !self.is_given_up()
            {
                faults.retain(|fault| fault.party != Party::Own);
            }
        }
        faults.into_iter().for_each(|fault| self.report(id, fault));
    }

    /// What limits the action that is running. A fallback is no part of a chain.
    fn chains(&mut self) -> Option<&mut Chains> {
        self.chains.as_mut().filter(|_| !self.is_in_fallback)
    }

    /// Runs the updates of `action`, as far as its chain may go on.
    async fn updates(&mut self, id: AssetId, action: &Action, entry: AssetId) -> Vec<Fault> {
        let allowance = self.chains().map_or(Allowance::Any, |chains| chains.allowance(action));
        let (mut faults, mut context, quads) =
            (Vec::new(), context_for(action, &self.context), self.store.len());
        match allowance {
            Allowance::Nothing(last) => {
                self.end_chain(action, last);
                return faults;
            }
            Allowance::Solutions(most, _) => context.max_solutions = Some(most),
            Allowance::Any => {}
        }
        for number in 0..action.updates.len() {
            faults.extend(self.execute((id, number), entry, context.clone()).await.faults);
        }
        let is_runaway = |fault: &Fault| fault.kind == FaultKind::Runaway;
        let written = self.store.len().saturating_sub(quads);
        if let Allowance::Solutions(_, last) = allowance
            && faults.iter().any(is_runaway)
        {
            faults.retain(|fault| !is_runaway(fault));
            self.end_chain(action, last);
        } else if let Some(chains) = self.chains() {
            chains.note(id, action, written);
        }
        faults
    }

    /// Stops the chain that `action` would go on with, and reports that of its `last` rule.
    fn end_chain(&mut self, action: &Action, last: AssetId) {
        if let Some(chains) = self.chains() {
            chains.end(action);
        }
        let message = "this rule ends a chain whose output keeps multiplying, and those that would go on with it wrote nothing (`unlimitedChains`)";
        self.report(last, Fault::of_rule(FaultKind::Runaway, message));
    }

    async fn execute(
        &mut self,
        (id, number): (AssetId, usize),
        entry: AssetId,
        mut context: Context,
    ) -> Outcome {
        let plan = self.plan.clone();
        let (asset, started) = (&plan.assets[id], trace::now());
        let statement = &asset.queries()[number].statement;
        if let Some(prefetcher) = &self.prefetcher {
            prefetcher.leave(id);
        }
        context.scope ^=
            fingerprint(&[context.endpoint.as_str(), &asset.iri, &format!("{id} {number}")]);
        // Such rules come in series, each a little larger than the last.
        context.budget.time /= 1 << self.runaways.min(3);
        if statement.text.contains(QD) {
            let source = context.own.as_ref().map(|(_, source)| &**source);
            // Those that the context already has come last, and so they win.
            context.functions.splice(
                ..0,
                functions::current(&plan, source, &self.problems, &self.shared, &self.dump).await,
            );
        }
        let mut outcome = match asset.role {
            Role::Action(_) => {
                federation::update(statement, &mut self.store, &context).boxed().await
            }
            _ => federation::test(statement, &mut self.store, &context).boxed().await,
        };
        let ran_away = outcome.faults.iter().any(|fault| fault.kind == FaultKind::Runaway);
        self.runaways = if ran_away { self.runaways + 1 } else { 0 };
        for notice in std::mem::take(&mut outcome.notices) {
            if notice.kind != FailureKind::Unsupported {
                self.report(id, notice);
            }
        }
        if self.tracing != Tracing::Off {
            let faults = without_secrets(&outcome.faults.iter().join("; "));
            let info = if outcome.is_false {
                Some("false".into())
            } else {
                (!faults.is_empty()).then_some(faults)
            };
            self.traces.list.push(Trace {
                entry,
                query: (id, number),
                started,
                ended: trace::now(),
                info,
            });
        }
        if self.tracing == Tracing::InStore {
            Arc::make_mut(&mut self.store).insert(self.traces.quads());
            self.traces.list.clear();
        }
        outcome
    }

    fn is_given_up(&self) -> bool {
        self.context.own.as_ref().is_some_and(|(_, source)| source.is_given_up())
    }

    fn report(&mut self, id: AssetId, Fault { party, kind, message }: Fault) {
        let rule = &self.plan.assets[id].iri;
        let mut problem = Problem::new(rule, kind, &message);
        let is_own = match &party {
            Party::Own => true,
            // What this endpoint's data made too much of is missing for this endpoint alone.
            Party::Rule => kind == FaultKind::Runaway || kind == FailureKind::BadTerm,
            Party::Third(_) => false,
        };
        if is_own && self.context.own.is_some() {
            // Once it is given up, every rule fails for the one reason.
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
        self.shared.push((without_secrets(&key), problem));
    }
}
