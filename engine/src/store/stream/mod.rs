//! Reads RDF of any size, quad by quad, and sets aside what is not valid.

mod json;
mod lines;
mod tags;

use super::read::{
    ReadError, decoded, end_mark, fault, is_proper_end, syntax_of_content, unpacked,
};
use super::terms::is_well_formed;
use json::is_json_lines;
use lines::{is_in_lines, starts_with_quad};
use oxigraph::io::{JsonLdProfileSet, LoadedDocument, RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::{GraphNameRef, Quad, TermRef};
use std::io::{self, BufReader, Read};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tags::Tags;

/// So much of a file's start is looked at to tell its syntax.
const SAMPLE: u64 = 64 << 10;
const MAX_LINE: u64 = 256 << 20;
const NO_CONTEXT: &str = "its context cannot be read";
const JSON_LD: RdfFormat = RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() };

/// Gives the JSON-LD context at a URL.
pub type Contexts = Arc<dyn Fn(&str) -> Result<Vec<u8>, String> + Send + Sync>;

/// Where what is read goes.
pub trait Sink {
    /// A new document begins, whose blank nodes are not those of the one before.
    fn begin(&mut self);
    fn accept(&mut self, quad: Quad) -> io::Result<()>;
    /// `text` is a line, or a statement in N-Quads.
    fn reject(&mut self, text: &[u8], why: &str) -> io::Result<()>;
}

pub struct Reading<'a> {
    /// What the file's name or its source says. Its content may overrule that.
    pub syntax: Option<RdfFormat>,
    pub base: &'a str,
    /// Refuse the file for anything that would be rejected.
    pub is_strict: bool,
    /// Refuse XML without RDF's namespace, which is valid but more likely an error message.
    pub is_wary: bool,
    pub contexts: Contexts,
}

fn wrong(message: String) -> ReadError {
    ReadError::Io(io::Error::new(io::ErrorKind::InvalidData, message))
}

fn is_statement(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..])
}

impl Reading<'_> {
    /// Fails for a file that is cut or is not RDF, and for a syntax error that no one line holds.
    pub fn read(&self, input: impl Read, sink: &mut dyn Sink) -> Result<(), ReadError> {
        let mut text = decoded(unpacked(input)?);
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE).read_to_end(&mut sample)?;
        let tags = Tags::default();
        let (input, sink) =
            (BufReader::new(tags.watch(sample.chain(text))), &mut tags.restore(sink));
        sink.begin();
        let has = |text: &str| String::from_utf8_lossy(&sample).contains(text);
        match (syntax_of_content(&sample)?, self.syntax) {
            _ if sample.get(257..262) == Some(b"ustar") && sample.contains(&0) => Err(wrong(
                "it is a tar archive, which is not read; unpack it and load the folder".into(),
            )),
            (RdfFormat::RdfXml, _) if self.is_wary && !has("22-rdf-syntax-ns") => Err(wrong(
                "it is XML without RDF's namespace, so it is likely not RDF; --force loads it"
                    .into(),
            )),
            (RdfFormat::TriG, Some(RdfFormat::NTriples))
                if starts_with_quad(&sample) && !self.is_strict =>
            {
                self.lines(RdfFormat::NQuads, input, sink)
            }
            (RdfFormat::JsonLd { .. }, _) | (RdfFormat::TriG, Some(RdfFormat::JsonLd { .. })) => {
                self.json(is_json_lines(&sample), input, sink)
            }
            (RdfFormat::TriG, Some(lines @ (RdfFormat::NTriples | RdfFormat::NQuads))) => {
                self.lines(lines, input, sink)
            }
            (RdfFormat::TriG, None | Some(RdfFormat::N3)) if is_in_lines(&sample) => {
                self.lines(RdfFormat::NQuads, input, sink)
            }
            (RdfFormat::TriG, Some(RdfFormat::Turtle)) if self.is_strict => {
                self.whole(RdfFormat::Turtle, input, sink)
            }
            (RdfFormat::TriG, Some(RdfFormat::RdfXml)) => {
                self.whole(RdfFormat::RdfXml, input, sink)
            }
            (syntax, _) => self.whole(syntax, input, sink),
        }
    }

    fn whole(
        &self,
        syntax: RdfFormat,
        input: impl Read,
        sink: &mut dyn Sink,
    ) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(syntax);
        // The strict parser of JSON-LD drops what is not valid, and does not say so.
        let parser = if self.is_strict && !matches!(syntax, RdfFormat::JsonLd { .. }) {
            parser
        } else {
            parser.lenient()
        };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let contexts = AssertUnwindSafe(self.contexts.clone());
        let quads =
            parser.for_reader(input.chain(end_mark(syntax))).with_document_loader(move |url| {
                let contexts = &contexts;
                Ok(LoadedDocument {
                    url: url.into(),
                    content: contexts(url).map_err(|why| format!("{NO_CONTEXT}: {why}"))?,
                    format: JSON_LD,
                })
            });
        for quad in quads.take_while(|quad| !quad.as_ref().is_err_and(is_proper_end)) {
            let quad = quad.map_err(|error| match error {
                RdfParseError::Io(error) => error.into(),
                RdfParseError::Syntax(error) => wrong(fault(&error, 0).to_string()),
            })?;
            // A key that the context does not define is no data, but the lenient parser keeps it.
            if matches!(syntax, RdfFormat::JsonLd { .. }) && !quad.predicate.as_str().contains(':')
            {
                continue;
            }
            let graph = match quad.graph_name.as_ref() {
                GraphNameRef::NamedNode(name) => Some(name.into()),
                _ => None,
            };
            let terms: [TermRef<'_>; 3] = [
                quad.subject.as_ref().into(),
                quad.predicate.as_ref().into(),
                quad.object.as_ref(),
            ];
            let bad = terms.into_iter().chain(graph).find(|&term| !is_well_formed(term));
            match bad {
                None => sink.accept(quad)?,
                Some(term) if self.is_strict => {
                    return Err(wrong(format!("{term} is not valid RDF")));
                }
                Some(_) => {
                    let text = format!("{quad} .").replace(['\n', '\r'], " ");
                    sink.reject(text.as_bytes(), "an IRI or a language tag is not valid")?
                }
            }
        }
        Ok(())
    }
}
