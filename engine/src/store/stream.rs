//! Reads RDF of any size, quad by quad, and sets aside what is not valid.

use super::read::{
    ReadError, decoded, end_mark, fault, is_proper_end, syntax_of_content, unpacked,
};
use super::tags::Tags;
use super::terms::is_well_formed;
use oxigraph::io::{JsonLdProfileSet, LoadedDocument, RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::{GraphNameRef, Quad, TermRef};
use std::io::{self, BufRead, BufReader, Read};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// So much of a file's start is looked at to tell its syntax.
const SAMPLE: u64 = 64 << 10;
/// Lines are parsed so many bytes at a time.
const BLOCK: u64 = 256 << 10;
const MAX_LINE: u64 = 256 << 20;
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
    pub contexts: Contexts,
}

fn wrong(message: String) -> ReadError {
    ReadError::Io(io::Error::new(io::ErrorKind::InvalidData, message))
}

fn is_statement(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..])
}

/// Whether `sample` has a statement on each line. A few lines may be bad, but none may be Turtle.
fn is_in_lines(sample: &[u8]) -> bool {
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
        match (syntax_of_content(&sample)?, self.syntax) {
            (RdfFormat::JsonLd { .. }, _) | (RdfFormat::TriG, Some(RdfFormat::JsonLd { .. })) => {
                self.json(input, sink)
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

    fn lines(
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
                let is_ended = line.ends_with(b"\n") || line.trim_ascii_end().ends_with(b" .");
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

    /// One JSON-LD document; or one on each line, if the first line is a whole one.
    fn json(&self, mut input: impl BufRead, sink: &mut dyn Sink) -> Result<(), ReadError> {
        let is_json = |text: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(text);
        let mut line = Vec::new();
        while line.trim_ascii().is_empty()
            && input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0
        {}
        if is_json(&line).is_err() {
            return self.whole(JSON_LD, line.chain(input), sink);
        }
        for number in 1.. {
            match is_json(&line) {
                _ if line.trim_ascii().is_empty() => {}
                Ok(_) => self
                    .whole(JSON_LD, &line[..], sink)
                    .map_err(|error| wrong(format!("document {number}: {error}")))?,
                Err(error) if self.is_strict || !line.ends_with(b"\n") => {
                    return Err(wrong(format!("document {number} is not JSON: {error}")));
                }
                Err(error) => {
                    sink.reject(line.trim_ascii_end(), &format!("document {number}: {error}"))?
                }
            }
            line.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            sink.begin();
        }
        Ok(())
    }

    fn whole(
        &self,
        syntax: RdfFormat,
        input: impl Read,
        sink: &mut dyn Sink,
    ) -> Result<(), ReadError> {
        let parser = RdfParser::from_format(syntax);
        let parser = if self.is_strict { parser } else { parser.lenient() };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let contexts = AssertUnwindSafe(self.contexts.clone());
        let quads =
            parser.for_reader(input.chain(end_mark(syntax))).with_document_loader(move |url| {
                let contexts = &contexts;
                Ok(LoadedDocument { url: url.into(), content: contexts(url)?, format: JSON_LD })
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
