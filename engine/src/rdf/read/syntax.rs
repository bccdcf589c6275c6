//! Guesses from a sample of a document's first bytes whether it is RDF, and in which syntax. The
//! RDF reader needs this because names and media types are often missing or wrong.

use super::error::ReadError;
use oxigraph::io::{JsonLdProfileSet, RdfFormat, RdfParser};
use regex::bytes::Regex;
use std::sync::LazyLock;

/// The size of the sample. A shorter sample is the complete document.
pub(super) const SAMPLE_BYTES: u64 = 64 << 10;
pub(super) const JSON_LD: RdfFormat = RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() };
/// The distinctive part of the IRI of the `rdf:` namespace.
pub(super) const RDF_NAMESPACE: &str = "22-rdf-syntax-ns";

/// Matches the start of RDF/XML, JSON-LD and Turtle, but not of other XML, JSON or text.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    let xml = r"\A(\s|<[?!][^>]*>|\]>)*<(\w+:)?RDF\s";
    let json = r#"\A\s*[\[{](?s:.*)"@(context|graph|id)"\s*:"#;
    let turtle = r"(?m:^)\s*(?i:@?prefix\s+[\w.-]*:|@?base)\s*<";
    let iri = r"<\w+:[^>\s]*>";
    let statement =
        format!(r"\A(\s*#.*\n)*\s*({iri}|_:\S+|\[\]?)\s+(\{{|({iri}|a)\s+.*[.;,\[(]\s*(\n|\z))");
    Regex::new(&format!("(?-u){xml}|{json}|{turtle}|{statement}")).expect("a valid expression")
});

/// Whether `line` is neither blank nor a `#` comment.
pub(super) fn has_content(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..])
}

/// Whether a text that starts with `sample` is sure to be meant as RDF, valid or not.
pub fn looks_like_rdf(sample: &[u8]) -> bool {
    SIGNATURE.is_match(sample) || is_line_based(sample)
}

/// The family of syntaxes that `sample` belongs to: RDF/XML for any XML, JSON-LD for any JSON, and
/// TriG for any other text. Fails for HTML.
pub(super) fn detect(sample: &[u8]) -> Result<RdfFormat, ReadError> {
    let start = String::from_utf8_lossy(&sample[..sample.len().min(1024)]).to_ascii_lowercase();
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
        Ok(JSON_LD)
    } else {
        Ok(RdfFormat::TriG)
    }
}

/// Whether `sample` is the start of XML, HTML or JSON.
pub fn is_markup(sample: &[u8]) -> bool {
    !matches!(detect(sample), Ok(RdfFormat::TriG))
}

/// Whether `sample` is N-Triples or N-Quads: most of its lines are valid statements, and no other
/// line looks like Turtle.
pub(super) fn is_line_based(sample: &[u8]) -> bool {
    let lines = sample.split_inclusive(|&byte| byte == b'\n').filter(|line| has_content(line));
    let mut valid_lines = 0;
    let mut all_lines = 0;
    // The sample's last line may be incomplete.
    for line in lines.filter(|line| line.ends_with(b"\n") || sample.len() < SAMPLE_BYTES as usize) {
        let line = line.trim_ascii();
        let mut quads = RdfParser::from_format(RdfFormat::NQuads).for_slice(line);
        let is_valid = quads.all(|quad| quad.is_ok());
        let mut turtle = RdfParser::from_format(RdfFormat::TriG)
            .with_base_iri("urn:")
            .into_iter()
            .flat_map(|parser| parser.for_slice(line));
        if !is_valid
            && (line.ends_with(b";") || line.ends_with(b"{") || turtle.all(|quad| quad.is_ok()))
        {
            return false;
        }
        valid_lines += usize::from(is_valid);
        all_lines += 1;
    }
    2 * valid_lines > all_lines
}

/// Whether the first statement of `sample` is an N-Quads line that names a graph.
pub(super) fn starts_with_quad(sample: &[u8]) -> bool {
    let first = RdfParser::from_format(RdfFormat::NQuads).for_slice(sample).next();
    first.is_some_and(|quad| quad.is_ok_and(|quad| !quad.graph_name.is_default_graph()))
}
