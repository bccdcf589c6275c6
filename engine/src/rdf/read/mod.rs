//! The reader through which quadrat parses every RDF file. It takes files as people save them:
//! compressed, in archives and folders, with a byte order mark, or slightly invalid. It passes
//! their quads to a [`QuadSink`] one by one, and counts what it skips in a [`Tally`].
//!
//! A [`Reader`] holds the options. `archive` finds the documents in the input, `dispatch` chooses
//! each one's syntax, and `lines`, `turtle`, `xml` and `json` parse them.

mod ahead;
mod anonymous;
mod archive;
mod block;
mod dispatch;
mod document;
mod error;
mod folder;
mod interner;
mod json;
mod limits;
mod lines;
mod names;
mod parser;
mod reader;
mod schema_org;
mod sink;
mod syntax;
mod tags;
mod tally;
mod text;
mod turtle;
mod xml;
mod xml_literal;

pub use anonymous::{anonymous_number, random_number};
pub use archive::{is_archive, is_zip};
pub use block::{NO_GRAPH, QuadBlock};
pub use document::Document;
pub use error::{ReadError, SyntaxFault, offset_of};
pub use folder::files_in;
pub use names::{
    COMPRESSION_EXTENSIONS, STORE_MANIFEST, extension, is_ambiguous_name, is_dump_name,
    is_rdf_name, stem, strip_unsupported_archive_extension, syntax_of_name,
};
pub use reader::{ContextLoader, Reader, Tolerance};
pub use schema_org::built_in_context;
pub use sink::QuadSink;
pub use syntax::{is_markup, looks_like_rdf};
pub use tally::{Tally, count_with_noun};
pub use text::{read_text, read_text_file};
