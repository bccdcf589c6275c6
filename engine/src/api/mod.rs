//! The library's public interface: asking an endpoint, indexing a catalog and querying a store.

mod client;
mod error;
mod limits;
mod run;
mod runtime;
mod store;

pub use client::Client;
pub use error::Error;
pub use limits::Limits;
pub use run::Run;
pub use store::Store;
