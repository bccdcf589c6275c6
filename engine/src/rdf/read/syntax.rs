//! Tells a file's syntax from its first bytes.

use super::error::ReadError;
use super::{JSON_LD, SAMPLE};
use oxigraph::io::{RdfFormat, RdfParser};
use regex::bytes::Regex;
use std::sync::LazyLock;

pub(super) const RDF_NAMESPACE: &str = "22-rdf-syntax-ns";

/// What RDF/XML, JSON-LD and Turtle start with, and other XML, JSON and text do not.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    let xml = r"\A(\s|<[?!][^>]*>|\]>)*<(\w+:)?RDF\s";
    let json = r#"\A\s*[\[{](?s:.*)"@(context|graph|id)"\s*:"#;
    let turtle = r"(?m:^)\s*(?i:@?prefix\s+[\w.-]*:|@?base)\s*<";
    let iri = r"<\w+:[^>\s]*>";
    let statement =
        format!(r"\A(\s*#.*\n)*\s*({iri}|_:\S+|\[\]?)\s+(\{{|({iri}|a)\s+.*[.;,\[(]\s*(\n|\z))");
    Regex::new(&format!("(?-u){xml}|{json}|{turtle}|{statement}")).expect("a valid expression")
});

pub(super) fn is_statement(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..])
}

/// Whether a text that starts with `sample` is sure to be meant as RDF, valid or not.
pub fn looks_like_rdf(sample: &[u8]) -> bool {
    SIGNATURE.is_match(sample) || is_in_lines(sample)
}

/// RDF/XML or JSON-LD for any XML or JSON, and TriG for any other text.
pub(super) fn of_content(sample: &[u8]) -> Result<RdfFormat, ReadError> {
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

/// Whether `sample` starts XML or JSON.
pub fn is_markup(sample: &[u8]) -> bool {
    !matches!(of_content(sample), Ok(RdfFormat::TriG))
}

/// Whether `sample` has a statement on each line. A few lines may be bad, but none may be Turtle.
pub(super) fn is_in_lines(sample: &[u8]) -> bool {
    let lines = sample.split_inclusive(|&byte| byte == b'\n').filter(|line| is_statement(line));
    let (mut good, mut all) = (0, 0);
    for line in lines.filter(|line| line.ends_with(b"\n") || sample.len() < SAMPLE as usize) {
        let line = line.trim_ascii();
        let mut quads = RdfParser::from_format(RdfFormat::NQuads).for_slice(line);
        let is_good = quads.all(|quad| quad.is_ok());
        let mut turtle = RdfParser::from_format(RdfFormat::TriG)
            .with_base_iri("urn:")
            .into_iter()
            .flat_map(|parser| parser.for_slice(line));
        if !is_good
            && (line.ends_with(b";") || line.ends_with(b"{") || turtle.all(|quad| quad.is_ok()))
        {
            return false;
        }
        (good, all) = (good + usize::from(is_good), all + 1);
    }
    2 * good > all
}

pub(super) fn starts_with_quad(sample: &[u8]) -> bool {
    let first = RdfParser::from_format(RdfFormat::NQuads).for_slice(sample).next();
    first.is_some_and(|quad| quad.is_ok_and(|quad| !quad.graph_name.is_default_graph()))
}
