//! The data and the settings of one `quadrat serve` process, which every request handler receives.

use super::access::Access;
use super::graphql;
use super::snapshot::ServedData;
use crate::query::Budget;
use std::sync::Arc;

/// A server's data and settings. [`Service::serve`] starts the server.
pub struct Service {
    /// The store or the files that are served.
    pub data: ServedData,
    pub access: Access,
    pub schema: graphql::Schema,
    /// The limits on each query.
    pub budget: Budget,
    /// The title at the top of each page.
    pub title: String,
}

/// The axum extractor through which a handler receives the [`Service`].
pub(super) type ServiceState = axum::extract::State<Arc<Service>>;
