//! The errors of `quadrat follow`, which keeps replicas up to date from feeds of changesets.

use crate::graphs::GraphError;
use crate::http::LoginError;
use crate::source::Failure;
use crate::store::StoreError;

/// The reason why a replica was not brought up to date.
#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    /// An argument or the interest file is wrong, or does not fit the replica's saved state.
    #[error("{0}")]
    Settings(String),
    /// The interest file cannot be read.
    #[error("{0}")]
    Unreadable(Failure),
    /// A changeset, or the triples that an endpoint supplies for it, cannot be read or applied.
    #[error("{0}")]
    Feed(String),
    /// The store that holds the replica did not accept a change.
    #[error("{0}")]
    Target(String),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Graph(#[from] GraphError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Source(#[from] Failure),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl FollowError {
    /// Whether the user has to correct an argument or a file, so that a retry would not help.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Settings(_) | Self::Login(_) => true,
            Self::Unreadable(failure) => failure.is_bad_file(),
            Self::Graph(error) => error.is_usage(),
            Self::Store(error) => error.is_usage(),
            _ => false,
        }
    }
}
