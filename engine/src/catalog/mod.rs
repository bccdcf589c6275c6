//! Catalogs: the lists of datasets that `quadrat run` indexes. This module reads them, and
//! implements `quadrat catalog list` ([`export`]), `catalog refresh` ([`refresh`]) and `catalog
//! status` ([`status`]).
//!
//! A catalog is read in four steps:
//!
//! - `documents` fetches its pages and linked descriptions as triples.
//! - `dcat` finds the datasets and services in those triples.
//! - `validate` checks their addresses.
//! - `build` groups them into entries, the units that a run indexes.

mod build;
mod content_kind;
mod dcat;
mod description;
mod documents;
mod entry;
mod error;
pub mod export;
mod links;
mod managed_file;
mod page;
mod read;
pub mod refresh;
mod repair;
mod secrets;
pub mod status;
mod table;
mod triples;
mod validate;
mod vocabulary;

pub use entry::{Dataset, Entry, Skipped};
pub use error::CatalogError;
pub use managed_file::ManagedFile;
pub use read::Catalog;
