//! `quadrat river`: harvests RDF into OpenSearch or Elasticsearch, as one JSON document for each
//! subject.
//!
//! A *river* is a JSON file that names the RDF sources, the form of the documents, and the search
//! index. A *full run* harvests everything, and a *sync* only the resources that have changed.
//! [`River`] is the parsed file, and [`RiverJob`] runs it.

mod bulk;
mod bulk_items;
mod config;
mod context;
mod deliver;
mod document;
mod document_options;
mod error;
mod field_names;
mod harvested;
mod harvester;
mod indexes;
mod iri_hash;
mod job;
mod json_options;
mod pages;
mod query_source;
mod run;
mod server;
mod spool;
mod state;
mod sync;

pub use config::River;
pub use error::RiverError;
pub use job::{RiverJob, RiverReport};
pub use server::SearchServer;
