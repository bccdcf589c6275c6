//! Parses one block of N-Triples or N-Quads lines into numbered terms. Blocks do not depend on each
//! other, so the reader parses many at once.
//!
//! Most lines are plain: single spaces, and no escapes or comments. Such a line is only cut into
//! its terms here. Every other line goes to Oxigraph's parser, which also words all errors.

use super::error::SyntaxFault;
use super::interner::{Interner, Suffix};
use super::tags::TagCases;
use crate::rdf::encoding::{self, EncodedTerms, IRI};
use crate::rdf::quads::{Id, IdQuad, quad_of, terms_of};
use memchr::{memchr, memchr_iter, memchr2};
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{Quad, Term};

/// In the graph's position of a [`QuadBlock`]'s quad: the default graph.
pub const NO_GRAPH: Id = Id::MAX;

/// Consecutive quads of one document, with the terms that they use.
#[derive(Default)]
pub struct QuadBlock {
    pub terms: EncodedTerms,
    pub quads: Vec<IdQuad>,
}

impl QuadBlock {
    pub fn decoded(&self) -> impl Iterator<Item = Quad> {
        let term = |id| encoding::decode(self.terms.get(id));
        self.quads.iter().filter_map(move |&[s, p, o, g]| {
            quad_of([s, p, o].map(term), (g != NO_GRAPH).then(|| term(g)))
        })
    }
}

/// A line that is not a valid statement.
pub(super) struct BadLine {
    /// The line's index in its block.
    pub index: usize,
    /// The line, with its line break if it has one.
    pub text: Vec<u8>,
    pub fault: SyntaxFault,
}

/// The result of parsing one block.
#[derive(Default)]
pub(super) struct ParsedBlock {
    pub block: QuadBlock,
    pub bad_lines: Vec<BadLine>,
    pub line_count: usize,
}

/// Parses the lines of `text`. Without `checks_terms`, invalid IRIs and language tags are accepted.
pub(super) fn parse_block(
    text: &[u8],
    syntax: RdfFormat,
    checks_terms: bool,
    keeps_tag_case: bool,
) -> ParsedBlock {
    let parser = RdfParser::from_format(syntax);
    let parser = if checks_terms { parser } else { parser.lenient() };
    let mut terms = Interner::new(keeps_tag_case);
    let mut parsed = ParsedBlock::default();
    let mut start = 0;
    let unterminated = (!text.ends_with(b"\n")).then_some(text.len());
    for end in memchr_iter(b'\n', text).map(|at| at + 1).chain(unterminated) {
        let line = &text[std::mem::replace(&mut start, end)..end];
        if let Some(quad) = terms.plain_statement(line, syntax == RdfFormat::NQuads) {
            parsed.block.quads.push(quad);
        } else {
            match parser.clone().for_slice(line).collect::<Result<Vec<_>, _>>() {
                Ok(quads) => parsed.block.quads.extend(quads.into_iter().map(|quad| {
                    terms.quad(&if keeps_tag_case { with_tag_as_in(line, quad) } else { quad })
                })),
                Err(error) => parsed.bad_lines.push(BadLine {
                    index: parsed.line_count,
                    text: line.into(),
                    fault: SyntaxFault::from_parser(&error),
                }),
            }
        }
        parsed.line_count += 1;
    }
    parsed.block.terms = terms.terms;
    parsed
}

/// `quad` with its language tag, if it has one, in the letter case that `line` has.
fn with_tag_as_in(line: &[u8], quad: Quad) -> Quad {
    if !matches!(&quad.object, Term::Literal(literal) if literal.language().is_some()) {
        return quad;
    }
    let tag_cases = TagCases::default();
    tag_cases.note(line);
    tag_cases.restore(quad)
}

impl Interner {
    /// The ids of a quad that Oxigraph's parser has read.
    fn quad(&mut self, quad: &Quad) -> IdQuad {
        let mut terms = terms_of(quad, rdf::NIL).map(Some);
        terms[3].take_if(|_| quad.graph_name.is_default_graph());
        terms.map(|term| term.map_or(NO_GRAPH, |term| self.term(term)))
    }

