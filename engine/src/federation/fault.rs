//! What can go wrong with a statement, and who is to blame.

use crate::query::EvaluationError;
use crate::source::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Whose fault something is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// The endpoint that is being indexed.
    Own,
    /// Another service or a document, by its IRI.
    Third(String),
    /// The rule itself.
    Rule,
}

/// The kind of a problem. A summary writes it in kebab case, such as `broken-rule` or `timeout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A rule cannot be read or evaluated.
    BrokenRule,
    /// A rule's local evaluation passed its budget.
    Runaway,
    /// An endpoint or a file gave no complete answer.
    #[serde(untagged)]
    Source(FailureKind),
}

impl From<FailureKind> for FaultKind {
    fn from(kind: FailureKind) -> Self {
        Self::Source(kind)
    }
}

impl PartialEq<FailureKind> for FaultKind {
    fn eq(&self, kind: &FailureKind) -> bool {
        *self == Self::Source(*kind)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that went wrong while a statement was executed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub party: Party,
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(party: Party, Failure { kind, message, .. }: Failure) -> Self {
        Self { party, kind: kind.into(), message }
    }

    pub fn of_rule(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { party: Party::Rule, kind, message: message.into() }
    }
}

impl From<EvaluationError> for Fault {
    fn from(error: EvaluationError) -> Self {
        let key = match error {
            EvaluationError::Query(message) => {
                return Self::of_rule(FaultKind::BrokenRule, message);
            }
            EvaluationError::Panic => {
                return Self::of_rule(FaultKind::BrokenRule, error.to_string());
            }
            EvaluationError::Time(_) | EvaluationError::Cancelled => "localTimeout",
            EvaluationError::Rows(_) => "localMaxRows",
            EvaluationError::Memory(_) => "localMaxMemory",
        };
        Self::of_rule(
            FaultKind::Runaway,
            format!("local evaluation {error} (`{key}`), and wrote nothing"),
        )
    }
}
