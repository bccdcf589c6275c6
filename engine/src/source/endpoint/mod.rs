//! One SPARQL endpoint: single answers from it, and whether it is still alive.

mod make;
mod pace;
mod probe;
mod route;
mod scope;

pub use probe::Probe;
pub use route::without_query;
pub use scope::{graphs_in, with_graphs, without_graphs};

use super::failure::{Failure, FailureKind};
use super::record::{Note, Record};
use super::results::{self, Results};
use super::{Facts, Sources, refusal};
use crate::http::{Caller, Response};
use crate::rdf::Rows;
use crate::system::fingerprint;
use oxigraph::model::{NamedNode, Term};
use route::{Method, Route, may_be_the_method, request};
use scope::{Checked, Scope};
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use tokio::sync::{AcquireError, OnceCell, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};
use url::{Url, form_urlencoded};

/// A query whose URL would be longer than this is sent by POST, if the endpoint takes that.
const MAX_URL: usize = 2000;
/// After this many failed queries in a row, a trivial one checks that the endpoint is alive.
const STRIKES: u32 = 2;
/// After a time-out, queries go one at a time until this many have been answered quickly.
const STRAIN: u32 = 16;
const QUICK: Duration = Duration::from_millis(250);

/// One response's rows, which a row cap may have cut.
pub(super) struct Answer {
    pub rows: Rows,
    /// The server said that it may have more.
    pub maybe_more: bool,
    /// It took so long that the server may have ended it without a word.
    pub may_be_cut: bool,
    /// At the run, in which it came.
    pub attempt: u32,
}

pub(super) struct Endpoint {
    pub sources: Arc<Sources>,
    pub url: Url,
    pub caller: Caller,
    /// If there are any, every query sees only these.
    pub graphs: Vec<NamedNode>,
    checked: OnceCell<Result<Checked, Failure>>,
    deadline: Option<(Instant, Duration)>,
    route: OnceCell<Result<Route, Failure>>,
    /// The method for long queries, once one has been sent.
    long_method: OnceCell<Method>,
    /// Queries wait here and not at the host's gate, where they could no longer be called off.
    slots: Semaphore,
    width: u32,
    /// How many more quick answers it takes until queries go side by side again.
    strain: AtomicU32,
    strikes: tokio::sync::Mutex<u32>,
    given_up: OnceLock<Failure>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    /// For each attempt.
    most_rows: HashMap<u32, usize>,
    row_cap: Option<usize>,
    /// By query, so that an answer that is read twice counts once.
    odd_terms: HashMap<u128, usize>,
    mended: HashSet<Term>,
    pace: pace::Pace,
}

