//! The options of a river file that decide what `quadrat river` puts into each search document, and
//! what each option does to one predicate or value. `docs/river.md` describes them for users.

use crate::system::fingerprint;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// How deeply documents are embedded in each other. A server accepts 20 levels of nesting, and the
/// dots of an IRI count as levels too.
pub(super) const MAX_EMBEDDING_DEPTH: usize = 8;
/// The longest `_id` that a search server accepts.
const MAX_ID_BYTES: usize = 512;

/// Each field names the option of the river file that sets it.
pub(super) struct DocumentOptions {
    /// `proplist`. If it is empty, all predicates are kept.
    pub listed_predicates: HashSet<String>,
    /// `listtype`: whether the listed predicates are those to keep, or those to drop.
    pub is_allow_list: bool,
    /// `uriDescription`: the properties whose values replace an IRI, the preferred one first.
    pub label_properties: Vec<NamedNode>,
    /// `whiteMap`: for some predicates, the only values to keep.
    pub allowed_values: HashMap<String, HashSet<String>>,
    /// `blackMap`: for some predicates, the values to drop.
    pub denied_values: HashMap<String, HashSet<String>>,
    /// `normObj`: the values that replace a value.
    pub replacements: HashMap<String, Vec<String>>,
    /// `normProp` and `context`: the field names that replace a predicate's IRI.
    pub renames: IndexMap<String, Vec<String>>,
    /// `normMissing`: the values of a field that a document lacks.
    pub defaults: IndexMap<String, Vec<String>>,
    /// `includeResourceURI`: add the subject's IRI as the field `rdf:about`.
    pub adds_about: bool,
    /// `replaceResourceURI`: a text in the subject's IRI, and its replacement.
    pub iri_replacement: Option<(String, String)>,
    /// `addLanguage`: add a field with the values' language tags.
    pub adds_language: bool,
    /// `language`: the preferred language of labels, and the default for that field.
    pub language: String,
    /// `maxSuggestInputLength`, in characters.
    pub max_suggestion_length: usize,
    /// `removeIllegalCharsForSuggestion`.
    pub cleans_suggestions: bool,
    /// `lowerCaseSuggestInput`.
    pub lowercases_suggestions: bool,
    /// `generateSortLabel`.
    pub adds_sort_label: bool,
    /// `embedResourceUsingProperty`: the property whose object's document is embedded.
    pub embed_property: Option<NamedNode>,
    /// `indexTextFrom`: the property that points to web pages whose text is indexed.
    pub page_property: Option<NamedNode>,
    /// `addCounting`: add the number of values of each field.
    pub adds_counts: bool,
}

/// How well a language tag suits `language`: 0 if it is the same, 1 if there is no tag, and 2 if it
/// adds a subtag. `None` for another language.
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

/// `text`, and then the form into which the Java RDF River plugin changed it, if that differs. The
/// value lists in old river files were written for that form.
fn with_legacy_form(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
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

/// `text` trimmed, and with one space for each run of white space and `punctuation`.
fn normalize_spaces(text: &str, punctuation: &str) -> String {
    text.split(|c: char| c.is_whitespace() || !c.is_alphanumeric() && punctuation.contains(c))
        .filter(|word| !word.is_empty())
        .join(" ")
}

/// A label without the punctuation that would disturb sorting.
pub(super) fn sort_label(text: &str) -> String {
    normalize_spaces(text, "*\"\\=&|><!(){}^~?:[]“”',;")
}

/// Parses `name::Ada;;role::author` into its keys and values. `None` if `text` does not have that
/// form.
pub(super) fn parse_inner_object(text: &str) -> Option<BTreeMap<&str, &str>> {
    let parts =
        text.contains(";;").then(|| text.split(";;").filter(|part| !part.trim().is_empty()))?;
    let pairs = parts.map(|part| {
        part.split_once("::")
            .map(|(key, value)| (key.trim(), value.trim()))
            .filter(|(key, _)| !key.is_empty())
    });
    pairs.collect::<Option<BTreeMap<_, _>>>().filter(|pairs| !pairs.is_empty())
}

impl DocumentOptions {
    /// Whether the values of `predicate` go into the documents. A renamed predicate is always kept.
    pub fn keeps_predicate(&self, predicate: &str) -> bool {
        self.listed_predicates.is_empty()
            || self.listed_predicates.contains(predicate) == self.is_allow_list
            || self.renames.contains_key(predicate)
    }

    /// Whether `whiteMap` and `blackMap` let `text` be a value of `predicate`.
    pub fn keeps_value(&self, predicate: &str, text: &str) -> bool {
        let is_listed =
            |list: &HashSet<String>| with_legacy_form(text).any(|form| list.contains(&*form));
        self.allowed_values.get(predicate).is_none_or(is_listed)
            && !self.denied_values.get(predicate).is_some_and(is_listed)
    }

    /// The values that `normObj` puts in place of `text`, or else `text` itself. Empty values are
    /// dropped.
    pub fn replace_value<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let replacements = (!self.replacements.is_empty())
            .then(|| with_legacy_form(text).find_map(|form| self.replacements.get(&*form)))
            .flatten();
        let unchanged = replacements.is_none().then_some(text);
        let replacements = replacements.into_iter().flatten().map(String::as_str);
        unchanged.into_iter().chain(replacements).filter(|value| !value.is_empty())
    }

    /// The autocompletion entry for the value `text`. `None` for a URL, a boolean, a long text, or
    /// one that does not start with a letter.
    pub fn suggestion(&self, text: &str) -> Option<String> {
        let is_unsuitable = text.starts_with("http")
            || ["true", "false"].iter().any(|boolean| boolean.eq_ignore_ascii_case(text));
        // A server refuses the entire document if a suggestion has one of these control characters.
        if is_unsuitable
            || text.chars().nth(self.max_suggestion_length).is_some()
            || text.contains(['\0', '\x1e', '\x1f'])
        {
            return None;
        }
        let text =
            if self.cleans_suggestions { normalize_spaces(text, ":[].?") } else { text.into() };
        text.starts_with(char::is_alphabetic)
            .then(|| if self.lowercases_suggestions { text.to_lowercase() } else { text })
    }

    /// The subject's IRI after `replaceResourceURI`.
    pub fn document_iri<'a>(&self, subject: &'a str) -> Cow<'a, str> {
        self.iri_replacement
            .as_ref()
            .map_or(subject.into(), |(old, new)| subject.replace(old, new).into())
    }

    /// The `_id` of the subject's document: its IRI, or a hash if that is empty or too long.
    pub fn document_id<'a>(&self, subject: &'a str) -> Cow<'a, str> {
        match self.document_iri(subject) {
            iri if (1..=MAX_ID_BYTES).contains(&iri.len()) => iri,
            iri => format!("urn:quadrat:id:{:032x}", fingerprint(&[&iri])).into(),
        }
    }
}
