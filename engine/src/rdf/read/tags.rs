//! Restores the letter case of language tags, so that a store gives back `en-GB` and not `en-gb`.
//!
//! Only JSON-LD's parser can give that case. Oxigraph's others lower-case each tag, in their lenient
//! mode too, and do not say where in the input a quad stood. A test below fails once that changes.
//!
//! So the bytes are scanned on their way to the parser, and the tags are noted in order. Each tagged
//! literal that comes out takes the next noted tag that equals its own, ignoring case. At worst, a
//! tag gets a case that the file gives it elsewhere.

use crate::rdf::terms::with_tag;
use foldhash::HashMap;
use oxigraph::model::Quad;
use regex::bytes::Regex;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::LazyLock;

/// More than a parser reads ahead. Text that only looks like tags could pile up without end.
const MAX_WAITING: usize = 100_000;
/// So many may belong to comments and rejected lines.
const MAX_SKIPPED: usize = 256;
/// No match is longer, so this much is kept in case a read has cut one.
const OVERLAP: usize = 64;

/// In Turtle and its kin, and in RDF/XML. The byte after the tag is part of a match.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let tag = "[A-Za-z][A-Za-z0-9-]{1,34}";
    Regex::new(&format!(r#"(?-u)["']@{tag}[\s.,;<)\]}}]|xml:lang=["']{tag}["']"#))
        .expect("a valid expression")
});

#[derive(Default)]
pub(super) struct Tags {
    waiting: RefCell<VecDeque<String>>,
    /// For a tag that is written once for many literals.
    latest: RefCell<HashMap<String, String>>,
}

struct Watch<'a, R> {
    tags: &'a Tags,
    input: R,
    unmatched: Vec<u8>,
}

impl Tags {
    pub fn watch(&self, input: impl Read) -> impl Read {
        Watch { tags: self, input, unmatched: Vec::new() }
    }

    pub fn restore(&self, quad: Quad) -> Quad {
        let respelt = with_tag(&quad.object, |tag| {
            let (mut waiting, mut latest) = (self.waiting.borrow_mut(), self.latest.borrow_mut());
            let next =
                waiting.iter().take(MAX_SKIPPED).position(|noted| noted.eq_ignore_ascii_case(tag));
            match next.and_then(|at| waiting.drain(..=at).next_back()) {
                Some(spelt) if latest.get(tag) != Some(&spelt) => {
                    latest.insert(tag.into(), spelt.clone());
                    spelt
                }
                found => found.or_else(|| latest.get(tag).cloned()).unwrap_or_else(|| tag.into()),
            }
        });
        Quad { object: respelt.unwrap_or(quad.object), ..quad }
    }
}

impl<R: Read> Read for Watch<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.unmatched.extend_from_slice(&buffer[..length]);
        let (mut waiting, mut done) =
            (self.tags.waiting.borrow_mut(), self.unmatched.len().saturating_sub(OVERLAP));
        for found in TAG.find_iter(&self.unmatched) {
            let text = &found.as_bytes()[..found.len() - 1];
            let tag = text.rsplit(|byte| b"@\"'".contains(byte)).next().unwrap_or_default();
            waiting.push_back(String::from_utf8_lossy(tag).into());
            done = done.max(found.end());
        }
        self.unmatched.drain(..done);
        let excess = waiting.len().saturating_sub(MAX_WAITING);
        waiting.drain(..excess);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use oxigraph::io::{RdfFormat, RdfParser};

    #[test]
    fn the_parsers_lose_the_case_of_a_tag() {
        let line = r#"<urn:s> <urn:p> "x"@en-GB ."#;
        let xml = r#"<r:Description xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:value xml:lang="en-GB">x</r:value></r:Description>"#;
        for (extension, text) in [("nt", line), ("ttl", line), ("rdf", xml)] {
            let parser = RdfParser::from_format(RdfFormat::from_extension(extension).unwrap());
            let object = |parser: RdfParser| parser.for_slice(text).next().unwrap().unwrap().object;
            assert_eq!(object(parser.clone()).to_string(), r#""x"@en-gb"#, "{extension}");
            assert_eq!(object(parser.lenient()).to_string(), r#""x"@en-gb"#, "lenient {extension}");
        }
    }
}
