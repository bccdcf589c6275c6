//! The error type for reading, refreshing and checking a catalog.

use crate::source::Failure;
use std::path::PathBuf;

/// The reason that an operation on a catalog failed.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// An argument, or a file that the user named, is invalid.
    #[error("{0}")]
    Usage(String),
    /// The operation failed for an outside reason, such as the network or another process.
    #[error("{0}")]
    Failed(String),
    /// The catalog could not be fetched or parsed.
    #[error(transparent)]
    Unreadable(Failure),
    /// An output file could not be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, std::io::Error),
}

impl CatalogError {
    /// Whether the user has to correct an argument or a file, so that trying again is no use.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Usage(_) => true,
            Self::Unreadable(failure) => failure.is_bad_file(),
            Self::Failed(_) | Self::Write(..) => false,
        }
    }
}