impl Endpoint {
    pub fn new(sources: Arc<Sources>, url: Url, caller: Caller, budget: Option<Duration>) -> Self {
        let width = sources.client.in_flight(&url).min(1 << 16);
        Self {
            slots: Semaphore::new(width),
            width: width as u32,
            strain: AtomicU32::new(0),
            learnt: Mutex::new(Learnt {
                most_rows: sources.journal.most_rows(url.as_str()),
                ..Learnt::default()
            }),
            deadline: budget.map(|budget| (Instant::now() + budget, budget)),
            sources,
            url,
            caller,
            graphs: Vec::new(),
            checked: OnceCell::new(),
            route: OnceCell::new(),
            long_method: OnceCell::new(),
            strikes: tokio::sync::Mutex::new(0),
            given_up: OnceLock::new(),
        }
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The most rows that it has given in one answer. A row cap cannot have been lower then.
    pub fn most_rows(&self, attempt: u32) -> usize {
        self.learnt().most_rows.get(&attempt).copied().unwrap_or_default()
    }

    pub fn note_row_cap(&self, rows: usize) {
        self.learnt().row_cap = Some(rows);
    }

    pub fn facts(&self) -> Facts {
        let learnt = self.learnt();
        Facts {
            requests: self.caller.requests(),
            odd_terms: learnt.odd_terms.values().sum(),
            row_cap: learnt.row_cap,
        }
    }

    pub fn has_repaired(&self, term: &Term) -> bool {
        self.learnt().mended.contains(term)
    }

    pub fn is_given_up(&self) -> bool {
        self.given_up.get().is_some()
            || matches!(self.route.get(), Some(Err(_)))
            || matches!(self.checked.get(), Some(Err(_)))
    }

    pub async fn server(&self) -> Result<Option<String>, Failure> {
        let route = Box::pin(self.route(None)).await?;
        self.scope().await?;
        Ok(route.server.clone())
    }

    /// The endpoint's answer to `query`, from the journal if it is there. If it `may_be_refused`,
    /// a refusal is an answer too, and a resumed run does not ask again.
    pub async fn ask(
        &self,
        query: &str,
        timeout: Option<Duration>,
        may_be_refused: bool,
    ) -> Result<Answer, Failure> {
        self.ask_in(self.scope().await?, query, timeout, may_be_refused).await
    }

    async fn ask_in(
        &self,
        scope: Scope<'_>,
        query: &str,
        timeout: Option<Duration>,
        may_be_refused: bool,
    ) -> Result<Answer, Failure> {
        let whole = Box::pin(self.route(timeout)).await?;
        let (route, query) =
            (&Route { url: scope.url(&whole.url), ..whole.clone() }, &scope.query(query));
        self.sources.client.share_login(&whole.url, &route.url);
        let key = fingerprint(&[scope.url(&self.url).as_str(), query]);
        let mut fresh = None;
        let fetch = async {
            let (record, results) =
                self.within_budget(Box::pin(self.fetch(route, query, timeout))).await?;
            fresh = Some(results);
            Ok(record)
        };
        let is_finding = |f: &Failure| {
            may_be_refused && (f.kind == FailureKind::Unsupported || f.sort_limit().is_some())
        };
        let record = self.sources.journal.once(key, fetch, is_finding).await?;
        let results = match fresh {
            Some(results) => results,
            None => sized(&record.body, || results::read(&record.body)).map_err(|_| {
                Failure::new(FailureKind::Malformed, "the recorded answer cannot be read")
            })?,
        };
        let mut learnt = self.learnt();
        let (attempt, maybe_more) = (record.note.attempt, record.note.maybe_more);
        let most = learnt.most_rows.entry(attempt).or_default();
        *most = results.rows.rows.len().max(*most);
        learnt.mended.extend(results.mended);
        if results.odd_terms > 0 {
            learnt.odd_terms.insert(key, results.odd_terms);
        }
        Ok(Answer { rows: results.rows, maybe_more, may_be_cut: record.note.may_be_cut, attempt })
    }

    async fn within_budget<T>(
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

    async fn fetch(
        &self,
        route: &Route,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        let _slots = self.take_slots().await;
        Box::pin(self.check_alive(route)).await?;
        let started = Instant::now();
        let length = route.url.as_str().len()
            + form_urlencoded::byte_serialize(query.as_bytes()).map(str::len).sum::<usize>();
        let outcome = if route.method == Method::Get && length > MAX_URL {
            Box::pin(self.send_long(route, query, timeout)).await
        } else {
            match Box::pin(self.send(route, route.method, query, timeout)).await {
                Err(failure) if failure.status == Some(414) && route.method == Method::Get => {
                    Box::pin(self.send_long(route, query, timeout)).await
                }
                outcome => outcome,
            }
        };
        match &outcome {
            Err(failure) if failure.kind == FailureKind::Timeout => {
                self.strain.store(STRAIN, Relaxed)
            }
            Ok(_) if started.elapsed() < QUICK => {
                _ = self.strain.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            }
            _ => {}
        }
        let is_strike = outcome.as_ref().is_err_and(|failure| match failure.kind {
            FailureKind::Unsupported | FailureKind::Incomplete => false,
            FailureKind::TooLarge => failure.status.is_none(),
            _ => true,
        });
        let mut strikes = self.strikes.lock().await;
        *strikes = if is_strike { *strikes + 1 } else { 0 };
        outcome
    }

    /// One slot; or all, so that a server that has run out of time has only one query to work on.
    async fn take_slots(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        let slot = self.slots.acquire().await?;
        if self.strain.load(Relaxed) == 0 {
            return Ok(slot);
        }
        drop(slot);
        self.slots.acquire_many(self.width).await
    }

    async fn check_alive(&self, route: &Route) -> Result<(), Failure> {
        let mut strikes = self.strikes.lock().await;
        if make::candid_make(route.server.as_deref()).is_none()
            && self.learnt().pace.wants_another()
        {
            // If it fails, the query that follows will show why.
            let _ = self.try_route(&route.url, route.method, &route.trivial, None).await;
        }
        if *strikes >= STRIKES && self.given_up.get().is_none() {
            match self.try_route(&route.url, route.method, &route.trivial, None).await {
                Ok(_) => *strikes = 0,
                Err(mut failure) => {
                    failure.message = format!("the endpoint stopped answering: {failure}");
                    // It says nothing about the queries that now fail without being sent.
                    if failure.kind == FailureKind::Unsupported {
                        failure.kind = FailureKind::HttpStatus;
                    }
                    let _ = self.given_up.set(failure);
                }
            }
        }
        self.given_up.get().cloned().map_or(Ok(()), Err)
    }

    /// Sends a query that is too long for a URL. The first such one finds out how.
    async fn send_long(
        &self,
        route: &Route,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        let mut first = None;
        let learn = async || {
            let outcome = self.send(route, Method::Form, query, timeout).await;
            let method = match &outcome {
                Err(failure) if failure.status == Some(405) => Method::Get,
                Err(failure) if may_be_the_method(failure) => self.method_for_post(route).await,
                _ => Method::Form,
            };
            first = (method == Method::Form).then_some(outcome);
            method
        };
        let method = *self.long_method.get_or_init(learn).await;
        match first {
            Some(outcome) => outcome,
            None => self.send(route, method, query, timeout).await,
        }
    }

    async fn send(
        &self,
        route: &Route,
        method: Method,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(Record, Results), Failure> {
        tracing::debug!("{}: {query}", self.url);
        let judge = |response: &Response| {
            let results = sized(&response.body, || refusal::judge(response, query))?;
            if results.is_boolean {
                return Err(Failure::new(
                    FailureKind::Malformed,
                    "it answers a SELECT with true or false",
                ));
            }
            let rows = results.rows.rows.len();
            let announced_cap = response.header("x-sparql-maxrows").and_then(|n| n.parse().ok());
            let note = Note {
                media_type: None,
                location: None,
                attempt: self.sources.journal.attempt,
                rows: Some((self.url.to_string(), rows)),
                may_be_cut: make::candid_make(route.server.as_deref()).is_none()
                    && self.learnt().pace.may_be_cut(response.latency),
                maybe_more: announced_cap.is_some_and(|cap: usize| rows >= cap)
                    || results.announced_rows.is_some_and(|total| total > rows),
            };
            let body = response.body.clone();
            Ok((Record { note, body }, results))
        };
        let request = request(&route.url, method, query, timeout);
        self.sources.client.send(&request, &self.caller, judge).await
    }
}

/// Runs `parse`, and lets other tasks move to another thread meanwhile if `body` is large.
fn sized<T>(body: &[u8], parse: impl FnOnce() -> T) -> T {
    if body.len() > 1 << 20 { tokio::task::block_in_place(parse) } else { parse() }
}
