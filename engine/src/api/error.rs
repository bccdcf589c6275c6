//! The one error type that the library's users see.

use crate::graphs::GraphError;
use crate::index::RunError;
use crate::source::{Failure, FailureKind};
use itertools::Itertools;
use std::io;

/// Why a query or a run gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is wrong, or a query, a rule or a file that it names. Trying again is no use.
    #[error("{0}")]
    Invalid(String),
    /// An endpoint or a catalog gave no complete answer.
    #[error("{message}")]
    Source {
        /// What kind of trouble it was.
        kind: FailureKind,
        /// The reason in words.
        message: String,
    },
    /// The work failed for another reason, such as a file with bad statements.
    #[error("{0}")]
    Failed(String),
    /// A local file or folder cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(super) fn invalid(why: impl ToString) -> Self {
        Self::Invalid(why.to_string())
    }

    pub(super) fn failed(why: impl ToString) -> Self {
        Self::Failed(why.to_string())
    }

    fn of_failure(Failure { kind, message, .. }: Failure) -> Self {
        Self::Source { kind, message }
    }

    pub(super) fn of_graphs(error: GraphError) -> Self {
        match error {
            GraphError::Source(failure) => Self::of_failure(failure),
            GraphError::Io(error) => Self::Io(error),
            error if error.is_usage() => Self::invalid(error),
            error => Self::failed(error),
        }
    }

    pub(super) fn of_run(error: RunError) -> Self {
        match error {
            RunError::Rules(ref faults) => {
                Self::Invalid(format!("{error}: {}", faults.iter().join("; ")))
            }
            RunError::Setup(_) | RunError::HttpSettings(_) => Self::invalid(error),
            RunError::Catalog(failure) => Self::of_failure(failure),
            RunError::Write(_, ref cause) => io::Error::new(cause.kind(), error.to_string()).into(),
            RunError::Scratch(error) => error.into(),
            RunError::InUse(_) | RunError::DamagedRunFolder(_) => Self::failed(error),
        }
    }
}
