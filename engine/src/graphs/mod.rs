//! The commands that move entire graphs: `load` reads files into the embedded store (quadrat's store
//! on disk), `mirror` copies graphs from an endpoint, `publish` sends graphs to a remote store, and
//! `query --endpoint` gets an endpoint's complete result. Loads record their provenance.

pub mod by_predicate;
mod error;
mod fetch;
mod files;
mod inputs;
mod load;
pub mod mirror;
mod names;
mod parse;
mod progress;
mod provenance;
pub mod publish;
pub mod remote_query;
mod remote_store;
mod yaml;

pub use error::GraphError;
pub use files::{OpenedStore, read_files};
pub use inputs::{Input, load_requests};
pub use load::{LoadOptions, LoadOutcome, Loader};
pub use progress::Progress;
pub use provenance::{Placement, Provenance};
pub use remote_store::{LogMode, RemoteStore, STORE_LOGIN_PREFIX, StoreEndpoints};
