//! [`Endpoint`]: the state that is kept for one SPARQL endpoint during a run, and its time budget.
//! The other files of this module add the methods that send requests.

use super::latency::BaselineLatency;
use super::route::{Method, Route};
use super::scope::GraphCheck;
use crate::http::Caller;
use crate::source::failure::{Failure, FailureKind};
use crate::source::sources::Sources;
use crate::source::stats::SourceStats;
use oxigraph::model::{NamedNode, Term};
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout_at};
use url::Url;

/// A remote SPARQL endpoint, and what has been found out about it.
pub(in crate::source) struct Endpoint {
    pub sources: Arc<Sources>,
    pub url: Url,
    /// Counts and paces the requests to the endpoint.
    pub caller: Caller,
    /// The only graphs that queries see, unless this is empty.
    pub graphs: Vec<NamedNode>,
    /// How the server can be restricted to `graphs`. Set before the first query.
    pub(super) graph_check: OnceCell<Result<GraphCheck, Failure>>,
    /// When the time budget ends, and how long it was.
    deadline: Option<(Instant, Duration)>,
    /// The URL and the method by which the endpoint answers. Set before the first query.
    pub(super) route: OnceCell<Result<Route, Failure>>,
    /// The method for queries that are too long for a URL, once one has been sent.
    pub(super) long_query_method: OnceCell<Method>,
    /// One permit for each query in flight. Queries wait here and not in the HTTP client's queue
    /// for the host, where they could no longer be cancelled.
    pub(super) slots: Semaphore,
    /// The number of permits in `slots`.
    pub(super) slot_count: u32,
    /// After a time-out, the number of quick responses that it still takes until queries run
    /// concurrently again.
    pub(super) quick_responses_needed: AtomicU32,
    /// The number of queries in a row that failed in a way that a dead server would explain.
    pub(super) consecutive_failures: tokio::sync::Mutex<u32>,
    /// The failure that every further query gets, once the endpoint is dead or out of time.
    pub(super) given_up: OnceLock<Failure>,
    observations: Mutex<Observations>,
}

/// The facts that an endpoint's responses have shown so far.
#[derive(Default)]
pub(super) struct Observations {
    /// The most rows in one response, for each attempt of the run. A resumed run is a new attempt.
    pub most_rows: HashMap<u32, usize>,
    /// The number of rows at which a response was seen to be truncated.
    pub row_cap: Option<usize>,
    /// The number of repaired or ill-formed terms by query, so that a response that is read twice
    /// counts once.
    pub odd_terms: HashMap<u128, usize>,
    /// The terms that were repaired, in their repaired form.
    pub repaired: HashSet<Term>,
    pub baseline: BaselineLatency,
}

impl Endpoint {
    /// An endpoint whose time `budget`, if it has one, starts now.
    pub fn new(sources: Arc<Sources>, url: Url, caller: Caller, budget: Option<Duration>) -> Self {
        let slot_count = sources.client.max_in_flight(&url).min(1 << 16);
        Self {
            slots: Semaphore::new(slot_count),
            slot_count: slot_count as u32,
            quick_responses_needed: AtomicU32::new(0),
            observations: Mutex::new(Observations {
                most_rows: sources.journal.most_rows(url.as_str()),
                ..Observations::default()
            }),
            deadline: budget.map(|budget| (Instant::now() + budget, budget)),
            sources,
            url,
            caller,
            graphs: Vec::new(),
            graph_check: OnceCell::new(),
            route: OnceCell::new(),
            long_query_method: OnceCell::new(),
            consecutive_failures: tokio::sync::Mutex::new(0),
            given_up: OnceLock::new(),
        }
    }

    pub(super) fn observations(&self) -> MutexGuard<'_, Observations> {
        self.observations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The most rows that the endpoint has given in one response during `attempt`. Its row cap
    /// cannot have been lower then.
    pub fn most_rows(&self, attempt: u32) -> usize {
        self.observations().most_rows.get(&attempt).copied().unwrap_or_default()
    }

    pub fn set_row_cap(&self, rows: usize) {
        self.observations().row_cap = Some(rows);
    }

    pub fn facts(&self) -> SourceStats {
        let observations = self.observations();
        SourceStats {
            requests: self.caller.requests(),
            invalid_terms: observations.odd_terms.values().sum(),
            row_cap: observations.row_cap,
        }
    }

    /// Whether `term` is the repaired form of a term that the endpoint sent.
    pub fn has_repaired(&self, term: &Term) -> bool {
        self.observations().repaired.contains(term)
    }

    /// Whether the endpoint has failed for good, so that every further query fails at once.
    pub fn is_given_up(&self) -> bool {
        self.given_up.get().is_some()
            || matches!(self.route.get(), Some(Err(_)))
            || matches!(self.graph_check.get(), Some(Err(_)))
    }

    /// Runs `work` until the time budget ends. The endpoint is then given up.
    pub(super) async fn within_budget<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let Some((deadline, budget)) = self.deadline else {
            return work.await;
        };
        if Instant::now() < deadline
            && let Ok(outcome) = timeout_at(deadline, work).await
        {
            return outcome;
        }
        let message =
            format!("the endpoint's time budget of {budget:?} (`endpointBudget`) is used up");
        Err(self.given_up.get_or_init(|| Failure::new(FailureKind::Budget, message)).clone())
    }
}
