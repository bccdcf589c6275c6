//! Parses Turtle and TriG for the RDF reader, and in lenient mode recovers from syntax errors.
//!
//! After an error, a new parser goes on at the next line that starts a statement. The parser's own
//! recovery would lose the statement after the bad one and the open graph, and after a missing
//! quotation mark all the rest.

use super::error::{ReadError, SyntaxFault, truncated_error};
use super::limits::{MAX_STATEMENT_BYTES, too_long_error};
use super::parser::DocumentParser;
use super::reader::Tolerance;
use super::syntax::has_content;
use crate::rdf::terms::text_of;
use oxigraph::io::RdfFormat;
use oxigraph::model::{Quad, Term};
use oxttl::trig::LowLevelTriGParser;
use oxttl::{TriGParser, TurtleSyntaxError};
use std::io::{self, BufRead, Read};

/// The parser is fed about this many bytes at a time.
const BLOCK_BYTES: u64 = 32 << 10;
/// The Corese SPARQL engine predefines `xsd:`, so files written for it do not declare the prefix.
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

const UNCLOSED_STRING: &str = "a string or an IRI is not closed on its line";

/// The input, read in blocks of complete lines. It can rewind to the last parsed statement, so that
/// a new parser can start near an error.
struct LineBlocks<R> {
    input: R,
    block: Vec<u8>,
    /// The earlier blocks since the last parsed statement. An error may have started in them.
    earlier: Vec<u8>,
    /// The number of lines before the block.
    lines_before: usize,
    /// The line before the block that opened a graph, if that graph is still open. Otherwise empty.
    open_graph: Vec<u8>,
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// Whether `line` ends with a dot or with a graph's brace.
fn ends_statement(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end().last(), Some(b'.' | b'{' | b'}'))
}

/// Whether `line` starts as a subject or a directive does, with no indentation.
fn starts_at_margin(line: &[u8]) -> bool {
    line.first().is_some_and(|&byte| byte.is_ascii_alphabetic() || b"<:_@[}".contains(&byte))
}

impl<R: BufRead> LineBlocks<R> {
    /// Drops the block's first `length` bytes, keeping track of the line number and the open graph.
    fn advance(&mut self, length: usize) {
        let dropped = &self.block[..length];
        if dropped.contains(&b'{') || dropped.contains(&b'}') {
            let mut lines = lines(dropped).rev().map(<[u8]>::trim_ascii);
            if let Some(line) = lines.find(|line| line.ends_with(b"{") || line.ends_with(b"}")) {
                self.open_graph = if line.ends_with(b"{") { line.into() } else { Vec::new() };
            }
        }
        self.lines_before += count_lines(dropped);
        self.block.drain(..length);
    }

    /// Reads the next block, of about `size` bytes. It is empty at the end of the input.
    fn read_next(&mut self, size: u64) -> io::Result<()> {
        self.advance(self.block.len());
        self.input.by_ref().take(size).read_to_end(&mut self.block)?;
        self.input.by_ref().take(size).read_until(b'\n', &mut self.block).map(drop)
    }

    /// Makes the block start at `line`, counted from 0, or at the nearest line that is still
    /// buffered.
    fn seek_line(&mut self, line: usize) {
        self.lines_before -= count_lines(&self.earlier);
        self.block.splice(..0, self.earlier.drain(..));
        self.advance(
            lines(&self.block).take(line.saturating_sub(self.lines_before)).map(<[u8]>::len).sum(),
        );
    }

    /// Checks whether the multi-line literal `text`, which ended on line `end`, is really a
    /// one-line string that lacks its closing quotation mark and ran on to the next one. If so,
    /// returns the line on which it starts. Lines are counted from 0.
    fn start_of_unclosed_string(&self, text: &str, end: usize) -> Option<usize> {
        let start = end.checked_sub(count_lines(text.as_bytes()))?;
        let first_buffered_line = self.lines_before - count_lines(&self.earlier);
        let buffered = [&self.earlier[..], &self.block].concat();
        let line = lines(&buffered).nth(start.checked_sub(first_buffered_line)?)?;
        let before_text = line.strip_suffix(lines(text.as_bytes()).next()?)?;
        // A single quotation mark, and not the three that open a long string.
        matches!(before_text, [.., other, mark @ (b'"' | b'\'')] if other != mark).then_some(start)
    }

    /// Drops the bad line that starts the block, and the lines after it up to the next statement.
    /// Returns the dropped text.
    fn skip_statement(&mut self) -> io::Result<Vec<u8>> {
        let mut skipped = Vec::new();
        let mut has_ended = false;
        while !self.block.is_empty() {
            let mut length = 0;
            for line in lines(&self.block) {
                if skipped.ends_with(b"\n")
                    && has_content(line)
                    && (has_ended || starts_at_margin(line))
                {
                    break;
                }
                has_ended |= ends_statement(line) && has_content(line);
                length += line.len();
                // Only the end of a very long stretch is kept.
                if skipped.len() as u64 > MAX_STATEMENT_BYTES {
                    skipped.clear();
                }
                skipped.extend(line);
            }
            if length < self.block.len() {
                self.advance(length);
                break;
            }
            self.read_next(BLOCK_BYTES)?;
        }
        Ok(skipped)
    }
}

