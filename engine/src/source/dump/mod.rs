//! Reads the files (dumps) of one dataset into a store in memory, with each statement once.

mod duplicates;
mod reader;

pub use reader::Dump;
pub(super) use reader::{Downloads, DumpReader, DumpReport};
