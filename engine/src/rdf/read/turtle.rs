//! Turtle and TriG. After a syntax error, a new parser goes on at the next line that starts a
//! statement. The parser's own recovery would lose the statement after the bad one and the open
//! graph, and after a missing quotation mark all the rest.

use super::error::{ReadError, SyntaxFault};
use super::syntax::is_statement;
use super::{MAX_LINE, Parse, Tolerance, cut, too_long};
use crate::rdf::terms::text_of;
use oxigraph::io::RdfFormat;
use oxigraph::model::{Quad, Term};
use oxttl::trig::LowLevelTriGParser;
use oxttl::{TriGParser, TurtleSyntaxError};
use std::io::{self, BufRead, Read};

/// The parser gets about so many bytes at a time.
const BLOCK: u64 = 32 << 10;
/// Corese knows this prefix, and files written for it leave it out.
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

const OPEN_STRING: &str = "a string or an IRI is not closed on its line";

/// The input, in blocks of whole lines.
struct Blocks<R> {
    input: R,
    block: Vec<u8>,
    /// What came before the block since the last whole statement, in which a fault may start.
    earlier: Vec<u8>,
    /// The number of lines before the block.
    lines: usize,
    /// The line before the block that opened a graph, if that is still open.
    open_graph: Vec<u8>,
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

fn ends_statement(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end().last(), Some(b'.' | b'{' | b'}'))
}

/// Whether `line` starts as a subject or a directive does, with no indentation.
fn starts_at_margin(line: &[u8]) -> bool {
    line.first().is_some_and(|&byte| byte.is_ascii_alphabetic() || b"<:_@[}".contains(&byte))
}

impl<R: BufRead> Blocks<R> {
    /// Drops the block's first `length` bytes.
    fn advance(&mut self, length: usize) {
        let done = &self.block[..length];
        if done.contains(&b'{') || done.contains(&b'}') {
            let mut lines = lines(done).rev().map(<[u8]>::trim_ascii);
            if let Some(line) = lines.find(|line| line.ends_with(b"{") || line.ends_with(b"}")) {
                self.open_graph = if line.ends_with(b"{") { line.into() } else { Vec::new() };
            }
        }
        self.lines += count_lines(done);
        self.block.drain(..length);
    }

    /// Reads the next block, of about `size` bytes. It is empty at the end of the input.
    fn next(&mut self, size: u64) -> io::Result<()> {
        self.advance(self.block.len());
        self.input.by_ref().take(size).read_to_end(&mut self.block)?;
        self.input.by_ref().take(size).read_until(b'\n', &mut self.block).map(drop)
    }

    /// Makes the block start at `line`, counted from 0, or as near to it as is still possible.
    fn go_to(&mut self, line: usize) {
        self.lines -= count_lines(&self.earlier);
        self.block.splice(..0, self.earlier.drain(..));
        self.advance(
            lines(&self.block).take(line.saturating_sub(self.lines)).map(<[u8]>::len).sum(),
        );
    }

    /// The line on which `text` starts, if it is a string whose closing quotation mark is missing,
    /// so that it ran on to the next one, on the line `end`.
    fn start_of_open_string(&self, text: &str, end: usize) -> Option<usize> {
        let start = end.checked_sub(count_lines(text.as_bytes()))?;
        let before =
            (self.lines - count_lines(&self.earlier), [&self.earlier[..], &self.block].concat());
        let line = lines(&before.1).nth(start.checked_sub(before.0)?)?;
        let marks = line.strip_suffix(lines(text.as_bytes()).next()?)?;
        matches!(marks, [.., other, mark @ (b'"' | b'\'')] if other != mark).then_some(start)
    }

    /// Drops the bad line that starts the block, and those after it up to the next statement.
    /// Gives what it dropped.
    fn skip_statement(&mut self) -> io::Result<Vec<u8>> {
        let (mut skipped, mut has_ended) = (Vec::new(), false);
        while !self.block.is_empty() {
            let mut length = 0;
            for line in lines(&self.block) {
                if skipped.ends_with(b"\n")
                    && is_statement(line)
                    && (has_ended || starts_at_margin(line))
                {
                    break;
                }
                has_ended |= ends_statement(line) && is_statement(line);
                length += line.len();
                // Only the end of a very long stretch is kept.
                if skipped.len() as u64 > MAX_LINE {
                    skipped.clear();
                }
                skipped.extend(line);
            }
            if length < self.block.len() {
                self.advance(length);
                break;
            }
            self.next(BLOCK)?;
        }
        Ok(skipped)
    }
}

