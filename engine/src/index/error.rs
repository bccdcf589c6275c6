//! The error type of `quadrat run` and `quadrat merge`.

use crate::catalog::CatalogError;
use crate::http;
use crate::manifest::Diagnostic;
use crate::source::Failure;
use std::io;
use std::path::{Path, PathBuf};

/// The reason why a run or a merge wrote no index. An endpoint that fails is not such a reason: the
/// summary reports it.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The settings or the input files are wrong.
    #[error("{0}")]
    Setup(String),
    /// The HTTP settings are wrong.
    #[error(transparent)]
    HttpSettings(#[from] http::SettingsError),
    /// The rule files have these fatal errors.
    #[error("the rules cannot run")]
    Rules(Vec<Diagnostic>),
    #[error("cannot fetch the catalog: {0}")]
    Catalog(Failure),
    /// Another process has locked this output.
    #[error("another run is writing {0}")]
    InUse(PathBuf),
    /// This file of a recorded run, its state or its journal, cannot be read.
    #[error(
        "{0} is damaged, or from a later version of quadrat; run without --resume and --replay to start again"
    )]
    DamagedRunFolder(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    /// A temporary file of the index cannot be written. The error names the folder.
    #[error(transparent)]
    Scratch(io::Error),
}

impl RunError {
    /// For `map_err`: converts the error of a write to `path`.
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Write(path.into(), error)
    }
}

impl From<CatalogError> for RunError {
    fn from(error: CatalogError) -> Self {
        Self::Setup(error.to_string())
    }
}
