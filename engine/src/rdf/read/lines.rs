//! Parses N-Triples and N-Quads for the RDF reader. Each line is one statement, so a bad line can
//! be skipped without losing any other.

use super::ahead::{PART_BYTES, Parsing, max_parts_ahead};
use super::block::{BadLine, ParsedBlock, parse_block};
use super::error::{ReadError, truncated_error};
use super::limits::{MAX_STATEMENT_BYTES, too_long_error};
use super::parser::DocumentParser;
use super::reader::Reader;
use oxigraph::io::RdfFormat;
use regex::bytes::Regex;
use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

/// Matches a line that ends as a statement does, and so was not truncated.
static STATEMENT_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(>|"|"@\S+|_:\S+)\s*\.\s*$"#).expect("a valid expression"));

/// The next block of complete lines. It is empty at the end of the input.
fn read_block(input: &mut impl BufRead) -> Result<Vec<u8>, ReadError> {
    let mut block = Vec::with_capacity(PART_BYTES + (4 << 10));
    input.take(PART_BYTES as u64).read_to_end(&mut block)?;
    match input.take(MAX_STATEMENT_BYTES).read_until(b'\n', &mut block)? as u64 {
        MAX_STATEMENT_BYTES => Err(too_long_error("a line")),
        _ => Ok(block),
    }
}

impl DocumentParser<'_, '_> {
    /// Reads and decompresses blocks on this thread while other threads parse the earlier ones.
    /// The results are passed on in the order of the file.
    pub(super) fn parse_lines(
        &mut self,
        syntax: RdfFormat,
        mut input: impl BufRead,
    ) -> Result<(), ReadError> {
        let Reader { checks_terms, keeps_tag_case, .. } = *self.reader;
        let max_bytes_ahead = max_parts_ahead() * PART_BYTES;
        // Each block that is being parsed, with its size.
        let mut pending = VecDeque::<(usize, Parsing<ParsedBlock>)>::new();
        let mut lines_before = 0;
        loop {
            let mut end = None;
            match read_block(&mut input) {
                Ok(text) if !text.is_empty() => {
                    let size = text.len();
                    let is_whole_file =
                        lines_before == 0 && pending.is_empty() && size < PART_BYTES;
                    let parse = move || parse_block(&text, syntax, checks_terms, keeps_tag_case);
                    pending.push_back((size, Parsing::start(is_whole_file, parse)));
                }
                result => end = Some(result.map(drop)),
            }
            while (end.is_some()
                || pending.iter().map(|(bytes, _)| bytes).sum::<usize>() > max_bytes_ahead)
                && let Some((_, parsing)) = pending.pop_front()
            {
                let parsed = parsing.wait()?;
                self.accept_block(&parsed.block)?;
                parsed
                    .bad_lines
                    .into_iter()
                    .try_for_each(|line| self.reject_line(line, lines_before))?;
                lines_before += parsed.line_count;
            }
            if let Some(result) = end {
                return result;
            }
        }
    }

    /// Skips a bad line of the block that follows `lines_before` lines. Fails if the line shows
    /// that the file was truncated.
    fn reject_line(&mut self, line: BadLine, lines_before: usize) -> Result<(), ReadError> {
        let BadLine { index, text, mut fault } = line;
        let column = fault.position.filter(|&(line, _)| line == 1).map_or(1, |(_, column)| column);
        fault.position = Some((lines_before + index + 1, column));
        if !text.ends_with(b"\n") && !STATEMENT_END.is_match(&text) {
            return Err(truncated_error(fault));
        }
        self.reject(text.trim_ascii_end(), fault)
    }
}
