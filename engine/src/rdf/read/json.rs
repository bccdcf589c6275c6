//! JSON-LD, as one document or as one on each line.

use super::error::{ReadError, SyntaxFault};
use super::limits::check_json;
use super::syntax::is_statement;
use super::{JSON_LD, MAX_LINE, Parse};
use crate::rdf::terms::{with_plain_tag, with_tag};
use foldhash::HashMap;
use oxigraph::io::{LoadedDocument, RdfParseError, RdfParser};
use oxigraph::model::{Quad, Term};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

/// A longer document waits on disk, in case it has to be parsed again.
const MAX_HELD_BYTES: usize = 64 << 20;
/// A document with more quads is parsed again, so that they need not be held.
const MAX_HELD_QUADS: usize = 500_000;

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether most lines of `sample` are JSON objects.
pub(super) fn is_json_lines(sample: &[u8]) -> bool {
    let lines = || sample.split(|&byte| byte == b'\n').filter(|line| is_statement(line));
    2 * lines().filter(|line| line.starts_with(b"{") && is_json(line)).count() > lines().count()
}

/// A key that the context does not define is no data, but the lenient parser keeps it.
fn has_defined_key(quad: &Quad) -> bool {
    quad.predicate.as_str().contains(':')
}

impl Parse<'_, '_> {
    /// One JSON-LD document; or one on each line, if it `has_lines` or the first is a whole one.
    pub(super) fn json(
        &mut self,
        has_lines: bool,
        mut input: impl BufRead,
    ) -> Result<(), ReadError> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty()
            && input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0
        {}
        if !has_lines && !is_json(&line) {
            let mut copy = tempfile::spooled_tempfile(MAX_HELD_BYTES);
            io::copy(&mut line.chain(input), &mut copy)?;
            return self.json_document(copy);
        }
        for number in 1.. {
            let outcome =
                if is_statement(&line) { self.json_document(Cursor::new(&line)) } else { Ok(()) };
            if let Err(ReadError::Syntax(fault)) = outcome {
                let fault = SyntaxFault::new(format!("document {number}: {fault}"), None);
                if !line.ends_with(b"\n") && !is_json(&line) {
                    return Err(super::cut(fault));
                }
                self.reject(line.trim_ascii_end(), fault)?;
            } else {
                outcome?;
            }
            line.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            self.output.sink.begin(JSON_LD);
        }
        Ok(())
    }

    /// Hands over nothing of a document that has a syntax error.
    ///
    /// The strict parser drops invalid terms without a word. The lenient one shows them, but also
    /// gives the nodes under an undefined key. So the lenient one reads first, and the strict one
    /// gives the data of a document that has such nodes.
    fn json_document(&mut self, mut text: impl Read + Seek) -> Result<(), ReadError> {
        text.rewind()?;
        check_json(BufReader::new(&mut text))?;
        let (mut held, mut has_undefined_nodes) = (Vec::new(), false);
        let mut tags_as_written = HashMap::default();
        for quad in self.json_quads(&mut text, true)? {
            let quad = quad?;
            if let Term::Literal(literal) = &quad.object
                && let Some(tag) = literal.language().filter(|_| self.reader.keeps_tag_case)
            {
                tags_as_written.entry(tag.to_ascii_lowercase()).or_insert_with(|| tag.to_owned());
            }
            if !has_defined_key(&quad) {
                has_undefined_nodes |= !quad.object.is_literal();
            } else if let Some(fault) = self.invalid_term(&quad) {
                self.reject_quad(&quad, fault)?;
            } else if held.len() < MAX_HELD_QUADS {
                held.push(quad);
            }
        }
        if !has_undefined_nodes && held.len() < MAX_HELD_QUADS {
            return held.into_iter().try_for_each(|quad| self.accept_json(quad));
        }
        drop(held);
        for quad in self.json_quads(&mut text, !has_undefined_nodes)? {
            let mut quad = quad?;
            if has_undefined_nodes {
                let as_written =
                    |tag: &str| tags_as_written.get(tag).cloned().unwrap_or(tag.into());
                quad.object = with_tag(&quad.object, as_written).unwrap_or(quad.object);
            }
            if has_defined_key(&quad) && self.invalid_term(&quad).is_none() {
                self.accept_json(quad)?;
            }
        }
        Ok(())
    }

    /// The lenient JSON-LD parser is the only one that leaves a language tag as it is written.
    fn accept_json(&mut self, quad: Quad) -> Result<(), ReadError> {
        match self.reader.keeps_tag_case {
            true => self.accept(quad),
            false => self.accept(Quad { object: with_plain_tag(quad.object), ..quad }),
        }
    }

    fn json_quads<R: Read + Seek>(
        &self,
        mut text: R,
        is_lenient: bool,
    ) -> io::Result<impl Iterator<Item = Result<Quad, ReadError>> + use<R>> {
        text.rewind()?;
        let parser = RdfParser::from_format(JSON_LD);
        let parser = if is_lenient { parser.lenient() } else { parser };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let missing = Arc::new(OnceLock::new());
        let loader = AssertUnwindSafe((self.reader.contexts.clone(), missing.clone()));
        let quads = parser.for_reader(BufReader::new(text)).with_document_loader(move |url| {
            let (contexts, missing) = &*loader;
            let checked = |content: Vec<u8>| {
                check_json(&content[..]).map(|()| content).map_err(|error| error.to_string())
            };
            let content =
                contexts(url).and_then(checked).inspect_err(|why| _ = missing.set(why.clone()))?;
            Ok(LoadedDocument { url: url.into(), content, format: JSON_LD })
        });
        Ok(quads.map(move |quad| {
            quad.map_err(|error| match (error, missing.get()) {
                (_, Some(why)) => ReadError::Context(why.clone()),
                (RdfParseError::Io(error), _) => error.into(),
                (RdfParseError::Syntax(error), _) => ReadError::Syntax(SyntaxFault::of(&error)),
            })
        }))
    }
}
