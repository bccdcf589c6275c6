//! Parses an RDF/XML document for the RDF reader. A statement with an invalid term can be skipped,
//! but a syntax error ends the document.

use super::error::{ReadError, SyntaxFault};
use super::limits::{ByteLimited, MAX_STATEMENT_BYTES, too_long_error};
use super::parser::DocumentParser;
use super::xml_literal::canonicalize_xml_literal;
use oxigraph::io::{RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::Quad;
use std::cell::Cell;
use std::io::Read;

/// A closing tag that is appended to every document. The parser accepts a document that was
/// truncated between two tags, but its error for this tag shows whether an element was still open.
const END_MARKER: &str = "</quadrat-end>";

impl DocumentParser<'_, '_> {
    pub(super) fn parse_rdf_xml(&mut self, input: impl Read) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(RdfFormat::RdfXml);
        let parser = if self.is_strict() { parser } else { parser.lenient() };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let bytes_since_quad = &Cell::new(0);
        let input = self.memory_limited(input);
        let input = ByteLimited { input, count: bytes_since_quad, limit: MAX_STATEMENT_BYTES };
        for quad in parser.for_reader(input.chain(END_MARKER.as_bytes())) {
            if bytes_since_quad.replace(0) > MAX_STATEMENT_BYTES {
                return Err(too_long_error("a statement"));
            }
            let error = match quad {
                Ok(quad) => {
                    self.validate_and_accept(Quad {
                        object: canonicalize_xml_literal(quad.object),
                        ..quad
                    })?;
                    continue;
                }
                Err(RdfParseError::Io(error)) => return Err(error.into()),
                Err(RdfParseError::Syntax(error)) => error,
            };
            // The parser hides the kind of its error, so only the message can tell.
            let message = error.to_string();
            if message.contains(&format!("`{END_MARKER}` does not match any open tag")) {
                break;
            }
            return Err(ReadError::Syntax(match message.contains("quadrat-end") {
                true => SyntaxFault::new("it ends within an element, so it was cut", None),
                false => SyntaxFault::from_parser(&error),
            }));
        }
        Ok(())
    }
}
