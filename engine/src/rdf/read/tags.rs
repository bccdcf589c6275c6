//! Restores the letter case of language tags, so that a store gives back `en-GB` and not `en-gb`.
//!
//! Only JSON-LD's parser can give that case. Oxigraph's others lower-case each tag, in their lenient
//! mode too, and do not say where in the input a quad stood. A test below fails once that changes.
//!
//! So the bytes are scanned on their way to the parser, and the tags are queued in order. Each tagged
//! literal that comes out takes the next queued tag that equals its own, ignoring case. At worst, a
//! tag gets a case that the file gives it elsewhere.

use crate::rdf::terms::map_language_tag;
use foldhash::HashMap;
use oxigraph::model::Quad;
use regex::bytes::Regex;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::LazyLock;

/// The most tags that are queued. This is more than a parser reads ahead, but text that only looks
/// like tags could otherwise pile up without end.
const MAX_QUEUED: usize = 100_000;
/// How far into the queue a tag is looked for. The tags before it may be from comments and rejected
/// lines.
const MAX_SKIPPED: usize = 256;
/// The bytes that are kept between reads, in case a match spans two. No match is longer.
const OVERLAP: usize = 64;

/// Matches a language tag in the Turtle family and in RDF/XML, and the one byte after it.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let tag = "[A-Za-z][A-Za-z0-9-]{1,34}";
    Regex::new(&format!(r#"(?-u)["']@{tag}[\s.,;<)\]}}]|xml:lang=["']{tag}["']"#))
        .expect("a valid expression")
});

/// The language tags of one document, as they are written there.
#[derive(Default)]
pub(super) struct TagCases {
    /// The tags that have been scanned, and whose literals the parser has not returned yet.
    queue: RefCell<VecDeque<String>>,
    /// The end of the text so far, in which a tag may have begun.
    tail: RefCell<Vec<u8>>,
    /// The latest written form of each lower-case tag. In RDF/XML one `xml:lang` can apply to many
    /// literals.
    latest: RefCell<HashMap<String, String>>,
}

/// A reader that queues the language tags in the bytes that pass through it.
struct TagScanner<'a, R> {
    tags: &'a TagCases,
    input: R,
}

impl TagCases {
    /// Wraps `input`, so that its tags are queued as the parser reads it.
    pub fn scan(&self, input: impl Read) -> impl Read {
        TagScanner { tags: self, input }
    }

    /// Queues the tags in `text`, which the parser reads next.
    pub fn note(&self, text: &[u8]) {
        let (mut queue, mut tail) = (self.queue.borrow_mut(), self.tail.borrow_mut());
        tail.extend_from_slice(text);
        let mut scanned = tail.len().saturating_sub(OVERLAP);
        for found in TAG.find_iter(&tail) {
            let text = &found.as_bytes()[..found.len() - 1];
            let tag = text.rsplit(|byte| b"@\"'".contains(byte)).next().unwrap_or_default();
            queue.push_back(String::from_utf8_lossy(tag).into());
            scanned = scanned.max(found.end());
        }
        tail.drain(..scanned);
        let excess = queue.len().saturating_sub(MAX_QUEUED);
        queue.drain(..excess);
    }

    /// Forgets the text so far, because the parser goes on at another place.
    pub fn clear(&self) {
        self.queue.take();
        self.tail.take();
    }

    /// `quad` with its object's language tag in the letter case that the document has.
    pub fn restore(&self, quad: Quad) -> Quad {
        let restored = map_language_tag(&quad.object, |tag| {
            let mut queue = self.queue.borrow_mut();
            let mut latest = self.latest.borrow_mut();
            let next =
                queue.iter().take(MAX_SKIPPED).position(|queued| queued.eq_ignore_ascii_case(tag));
            match next.and_then(|at| queue.drain(..=at).next_back()) {
                Some(written) if latest.get(tag) != Some(&written) => {
                    latest.insert(tag.into(), written.clone());
                    written
                }
                found => found.or_else(|| latest.get(tag).cloned()).unwrap_or_else(|| tag.into()),
            }
        });
        Quad { object: restored.unwrap_or(quad.object), ..quad }
    }
}

impl<R: Read> Read for TagScanner<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.tags.note(&buffer[..length]);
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
