//! Indexed sets of quads, in memory and on disk.

mod dataset;
pub mod disk;
mod graph;
mod memory;
mod orders;
pub mod rocksdb;

pub use dataset::Dataset;
pub use graph::{Graph, Node};
pub use memory::Store;
