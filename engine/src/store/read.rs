//! Reads RDF files as people save them: compressed, with a byte order mark, slightly wrong.

use super::quads::{Id, Quads};
use super::terms::{fingerprint, is_well_formed, mend_iri};
use encoding_rs_io::DecodeReaderBytesBuilder;
use oxigraph::io::{JsonLdProfileSet, RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::{BlankNode, Term};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// Corese knows this prefix, and files written for it leave it out.
const PRELUDE: &str = "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . ";
/// The RDF/XML parser takes a document that was cut between two tags for a whole one. With this
/// after it, it has to tell whether an element is still open.
const XML_END: &str = "</quadrat-end>";
/// The extensions of compressed files.
pub const PACKINGS: [&str; 4] = ["gz", "bz2", "xz", "zst"];
/// A file with more faults than this is given up.
const MAX_FAULTS: usize = 1000;

/// What to do at a syntax error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Keep what came before it.
    Stop,
    /// Go on with the next statement, where the syntax allows that.
    Skip,
}

/// A syntax error.
#[derive(Clone, Debug)]
pub struct SyntaxFault {
    pub message: String,
    /// Line and column, counted from 1, if the parser knows them.
    pub position: Option<(usize, usize)>,
}

impl std::fmt::Display for SyntaxFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// The offset in `text` of a line and a column, counted from 1.
pub fn offset_of(text: &str, (line, column): (usize, usize)) -> usize {
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    start + text[start..].chars().take(column - 1).map(char::len_utf8).sum::<usize>()
}

/// A file that could not be read, as opposed to one with syntax errors.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is a web page, not RDF")]
    WebPage,
    #[error("it is not in UTF-8; save it in that encoding (a spreadsheet calls it \"CSV UTF-8\")")]
    Encoding,
    #[error("it unpacks to more than {} MiB", .0 >> 20)]
    TooLarge(u64),
}

/// A parsed file. Its terms are as written, well formed or not.
#[derive(Debug, Default)]
pub struct Document {
    pub quads: Quads,
    pub faults: Vec<SyntaxFault>,
}

impl Document {
    /// Names its blank nodes after `iri`, so that they are the same on every reading and differ
    /// from those of other files.
    pub fn name_blank_nodes(&mut self, iri: &str) {
        let (terms, scope) = (&mut self.quads.terms, fingerprint(&[iri]));
        for index in 0..terms.len() {
            if terms[index].is_blank_node() {
                let node = BlankNode::new_from_unique_id(scope.wrapping_add(index as u128));
                let _ = terms.replace_index(index, node.into());
            }
        }
    }

    /// Mends the IRIs that can be mended, and drops the quads with other ill-formed terms.
    /// Gives the number of quads dropped.
    pub fn mend(&mut self) -> usize {
        let quads = &mut self.quads;
        let ids: Vec<Option<Id>> = (0..quads.terms.len() as Id)
            .map(|id| match quads.term(id) {
                term if is_well_formed(term) => Some(id),
                Term::NamedNode(node) => mend_iri(node.as_str()).map(|iri| quads.intern(iri)),
                _ => None,
            })
            .collect();
        let before = quads.len();
        quads.list.retain_mut(|quad| {
            (quad.iter_mut()).all(|id| ids[*id as usize].map(|mended| *id = mended).is_some())
        });
        before - quads.len()
    }
}

/// The extension of a file name or a URL's path, not counting that of its compression.
pub fn extension(name: &str) -> Option<String> {
    let name = name.rsplit('/').next()?.to_ascii_lowercase();
    let mut parts = name.split_once('.')?.1.rsplit('.');
    parts.find(|part| !PACKINGS.contains(part)).map(String::from)
}

/// The syntax that a name stands for, if it is clear.
pub fn syntax_of_name(name: &str) -> Option<RdfFormat> {
    let is_clear =
        |extension: &String| !["txt", "xml", "rdf", "json"].contains(&extension.as_str());
    match extension(name).filter(is_clear)?.as_str() {
        "jsonl" | "ndjson" | "ndjsonld" => RdfFormat::from_extension("jsonld"),
        other => RdfFormat::from_extension(other),
    }
}

/// Whether a name is that of an RDF file.
pub fn is_rdf_name(name: &str) -> bool {
    syntax_of_name(name).is_some()
        || matches!(extension(name).as_deref(), Some("rdf" | "owl" | "rdfs"))
}

pub(super) fn syntax_of_content(start: &[u8]) -> Result<RdfFormat, ReadError> {
    let start = String::from_utf8_lossy(&start[..start.len().min(1024)]).to_ascii_lowercase();
    let start = start.trim_start();
    let first_tag = start.split('>').next().unwrap_or_default();
    if start.starts_with("<!doctype html") || start.starts_with("<html") {
        Err(ReadError::WebPage)
    } else if start.starts_with("<?xml")
        || start.starts_with("<!")
        || first_tag.contains("xmlns") && start.starts_with('<') && first_tag.contains('=')
    {
        Ok(RdfFormat::RdfXml)
    } else if (start.trim_start_matches(['[', ' ', '\t', '\r', '\n']).strip_prefix('{'))
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
    {
        Ok(RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() })
    } else {
        Ok(RdfFormat::TriG)
    }
}

