//! Reads Turtle and TriG as lines, and judges by their look where statements start and end.

use crate::rdf::read::limits::MAX_STATEMENT_BYTES;
use crate::rdf::read::syntax::has_content;
use crate::rdf::read::tags::TagCases;
use memchr::memchr_iter;
use regex::bytes::Regex;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

/// Oxigraph's parser is fed about this many bytes at a time.
pub(super) const BLOCK_BYTES: usize = 32 << 10;

/// The input, read in blocks of complete lines. It can rewind to the last parsed statement, so that
/// a new parser can start near an error.
pub(super) struct LineBlocks<'a, R> {
    input: R,
    pub block_bytes: usize,
    /// Is shown each block, if the letter case of language tags has to be restored.
    tag_cases: Option<&'a TagCases>,
    pub block: Vec<u8>,
    /// The earlier blocks since the last parsed statement. An error may have started in them.
    pub earlier: Vec<u8>,
    /// What `open_graph` was before the earlier blocks.
    earlier_graph: Vec<u8>,
    /// The number of lines before the block.
    pub lines_before: usize,
    /// The line before the block that opened a graph, if that graph is still open. Otherwise empty.
    pub open_graph: Vec<u8>,
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let unterminated = text.last().is_some_and(|&last| last != b'\n').then_some(text.len());
    let ends = memchr_iter(b'\n', text).map(|at| at + 1).chain(unterminated);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn count_lines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count()
}

/// Whether `line` ends with a dot or with a graph's brace.
pub(super) fn ends_statement(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end().last(), Some(b'.' | b'{' | b'}'))
}

/// The graph's name on the `line` before a brace that stands alone. It is empty if there is none.
pub(super) fn graph_name_in(line: &[u8]) -> &[u8] {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?i:graph\s+)?(<[^>]*>|[\w.-]*:[\w-]*)\s*$").expect("a valid expression")
    });
    if NAME.is_match(line) { line } else { &[] }
}

/// Whether `line` starts as a subject or a directive does, with no indentation.
fn starts_at_margin(line: &[u8]) -> bool {
    line.first().is_some_and(|&byte| byte.is_ascii_alphabetic() || b"<:_@[}".contains(&byte))
}

/// Reads `size` bytes into `text`, and then up to `max_growth` more to reach the end of a line that
/// looks like the end of a statement. If the input fails, `text` has what came before.
pub(super) fn read_statements(
    input: &mut impl BufRead,
    size: usize,
    max_growth: usize,
    text: &mut Vec<u8>,
) -> io::Result<()> {
    input.take(size as u64).read_to_end(text)?;
    let mut input = input.take(max_growth as u64);
    let mut line_start = 0;
    while input.read_until(b'\n', text)? > 0 && !ends_statement(&text[line_start..]) {
        line_start = text.len();
    }
    Ok(())
}

impl<'a, R: BufRead> LineBlocks<'a, R> {
    pub fn new(input: R, block_bytes: usize, tag_cases: Option<&'a TagCases>) -> Self {
        let [block, earlier, earlier_graph, open_graph] = Default::default();
        Self {
            input,
            block_bytes,
            tag_cases,
            block,
            earlier,
            earlier_graph,
            lines_before: 0,
            open_graph,
        }
    }

    /// Adds the block to the earlier ones.
    pub fn keep_block(&mut self) {
        if self.earlier.is_empty() || self.earlier.len() as u64 > MAX_STATEMENT_BYTES {
            self.earlier.clear();
            self.earlier_graph.clone_from(&self.open_graph);
        }
        self.earlier.extend(&self.block);
    }

    /// Drops the block's first `length` bytes, keeping track of the line number and the open graph.
    fn advance(&mut self, length: usize) {
        let dropped = &self.block[..length];
        if dropped.contains(&b'{') || dropped.contains(&b'}') {
            let mut lines = dropped.rsplit(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            if let Some(line) = lines.find(|line| line.ends_with(b"{") || line.ends_with(b"}")) {
                self.open_graph = match line {
                    b"{" => [graph_name_in(lines.next().unwrap_or_default()), line].concat(),
                    [.., b'{'] => line.into(),
                    _ => Vec::new(),
                };
            }
        }
        self.lines_before += count_lines(dropped);
        self.block.drain(..length);
    }

    /// Reads the next block, of about `size` bytes. It is empty at the end of the input.
    pub fn read_next(&mut self, size: usize) -> io::Result<()> {
        self.advance(self.block.len());
        read_statements(&mut self.input, size, BLOCK_BYTES.max(size), &mut self.block)?;
        if !self.block.ends_with(b"\n") {
            let mut input = self.input.by_ref().take(BLOCK_BYTES.max(size) as u64);
            input.read_until(b'\n', &mut self.block)?;
        }
        self.tag_cases.inspect(|tag_cases| tag_cases.note(&self.block));
        Ok(())
    }

    /// Makes the block start at `line`, counted from 0, or at the nearest line that is still
    /// buffered.
    pub fn seek_line(&mut self, line: usize) {
        if !self.earlier.is_empty() {
            self.open_graph.clone_from(&self.earlier_graph);
        }
        self.lines_before -= count_lines(&self.earlier);
        self.block.splice(..0, self.earlier.drain(..));
        self.advance(
            lines(&self.block).take(line.saturating_sub(self.lines_before)).map(<[u8]>::len).sum(),
        );
    }

    /// Checks whether the multi-line literal `text`, which ended on line `end`, is really a
    /// one-line string that lacks its closing quotation mark and ran on to the next one. If so,
    /// returns the line on which it starts. Lines are counted from 0.
    pub fn start_of_unclosed_string(&self, text: &str, end: usize) -> Option<usize> {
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
    pub fn skip_statement(&mut self) -> io::Result<Vec<u8>> {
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
            self.read_next(self.block_bytes)?;
        }
        Ok(skipped)
    }
}
