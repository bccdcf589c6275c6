//! Writes quads in the standard syntaxes, compressed or not.

mod compression;
mod syntax;
mod trig;

pub use compression::write_compressed;
pub use syntax::{SYNTAXES, is_unwritable_in_xml, syntax_named, write_quads};
pub use trig::{IndexedQuads, TrigWriter};
