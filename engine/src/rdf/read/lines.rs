//! Parses N-Triples and N-Quads for the RDF reader. Each line is one statement, so a bad line can
//! be skipped without losing any other.

use super::error::{ReadError, SyntaxFault, truncated_error};
use super::limits::{MAX_STATEMENT_BYTES, too_long_error};
use super::parser::DocumentParser;
use oxigraph::io::{RdfFormat, RdfParser};
use regex::bytes::Regex;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

/// The input is parsed in blocks of this many bytes, extended to the end of a line.
const BLOCK_BYTES: u64 = 256 << 10;

/// Matches a line that ends as a statement does, and so was not truncated.
static STATEMENT_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(>|"|"@\S+|_:\S+)\s*\.\s*$"#).expect("a valid expression"));

impl DocumentParser<'_, '_> {
    /// Parses each block in one go, and line by line only if it has an error.
    pub(super) fn parse_lines(
        &mut self,
        syntax: RdfFormat,
        mut input: impl BufRead,
    ) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(syntax);
        let parse = |parser: &RdfParser, text: &[u8]| {
            parser.clone().for_slice(text).collect::<Result<Vec<_>, _>>()
        };
        let line_parser =
            if self.reader.checks_terms { parser.clone() } else { parser.clone().lenient() };
        let mut block = Vec::new();
        let mut line_number = 0;
        loop {
            block.clear();
            input.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
            if input.by_ref().take(MAX_STATEMENT_BYTES).read_until(b'\n', &mut block)? as u64
                == MAX_STATEMENT_BYTES
            {
                return Err(too_long_error("a line"));
            } else if block.is_empty() {
                return Ok(());
            }
            if let Ok(quads) = parse(&parser, &block) {
                quads.into_iter().try_for_each(|quad| self.accept(quad))?;
                line_number += block.iter().filter(|&&byte| byte == b'\n').count();
                continue;
            }
            for line in block.split_inclusive(|&byte| byte == b'\n') {
                line_number += 1;
                match parse(&line_parser, line) {
                    Ok(quads) => quads.into_iter().try_for_each(|quad| self.accept(quad))?,
                    Err(error) => {
                        let mut fault = SyntaxFault::from_parser(&error);
                        let column = fault
                            .position
                            .filter(|&(line, _)| line == 1)
                            .map_or(1, |(_, column)| column);
                        fault.position = Some((line_number, column));
                        if !line.ends_with(b"\n") && !STATEMENT_END.is_match(line) {
                            return Err(truncated_error(fault));
                        }
                        self.reject(line.trim_ascii_end(), fault)?;
                    }
                }
            }
        }
    }
}