impl DocumentParser<'_, '_> {
    /// Parses all of `input`. After each syntax error that is tolerated, it skips the bad statement
    /// and starts a new parser with the same base IRI, prefixes and open graph.
    pub(super) fn parse_turtle(
        &mut self,
        syntax: RdfFormat,
        input: impl BufRead,
    ) -> Result<(), ReadError> {
        let mut blocks = LineBlocks {
            input,
            block: Vec::new(),
            earlier: Vec::new(),
            lines_before: 0,
            open_graph: Vec::new(),
        };
        let mut parser =
            self.new_parser(Some(self.base), (!self.is_strict()).then_some(("xsd", XSD)));
        blocks.read_next(BLOCK_BYTES)?;
        loop {
            let first_line = blocks.lines_before;
            let Some(mut fault) = self.parse_until_error(syntax, &mut parser, &mut blocks)? else {
                return Ok(());
            };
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
                column == 0 && line > first_line && fault.message != UNCLOSED_STRING;
            let skipped = if line_may_be_valid
                && !blocks.block.is_empty()
                && self.can_start_statement(&parser, &blocks.block)
            {
                Vec::new()
            } else {
                blocks.skip_statement()?
            };
            if blocks.block.is_empty() && !skipped.ends_with(b"\n") && !ends_statement(&skipped) {
                return Err(truncated_error(fault));
            }
            self.reject(skipped.trim_ascii_end(), fault)?;
            parser = self.new_parser(parser.base_iri(), parser.prefixes());
            parser.extend_from_slice(&blocks.open_graph);
        }
    }

    /// A parser that starts with `base` and `prefixes`. Any that are invalid are ignored.
    fn new_parser<'p>(
        &self,
        base: Option<&str>,
        prefixes: impl IntoIterator<Item = (&'p str, &'p str)>,
    ) -> LowLevelTriGParser {
        let mut parser =
            if self.is_strict() { TriGParser::new() } else { TriGParser::new().lenient() };
        parser = base.and_then(|base| parser.clone().with_base_iri(base).ok()).unwrap_or(parser);
        for (name, iri) in prefixes.into_iter().filter(|(_, iri)| oxiri::Iri::parse(*iri).is_ok()) {
            parser = parser.with_prefix(name, iri).expect("a valid IRI");
        }
        parser.low_level()
    }

    /// Whether the first line of `text` is a valid start of a statement, given the base IRI and the
    /// prefixes of `failed_parser`.
    fn can_start_statement(&self, failed_parser: &LowLevelTriGParser, text: &[u8]) -> bool {
        let mut parser = self.new_parser(failed_parser.base_iri(), failed_parser.prefixes());
        parser.extend_from_slice(lines(text).next().unwrap_or_default());
        std::iter::from_fn(|| parser.parse_next()).all(|quad| quad.is_ok())
    }

    /// Parses from the current block on, and accepts the quads. Returns the first syntax error, or
    /// `None` at the end of the input.
    fn parse_until_error(
        &mut self,
        syntax: RdfFormat,
        parser: &mut LowLevelTriGParser,
        blocks: &mut LineBlocks<impl BufRead>,
    ) -> Result<Option<SyntaxFault>, ReadError> {
        let first_line = blocks.lines_before;
        let mut bytes_since_quad = 0;
        // A quad with a line break in its string waits until it is clear that the string was closed.
        let mut pending: Option<Quad> = None;
        loop {
            parser.extend_from_slice(&blocks.block);
            bytes_since_quad += blocks.block.len() as u64;
            if blocks.block.is_empty() {
                parser.end();
            }
            while let Some(parsed) = parser.parse_next() {
                let line_and_column = |error: &TurtleSyntaxError| {
                    (
                        first_line + error.location().start.line as usize,
                        error.location().start.column as usize,
                    )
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
            if blocks.block.is_empty() {
                if let Some(quad) = pending {
                    self.validate_and_accept(quad)?;
                }
                return Ok(None);
            } else if bytes_since_quad > MAX_STATEMENT_BYTES {
                return Err(too_long_error("a statement"));
            }
            if blocks.earlier.len() as u64 > MAX_STATEMENT_BYTES {
                blocks.earlier.clear();
            }
            blocks.earlier.extend(&blocks.block);
            // The parser reads an unfinished term again with each block, so blocks grow with it.
            blocks.read_next(BLOCK_BYTES.max(bytes_since_quad / 2))?;
        }
    }
}
