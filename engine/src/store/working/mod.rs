//! The *working store*: a temporary, read-only store in which a dataset of any size is queried.
//!
//! All its terms are numbered in one dictionary, and each index is one sorted array, which is what
//! evaluating queries in batches needs. Its large arrays lie in temporary files, so its memory is
//! bounded. Quads go through three stages: [`StagedQuads`] takes them from the RDF reader,
//! [`NumberedQuads`] gives the terms of several files one numbering, and [`WorkingStore`] indexes them.

mod dictionary;
mod index;
mod numbered;
mod staged;
mod subjects;

pub use index::{Index, WorkingStore};
pub use numbered::NumberedQuads;
pub use staged::StagedQuads;
