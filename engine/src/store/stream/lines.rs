//! N-Triples and N-Quads, in which a bad line spoils no other.

use super::{MAX_LINE, Reading, SAMPLE, Sink, is_statement, wrong};
use crate::store::read::{ReadError, fault};
use oxigraph::io::{RdfFormat, RdfParser};
use regex::bytes::Regex;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

/// Lines are parsed so many bytes at a time.
const BLOCK: u64 = 256 << 10;

static STATEMENT_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(>|"|"@\S+|_:\S+)\s*\.\s*$"#).expect("a valid expression"));

/// Whether `sample` has a statement on each line. A few lines may be bad, but none may be Turtle.
pub(super) fn is_in_lines(sample: &[u8]) -> bool {
    let lines = sample.split_inclusive(|&byte| byte == b'\n').filter(|line| is_statement(line));
    let (mut good, mut all) = (0, 0);
    for line in lines.filter(|line| line.ends_with(b"\n") || sample.len() < SAMPLE as usize) {
        let line = line.trim_ascii();
        let mut quads = RdfParser::from_format(RdfFormat::NQuads).for_slice(line);
        let is_good = quads.all(|quad| quad.is_ok());
        let mut turtle = RdfParser::from_format(RdfFormat::TriG)
            .with_base_iri("urn:")
            .into_iter()
            .flat_map(|own| own.for_slice(line));
        if !is_good
            && (line.ends_with(b";") || line.ends_with(b"{") || turtle.all(|quad| quad.is_ok()))
        {
            return false;
        }
        (good, all) = (good + usize::from(is_good), all + 1);
    }
    2 * good > all
}

pub(super) fn starts_with_quad(sample: &[u8]) -> bool {
    let first = RdfParser::from_format(RdfFormat::NQuads).for_slice(sample).next();
    first.is_some_and(|quad| quad.is_ok_and(|quad| !quad.graph_name.is_default_graph()))
}

impl Reading<'_> {
    pub(super) fn lines(
        &self,
        syntax: RdfFormat,
        mut input: impl BufRead,
        sink: &mut dyn Sink,
    ) -> Result<(), ReadError> {
        let parse = |text: &[u8]| {
            RdfParser::from_format(syntax).for_slice(text).collect::<Result<Vec<_>, _>>()
        };
        let (mut block, mut number) = (Vec::new(), 0);
        loop {
            block.clear();
            input.by_ref().take(BLOCK).read_to_end(&mut block)?;
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut block)? as u64 == MAX_LINE {
                return Err(wrong(format!("a line is longer than {} MiB", MAX_LINE >> 20)));
            } else if block.is_empty() {
                return Ok(());
            }
            if let Ok(quads) = parse(&block) {
                quads.into_iter().try_for_each(|quad| sink.accept(quad))?;
                number += block.iter().filter(|&&byte| byte == b'\n').count();
                continue;
            }
            for line in block.split_inclusive(|&byte| byte == b'\n') {
                number += 1;
                let error = match parse(line) {
                    Ok(quads) => {
                        quads.into_iter().try_for_each(|quad| sink.accept(quad))?;
                        continue;
                    }
                    Err(error) => format!("line {number}: {}", fault(&error, 0).message),
                };
                let is_ended = line.ends_with(b"\n") || STATEMENT_END.is_match(line);
                match (is_ended, self.is_strict) {
                    (false, _) => {
                        return Err(wrong(format!(
                            "it ends within a statement, so it was cut or is not RDF ({error})"
                        )));
                    }
                    (_, true) => return Err(wrong(error)),
                    _ => sink.reject(line.trim_ascii_end(), &error)?,
                }
            }
        }
    }
}
