//! The error that commands report when a store on disk cannot be opened, read or written.

use std::io;
use std::path::{Path, PathBuf};

/// An I/O error, with the folder of the store that it concerns.
#[derive(Debug, thiserror::Error)]
#[error("{folder}: {cause}")]
pub struct StoreError {
    folder: PathBuf,
    cause: io::Error,
}

impl StoreError {
    pub fn new(folder: &Path, cause: io::Error) -> Self {
        Self { folder: folder.into(), cause }
    }

    /// Whether the user named a folder that is missing or is not a store.
    pub fn is_usage(&self) -> bool {
        matches!(self.cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidInput)
    }
}
