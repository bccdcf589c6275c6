//! Why a replica was not brought up to date.

use crate::graphs::GraphError;
use crate::http::LoginError;
use crate::source::Failure;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    /// An argument or an interest is wrong, or does not fit the state of its replica.
    #[error("{0}")]
    Settings(String),
    /// The interest file cannot be read.
    #[error("{0}")]
    Unreadable(Failure),
    /// A changeset, or what an endpoint adds to it, cannot be read or applied.
    #[error("{0}")]
    Feed(String),
    /// The target did not take a change.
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
    /// Whether the user has to correct an argument or a file, so that trying again is no use.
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
