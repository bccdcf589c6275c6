//! Parses Turtle and TriG with Oxigraph's parser, and in lenient mode recovers from syntax errors.
//!
//! After an error, a new parser goes on at the next line that starts a statement. The parser's own
//! recovery would lose the statement after the bad one and the open graph, and after a missing
//! quotation mark all the rest.

use super::context::Context;
use super::ends::StatementEnds;
use super::lines::{LineBlocks, ends_statement, lines};
use super::relabel::Relabeller;
use crate::rdf::read::anonymous::AnonymousNodes;
use crate::rdf::read::error::{ReadError, SyntaxFault, truncated_error};
use crate::rdf::read::limits::{MAX_STATEMENT_BYTES, too_long_error};
use crate::rdf::read::parser::DocumentParser;
use crate::rdf::read::reader::Tolerance;
use crate::rdf::terms::text_of;
use oxigraph::io::RdfFormat;
use oxigraph::model::{Quad, Term};
use oxttl::TurtleSyntaxError;
use oxttl::trig::LowLevelTriGParser;
use std::io::BufRead;

const UNCLOSED_STRING: &str = "a string or an IRI is not closed on its line";

/// How far a document has been parsed. That is always to the start of a line, between statements.
pub(super) struct Progress {
    pub context: Context,
    pub lines_before: usize,
    /// The line, counted from 0, at which parsing went on after the latest error.
    pub recovery_line: usize,
    pub anonymous: AnonymousNodes,
}

impl DocumentParser<'_, '_> {
    /// Parses `input` until one of its blocks ends between two statements. After each syntax error
    /// that is tolerated, it skips the bad statement and starts a new parser with the same base
    /// IRI, prefixes and open graph.
    pub(super) fn parse_with_recovery(
        &mut self,
        syntax: RdfFormat,
        input: impl BufRead,
        block_bytes: usize,
        progress: &mut Progress,
    ) -> Result<(), ReadError> {
        self.tag_cases.inspect(|tag_cases| tag_cases.clear());
        let mut blocks = LineBlocks::new(self.memory_limited(input), block_bytes, self.tag_cases);
        blocks.lines_before = progress.lines_before;
        blocks.open_graph = progress.context.graph_opening().into();
        blocks.read_next(block_bytes)?;
        loop {
            let mut parser = progress.context.parser(self.is_strict());
            let Some(mut fault) =
                self.parse_until_error(syntax, &mut parser, &mut blocks, progress)?
            else {
                return Ok(());
            };
            progress.context = Context::of(&parser, None).into_valid();
            let (line, column) =
                fault.position.map_or((0, 0), |(line, column)| (line - 1, column - 1));
            let is_at_end = parser.is_end() && blocks.block.is_empty();
            blocks.seek_line(line);
            // A string that is open at the end is only a bad line if complete statements follow it.
            let has_later_statement = || {
                lines(&blocks.block).skip(1).any(ends_statement) && blocks.block.ends_with(b"\n")
            };
            let is_long_string = || {
                lines(&blocks.block).next().is_some_and(|first| {
                    first.windows(3).any(|marks| marks == b"\"\"\"" || marks == b"'''")
                })
            };
            if is_at_end && (!has_later_statement() || is_long_string()) {
                return Err(truncated_error(fault));
            } else if is_at_end {
                fault.message = UNCLOSED_STRING.into();
            }
            if self.reader.tolerance != Tolerance::Lenient {
                return Err(ReadError::Syntax(fault));
            }
            // The statement before this line may only lack its dot.
            let line_may_be_valid =
                column == 0 && line > progress.recovery_line && fault.message != UNCLOSED_STRING;
            let skipped = if line_may_be_valid
                && !blocks.block.is_empty()
                && self.can_start_statement(&progress.context, &blocks.block)
            {
                Vec::new()
            } else {
                blocks.skip_statement()?
            };
            if blocks.block.is_empty() && !skipped.ends_with(b"\n") && !ends_statement(&skipped) {
                return Err(truncated_error(fault));
            }
            self.reject(skipped.trim_ascii_end(), fault)?;
            progress.recovery_line = blocks.lines_before;
        }
    }

