//! Builds the JSON document of each subject for `quadrat river`, from the subject's triples and the
//! river's options. Each predicate becomes one or more fields.

use super::document_options::{MAX_EMBEDDING_DEPTH, language_rank, parse_inner_object, sort_label};
use super::field_names::FieldNames;
use super::harvested::HarvestedData;
use super::iri_hash::iri_hash;
use super::spool::{CompactTriple, ObjectKind};
use crate::rdf::prefixes::expand;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

/// The field for the subject's IRI, unless the river renames it.
const ABOUT: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#about";
/// The properties from which the sort label is taken, the preferred one first.
const SORT_LABEL_PROPERTIES: [&str; 4] =
    ["dcterms:title", "foaf:name", "skos:prefLabel", "rdfs:label"];

// The fields that quadrat adds.
pub(super) const LANGUAGE: &str = "language";
pub(super) const SORT_LABEL: &str = "labelSort";
pub(super) const SUGGEST: &str = "suggest";
const PAGE_TEXT: &str = "textContent";
const EMBEDDED: &str = "_embedded";

/// One value of a field. `Inner` is an object that was written as `name::Ada;;role::author`,
/// `Document` is an embedded resource, and `Suggestions` are the texts for autocompletion.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Value<'a> {
    Text(Cow<'a, str>),
    Inner(BTreeMap<&'a str, &'a str>),
    Document(Document<'a>),
    Suggestions { input: Vec<String> },
    Count(usize),
}

/// Pairs of a field's name and one of its values. In a finished document, the pairs of one field
/// are adjacent, and are serialized as a list if there are several.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Document<'a>(Vec<(Cow<'a, str>, Value<'a>)>);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Values<T> {
            One(T),
            Several(Vec<T>),
        }
        let fields = self.0.chunk_by(|(a, _), (b, _)| a == b);
        serializer.collect_map(fields.map(|pairs| {
            let (name, first) = &pairs[0];
            match pairs.len() {
                1 => (name, Values::One(first)),
                _ => (name, Values::Several(pairs.iter().map(|(_, value)| value).collect())),
            }
        }))
    }
}

impl<'a> Document<'a> {
    fn add(&mut self, name: &'a str, value: Value<'a>) {
        self.0.push((name.into(), value));
    }

    fn add_text(&mut self, name: &'a str, text: impl Into<Cow<'a, str>>) {
        self.add(name, Value::Text(text.into()));
    }

    fn has(&self, field: &str) -> bool {
        self.0.iter().any(|(name, _)| name == field)
    }

    /// Adds `items_count_FIELD` for each field of a sorted document.
    fn add_counts(&mut self, suggestion_count: usize) {
        let counts = self.0.iter().map(|(name, _)| name).dedup_with_count().map(|(count, name)| {
            let count = if name == SUGGEST { suggestion_count } else { count };
            (format!("items_count_{name}").into(), Value::Count(count))
        });
        self.0.extend(counts.collect_vec());
    }
}

/// The uses of one predicate's values in the documents.
struct PredicateMapping<'a> {
    iri: &'a str,
    /// The fields that get the values.
    fields: Vec<&'a str>,
    /// The position in [`SORT_LABEL_PROPERTIES`], if the river wants a sort label.
    sort_rank: Option<usize>,
    /// The values are resources to embed.
    embeds: bool,
    /// The values are URLs of pages whose text is indexed.
    links_page: bool,
}

/// A triple that has passed the river's filters.
struct KeptTriple<'a> {
    triple: CompactTriple<'a>,
    mapping: &'a PredicateMapping<'a>,
    /// The object's text, which for an IRI may be its label.
    text: &'a str,
}

impl KeptTriple<'_> {
    fn has_literal(&self) -> bool {
        self.triple.kind == ObjectKind::Literal
    }
}

/// Builds the documents of one harvest.
pub(super) struct DocumentBuilder<'a> {
    data: &'a HarvestedData,
    field_names: &'a FieldNames,
    /// One for each predicate of `data`, by the predicate's index.
    mappings: Vec<PredicateMapping<'a>>,
    /// The fields that get the subject's IRI.
    about_fields: Vec<&'a str>,
}

