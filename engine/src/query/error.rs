//! The ways in which an evaluation can end without a result.

use std::time::Duration;

/// Why an evaluation gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EvaluationError {
    #[error("stopped at its budget of {0:?}")]
    Time(Duration),
    #[error("stopped at its budget of {0} rows")]
    Rows(usize),
    #[error("stopped at its budget of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("called off")]
    Cancelled,
    /// It says nothing about the query or the data.
    #[error("met a fault in the evaluator")]
    Panic,
    #[error("{0}")]
    Query(String),
}

impl From<spareval::QueryEvaluationError> for EvaluationError {
    fn from(error: spareval::QueryEvaluationError) -> Self {
        Self::Query(error.to_string())
    }
}