impl Parse<'_, '_> {
    pub(super) fn turtle(
        &mut self,
        syntax: RdfFormat,
        input: impl BufRead,
    ) -> Result<(), ReadError> {
        let mut blocks = Blocks {
            input,
            block: Vec::new(),
            earlier: Vec::new(),
            lines: 0,
            open_graph: Vec::new(),
        };
        let mut parser = self.parser(Some(self.base), (!self.is_strict()).then_some(("xsd", XSD)));
        blocks.next(BLOCK)?;
        loop {
            let first_line = blocks.lines;
            let Some(mut fault) = self.statements(syntax, &mut parser, &mut blocks)? else {
                return Ok(());
            };
            let (line, column) =
                fault.position.map_or((0, 0), |(line, column)| (line - 1, column - 1));
            let is_at_end = parser.is_end() && blocks.block.is_empty();
            blocks.go_to(line);
            // A string that is open at the end is only a bad line if whole statements follow it.
            let has_more = || {
                lines(&blocks.block).skip(1).any(ends_statement) && blocks.block.ends_with(b"\n")
            };
            let is_long_string = || {
                lines(&blocks.block).next().is_some_and(|first| {
                    first.windows(3).any(|marks| marks == b"\"\"\"" || marks == b"'''")
                })
            };
            if is_at_end && (!has_more() || is_long_string()) {
                return Err(cut(fault));
            } else if is_at_end {
                fault.message = OPEN_STRING.into();
            }
            if self.reader.tolerance != Tolerance::Lenient {
                return Err(ReadError::Syntax(fault));
            }
            // The statement before this line may only lack its dot.
            let may_be_good = column == 0 && line > first_line && fault.message != OPEN_STRING;
            let skipped = if may_be_good
                && !blocks.block.is_empty()
                && self.starts_well(&parser, &blocks.block)
            {
                Vec::new()
            } else {
                blocks.skip_statement()?
            };
            if blocks.block.is_empty() && !skipped.ends_with(b"\n") && !ends_statement(&skipped) {
                return Err(cut(fault));
            }
            self.reject(skipped.trim_ascii_end(), fault)?;
            parser = self.parser(parser.base_iri(), parser.prefixes());
            parser.extend_from_slice(&blocks.open_graph);
        }
    }

    fn parser<'p>(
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

    /// Whether a statement can start with the first line of `text`, where `earlier` has failed.
    fn starts_well(&self, earlier: &LowLevelTriGParser, text: &[u8]) -> bool {
        let mut parser = self.parser(earlier.base_iri(), earlier.prefixes());
        parser.extend_from_slice(lines(text).next().unwrap_or_default());
        std::iter::from_fn(|| parser.parse_next()).all(|quad| quad.is_ok())
    }

    /// Parses from the present block up to the end of the input, or up to an error.
    fn statements(
        &mut self,
        syntax: RdfFormat,
        parser: &mut LowLevelTriGParser,
        blocks: &mut Blocks<impl BufRead>,
    ) -> Result<Option<SyntaxFault>, ReadError> {
        let (first_line, mut since_quad) = (blocks.lines, 0);
        // A quad with a line break in its string waits until it is clear that the string was closed.
        let mut held: Option<Quad> = None;
        loop {
            parser.extend_from_slice(&blocks.block);
            since_quad += blocks.block.len() as u64;
            if blocks.block.is_empty() {
                parser.end();
            }
            while let Some(parsed) = parser.parse_next() {
                let place = |error: &TurtleSyntaxError| {
                    (
                        first_line + error.location().start.line as usize,
                        error.location().start.column as usize,
                    )
                };
                if let Some(quad) = held.take() {
                    let end = parsed.as_ref().err().map(|error| place(error).0);
                    if let Some(line) =
                        end.and_then(|end| blocks.start_of_open_string(&text_of(&quad.object), end))
                    {
                        return Ok(Some(SyntaxFault::new(OPEN_STRING, Some((line + 1, 1)))));
                    }
                    self.check(quad)?;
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
                        held = Some(quad)
                    }
                    Ok(quad) => {
                        self.check(quad)?;
                        blocks.earlier.clear();
                    }
                    Err(error) => {
                        let (line, column) = place(&error);
                        return Ok(Some(SyntaxFault::new(
                            error.message(),
                            Some((line + 1, column + 1)),
                        )));
                    }
                }
                since_quad = 0;
            }
            if blocks.block.is_empty() {
                return held.map_or(Ok(()), |quad| self.check(quad)).map(|()| None);
            } else if since_quad > MAX_LINE {
                return Err(too_long("a statement"));
            }
            if blocks.earlier.len() as u64 > MAX_LINE {
                blocks.earlier.clear();
            }
            blocks.earlier.extend(&blocks.block);
            // The parser reads an unfinished term again with each block, so blocks grow with it.
            blocks.next(BLOCK.max(since_quad / 2))?;
        }
    }
}
