//! Makes each subject's document from its facts.

use super::fields::Fields;
use super::harvest::{Harvest, key};
use super::shape::{MAX_EMBEDDING, inner_object, language_rank, sort_label};
use super::spool::{Fact, Kind};
use crate::rdf::prefixes::expand;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

const ABOUT: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#about";
const SORT_LABELS: [&str; 4] = ["dcterms:title", "foaf:name", "skos:prefLabel", "rdfs:label"];
pub(super) const LANGUAGE: &str = "language";
pub(super) const SORT_LABEL: &str = "labelSort";
pub(super) const SUGGEST: &str = "suggest";
const TEXT: &str = "textContent";
const EMBEDDED: &str = "_embedded";

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Value<'a> {
    Text(Cow<'a, str>),
    Inner(BTreeMap<&'a str, &'a str>),
    Document(Document<'a>),
    Suggestions { input: Vec<String> },
    Count(usize),
}

/// Fields and their values, those of one field together.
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
        serializer.collect_map(self.0.chunk_by(|a, b| a.0 == b.0).map(|field| match field {
            [(name, value)] => (name, Values::One(value)),
            _ => (&field[0].0, Values::Several(field.iter().map(|own| &own.1).collect())),
        }))
    }
}

impl<'a> Document<'a> {
    fn add(&mut self, name: &'a str, text: impl Into<Cow<'a, str>>) {
        self.0.push((name.into(), Value::Text(text.into())));
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|own| own.0 == name)
    }
}

/// What becomes of one predicate.
struct Role<'a> {
    iri: &'a str,
    fields: Vec<&'a str>,
    sort_rank: Option<usize>,
    embeds: bool,
    names_text: bool,
}

pub(super) struct Builder<'a> {
    harvest: &'a Harvest,
    fields: &'a Fields,
    roles: Vec<Role<'a>>,
    about: Vec<&'a str>,
}

fn names_of<'a>(harvest: &'a Harvest, predicate: &'a str) -> Vec<&'a str> {
    harvest
        .shape
        .names
        .get(predicate)
        .map_or(vec![predicate], |names| names.iter().map(String::as_str).collect())
}

/// Every field that a document of `harvest` may have, but for the counts.
pub(super) fn field_names(harvest: &Harvest) -> impl Iterator<Item = &str> {
    let kept = harvest.predicates.iter().filter(|own| own.1.is_kept).map(|own| own.0.as_str());
    (kept.chain([ABOUT]).flat_map(|predicate| names_of(harvest, predicate)))
        .chain(harvest.shape.defaults.keys().map(String::as_str))
        .chain([LANGUAGE, SORT_LABEL, SUGGEST, TEXT, EMBEDDED])
}

