//! Quads in memory and on disk, queries over them, and RDF files in and out.

pub mod algebra;
mod atomic;
mod compute;
mod dataset;
mod dialect;
pub mod disk;
mod evaluate;
mod filter;
mod graph;
mod layers;
mod leash;
mod meter;
mod orders;
mod plan;
pub mod prefixes;
mod quads;
pub mod query;
pub mod read;
pub mod rocks;
mod rows;
mod sorting;
mod spelling;
pub mod terms;
mod trig;
mod view;
mod watch;

pub use atomic::{Draft, lock, write_atomically};
pub use compute::{STACK_BYTES, change, compute, cores, in_line};
pub use dataset::Dataset;
pub use dialect::{Dialect, coerces_argument};
pub use evaluate::{Budget, Evaluation, EvaluationError, Function};
pub use filter::Filter;
pub use graph::{Graph, Node};
pub use layers::Store;
pub use leash::Leash;
pub use meter::MeteredAllocator;
pub use quads::{DEFAULT_GRAPH, Id, IdQuad, Quads};
pub use read::{
    Document, PACKINGS, ReadError, SyntaxFault, Tolerance, extension, is_dump_name, is_rdf_name,
    offset_of, read_text, read_text_file, syntax_of_name,
};
pub use rows::{Row, Rows};
pub use spelling::usual_spelling;
pub use trig::TrigWriter;
