//! Reads the files (dumps) of one dataset into a working store, with each statement once.

mod duplicates;
mod early;
mod reader;

pub use reader::Dump;
pub(super) use reader::{Downloads, DumpReader, DumpReport};
