//! RDF data without indexes: helpers for terms, lists of quads, tables of solutions, the reader
//! that parses every RDF file, and the writers.

pub mod encoding;
mod iri;
mod lexical_form;
pub mod prefixes;
mod quads;
pub mod read;
mod rows;
pub mod terms;
pub mod write;

pub use lexical_form::{as_typed_literal, canonical_form, is_non_canonical};
pub use quads::{
    DEFAULT_GRAPH, DEFAULT_GRAPH_NAME, Dictionary, Id, IdQuad, Quads, quad_of, terms_of,
};
pub use rows::{Row, Rows};
