//! Indexed sets of quads that queries can read: [`Store`] in memory, and [`disk`] for the store
//! that `quadrat load` writes. Both implement [`Dataset`].

mod buffer;
mod dataset;
pub mod disk;
mod error;
mod graph;
mod kind;
mod memory;
mod orders;
pub mod rocksdb;
pub mod working;

pub use buffer::UNNAMED_GRAPH;
pub use dataset::Dataset;
pub use error::StoreError;
pub use graph::{Graph, Node};
pub use kind::{JENA_IS_UNREADABLE, StoreKind};
pub use memory::Store;
pub use orders::Key;
