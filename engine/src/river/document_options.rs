//! The options that shape a document, and what each does to one value.

use crate::system::fingerprint;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Documents within each other. A server takes 20 levels, and the dots of an IRI are levels too.
pub(super) const MAX_EMBEDDING: usize = 8;
const MAX_ID_BYTES: usize = 512;

pub(super) struct Shape {
    pub listed: HashSet<String>,
    pub is_white: bool,
    pub labels: Vec<NamedNode>,
    pub white: HashMap<String, HashSet<String>>,
    pub black: HashMap<String, HashSet<String>>,
    pub replacements: HashMap<String, Vec<String>>,
    pub names: IndexMap<String, Vec<String>>,
    pub defaults: IndexMap<String, Vec<String>>,
    pub has_about: bool,
    pub id_edit: Option<(String, String)>,
    pub has_language: bool,
    pub language: String,
    pub max_suggestion: usize,
    pub cleans_suggestions: bool,
    pub lowers_suggestions: bool,
    pub has_sort_label: bool,
    pub embed: Option<NamedNode>,
    pub text_from: Option<NamedNode>,
    pub has_counts: bool,
}

/// How well a tag suits `language`, the best first. `None` if it is another.
pub(super) fn language_rank(tag: &str, language: &str) -> Option<u8> {
    match tag.split_at_checked(language.len()) {
        _ if tag.is_empty() => Some(1),
        Some((start, "")) if start.eq_ignore_ascii_case(language) => Some(0),
        Some((start, rest)) if start.eq_ignore_ascii_case(language) && rest.starts_with('-') => {
            Some(2)
        }
        _ => None,
    }
}

/// `text`, and then as the Java river changed it, which is what old lists were written against.
fn spellings(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let altered = || {
        text.replace("\r\n", " ")
            .replace(['\n', '\r'], " ")
            .replace('\t', "    ")
            .replace('"', "'")
            .replace('\\', "\\\\")
    };
    let differs = text.contains(['\n', '\r', '\t', '"', '\\']);
    std::iter::once(text.into()).chain(differs.then(|| altered().into()))
}

/// With single spaces in place of white space and `marks`.
fn spaced(text: &str, marks: &str) -> String {
    text.split(|c: char| c.is_whitespace() || !c.is_alphanumeric() && marks.contains(c))
        .filter(|word| !word.is_empty())
        .join(" ")
}

pub(super) fn sort_label(text: &str) -> String {
    spaced(text, "*\"\\=&|><!(){}^~?:[]“”',;")
}

/// `name::Ada;;role::author` as its pairs.
pub(super) fn inner_object(text: &str) -> Option<BTreeMap<&str, &str>> {
    let parts =
        text.contains(";;").then(|| text.split(";;").filter(|part| !part.trim().is_empty()))?;
    let pairs = parts.map(|part| {
        part.split_once("::")
            .map(|(key, value)| (key.trim(), value.trim()))
            .filter(|own| !own.0.is_empty())
    });
    pairs.collect::<Option<BTreeMap<_, _>>>().filter(|pairs| !pairs.is_empty())
}

impl Shape {
    pub fn keeps(&self, predicate: &str) -> bool {
        self.listed.is_empty()
            || self.listed.contains(predicate) == self.is_white
            || self.names.contains_key(predicate)
    }

    /// By `whiteMap` and `blackMap`.
    pub fn admits(&self, predicate: &str, text: &str) -> bool {
        let is_in = |list: &HashSet<String>| spellings(text).any(|own| list.contains(&*own));
        self.white.get(predicate).is_none_or(is_in) && !self.black.get(predicate).is_some_and(is_in)
    }

    /// What `normObj` makes of `text`.
    pub fn replaced<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let others = (!self.replacements.is_empty())
            .then(|| spellings(text).find_map(|own| self.replacements.get(&*own)))
            .flatten();
        others
            .is_none()
            .then_some(text)
            .into_iter()
            .chain(others.into_iter().flatten().map(String::as_str))
            .filter(|own| !own.is_empty())
    }

    pub fn suggestion(&self, text: &str) -> Option<String> {
        let is_barred = text.starts_with("http")
            || ["true", "false"].iter().any(|own| own.eq_ignore_ascii_case(text));
        // A server refuses the whole document for one of these.
        if is_barred
            || text.chars().nth(self.max_suggestion).is_some()
            || text.contains(['\0', '\x1e', '\x1f'])
        {
            return None;
        }
        let text = if self.cleans_suggestions { spaced(text, ":[].?") } else { text.into() };
        text.starts_with(char::is_alphabetic)
            .then(|| if self.lowers_suggestions { text.to_lowercase() } else { text })
    }

    pub fn about<'a>(&self, subject: &'a str) -> Cow<'a, str> {
        self.id_edit.as_ref().map_or(subject.into(), |(old, new)| subject.replace(old, new).into())
    }

    pub fn id<'a>(&self, subject: &'a str) -> Cow<'a, str> {
        match self.about(subject) {
            about if (1..=MAX_ID_BYTES).contains(&about.len()) => about,
            about => format!("urn:quadrat:id:{:032x}", fingerprint(&[&about])).into(),
        }
    }
}
