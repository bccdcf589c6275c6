//! A fault in a rule, with the place where it is written.

use super::files::Value;
use crate::rdf::terms::text_of;
use crate::sparql::string_literals;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The rule runs, but perhaps not as meant.
    Warning,
    /// A file is missing, and the rules run without it as IndeGx's do.
    Missing,
    /// The rule is skipped.
    Error,
    /// Nothing can run.
    Fatal,
}

/// A rule file's text.
#[derive(Debug, Default)]
pub struct SourceFile {
    pub iri: String,
    /// Its path, or its URL.
    pub name: String,
    pub text: String,
}

/// A fault in a rule.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The IRI of the rule or file.
    pub rule: String,
    pub message: String,
    pub remedy: Option<String>,
    /// A file, and an offset in its text.
    pub place: Option<(Arc<SourceFile>, usize)>,
}

impl Diagnostic {
    pub fn new(severity: Severity, rule: &str, message: impl Into<String>) -> Self {
        Self { severity, rule: rule.into(), message: message.into(), remedy: None, place: None }
    }

    pub fn at(mut self, file: &Arc<SourceFile>, offset: usize) -> Self {
        self.place = Some((file.clone(), offset));
        self
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// The file's name, and the line and column counted from 1.
    pub fn position(&self) -> Option<(&str, usize, usize)> {
        let (file, offset) = self.place.as_ref()?;
        let before = file.text.get(..*offset)?;
        let column = before.rsplit('\n').next()?.chars().count();
        Some((&file.name, before.matches('\n').count() + 1, column + 1))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line, column)) = self.position() {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl SourceFile {
    /// Where `iri` seems to be mentioned: the longest end of it that the text holds.
    pub(super) fn mention(&self, iri: &str) -> usize {
        let starts = iri.match_indices(['/', '#', ':']).flat_map(|(at, _)| [at, at + 1]);
        let ends =
            std::iter::once(0).chain(starts).map(|start| &iri[start..]).filter(|end| end.len() > 1);
        let spellings =
            ends.flat_map(|end| [format!("<{end}>"), format!("{end}>"), format!(":{end}")]);
        let is_live = |&at: &usize| {
            !self.text[..at]
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.trim_start().starts_with('#'))
        };
        (spellings.into_iter())
            .find_map(|spelling| self.text.match_indices(&spelling).map(|(at, _)| at).find(is_live))
            .unwrap_or_default()
    }
}

/// A query as it is written, and the file that holds it as one of its strings.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub file: Arc<SourceFile>,
    query: String,
}

impl Origin {
    pub fn new(value: &Value) -> Self {
        Self { file: value.file.clone(), query: text_of(&value.term).into_owned() }
    }

    /// The offset in the query as written of what `expanded`, the query with its macros
    /// replaced, has at `offset`. It is found by what follows it; if a macro made it, it is 0.
    pub fn unexpanded(&self, expanded: &str, offset: usize) -> usize {
        if expanded == self.query {
            return offset;
        }
        let line = expanded.get(offset..).and_then(|rest| rest.lines().next()).unwrap_or_default();
        let word = line.split_whitespace().next().unwrap_or_default();
        self.query.find(line).or_else(|| self.query.find(word)).unwrap_or_default()
    }

    /// Where the query first has `text`, in any letter case, not counting its `PREFIX` lines.
    pub fn find(&self, text: &str) -> usize {
        let query = self.query.to_ascii_lowercase();
        let after_prefixes = query
            .rfind("prefix ")
            .and_then(|at| Some(at + query[at..].find('>')? + 1))
            .unwrap_or_default();
        let start = query.len() - query[after_prefixes..].trim_start().len();
        start + query[start..].find(&text.to_ascii_lowercase()).unwrap_or_default()
    }

    /// The offset in the file of the character that the query has at `offset`.
    pub fn offset(&self, offset: usize) -> usize {
        let (text, query) = (&self.file.text, &self.query);
        let within = |literal: std::ops::Range<usize>| {
            let (mut at, mut found) = (literal.start, None);
            for (i, c) in query.char_indices() {
                found = found.or((i >= offset).then_some(at));
                at += match text.get(at..literal.end)?.as_bytes() {
                    [b'\\', b'u', ..] => 6,
                    [b'\\', b'U', ..] => 10,
                    [b'\\', ..] => 2,
                    _ => text[at..].starts_with(c).then(|| c.len_utf8())?,
                };
            }
            (at == literal.end).then(|| found.unwrap_or(at))
        };
        string_literals(text).into_iter().find_map(within).unwrap_or_default()
    }
}
