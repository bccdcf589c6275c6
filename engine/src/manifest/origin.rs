//! Maps a position in a SPARQL query back to a position in the Turtle file that holds the query as
//! a string, so that a diagnostic can point at it.

use super::diagnostic::SourceFile;
use super::files::PropertyValue;
use crate::rdf::terms::text_of;
use crate::sparql::string_literals;
use std::sync::Arc;

/// A query as it is written, and the file that has it as a string literal.
#[derive(Clone, Debug)]
pub(super) struct QueryOrigin {
    pub file: Arc<SourceFile>,
    query: String,
}

impl QueryOrigin {
    pub fn new(value: &PropertyValue) -> Self {
        Self { file: value.file.clone(), query: text_of(&value.term).into_owned() }
    }

    /// Converts an `offset` in `expanded`, the query with its macros replaced, to one in the query
    /// as written. It searches for the text that follows the offset, and gives 0 if a macro
    /// produced that.
    pub fn offset_before_expansion(&self, expanded: &str, offset: usize) -> usize {
        if expanded == self.query {
            return offset;
        }
        let line = expanded.get(offset..).and_then(|rest| rest.lines().next()).unwrap_or_default();
        let word = line.split_whitespace().next().unwrap_or_default();
        self.query.find(line).or_else(|| self.query.find(word)).unwrap_or_default()
    }

    /// The offset in the query at which `text` first occurs after the `PREFIX` lines, in any letter
    /// case. If it does not occur, the offset just after those lines.
    pub fn find(&self, text: &str) -> usize {
        let query = self.query.to_ascii_lowercase();
        let after_prefixes = query
            .rfind("prefix ")
            .and_then(|at| Some(at + query[at..].find('>')? + 1))
            .unwrap_or_default();
        let start = query.len() - query[after_prefixes..].trim_start().len();
        start + query[start..].find(&text.to_ascii_lowercase()).unwrap_or_default()
    }

    /// Converts an `offset` in the query to one in the file, allowing for escape sequences. Gives 0
    /// if no string literal of the file matches the query.
    pub fn file_offset(&self, offset: usize) -> usize {
        let text = &self.file.text;
        // Steps through a string literal and the query together. `None` if they differ.
        let offset_within = |literal: std::ops::Range<usize>| {
            let mut file_offset = literal.start;
            let mut found = None;
            for (query_offset, character) in self.query.char_indices() {
                found = found.or((query_offset >= offset).then_some(file_offset));
                file_offset += match text.get(file_offset..literal.end)?.as_bytes() {
                    [b'\\', b'u', ..] => 6,
                    [b'\\', b'U', ..] => 10,
                    [b'\\', ..] => 2,
                    _ => {
                        text[file_offset..].starts_with(character).then(|| character.len_utf8())?
                    }
                };
            }
            (file_offset == literal.end).then(|| found.unwrap_or(file_offset))
        };
        string_literals(text).into_iter().find_map(offset_within).unwrap_or_default()
    }
}
