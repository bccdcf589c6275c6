//! Parses one document of Turtle or TriG, by turns with the two parsers.

use super::context::Context;
use super::lines::BLOCK_BYTES;
use super::pieces::Pieces;
use super::plain::{Options, Statements};
use super::recovery::Progress;
use crate::rdf::encoding::{self, BLANK_NODE};
use crate::rdf::read::ahead::PART_BYTES;
use crate::rdf::read::anonymous::AnonymousNodes;
use crate::rdf::read::error::ReadError;
use crate::rdf::read::parser::DocumentParser;
use oxigraph::io::RdfFormat;
use std::io::BufRead;

impl DocumentParser<'_, '_> {
    pub(in crate::rdf::read) fn parse_turtle(
        &mut self,
        syntax: RdfFormat,
        input: impl BufRead,
    ) -> Result<(), ReadError> {
        self.parse_turtle_in(Some(PART_BYTES), BLOCK_BYTES, syntax, input)
    }

    /// Parses the plain statements in pieces of `piece_bytes`, and the others in blocks of
    /// `block_bytes`. With no pieces, Oxigraph's parser reads everything.
    pub(super) fn parse_turtle_in(
        &mut self,
        piece_bytes: Option<usize>,
        block_bytes: usize,
        syntax: RdfFormat,
        input: impl BufRead,
    ) -> Result<(), ReadError> {
        let options = Options {
            allows_graphs: syntax != RdfFormat::Turtle,
            keeps_tag_case: self.reader.keeps_tag_case,
        };
        let mut pieces = Pieces::new(input, options, piece_bytes.unwrap_or(0));
        let mut progress = Progress {
            context: Context::new(self.base, self.is_strict()),
            lines_before: 0,
            recovery_line: 0,
            anonymous: AnonymousNodes::new(),
        };
        loop {
            while let Some(statements) = pieces.next_statements(&progress.context)? {
                self.accept_statements(statements, &mut progress)?;
            }
            if progress.context.graph.is_none() && pieces.fill_buf()?.is_empty() {
                return Ok(());
            }
            // Handing over copies the prefixes, so each turn is longer if there are very many.
            let block_bytes = block_bytes * (1 + progress.context.prefixes.len() / 128);
            self.parse_with_recovery(syntax, &mut pieces, block_bytes, &mut progress)?;
        }
    }

    fn accept_statements(
        &mut self,
        statements: Statements,
        progress: &mut Progress,
    ) -> Result<(), ReadError> {
        let Statements { mut block, anonymous_count, line_breaks, context, .. } = statements;
        let mut encoded = Vec::new();
        for _ in 0..anonymous_count {
            let number = progress.anonymous.add();
            encoded.clear();
            encoding::encode_parts(
                BLANK_NODE,
                None,
                &progress.anonymous.label(number),
                &mut encoded,
            );
            block.terms.push(encoding::hash(&encoded), &encoded);
        }
        progress.context = context;
        progress.lines_before += line_breaks;
        self.accept_block(&block)
    }
}
