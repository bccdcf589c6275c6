//! Indexed sets of quads, in memory and on disk.

mod dataset;
pub mod disk;
mod error;
mod graph;
mod kind;
mod memory;
mod orders;
pub mod rocksdb;

pub use dataset::Dataset;
pub use error::StoreError;
pub use graph::{Graph, Node};
pub use kind::{JENA_IS_UNREADABLE, StoreKind};
pub use memory::Store;
