//! The error type for reading back an index, which `quadrat run` wrote, or a status file, which
//! `quadrat catalog status` wrote.

use crate::catalog::CatalogError;
use crate::index::DamagedSummary;
use crate::rdf::read::SyntaxFault;
use crate::source::Failure;

/// The reason why a file cannot be read as an index or a status file. Each `String` is the file's
/// name.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(transparent)]
    Unreadable(#[from] Failure),
    #[error("{0} is not an index or a status file: {1}")]
    Syntax(String, SyntaxFault),
    #[error(transparent)]
    Summary(#[from] DamagedSummary),
    #[error(transparent)]
    Status(#[from] CatalogError),
    #[error(
        "{0} tells of no endpoint; expected what `quadrat run` or `quadrat catalog status` wrote"
    )]
    Empty(String),
}

impl ProfileError {
    /// Whether the user named the wrong file, so that trying again is no use.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::Unreadable(failure) if !failure.is_bad_file())
    }
}
