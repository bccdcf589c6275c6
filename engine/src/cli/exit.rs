//! The error with which a command ends, which decides the exit status, and its conversions from the
//! errors of other modules.

use crate::catalog::CatalogError;
use crate::follow::FollowError;
use crate::graphs::GraphError;
use crate::manifest::RuleSetError;
use crate::profile::ProfileError;
use crate::river::RiverError;
use crate::server::graphql::MappingError;
use crate::store::StoreError;

/// The reason that a command failed, as a message for the user.
#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    /// An argument or a file that the user wrote is invalid. The exit status is 2.
    #[error("{0}")]
    Usage(String),
    /// The work failed. The exit status is 1.
    #[error("{0}")]
    Failed(String),
}

/// Implements `From` for error types whose method `is_usage` chooses the variant.
macro_rules! convert_by_is_usage {
    ($($error:ty),*) => {$(
        impl From<$error> for CommandError {
            fn from(error: $error) -> Self {
                if error.is_usage() { Self::Usage(error.to_string()) } else { Self::Failed(error.to_string()) }
            }
        }
    )*};
}

convert_by_is_usage!(CatalogError, FollowError, GraphError, ProfileError, RiverError, StoreError);

impl From<RuleSetError> for CommandError {
    fn from(error: RuleSetError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<MappingError> for CommandError {
    fn from(error: MappingError) -> Self {
        Self::Usage(error.to_string())
    }
}
