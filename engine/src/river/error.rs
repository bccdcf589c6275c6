//! The errors of `quadrat river`, which harvests RDF into a search index as a *river file*
//! describes.

use crate::graphs::GraphError;
use crate::http::LoginError;
use crate::source::Failure;
use crate::store::StoreError;

/// The reason why a search index was not brought up to date.
#[derive(Debug, thiserror::Error)]
pub enum RiverError {
    /// The river file is wrong.
    #[error("{0}")]
    Settings(String),
    /// The river file, or a file that it names, cannot be read.
    #[error("{0}")]
    Unreadable(Failure),
    /// The river's saved state is damaged, or another run of the river is under way.
    #[error("{0}")]
    State(String),
    /// The documents did not all reach the search index, or may not replace its content.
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