    /// The ids of the statement on `line`. `None` unless the line is plain and valid.
    fn plain_statement(&mut self, line: &[u8], may_name_graph: bool) -> Option<IdQuad> {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let mut rest = line.strip_suffix(b"\r").unwrap_or(line).strip_suffix(b".")?;
        if memchr2(b'\\', b'\r', rest).is_some() {
            return None;
        }
        let subject = self.plain_node(&mut rest)?;
        let predicate = rest.starts_with(b"<").then(|| self.plain_node(&mut rest))??;
        let object = match rest.first()? {
            b'"' => self.plain_literal(&mut rest)?,
            _ => self.plain_node(&mut rest)?,
        };
        let graph =
            if may_name_graph && !rest.is_empty() { self.plain_node(&mut rest)? } else { NO_GRAPH };
        rest.is_empty().then_some([subject, predicate, object, graph])
    }

    /// Takes an IRI or a blank node, and the space after it, from the start of `rest`.
    fn plain_node(&mut self, rest: &mut &[u8]) -> Option<Id> {
        match take_word(rest)? {
            // Without its closing bracket, an IRI is already encoded.
            [encoded @ .., b'>'] if encoded.first() == Some(&IRI) => self.iri(encoded),
            [b'_', b':', label @ ..] if is_plain_label(label) => self.blank_node(label),
            _ => None,
        }
    }

    /// Takes a literal, and the space after it, from the start of `rest`.
    fn plain_literal(&mut self, rest: &mut &[u8]) -> Option<Id> {
        let end = 1 + memchr(b'"', &rest[1..])?;
        let value = &rest[1..end];
        *rest = &rest[end + 1..];
        let suffix = match take_word(rest)? {
            [] => Suffix::None,
            [b'@', tag @ ..] => Suffix::Tag(tag),
            [b'^', b'^', b'<', datatype @ .., b'>'] => Suffix::Datatype(datatype),
            _ => return None,
        };
        self.literal(value, suffix)
    }
}

/// Takes the text up to the next space, and that space, from the start of `rest`.
fn take_word<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (word, after) = rest.split_at(memchr(b' ', rest)?);
    *rest = &after[1..];
    Some(word)
}

fn is_plain_label(label: &[u8]) -> bool {
    label.first().is_some_and(|&first| first != b'-')
        && label.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines are made of good and bad pieces, and then some bytes are changed at random.
    #[test]
    fn every_line_is_read_as_oxigraph_reads_it() {
        let nodes = [
            "<urn:a>",
            "<http://a/\u{e9}#b>",
            "_:b1",
            "_:a-",
            "_:a.b",
            "_:-",
            "<a>",
            "<urn:a b>",
            "<urn:\\u0041>",
            "<>",
        ];
        let literals = [
            "\"\"",
            "\"a b . \"",
            "\"a\"@en-GB",
            "\"a\"@en-",
            "\"a\"@i-klingon",
            "\"a\"@x-1",
            "\"a\"@",
            "\"a\\\"\\n\"",
            "\"\t\0\"",
            "\"01\"^^<urn:t>",
            "\"a\"^^<t>",
            "\"a\"^^<http://www.w3.org/2001/XMLSchema#string>",
            "\"a\"^^<http://www.w3.org/1999/02/22-rdf-syntax-ns#langString>",
            "\"\"\"a\"\"\"",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain_lines = 0;
        for syntax in [RdfFormat::NTriples, RdfFormat::NQuads].repeat(100) {
            let mut text = Vec::new();
            for _ in 0..200 {
                let mut node = |among: usize| nodes[random.usize(..among)];
                let mut words = vec![node(4), node(3), node(nodes.len()), node(6), "."];
                if random.bool() {
                    words[2] = literals[random.usize(..literals.len())];
                }
                if random.bool() {
                    words.remove(3);
                }
                let mut line = words.join(" ").into_bytes();
                if random.u8(..3) == 0 {
                    let at = random.usize(..line.len());
                    line[at] = *random.choice(b" \t\r\"<>.#@^_:\\-A1\xff").unwrap();
                }
                plain_lines +=
                    usize::from(Interner::default().plain_statement(&line, true).is_some());
                text.extend([&line[..], [&b"\n"[..], b"\r\n"][random.usize(..2)]].concat());
            }
            let parse = |line| {
                RdfParser::from_format(syntax).for_slice(line).collect::<Result<Vec<_>, _>>().ok()
            };
            let expected: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').map(parse).collect();
            let parsed = parse_block(&text, syntax, true, false);
            let bad: Vec<_> =
                (0..expected.len()).filter(|&index| expected[index].is_none()).collect();
            assert_eq!(parsed.bad_lines.iter().map(|line| line.index).collect::<Vec<_>>(), bad);
            assert!(parsed.block.decoded().eq(expected.into_iter().flatten().flatten()));
        }
        assert!(plain_lines > 5000, "{plain_lines}");
    }
}
