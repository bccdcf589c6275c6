//! The ways in which a query's evaluation over a local store can end without a result.

use std::time::Duration;

/// The reason why an evaluation gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EvaluationError {
    #[error("stopped at its budget of {0:?}")]
    Time(Duration),
    #[error("stopped at its budget of {0} rows")]
    Rows(usize),
    /// The limit that was passed, in bytes.
    #[error("stopped at its budget of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("called off")]
    Cancelled,
    /// The evaluator panicked. That says nothing about the query or the data.
    #[error("met a fault in the evaluator")]
    Panic,
    /// The evaluator rejected the query, with this message.
    #[error("{0}")]
    Query(String),
    /// The store is damaged, or a temporary file cannot be written.
    #[error("{0}")]
    Io(String),
}

impl From<spareval::QueryEvaluationError> for EvaluationError {
    fn from(error: spareval::QueryEvaluationError) -> Self {
        Self::Query(error.to_string())
    }
}

impl From<std::io::Error> for EvaluationError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error.to_string())
    }
}
