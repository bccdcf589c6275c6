//! Helpers that the integration tests and the benchmarks share: a temporary folder to run the
//! program in, a mock SPARQL server that can misbehave, launchers for real servers and a browser,
//! and test data.

mod browser;
pub mod data;
mod feed;
mod project;
pub mod real;
mod served;
mod server;

pub use browser::Browser;
pub use feed::{IRAP, gzip, n_triples};
pub use project::{Project, Run, action};
pub use served::Served;
pub use server::{Data, Delivery, PREFIXES, Reply, Request, Server, self_signed};
