//! Puts an endpoint, files or a store behind one interface, [`Source`], which gives the complete
//! result of a `SELECT` query or a [`Failure`] with the reason.
//!
//! [`Sources`] opens sources and fetches single RDF documents. Responses from the web are recorded
//! in a [`Journal`].

mod address;
mod batches;
mod blank_nodes;
mod content;
mod documents;
mod dump;
mod endpoint;
mod failure;
mod float_precision;
mod interface;
mod journal;
mod layout;
mod local;
mod locator;
mod open;
mod paging;
mod record;
mod results;
mod select;
mod settings;
mod sources;
mod stats;
mod validate;

pub use address::{Address, NamedBy, endpoint_url, has_endpoint_path, may_be_file};
pub use batches::{BatchLimit, Batches};
pub use blank_nodes::{BlankNodeLabels, replace_blank_node_rows};
pub use content::Content;
pub use documents::{FetchOptions, RDF_ACCEPT, announced_syntax};
pub use dump::Dump;
pub use endpoint::{Probe, graphs_in, with_graphs, without_graphs, without_query};
pub use failure::{Failure, FailureKind, too_many_rows};
pub use interface::Source;
pub use journal::{Journal, JournalError, JournalMode};
pub use locator::{DocumentLocation, Locator};
pub use select::{RowSink, Select, SelectResult, count_in};
pub use settings::SourceSettings;
pub use sources::Sources;
pub use validate::{ServerLimit, excerpt, validate_rows};
