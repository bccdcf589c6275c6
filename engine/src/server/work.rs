//! Runs each request's work on a thread of its own, so that a slow one holds up no other.

use super::snapshot::ServedSnapshot;
use super::{Refusal, Service};
use crate::query::{Cancellation, Dialect, Evaluation, EvaluationError};
use crate::sparql::count_tokens;
use crate::store::disk::Snapshot;
use axum::http::StatusCode;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// What a query gets on the thread that read it, before it starts again on its own.
const MOMENT: Duration = Duration::from_millis(5);

/// Further requests wait for their turn.
static TURNS: Semaphore = Semaphore::const_new(256);

/// What one request's work sees and may use.
pub(super) struct Work {
    pub service: Arc<Service>,
    pub edition: Arc<ServedSnapshot>,
    cancellation: Cancellation,
    started: Instant,
    time: Duration,
}

/// A request's future is dropped when its client goes.
struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Work {
    /// One with the time that is left.
    pub fn evaluation(&self) -> Evaluation<Snapshot> {
        let mut budget = self.service.budget;
        budget.time = self.time.saturating_sub(self.started.elapsed());
        let mut evaluation =
            Evaluation::new(self.edition.opened.snapshot.clone(), Dialect::Standard, budget);
        evaluation.cancellation = Some(self.cancellation.clone());
        evaluation
    }

    /// Fails if the time is up or the client has gone.
    pub fn go_on(&self) -> Result<(), EvaluationError> {
        match self.time {
            time if self.started.elapsed() > time => Err(EvaluationError::Time(time)),
            _ if self.cancellation.is_cancelled() => Err(EvaluationError::Cancelled),
            _ => Ok(()),
        }
    }

    /// In the words by which quadrat's own client knows to ask for less.
    pub fn refusal(&self, error: EvaluationError) -> Refusal {
        match error {
            EvaluationError::Time(_) | EvaluationError::Cancelled => Refusal(
                StatusCode::GATEWAY_TIMEOUT,
                format!("the query timed out: {}", EvaluationError::Time(self.service.budget.time)),
            ),
            EvaluationError::Query(why) => Refusal::bad(why),
            EvaluationError::Panic => Refusal::broken("a query met a fault in the evaluator"),
            error => Refusal::too_expensive(error),
        }
    }
}

/// Most queries take less time than handing them to a thread does. `text` has to be quick to parse
/// and to plan for that, since nothing stops either.
pub(super) async fn run_query<T: Send + 'static>(
    service: &Arc<Service>,
    text: &str,
    task: impl Fn(&Work) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    if text.len() < 4000
        && text.matches(['(', '{', '[']).count() <= 12
        && count_tokens(text) <= 150
        && MOMENT < service.budget.time
    {
        let (service, edition) = (service.clone(), service.shelf.edition()?);
        match task(&Work {
            service,
            edition,
            cancellation: Cancellation::default(),
            started: Instant::now(),
            time: MOMENT,
        }) {
            Err(Refusal(StatusCode::GATEWAY_TIMEOUT, _)) => {}
            done => return done,
        }
    }
    run(service, task).await
}

pub(super) async fn run<T: Send + 'static>(
    service: &Arc<Service>,
    task: impl FnOnce(&Work) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let (service, guard) = (service.clone(), CancelOnDrop(Cancellation::default()));
    let (cancellation, turn) = (guard.0.clone(), TURNS.acquire().await);
    let done = tokio::task::spawn_blocking(move || {
        let (_turn, edition) = (turn, service.shelf.edition()?);
        task(&Work {
            time: service.budget.time,
            service,
            edition,
            cancellation,
            started: Instant::now(),
        })
    });
    done.await.map_err(Refusal::broken)?
}
