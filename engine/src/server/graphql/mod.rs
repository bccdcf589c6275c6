//! GraphQL for `quadrat serve`. The schema comes from *mapping* files, which declare each field as
//! a SPARQL property path or pattern over the served data.

mod handler;
mod limits;
mod mapping;
mod resolve;

pub(super) use handler::handle;
pub use mapping::{MappingError, Schema};
