//! Sends the requests that one endpoint's rules are sure to need, before those rules' turn comes.
//!
//! The rules run one by one, which would leave the endpoint idle between requests. Prefetching
//! writes nothing to the index. Its responses wait in the journal, the file that records every
//! response, so the result is the same as without it. An *asset* is a manifest, a manifest's entry
//! or an action.

use super::action_context::action_context;
use super::test_result::TestResult;
use crate::federation::{self, ExecutionContext};
use crate::manifest::{AssetId, Plan, Role, Test};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// The rules of one endpoint that are prefetched at once: enough to keep its host's connections
/// busy.
const MAX_CONCURRENT_RULES: usize = 12;

/// Prefetches for the rules of one endpoint, in background tasks.
pub(super) struct Prefetcher {
    queue: Arc<PrefetchQueue>,
    /// Dropping the set aborts the tasks.
    tasks: JoinSet<()>,
}

/// The state that the background tasks share.
struct PrefetchQueue {
    plan: Arc<Plan>,
    context: ExecutionContext,
    /// For each asset, whether prefetching or the rule runner has already taken it on.
    claimed: Vec<AtomicBool>,
    permits: Semaphore,
}

impl Prefetcher {
    pub fn new(plan: Arc<Plan>, context: ExecutionContext) -> Self {
        let claimed = plan.assets.iter().map(|_| AtomicBool::new(false)).collect();
        let permits = Semaphore::new(MAX_CONCURRENT_RULES);
        Self {
            queue: Arc::new(PrefetchQueue { plan, context, claimed, permits }),
            tasks: JoinSet::new(),
        }
    }

    /// Starts to prefetch for `assets`, which are sure to run.
    pub fn start(&mut self, assets: &[AssetId]) {
        if assets.iter().any(|&id| !self.queue.claimed[id].load(Ordering::Relaxed)) {
            let (queue, assets) = (self.queue.clone(), assets.to_vec());
            while self.tasks.try_join_next().is_some() {}
            self.tasks.spawn(async move { queue.prefetch_all(&assets).await });
        }
    }

    /// Stops `asset` from being prefetched, because the rule runner has reached it.
    pub fn skip(&self, asset: AssetId) {
        if !matches!(self.queue.plan.assets[asset].role, Role::Manifest { .. }) {
            self.queue.claimed[asset].store(true, Ordering::Relaxed);
        }
    }
}

impl PrefetchQueue {
    /// Prefetches for `assets` and all that is sure to follow from them.
    fn prefetch_all<'a>(&'a self, assets: &[AssetId]) -> futures::future::BoxFuture<'a, ()> {
        let mut certain = Vec::new();
        self.claim_certain(assets, &mut certain);
        Box::pin(async move {
            futures::future::join_all(certain.into_iter().map(|id| self.prefetch_asset(id))).await;
        })
    }

    /// Adds to `certain` the unclaimed tests and actions that have a `SERVICE`, and follow from
    /// `assets` with no test in between.
    fn claim_certain(&self, assets: &[AssetId], certain: &mut Vec<AssetId>) {
        for &id in assets {
            if self.claimed[id].swap(true, Ordering::Relaxed) {
                continue;
            }
            let asset = &self.plan.assets[id];
            self.claim_certain(&asset.required, certain);
            match &asset.role {
                Role::Manifest { entries, includes, .. } => {
                    self.claim_certain(&[&entries[..], includes].concat(), certain)
                }
                Role::Entry { test: None, on_success, .. } => {
                    self.claim_certain(on_success, certain)
                }
                _ if asset.queries().iter().any(|query| !query.statement.services.is_empty()) => {
                    certain.push(id)
                }
                _ => {}
            }
        }
    }

    /// Sends the requests of an action. For a test, goes on with the branch that its result
    /// selects.
    async fn prefetch_asset(&self, id: AssetId) {
        let permit = self.permits.acquire().await;
        match &self.plan.assets[id].role {
            Role::Entry { test: Some(test), on_success, on_failure } => {
                let result = Box::pin(self.predict(test)).await;
                drop(permit);
                match result {
                    Some(TestResult::Passed) => self.prefetch_all(on_success).await,
                    Some(TestResult::Failed) => self.prefetch_all(on_failure).await,
                    _ => {}
                }
            }
            Role::Action(action) => {
                let context = action_context(action, &self.context);
                for query in &action.updates {
                    Box::pin(federation::prefetch(&query.statement, &context)).await;
                }
            }
            _ => {}
        }
    }

    /// The result that `test` will have, or `None` if that depends on the index.
    async fn predict(&self, test: &Test) -> Option<TestResult> {
        let mut result = TestResult::Failed;
        for query in &test.queries {
            result = result.max(TestResult::of(
                &federation::run_test_without_index(&query.statement, &self.context).await?,
            ));
            if result == TestResult::Passed {
                break;
            }
        }
        Some(result)
    }
}
