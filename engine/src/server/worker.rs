//! Runs the blocking part of each request on a thread of its own, so that a slow request holds up
//! no other. The work sees one snapshot of the data, and stops when its time is up or its client
//! disconnects.

use super::error::ErrorResponse;
use super::service::Service;
use super::snapshot::{RenderedReport, ServedSnapshot};
use crate::query::{Cancellation, Dialect, Evaluation, EvaluationError};
use crate::sparql::count_tokens;
use crate::store::disk::{Snapshot, catch_damage};
use axum::http::StatusCode;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// The time that a small query gets on the async thread, before it starts again on a thread of its
/// own.
const INLINE_TIME: Duration = Duration::from_millis(5);

/// Limits the requests that run at once. Further ones wait.
static THREAD_PERMITS: Semaphore = Semaphore::const_new(256);

/// The data that one request sees, and the time that it has.
pub(super) struct RequestContext {
    pub service: Arc<Service>,
    pub snapshot: Arc<ServedSnapshot>,
    cancellation: Cancellation,
    started: Instant,
    time_limit: Duration,
}

/// Cancels the work when the request's future is dropped, which happens when its client
/// disconnects.
struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl RequestContext {
    /// The quads that are served.
    pub fn store(&self) -> &Arc<Snapshot> {
        &self.snapshot.opened.snapshot
    }

    /// The report on the index and the status file among the served data.
    pub fn report(&self) -> &RenderedReport {
        self.snapshot.report(&self.service.title)
    }

    /// A query evaluation whose budget has the time that the request has left.
    pub fn evaluation(&self) -> Evaluation<Snapshot> {
        let mut budget = self.service.budget;
        budget.time = self.time_limit.saturating_sub(self.started.elapsed());
        let mut evaluation = Evaluation::new(self.store().clone(), Dialect::Standard, budget);
        evaluation.cancellation = Some(self.cancellation.clone());
        evaluation
    }

    /// Fails if the time is up or the client has gone.
    pub fn check_deadline(&self) -> Result<(), EvaluationError> {
        if self.started.elapsed() > self.time_limit {
            Err(EvaluationError::Time(self.time_limit))
        } else if self.cancellation.is_cancelled() {
            Err(EvaluationError::Cancelled)
        } else {
            Ok(())
        }
    }

    /// The response for a failed evaluation. quadrat's client recognises these messages, and then
    /// asks for less.
    pub fn error_response(&self, error: EvaluationError) -> ErrorResponse {
        match error {
            EvaluationError::Time(_) | EvaluationError::Cancelled => ErrorResponse::new(
                StatusCode::GATEWAY_TIMEOUT,
                format!("the query timed out: {}", EvaluationError::Time(self.service.budget.time)),
            ),
            EvaluationError::Query(reason) => ErrorResponse::bad_request(reason),
            EvaluationError::Io(reason) => ErrorResponse::internal(reason),
            EvaluationError::Panic => {
                ErrorResponse::internal("a query met a fault in the evaluator")
            }
            error => ErrorResponse::too_expensive(error),
        }
    }

    /// The response for an error from writing a result, which may wrap an [`EvaluationError`].
    pub fn io_error_response(&self, error: io::Error) -> ErrorResponse {
        match error.downcast::<EvaluationError>() {
            Ok(error) => self.error_response(error),
            Err(error) => ErrorResponse::bad_request(error),
        }
    }
}

/// Like [`run`], for a `task` that evaluates the query `text`. Most queries take less time than
/// handing them to a thread does, so a small one is first tried on the current thread. It has to be
/// small because parsing and planning cannot be interrupted.
pub(super) async fn run_query<T: Send + 'static>(
    service: &Arc<Service>,
    text: &str,
    task: impl Fn(&RequestContext) -> Result<T, ErrorResponse> + Send + 'static,
) -> Result<T, ErrorResponse> {
    let is_small = text.len() < 4000
        && text.matches(['(', '{', '[']).count() <= 12
        && count_tokens(text) <= 150;
    if is_small && INLINE_TIME < service.budget.time {
        let context = RequestContext {
            service: service.clone(),
            snapshot: service.data.current_snapshot()?,
            cancellation: Cancellation::default(),
            started: Instant::now(),
            time_limit: INLINE_TIME,
        };
        match catch_damage(|| task(&context)).map_err(ErrorResponse::internal)? {
            Err(ErrorResponse { status: StatusCode::GATEWAY_TIMEOUT, .. }) => {}
            result => return result,
        }
    }
    run(service, task).await
}

/// Runs `task` on a blocking thread, with the current snapshot and the full time budget.
pub(super) async fn run<T: Send + 'static>(
    service: &Arc<Service>,
    task: impl FnOnce(&RequestContext) -> Result<T, ErrorResponse> + Send + 'static,
) -> Result<T, ErrorResponse> {
    let service = service.clone();
    let cancellation = Cancellation::default();
    let _cancel_on_drop = CancelOnDrop(cancellation.clone());
    let permit = THREAD_PERMITS.acquire().await;
    let result = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let snapshot = service.data.current_snapshot()?;
        let context = RequestContext {
            time_limit: service.budget.time,
            service,
            snapshot,
            cancellation,
            started: Instant::now(),
        };
        catch_damage(|| task(&context)).map_err(ErrorResponse::internal)?
    });
    result.await.map_err(ErrorResponse::internal)?
}
