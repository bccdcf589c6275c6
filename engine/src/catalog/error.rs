//! Why a catalog was not read, refreshed or checked.

use crate::source::Failure;
use std::path::PathBuf;

/// Why a job on a catalog was not done.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// A file that the user named is not what it has to be.
    #[error("{0}")]
    Wrong(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Unreadable(Failure),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, std::io::Error),
}

impl CatalogError {
    /// Whether the user has to correct an argument or a file, so that trying again is no use.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Wrong(_) => true,
            Self::Unreadable(failure) => failure.is_bad_file(),
            Self::Failed(_) | Self::Write(..) => false,
        }
    }
}
