//! Chooses the syntax of one RDF document, from its content and from what its name or its source
//! declares, and runs the parser for that syntax.

use super::error::ReadError;
use super::parser::DocumentParser;
use super::tags::TagCases;
use super::{json, syntax};
use oxigraph::io::RdfFormat::{self, JsonLd, N3, NQuads, NTriples, RdfXml, TriG, Turtle};
use std::io::{BufReader, Read};

impl DocumentParser<'_, '_> {
    /// Parses the document that consists of `sample`, its first bytes, followed by `rest`.
    /// `declared` is the syntax that its name or its source gives.
    pub(super) fn parse(
        self,
        declared: Option<RdfFormat>,
        sample: &[u8],
        rest: impl Read,
    ) -> Result<(), ReadError> {
        let syntax = self.choose_syntax(declared, sample)?;
        // The JSON-LD parser can keep the case of language tags by itself.
        let scans_tags = self.reader.keeps_tag_case && !matches!(syntax, JsonLd { .. });
        let tag_cases = scans_tags.then(TagCases::default);
        let input = BufReader::new(sample.chain(rest));
        let mut parser = DocumentParser { tag_cases: tag_cases.as_ref(), ..self };
        parser.output.sink.begin(syntax);
        match syntax {
            NTriples | NQuads => parser.parse_lines(syntax, input),
            JsonLd { .. } => parser.parse_json_ld(json::is_json_lines(sample), input),
            RdfXml => match &tag_cases {
                Some(tag_cases) => parser.parse_rdf_xml(tag_cases.scan(input)),
                None => parser.parse_rdf_xml(input),
            },
            _ => parser.parse_turtle(syntax, input),
        }
    }

    /// Content that is clearly XML or JSON overrules the `declared` syntax. Any other text is
    /// detected as TriG, which includes Turtle, and `declared` or a closer look may narrow that.
    fn choose_syntax(
        &self,
        declared: Option<RdfFormat>,
        sample: &[u8],
    ) -> Result<RdfFormat, ReadError> {
        Ok(match (syntax::detect(sample)?, declared) {
            (TriG, Some(NTriples)) if !self.is_strict() && syntax::starts_with_quad(sample) => {
                NQuads
            }
            (TriG, Some(declared @ (NTriples | NQuads | RdfXml | JsonLd { .. }))) => declared,
            (TriG, None | Some(N3)) if syntax::is_line_based(sample) => NQuads,
            (TriG, Some(Turtle)) if self.is_strict() => Turtle,
            (RdfXml, _)
                if self.reader.requires_rdf_namespace
                    && !String::from_utf8_lossy(sample).contains(syntax::RDF_NAMESPACE) =>
            {
                let reason =
                    "it is XML without RDF's namespace, so it is likely not RDF; --force loads it";
                return Err(ReadError::NotRdf(reason.into()));
            }
            (detected, _) => detected,
        })
    }
}
