//! The `mirror` command: copies graphs from a SPARQL endpoint to the embedded store or to files.
//! Each graph is copied completely, or not at all.

mod copier;
mod copy;
mod dumps;
mod resume;
mod tree;
mod triples;

pub use copier::{Destination, GraphSelector, Mirror};
pub use tree::FileTree;
