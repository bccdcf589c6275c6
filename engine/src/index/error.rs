//! Why a run or a merge was not done.

use crate::catalog::CatalogError;
use crate::http;
use crate::manifest::Diagnostic;
use crate::source::Failure;
use std::io;
use std::path::{Path, PathBuf};

/// Why a run was not done.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The settings are wrong.
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Hosts(#[from] http::SettingsError),
    #[error("the rules cannot run")]
    Rules(Vec<Diagnostic>),
    #[error("cannot fetch the catalog: {0}")]
    Catalog(Failure),
    #[error("another run is writing {0}")]
    InUse(PathBuf),
    #[error(
        "{0} is damaged, or from a later version of quadrat; run without --resume and --replay to start again"
    )]
    State(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

impl RunError {
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Write(path.into(), error)
    }
}

impl From<CatalogError> for RunError {
    fn from(error: CatalogError) -> Self {
        Self::Setup(error.to_string())
    }
}
