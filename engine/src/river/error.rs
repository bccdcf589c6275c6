//! Why a river did not bring its search index up to date.

use crate::graphs::GraphError;
use crate::http::LoginError;
use crate::source::Failure;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum RiverError {
    /// The river's file is wrong.
    #[error("{0}")]
    Settings(String),
    /// The river's file, or one that it names, cannot be read.
    #[error("{0}")]
    Unreadable(Failure),
    /// What the river remembers of its last run is damaged, or is in use by another run.
    #[error("{0}")]
    State(String),
    /// The documents did not all reach the search index, or may not replace what is there.
    #[error("{0}")]
    Delivery(String),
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

impl RiverError {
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
