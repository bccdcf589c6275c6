//! quadrat runs SPARQL rules against every dataset of a DCAT catalog, and writes an index of what
//! each dataset holds. This library offers three of the things that the `quadrat` program does.
//!
//! The functions are `async` and work under any executor, because the work runs on quadrat's own
//! threads. Nothing is printed: warnings go to [`tracing`].
//!
//! # Asking an endpoint
//!
//! A [`Client`] gives the complete answer to a query, or an error that says why it cannot. It
//! pages past a server's row cap, notices an answer that was cut short, and keeps to each host's
//! rate limit.
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> Result<(), quadrat::Error> {
//! let client = quadrat::Client::new()?;
//! let query = "SELECT DISTINCT ?class { ?thing a ?class }";
//! for solution in client.query("https://example.org/sparql", query).await?.solutions() {
//!     println!("{}", solution["class"]);
//! }
//! # Ok(()) }
//! ```
//!
//! # Indexing a catalog
//!
//! A [`Run`] writes the index as TriG, and gives a [`Summary`] with a verdict for each dataset.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), quadrat::Error> {
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("index.trig");
//! let run = quadrat::Run::of_catalog("catalog/demo/catalog.ttl").rules("index");
//! let summary = run.write_index(output).await?;
//! for entry in &summary.endpoints {
//!     println!("{}: {}", entry.url, entry.verdict);
//! }
//! # assert_eq!(summary.endpoints.len(), 5);
//! # Ok(()) }
//! ```
//!
//! # Querying a store
//!
//! A [`Store`] is a folder that `quadrat load` has filled, or some RDF files, such as an index.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), quadrat::Error> {
//! let store = quadrat::Store::open("input/demo/books.trig").await?;
//! let answer = store.query("SELECT ?book { ?book a <https://schema.org/Book> }").await?;
//! for solution in answer.solutions() {
//!     println!("{}", solution["book"]);
//! }
//! # assert!(answer.solutions().len() > 2);
//! # Ok(()) }
//! ```

#![deny(missing_docs)]

// Each module uses only those in the groups before it. `docs/architecture.md` is the guide.
mod system;

mod http;
mod rdf;

mod store;

mod sparql;

mod query;

mod source;

mod catalog;
mod federation;
mod graphs;
mod manifest;

mod follow;
mod index;
mod river;

mod authoring;
mod profile;

mod web;

mod server;

mod api;
pub mod cli;

pub use api::{Client, Error, Limits, Run, Store};
pub use catalog::Skipped;
pub use federation::FaultKind;
pub use index::{EndpointSummary, Problem, Summary, Verdict};
pub use oxigraph::model;
pub use oxigraph::sparql::QuerySolution;
pub use query::Answer;
pub use source::FailureKind;
pub use system::MeteredAllocator;

#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod internal_tests;
