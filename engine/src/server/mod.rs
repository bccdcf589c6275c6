//! The HTTP server of `quadrat serve`. It serves a store or some RDF files through the SPARQL
//! Protocol, the Graph Store Protocol, GraphQL and web pages.

mod access;
mod connections;
mod coverage;
mod error;
mod formats;
mod graph_list;
mod graph_store;
pub mod graphql;
mod middleware;
mod pages;
mod query_size;
mod routes;
mod service;
mod snapshot;
mod sources;
mod sparql;
mod worker;

pub use access::Access;
pub use service::Service;
pub use snapshot::ServedData;