impl<'a> Builder<'a> {
    pub fn new(harvest: &'a Harvest, fields: &'a Fields) -> Self {
        let shape = &harvest.shape;
        let named = |predicate| {
            names_of(harvest, predicate).into_iter().map(|own| fields.name(own)).collect()
        };
        let role = |iri: &'a String| Role {
            iri,
            fields: named(iri),
            sort_rank: SORT_LABELS
                .iter()
                .position(|own| shape.has_sort_label && expand(own) == **iri),
            embeds: shape.embed.as_ref().is_some_and(|own| own.as_str() == iri),
            names_text: shape.text_from.as_ref().is_some_and(|own| own.as_str() == iri),
        };
        Self {
            harvest,
            fields,
            roles: harvest.predicates.keys().map(role).collect(),
            about: if shape.has_about { named(ABOUT) } else { Vec::new() },
        }
    }

    /// Hands over the id and the document of each subject in one load of the spool.
    pub fn each(
        &self,
        load: &[u8],
        mut take: impl FnMut(&str, &Document<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut facts = Fact::read(load);
        let shape = &self.harvest.shape;
        // `replaceResourceURI` can make two subjects one.
        facts.sort_by_cached_key(|fact| shape.about(fact.subject));
        let is_same = |a: &Fact<'_>, b: &Fact<'_>| {
            a.subject == b.subject || shape.about(a.subject) == shape.about(b.subject)
        };
        for facts in facts.chunk_by_mut(is_same) {
            take(
                &self.harvest.shape.id(facts[0].subject),
                &self.document(facts, &mut Vec::new())?,
            )?;
        }
        Ok(())
    }

    /// `outer` are the subjects within whose documents this one lies.
    fn document<'b>(
        &'b self,
        facts: &mut [Fact<'b>],
        outer: &mut Vec<&'b str>,
    ) -> io::Result<Document<'b>> {
        let (harvest, shape, subject) = (self.harvest, &*self.harvest.shape, facts[0].subject);
        facts.sort_unstable_by_key(|fact| (fact.predicate, fact.text));
        let texts =
            facts.iter().map(|fact| (fact, &self.roles[fact.predicate], harvest.text(fact)));
        let kept = texts
            .filter(|(_, role, text)| !text.is_empty() && shape.admits(role.iri, text))
            .collect_vec();

        let (mut document, mut suggestions) = (Document::default(), Vec::new());
        self.about.iter().for_each(|name| document.add(name, shape.about(subject)));
        for values in kept.chunk_by(|a, b| a.0.predicate == b.0.predicate) {
            let texts = || values.iter().flat_map(|own| shape.replaced(own.2));
            let has_inner = texts().any(|text| inner_object(text).is_some());
            for (&name, text) in
                values[0].1.fields.iter().flat_map(|name| texts().map(move |text| (name, text)))
            {
                let value = if has_inner {
                    // A server refuses a field that holds both objects and text.
                    Value::Inner(inner_object(text).unwrap_or([("value", text)].into()))
                } else {
                    Value::Text(text.into())
                };
                document.0.push((name.into(), value));
            }
            if outer.is_empty() && !has_inner {
                suggestions.extend(values.iter().filter_map(|own| shape.suggestion(own.2)));
            }
        }

        let literals = || kept.iter().filter(|own| own.0.kind == Kind::Literal);
        let ranked = literals().filter_map(|(fact, role, text)| {
            Some((
                role.sort_rank?,
                language_rank(fact.tag, &shape.language).unwrap_or(u8::MAX),
                sort_label(text),
            ))
        });
        if let Some((.., label)) = ranked.filter(|own| !own.2.is_empty()).min() {
            document.add(SORT_LABEL, label);
        }
        for (fact, ..) in kept.iter().filter(|own| own.1.names_text) {
            harvest.texts.get(fact.text)?.into_iter().for_each(|text| document.add(TEXT, text));
        }
        let objects =
            kept.iter().filter(|(fact, role, _)| role.embeds && fact.kind != Kind::Literal);
        let mut objects =
            objects.map(|own| own.0.text).filter(|own| *own != subject && !outer.contains(own));
        if let Some(bytes) = objects
            .find_map(|own| harvest.described.get(&key(own)))
            .filter(|_| outer.len() < MAX_EMBEDDING)
        {
            outer.push(subject);
            document.0.push((
                EMBEDDED.into(),
                Value::Document(self.document(&mut Fact::read(bytes), outer)?),
            ));
            outer.pop();
        }

        if shape.has_language {
            let tags = literals().map(|own| own.0.tag).filter(|tag| !tag.is_empty()).dedup();
            tags.for_each(|tag| document.add(LANGUAGE, tag.to_lowercase()));
            if !document.has(LANGUAGE) && !shape.language.is_empty() {
                document.add(LANGUAGE, &shape.language);
            }
        }
        for (name, values) in &shape.defaults {
            let name = self.fields.name(name);
            if !document.has(name) {
                values.iter().for_each(|value| document.add(name, value));
            }
        }
        suggestions.sort_unstable();
        suggestions.dedup();
        let suggested = suggestions.len();
        document.0.extend(
            (suggested > 0).then(|| (SUGGEST.into(), Value::Suggestions { input: suggestions })),
        );
        document.0.sort_unstable();
        document.0.dedup();
        if shape.has_counts {
            let counts =
                document.0.iter().map(|own| &own.0).dedup_with_count().map(|(count, name)| {
                    (
                        format!("items_count_{name}").into(),
                        Value::Count(if name == SUGGEST { suggested } else { count }),
                    )
                });
            document.0.extend(counts.collect_vec());
        }
        Ok(document)
    }
}
