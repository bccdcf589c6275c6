//! Runs ahead of the walk, and sends the requests that are sure to be needed.
//!
//! It writes nothing. Its answers wait in the journal, so the result is that of running the
//! rules one by one.

use super::walk::{Decision, context_for};
use crate::federation::{self, Context};
use crate::manifest::{AssetId, Plan, Role, Test};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// Rules of one endpoint that are scouted at once: enough to keep its host's slots full.
const AHEAD: usize = 12;

pub(super) struct Prefetcher {
    shared: Arc<Shared>,
    /// Dropping them stops them.
    tasks: JoinSet<()>,
}

struct Shared {
    plan: Arc<Plan>,
    context: Context,
    /// The assets that a prefetcher or the walk has taken on.
    taken: Vec<AtomicBool>,
    slots: Semaphore,
}

impl Prefetcher {
    pub fn new(plan: Arc<Plan>, context: Context) -> Self {
        let taken = plan.assets.iter().map(|_| AtomicBool::new(false)).collect();
        let slots = Semaphore::new(AHEAD);
        Self { shared: Arc::new(Shared { plan, context, taken, slots }), tasks: JoinSet::new() }
    }

    /// `assets` are sure to run.
    pub fn explore(&mut self, assets: &[AssetId]) {
        if assets.iter().any(|&id| !self.shared.taken[id].load(Ordering::Relaxed)) {
            let (shared, assets) = (self.shared.clone(), assets.to_vec());
            while self.tasks.try_join_next().is_some() {}
            self.tasks.spawn(async move { shared.explore(&assets).await });
        }
    }

    /// The walk has come to `asset`, so there is no running ahead of it.
    pub fn leave(&self, asset: AssetId) {
        if !matches!(self.shared.plan.assets[asset].role, Role::Manifest { .. }) {
            self.shared.taken[asset].store(true, Ordering::Relaxed);
        }
    }
}

impl Shared {
    fn explore<'a>(&'a self, assets: &[AssetId]) -> futures::future::BoxFuture<'a, ()> {
        let mut sure = Vec::new();
        self.collect(assets, &mut sure);
        Box::pin(async move {
            futures::future::join_all(sure.into_iter().map(|id| self.prefetcher(id))).await;
        })
    }

    /// Finds the tests and actions with a `SERVICE` that follow from `assets` with no test between.
    fn collect(&self, assets: &[AssetId], sure: &mut Vec<AssetId>) {
        for &id in assets {
            if self.taken[id].swap(true, Ordering::Relaxed) {
                continue;
            }
            let asset = &self.plan.assets[id];
            self.collect(&asset.required, sure);
            match &asset.role {
                Role::Manifest { entries, includes, .. } => {
                    self.collect(&[&entries[..], includes].concat(), sure)
                }
                Role::Entry { test: None, on_success, .. } => self.collect(on_success, sure),
                _ if asset.queries().iter().any(|query| !query.statement.services.is_empty()) => {
                    sure.push(id)
                }
                _ => {}
            }
        }
    }

    async fn prefetcher(&self, id: AssetId) {
        let slot = self.slots.acquire().await;
        match &self.plan.assets[id].role {
            Role::Entry { test: Some(test), on_success, on_failure } => {
                let decision = Box::pin(self.foresee(test)).await;
                drop(slot);
                match decision {
                    Some(Decision::Passed) => self.explore(on_success).await,
                    Some(Decision::Failed) => self.explore(on_failure).await,
                    _ => {}
                }
            }
            Role::Action(action) => {
                let context = context_for(action, &self.context);
                for query in &action.updates {
                    Box::pin(federation::prefetch(&query.statement, &context)).await;
                }
            }
            _ => {}
        }
    }

    async fn foresee(&self, test: &Test) -> Option<Decision> {
        let mut decision = Decision::Failed;
        for query in &test.queries {
            decision = decision
                .max(Decision::of(&federation::foresee(&query.statement, &self.context).await?));
            if decision == Decision::Passed {
                break;
            }
        }
        Some(decision)
    }
}
