//! Talks to one SPARQL endpoint: finds out how it takes queries, sends them, and notices
//! when it stops answering.

mod connection;
mod discovery;
mod latency;
mod probe;
mod query;
mod route;
mod scope;
mod send;
mod vendor;

pub(super) use connection::Endpoint;
pub use probe::Probe;
pub(super) use query::ResponseRows;
pub use route::without_query;
pub use scope::{graphs_in, with_graphs, without_graphs};
