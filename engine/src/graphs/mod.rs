//! Brings graphs into the embedded store, keeps them up to date, and sends them on to others.

mod error;
mod fetch;
mod files;
mod inputs;
mod load;
pub mod mirror;
mod parse;
mod provenance;
pub mod publish;
pub mod remote_query;
mod remote_store;
mod yaml;

pub use error::GraphError;
pub use files::{Opened, read_files};
pub use inputs::{Input, orders};
pub use load::{Loader, Options, Outcome};
pub use provenance::{Placement, Provenance};
pub use remote_store::{LogMode, RemoteStore, STORE_LOGIN_PREFIX, StoreEndpoints};

/// Hears what long work is doing.
pub type Progress = fn(&str);

/// `iri` as it stands within another name or a path.
fn without_http(iri: &str) -> &str {
    ["http://", "https://"].iter().find_map(|scheme| iri.strip_prefix(scheme)).unwrap_or(iri)
}