/// The field names that the river asks for in place of `predicate`, or else the predicate itself.
fn fields_of<'a>(data: &'a HarvestedData, predicate: &'a str) -> Vec<&'a str> {
    match data.options.renames.get(predicate) {
        Some(names) => names.iter().map(String::as_str).collect(),
        None => vec![predicate],
    }
}

/// Every field that a document of `data` may have, apart from the counts.
pub(super) fn possible_fields(data: &HarvestedData) -> impl Iterator<Item = &str> {
    let kept = data.predicates.iter().filter(|(_, info)| info.is_kept).map(|(iri, _)| iri.as_str());
    (kept.chain([ABOUT]).flat_map(|predicate| fields_of(data, predicate)))
        .chain(data.options.defaults.keys().map(String::as_str))
        .chain([LANGUAGE, SORT_LABEL, SUGGEST, PAGE_TEXT, EMBEDDED])
}

impl<'a> DocumentBuilder<'a> {
    pub fn new(data: &'a HarvestedData, field_names: &'a FieldNames) -> Self {
        let options = &data.options;
        let fields_in_index = |predicate| {
            fields_of(data, predicate).into_iter().map(|name| field_names.in_index(name)).collect()
        };
        let mapping = |iri: &'a String| PredicateMapping {
            iri,
            fields: fields_in_index(iri),
            sort_rank: SORT_LABEL_PROPERTIES
                .iter()
                .position(|property| options.adds_sort_label && expand(property) == **iri),
            embeds: options.embed_property.as_ref().is_some_and(|p| p.as_str() == iri),
            links_page: options.page_property.as_ref().is_some_and(|p| p.as_str() == iri),
        };
        Self {
            data,
            field_names,
            mappings: data.predicates.keys().map(mapping).collect(),
            about_fields: if options.adds_about { fields_in_index(ABOUT) } else { Vec::new() },
        }
    }

    /// Calls `visit` with the id and the document of each subject in `chunk`, which has all the
    /// encoded triples of its subjects.
    pub fn for_each_document(
        &self,
        chunk: &[u8],
        mut visit: impl FnMut(&str, &Document<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut triples = CompactTriple::decode_all(chunk);
        let options = &self.data.options;
        // `replaceResourceURI` can give two subjects the same document.
        triples.sort_by_cached_key(|triple| options.document_iri(triple.subject));
        let share_document = |a: &CompactTriple<'_>, b: &CompactTriple<'_>| {
            a.subject == b.subject
                || options.document_iri(a.subject) == options.document_iri(b.subject)
        };
        for triples in triples.chunk_by_mut(share_document) {
            let id = options.document_id(triples[0].subject);
            visit(&id, &self.build(triples, &mut Vec::new())?)?;
        }
        Ok(())
    }

    /// The document for the `triples` of one subject. `ancestors` are the subjects in whose
    /// documents this one is embedded.
    fn build<'b>(
        &'b self,
        triples: &mut [CompactTriple<'b>],
        ancestors: &mut Vec<&'b str>,
    ) -> io::Result<Document<'b>> {
        let options = &*self.data.options;
        let subject = triples[0].subject;
        triples.sort_unstable_by_key(|triple| (triple.predicate, triple.text));
        let kept = triples
            .iter()
            .map(|&triple| KeptTriple {
                triple,
                mapping: &self.mappings[triple.predicate],
                text: self.data.object_text(&triple),
            })
            .filter(|kept| {
                !kept.text.is_empty() && options.keeps_value(kept.mapping.iri, kept.text)
            })
            .collect_vec();

        let mut document = Document::default();
        for name in &self.about_fields {
            document.add_text(name, options.document_iri(subject));
        }
        let mut suggestions = Vec::new();
        for values in kept.chunk_by(|a, b| a.triple.predicate == b.triple.predicate) {
            let are_objects = self.add_predicate(&mut document, values);
            if ancestors.is_empty() && !are_objects {
                suggestions.extend(values.iter().filter_map(|kept| options.suggestion(kept.text)));
            }
        }
        if let Some(label) = self.best_sort_label(&kept) {
            document.add_text(SORT_LABEL, label);
        }
        for link in kept.iter().filter(|kept| kept.mapping.links_page) {
            if let Some(text) = self.data.page_texts.get(link.triple.text)? {
                document.add_text(PAGE_TEXT, text);
            }
        }
        if let Some(embedded) = self.build_embedded(subject, &kept, ancestors)? {
            document.add(EMBEDDED, Value::Document(embedded));
        }
        if options.adds_language {
            self.add_languages(&mut document, &kept);
        }
        for (name, defaults) in &options.defaults {
            let name = self.field_names.in_index(name);
            if !document.has(name) {
                defaults.iter().for_each(|default| document.add_text(name, default));
            }
        }
        suggestions.sort_unstable();
        suggestions.dedup();
        let suggestion_count = suggestions.len();
        if suggestion_count > 0 {
            document.add(SUGGEST, Value::Suggestions { input: suggestions });
        }
        document.0.sort_unstable();
        document.0.dedup();
        if options.adds_counts {
            document.add_counts(suggestion_count);
        }
        Ok(document)
    }

    /// Adds the `values` of one predicate to each of its fields. Returns whether they became JSON
    /// objects. If one does then all do, because a server refuses a field with both objects and
    /// text.
    fn add_predicate<'b>(&'b self, document: &mut Document<'b>, values: &[KeptTriple<'b>]) -> bool {
        let texts = || values.iter().flat_map(|kept| self.data.options.replace_value(kept.text));
        let are_objects = texts().any(|text| parse_inner_object(text).is_some());
        for name in &values[0].mapping.fields {
            for text in texts() {
                let value = if are_objects {
                    Value::Inner(parse_inner_object(text).unwrap_or([("value", text)].into()))
                } else {
                    Value::Text(text.into())
                };
                document.add(name, value);
            }
        }
        are_objects
    }

    /// The sort label from the preferred property, in the language closest to the river's.
    fn best_sort_label(&self, kept: &[KeptTriple<'_>]) -> Option<String> {
        let language = &self.data.options.language;
        kept.iter()
            .filter(|kept| kept.has_literal())
            .filter_map(|kept| {
                let property_rank = kept.mapping.sort_rank?;
                let language_rank = language_rank(kept.triple.tag, language).unwrap_or(u8::MAX);
                Some((property_rank, language_rank, sort_label(kept.text)))
            })
            .filter(|(_, _, label)| !label.is_empty())
            .min()
            .map(|(_, _, label)| label)
    }

    /// The document to embed in that of `subject`: the one of the first object of the embedding
    /// property that has triples and makes no cycle. `None` if there is none, or if the nesting is
    /// too deep.
    fn build_embedded<'b>(
        &'b self,
        subject: &'b str,
        kept: &[KeptTriple<'b>],
        ancestors: &mut Vec<&'b str>,
    ) -> io::Result<Option<Document<'b>>> {
        let encoded_triples = kept
            .iter()
            .filter(|kept| kept.mapping.embeds && !kept.has_literal())
            .map(|kept| kept.triple.text)
            .filter(|object| *object != subject && !ancestors.contains(object))
            .find_map(|object| self.data.embeddable.get(&iri_hash(object)));
        let Some(bytes) = encoded_triples.filter(|_| ancestors.len() < MAX_EMBEDDING_DEPTH) else {
            return Ok(None);
        };
        ancestors.push(subject);
        let document = self.build(&mut CompactTriple::decode_all(bytes), ancestors)?;
        ancestors.pop();
        Ok(Some(document))
    }

    /// Adds the language tags of the literals, or else the river's language.
    fn add_languages<'b>(&'b self, document: &mut Document<'b>, kept: &[KeptTriple<'b>]) {
        let tags = kept.iter().filter(|kept| kept.has_literal()).map(|kept| kept.triple.tag);
        for tag in tags.filter(|tag| !tag.is_empty()).dedup() {
            document.add_text(LANGUAGE, tag.to_lowercase());
        }
        let default = &self.data.options.language;
        if !document.has(LANGUAGE) && !default.is_empty() {
            document.add_text(LANGUAGE, default);
        }
    }
}
