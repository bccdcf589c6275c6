//! Why a command ends without success, and with which exit status.

use crate::catalog::CatalogError;
use crate::follow::FollowError;
use crate::graphs::GraphError;
use crate::manifest::RuleSetError;
use crate::profile::ProfileError;
use crate::river::RiverError;
use crate::server::graphql::MappingError;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Exit {
    /// An argument or a file that the user wrote is wrong. The status is 2.
    #[error("{0}")]
    Usage(String),
    /// The work failed. The status is 1.
    #[error("{0}")]
    Failed(String),
}

macro_rules! exit_for {
    ($($error:ty),*) => {$(
        impl From<$error> for Exit {
            fn from(error: $error) -> Self {
                if error.is_usage() { Self::Usage(error.to_string()) } else { Self::Failed(error.to_string()) }
            }
        }
    )*};
}

exit_for!(CatalogError, FollowError, GraphError, ProfileError, RiverError, StoreError);

impl From<RuleSetError> for Exit {
    fn from(error: RuleSetError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<MappingError> for Exit {
    fn from(error: MappingError) -> Self {
        Self::Usage(error.to_string())
    }
}
