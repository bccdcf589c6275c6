//! The error type of loading, mirroring, publishing and querying an endpoint.

use crate::source::Failure;
use crate::store::StoreError;

/// The reason why a graph was not loaded, mirrored, published or queried.
#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    /// An argument or a settings file is wrong.
    #[error("{0}")]
    Settings(String),
    /// An input cannot be fetched, or is not what its checksum says.
    #[error("{0}")]
    Download(String),
    /// An input is not RDF, or has more bad statements than are tolerated.
    #[error("{0}")]
    Load(String),
    /// An endpoint did not give a complete and stable copy.
    #[error("{0}")]
    Mirror(String),
    /// A remote store did not accept a graph, or counts another number of triples.
    #[error("{0}")]
    Publish(String),
    /// An endpoint's result for a user's query cannot be written as valid RDF, or in the right
    /// order.
    #[error("{0}")]
    Answer(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Source(#[from] Failure),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl GraphError {
    /// Whether the user has to correct an argument or a file, so that trying again is no use.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Settings(_) => true,
            Self::Store(error) => error.is_usage(),
            _ => false,
        }
    }
}
