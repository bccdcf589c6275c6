//! Errors and warnings about rules, each with its position in a rule file. They are collected while
//! rules are read, and printed by `quadrat rules check` and at the start of a run.

use std::fmt;
use std::sync::Arc;

/// How a problem affects the run, from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The rule runs, but perhaps not as meant.
    Warning,
    /// A file is missing. The rules run without it, as they do in the older indexer IndeGx.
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
    /// The file's path or URL, for messages.
    pub name: String,
    pub text: String,
}

/// An error or a warning about a rule.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The IRI of the rule or file.
    pub rule: String,
    pub message: String,
    /// Advice on how to correct the rule.
    pub remedy: Option<String>,
    /// The file, and the byte offset in its text.
    pub location: Option<(Arc<SourceFile>, usize)>,
}

impl Diagnostic {
    pub fn new(severity: Severity, rule: &str, message: impl Into<String>) -> Self {
        Self { severity, rule: rule.into(), message: message.into(), remedy: None, location: None }
    }

    /// Sets the position to the byte `offset` in `file`.
    pub fn at(mut self, file: &Arc<SourceFile>, offset: usize) -> Self {
        self.location = Some((file.clone(), offset));
        self
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// The file's name, and the line and column counted from 1. `None` if there is no position.
    pub fn position(&self) -> Option<(&str, usize, usize)> {
        let (file, offset) = self.location.as_ref()?;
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
    /// The offset at which the file seems to mention `iri`, or 0. The IRI may be written relative
    /// or with a prefix, so this looks for its longest suffix outside comment lines.
    pub(super) fn mention_offset(&self, iri: &str) -> usize {
        let starts =
            iri.match_indices(['/', '#', ':']).flat_map(|(offset, _)| [offset, offset + 1]);
        let suffixes = std::iter::once(0)
            .chain(starts)
            .map(|start| &iri[start..])
            .filter(|suffix| suffix.len() > 1);
        let written_forms = suffixes
            .flat_map(|suffix| [format!("<{suffix}>"), format!("{suffix}>"), format!(":{suffix}")]);
        let is_outside_comment = |&offset: &usize| {
            !self.text[..offset]
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.trim_start().starts_with('#'))
        };
        (written_forms.into_iter())
            .find_map(|form| {
                self.text.match_indices(&form).map(|(offset, _)| offset).find(is_outside_comment)
            })
            .unwrap_or_default()
    }
}
