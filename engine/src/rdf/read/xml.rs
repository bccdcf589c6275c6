//! RDF/XML, which cannot be read on after a syntax error.

use super::error::{ReadError, SyntaxFault};
use super::limits::Metered;
use super::xml_literal::canonical;
use super::{MAX_LINE, Parse, too_long};
use oxigraph::io::{RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::Quad;
use std::cell::Cell;
use std::io::Read;

/// The parser takes a document that was cut between two tags for a whole one. With this after it,
/// it has to tell whether an element is still open.
const END: &str = "</quadrat-end>";

impl Parse<'_, '_> {
    pub(super) fn xml(&mut self, input: impl Read) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(RdfFormat::RdfXml);
        let parser = if self.is_strict() { parser } else { parser.lenient() };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let taken = &Cell::new(0);
        let input = Metered { input, count: taken, limit: MAX_LINE };
        for quad in parser.for_reader(input.chain(END.as_bytes())) {
            if taken.replace(0) > MAX_LINE {
                return Err(too_long("a statement"));
            }
            let error = match quad {
                Ok(quad) => {
                    self.check(Quad { object: canonical(quad.object), ..quad })?;
                    continue;
                }
                Err(RdfParseError::Io(error)) => return Err(error.into()),
                Err(RdfParseError::Syntax(error)) => error,
            };
            // The parser hides the kind of its error, so only the message can tell.
            let message = error.to_string();
            if message.contains(&format!("`{END}` does not match any open tag")) {
                break;
            }
            return Err(ReadError::Syntax(match message.contains("quadrat-end") {
                true => SyntaxFault::new("it ends within an element, so it was cut", None),
                false => SyntaxFault::of(&error),
            }));
        }
        Ok(())
    }
}