pub(super) fn decoded(input: impl Read) -> impl Read {
    (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true)).build(input)
}

pub(super) fn unpacked<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input = BufReader::new(input);
    if input.fill_buf()?.len() < 5 {
        return Ok(Box::new(input));
    }
    // niffler would stop at the end of the first of several xz streams.
    if input.buffer().starts_with(b"\xFD7zXZ") {
        return Ok(Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input)));
    }
    Ok(niffler::get_reader(Box::new(input)).map_err(io::Error::other)?.0)
}

/// Reads a text file, packed or not, with or without a byte order mark.
pub fn read_text(input: impl Read, max_bytes: u64) -> Result<String, ReadError> {
    let mut input = decoded(unpacked(input)?).take(max_bytes);
    let text = io::read_to_string(&mut input);
    match text {
        _ if input.limit() == 0 => Err(ReadError::TooLarge(max_bytes)),
        Err(error) if error.to_string().contains("UTF-8") => Err(ReadError::Encoding),
        text => Ok(text?),
    }
}

/// [`read_text`] of a file.
pub fn read_text_file(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    read_text(File::open(path)?, max_bytes)
}

/// What to put after a document in `syntax`, for [`is_proper_end`].
pub(super) fn end_mark(syntax: RdfFormat) -> &'static [u8] {
    if syntax == RdfFormat::RdfXml { XML_END.as_bytes() } else { b"" }
}

/// Whether `error` only says that the end mark follows a whole document.
pub(super) fn is_proper_end(error: &RdfParseError) -> bool {
    error.to_string().contains(&format!("`{XML_END}` does not match any open tag"))
}

/// Parses RDF in `syntax`, or in the one that its first bytes show. At most `max_bytes` are
/// unpacked. Blank nodes have the labels that the text gives them.
pub fn read_rdf(
    input: impl Read,
    syntax: Option<RdfFormat>,
    base: &str,
    recovery: Recovery,
    max_bytes: u64,
) -> Result<Document, ReadError> {
    let mut text = decoded(unpacked(input)?).take(max_bytes);
    let mut start = Vec::new();
    text.by_ref().take(1024).read_to_end(&mut start)?;

    let (syntax, prelude) = match (syntax_of_content(&start)?, syntax) {
        (RdfFormat::TriG, Some(lines @ (RdfFormat::NTriples | RdfFormat::NQuads))) => (lines, ""),
        (RdfFormat::TriG, Some(other @ (RdfFormat::RdfXml | RdfFormat::JsonLd { .. }))) => {
            (other, "")
        }
        (RdfFormat::TriG, _) => (RdfFormat::TriG, PRELUDE),
        (other, _) => (other, ""),
    };
    let can_skip = !matches!(syntax, RdfFormat::RdfXml | RdfFormat::JsonLd { .. });
    let parser = RdfParser::from_format(syntax).lenient();
    let parser = parser.clone().with_base_iri(base).unwrap_or(parser);

    let mut document = Document::default();
    let mut quads_at_fault = None;
    let input = prelude.as_bytes().chain(&start[..]).chain(&mut text).chain(end_mark(syntax));
    for parsed in parser.for_reader(input) {
        match parsed {
            Ok(quad) => document.quads.push(quad),
            Err(error) if is_proper_end(&error) => break,
            Err(RdfParseError::Io(error)) => return Err(error.into()),
            Err(RdfParseError::Syntax(error)) => {
                // The errors on the way back to a good statement are all one fault.
                if quads_at_fault.replace(document.quads.len()) != Some(document.quads.len()) {
                    document.faults.push(fault(&error, prelude.len()));
                }
                if recovery == Recovery::Stop || !can_skip || document.faults.len() >= MAX_FAULTS {
                    break;
                }
            }
        }
    }
    if text.limit() == 0 {
        return Err(ReadError::TooLarge(max_bytes));
    }
    Ok(document)
}

pub(super) fn fault(error: &oxigraph::io::RdfSyntaxError, prelude: usize) -> SyntaxFault {
    let message = error.to_string();
    let position = error.location().map(|range| {
        let (line, column) = (range.start.line as usize, range.start.column as usize);
        let shift = if line == 0 { prelude } else { 0 };
        (line + 1, column.saturating_sub(shift) + 1)
    });
    let message = match message.split_once(": ") {
        _ if message.contains("quadrat-end") => "it ends within an element, so it was cut",
        Some((place, rest)) if place.starts_with("Parser error") => rest,
        _ => &message,
    };
    SyntaxFault { message: message.chars().take(300).collect(), position }
}
