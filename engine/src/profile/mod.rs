//! Reads an index back, for `quadrat report`, `diff` and `serve`. The *profile* of an endpoint is
//! all that an index says of it: its verdict, its description, its statistics and its quality scores.

mod access;
mod description;
pub mod diff;
mod endpoint;
mod error;
mod files;
mod index;
mod quality;
mod statistics;

pub use access::AccessPath;
pub use description::Description;
pub use endpoint::{MeasurementProblem, Profile};
pub use error::ProfileError;
pub use files::{OutputFile, outputs_in, read_summary};
pub use index::IndexProfile;
pub use statistics::{Partition, Statistics, TOTALS};