    /// Whether the first line of `text` is a valid start of a statement in `context`.
    fn can_start_statement(&self, context: &Context, text: &[u8]) -> bool {
        let mut parser = context.parser(self.is_strict());
        parser.extend_from_slice(lines(text).next().unwrap_or_default());
        std::iter::from_fn(|| parser.parse_next()).all(|quad| quad.is_ok())
    }

    /// Parses from the current block on, and accepts the quads. Returns the first syntax error, or
    /// `None` after a block that ends between two statements, to which it then moves `progress`.
    fn parse_until_error(
        &mut self,
        syntax: RdfFormat,
        parser: &mut LowLevelTriGParser,
        blocks: &mut LineBlocks<'_, impl BufRead>,
        progress: &mut Progress,
    ) -> Result<Option<SyntaxFault>, ReadError> {
        let first_line = blocks.lines_before;
        let (mut relabeller, mut ends) = (Relabeller::default(), StatementEnds::default());
        // The parser's own first line is the one that restores its context.
        let opening = [&blocks.open_graph[..], b"\n"].concat();
        parser.extend_from_slice(&opening);
        relabeller.note(&opening);
        ends.follow(&opening);
        let mut bytes_since_quad = 0;
        // A quad with a line break in its string waits until it is clear that the string was closed.
        let mut pending: Option<Quad> = None;
        loop {
            parser.extend_from_slice(&blocks.block);
            relabeller.note(&blocks.block);
            bytes_since_quad += blocks.block.len();
            if blocks.block.is_empty() {
                parser.end();
            }
            while let Some(parsed) = parser.parse_next() {
                let parsed = parsed.map(|quad| relabeller.relabel(quad, &mut progress.anonymous));
                let line_and_column = |error: &TurtleSyntaxError| {
                    let start = error.location().start;
                    match start.line as usize {
                        0 => (first_line, 0),
                        line => (first_line + line - 1, start.column as usize),
                    }
                };
                if let Some(quad) = pending.take() {
                    if let Err(error) = &parsed
                        && let (end, _) = line_and_column(error)
                        && let Some(line) =
                            blocks.start_of_unclosed_string(&text_of(&quad.object), end)
                    {
                        return Ok(Some(SyntaxFault::new(UNCLOSED_STRING, Some((line + 1, 1)))));
                    }
                    self.validate_and_accept(quad)?;
                }
                match parsed {
                    Ok(quad)
                        if syntax == RdfFormat::Turtle && !quad.graph_name.is_default_graph() =>
                    {
                        let message =
                            format!("it names the graph {}, which Turtle cannot", quad.graph_name);
                        return Err(ReadError::Syntax(SyntaxFault::new(message, None)));
                    }
                    Ok(quad) if matches!(&quad.object, Term::Literal(text) if text.value().contains('\n')) => {
                        pending = Some(quad)
                    }
                    Ok(quad) => {
                        self.validate_and_accept(quad)?;
                        blocks.earlier.clear();
                    }
                    Err(error) => {
                        let (line, column) = line_and_column(&error);
                        return Ok(Some(SyntaxFault::new(
                            error.message(),
                            Some((line + 1, column + 1)),
                        )));
                    }
                }
                bytes_since_quad = 0;
            }
            ends.follow(&blocks.block);
            if blocks.block.is_empty() || ends.is_at_end() && pending.is_none() {
                let graph = ends.is_in_graph.then(|| {
                    // The parser shows the open graph only in a quad.
                    parser.extend_from_slice(b"<urn:s> <urn:p> <urn:o> .\n");
                    let quad = parser.parse_next()?.ok()?;
                    Some(relabeller.relabel(quad, &mut progress.anonymous).graph_name)
                });
                progress.context = Context::of(parser, graph.flatten());
                progress.lines_before = blocks.lines_before + lines(&blocks.block).count();
                return pending
                    .map_or(Ok(()), |quad| self.validate_and_accept(quad))
                    .map(|()| None);
            } else if bytes_since_quad as u64 > MAX_STATEMENT_BYTES {
                return Err(too_long_error("a statement"));
            }
            blocks.keep_block();
            // The parser reads an unfinished term again with each block, so blocks grow with it.
            blocks.read_next(blocks.block_bytes.max(bytes_since_quad / 2))?;
        }
    }
}
