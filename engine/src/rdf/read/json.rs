//! Parses JSON-LD for the RDF reader: either one document, or JSON Lines with one document on each
//! line.

use super::error::{ReadError, SyntaxFault, truncated_error};
use super::limits::{MAX_STATEMENT_BYTES, check_json_limits};
use super::parser::DocumentParser;
use super::syntax::{JSON_LD, has_content};
use crate::rdf::terms::{map_language_tag, with_lowercase_tag};
use foldhash::HashMap;
use oxigraph::io::{LoadedDocument, RdfParseError, RdfParser};
use oxigraph::model::{Quad, Term};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

/// A document is parsed more than once, so it is buffered: in memory up to this size, and on disk
/// beyond it.
const MAX_BUFFERED_BYTES: usize = 64 << 20;
/// The most quads that are buffered. A document with more is parsed a second time instead.
const MAX_BUFFERED_QUADS: usize = 500_000;

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether most lines of `sample` are JSON objects.
pub(super) fn is_json_lines(sample: &[u8]) -> bool {
    let lines = || sample.split(|&byte| byte == b'\n').filter(|line| has_content(line));
    2 * lines().filter(|line| line.starts_with(b"{") && is_json(line)).count() > lines().count()
}

/// Whether the predicate of `quad` is an IRI. A key that the context does not define is not data,
/// but the lenient parser returns it as a predicate.
fn has_defined_key(quad: &Quad) -> bool {
    quad.predicate.as_str().contains(':')
}

impl DocumentParser<'_, '_> {
    /// Parses `input` as JSON Lines if `is_json_lines` is set or its first line is complete JSON,
    /// and otherwise as one document. A line with a syntax error counts as one rejected statement.
    pub(super) fn parse_json_ld(
        &mut self,
        is_json_lines: bool,
        mut input: impl BufRead,
    ) -> Result<(), ReadError> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty()
            && input.by_ref().take(MAX_STATEMENT_BYTES).read_until(b'\n', &mut line)? > 0
        {}
        if !is_json_lines && !is_json(&line) {
            let mut copy = tempfile::spooled_tempfile(MAX_BUFFERED_BYTES);
            io::copy(&mut line.chain(input), &mut copy)?;
            return self.parse_json_document(copy);
        }
        for number in 1.. {
            let result = if has_content(&line) {
                self.parse_json_document(Cursor::new(&line))
            } else {
                Ok(())
            };
            if let Err(ReadError::Syntax(fault)) = result {
                let fault = SyntaxFault::new(format!("document {number}: {fault}"), None);
                if !line.ends_with(b"\n") && !is_json(&line) {
                    return Err(truncated_error(fault));
                }
                self.reject(line.trim_ascii_end(), fault)?;
            } else {
                result?;
            }
            line.clear();
            if input.by_ref().take(MAX_STATEMENT_BYTES).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            self.output.sink.begin(JSON_LD);
        }
        Ok(())
    }

    /// Parses one document. No quad is accepted from a document that has a syntax error.
    ///
    /// The strict parser drops invalid terms silently. The lenient one returns them, so that they
    /// can be reported, but it also returns the nodes under an undefined key. So the lenient parser
    /// reads first, and if the document has such nodes, its quads are taken from the strict one.
    fn parse_json_document(&mut self, mut text: impl Read + Seek) -> Result<(), ReadError> {
        text.rewind()?;
        check_json_limits(BufReader::new(&mut text))?;
        let mut buffered = Vec::new();
        let mut has_undefined_nodes = false;
        // The strict parser lower-cases language tags, so their case is taken from this pass.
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
            } else if buffered.len() < MAX_BUFFERED_QUADS {
                buffered.push(quad);
            }
        }
        if !has_undefined_nodes && buffered.len() < MAX_BUFFERED_QUADS {
            return buffered.into_iter().try_for_each(|quad| self.accept_json(quad));
        }
        drop(buffered);
        for quad in self.json_quads(&mut text, !has_undefined_nodes)? {
            let mut quad = quad?;
            if has_undefined_nodes {
                let as_written =
                    |tag: &str| tags_as_written.get(tag).cloned().unwrap_or(tag.into());
                quad.object = map_language_tag(&quad.object, as_written).unwrap_or(quad.object);
            }
            if has_defined_key(&quad) && self.invalid_term(&quad).is_none() {
                self.accept_json(quad)?;
            }
        }
        Ok(())
    }

    /// Accepts `quad`, with its language tag in lower case unless the options keep the case. Unlike
    /// all other parsers, the lenient JSON-LD parser leaves a tag as it is written.
    fn accept_json(&mut self, quad: Quad) -> Result<(), ReadError> {
        match self.reader.keeps_tag_case {
            true => self.accept(quad),
            false => self.accept(Quad { object: with_lowercase_tag(quad.object), ..quad }),
        }
    }

    /// Runs the lenient or the strict parser over `text`, from its start. If a remote context
    /// cannot be loaded, the parser's error is replaced by the reason for that.
    fn json_quads<R: Read + Seek>(
        &self,
        mut text: R,
        is_lenient: bool,
    ) -> io::Result<impl Iterator<Item = Result<Quad, ReadError>> + use<R>> {
        text.rewind()?;
        let parser = RdfParser::from_format(JSON_LD);
        let parser = if is_lenient { parser.lenient() } else { parser };
        let parser = parser.clone().with_base_iri(self.base).unwrap_or(parser);
        let context_error = Arc::new(OnceLock::new());
        let loader = AssertUnwindSafe((self.reader.context_loader.clone(), context_error.clone()));
        let quads = parser.for_reader(BufReader::new(text)).with_document_loader(move |url| {
            let (contexts, context_error) = &*loader;
            let checked = |content: Vec<u8>| {
                check_json_limits(&content[..]).map(|()| content).map_err(|error| error.to_string())
            };
            let content = contexts(url)
                .and_then(checked)
                .inspect_err(|reason| _ = context_error.set(reason.clone()))?;
            Ok(LoadedDocument { url: url.into(), content, format: JSON_LD })
        });
        Ok(quads.map(move |quad| {
            quad.map_err(|error| match (error, context_error.get()) {
                (_, Some(reason)) => ReadError::Context(reason.clone()),
                (RdfParseError::Io(error), _) => error.into(),
                (RdfParseError::Syntax(error), _) => {
                    ReadError::Syntax(SyntaxFault::from_parser(&error))
                }
            })
        }))
    }
}
