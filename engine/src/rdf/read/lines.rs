//! N-Triples and N-Quads, in which a bad line spoils no other.

use super::error::{ReadError, SyntaxFault};
use super::{MAX_LINE, Parse, cut, too_long};
use oxigraph::io::{RdfFormat, RdfParser};
use regex::bytes::Regex;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

/// Lines are parsed so many bytes at a time.
const BLOCK: u64 = 256 << 10;

static STATEMENT_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(>|"|"@\S+|_:\S+)\s*\.\s*$"#).expect("a valid expression"));

impl Parse<'_, '_> {
    pub(super) fn lines(
        &mut self,
        syntax: RdfFormat,
        mut input: impl BufRead,
    ) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(syntax);
        let parse = |parser: &RdfParser, text: &[u8]| {
            parser.clone().for_slice(text).collect::<Result<Vec<_>, _>>()
        };
        let for_one_line =
            if self.reader.checks_terms { parser.clone() } else { parser.clone().lenient() };
        let (mut block, mut number) = (Vec::new(), 0);
        loop {
            block.clear();
            input.by_ref().take(BLOCK).read_to_end(&mut block)?;
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut block)? as u64 == MAX_LINE {
                return Err(too_long("a line"));
            } else if block.is_empty() {
                return Ok(());
            }
            if let Ok(quads) = parse(&parser, &block) {
                quads.into_iter().try_for_each(|quad| self.accept(quad))?;
                number += block.iter().filter(|&&byte| byte == b'\n').count();
                continue;
            }
            for line in block.split_inclusive(|&byte| byte == b'\n') {
                number += 1;
                match parse(&for_one_line, line) {
                    Ok(quads) => quads.into_iter().try_for_each(|quad| self.accept(quad))?,
                    Err(error) => {
                        let mut fault = SyntaxFault::of(&error);
                        let column =
                            fault.position.filter(|&(line, _)| line == 1).map_or(1, |at| at.1);
                        fault.position = Some((number, column));
                        if !line.ends_with(b"\n") && !STATEMENT_END.is_match(line) {
                            return Err(cut(fault));
                        }
                        self.reject(line.trim_ascii_end(), fault)?;
                    }
                }
            }
        }
    }
}
