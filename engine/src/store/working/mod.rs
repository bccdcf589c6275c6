//! The *working store*: a temporary, read-only store in which a dataset of any size is queried.
//!
//! All its terms are numbered in one dictionary, and each index is one sorted array, which is what
//! evaluating queries in batches needs. Its large arrays lie in temporary files, so its memory is
//! bounded. Quads go through three stages: [`StagedQuads`] takes them from the RDF reader,
//! [`NumberedQuads`] gives the terms of several files one numbering, and [`WorkingStore`] indexes them.
//! A working store can also read the store on disk, whose quads are sorted already.

mod dictionary;
mod index;
mod numbered;
mod source;
mod staged;
mod subjects;
mod terms;

pub(super) use dictionary::MAX_TERMS;
pub use index::{Index, WorkingStore};
pub use numbered::NumberedQuads;
pub(super) use source::SortedSource;
pub use staged::StagedQuads;
