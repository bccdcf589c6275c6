//! Parses Turtle and TriG for the RDF reader, with two parsers that give the same quads.
//!
//! `plain` reads the statements that are valid and ordinary, and `pieces` runs it on all cores. At
//! any other statement, `recovery` goes on for some lines with Oxigraph's parser, which words all
//! errors. They hand each other a `context`.

mod context;
mod document;
mod ends;
mod lines;
mod pieces;
mod plain;
mod recovery;
mod relabel;
#[cfg(test)]
mod tests;
mod tokens;
