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
pub use project::{Project, RunOutput, action};
pub use served::ServeProcess;
pub use server::{Delivery, MockDataset, MockResponse, MockServer, PREFIXES, Request, self_signed};
