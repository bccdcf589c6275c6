//! The errors of executing a rule's statement. Each says who is to blame, which decides how the run
//! reports it.

use crate::query::EvaluationError;
use crate::source::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The party to blame for a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// The source that is being indexed.
    IndexedSource,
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

/// An error in the execution of a statement.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub party: Party,
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    /// A source's or a document's failure, blamed on `party`.
    pub fn new(party: Party, Failure { kind, message, .. }: Failure) -> Self {
        Self { party, kind: kind.into(), message }
    }

    /// A fault that is blamed on the rule itself.
    pub fn of_rule(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { party: Party::Rule, kind, message: message.into() }
    }
}

impl From<EvaluationError> for Fault {
    fn from(error: EvaluationError) -> Self {
        let config_key = match error {
            EvaluationError::Query(message) => {
                return Self::of_rule(FaultKind::BrokenRule, message);
            }
            EvaluationError::Io(message) => {
                return Self::of_rule(FailureKind::File.into(), message);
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
            format!("local evaluation {error} (`{config_key}`), and wrote nothing"),
        )
    }
}
