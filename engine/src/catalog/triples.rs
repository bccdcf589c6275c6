//! An index of a catalog's triples by subject and by object, in which properties and classes are
//! looked up by prefixed name, such as `dcat:dataset`. It keeps the order of the catalog's files,
//! so that datasets are found in that order.

use crate::rdf::Quads;
use crate::rdf::prefixes::shorten;
use crate::rdf::terms::{best_text, text_of};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::Term;
use std::rc::Rc;

/// The property and object of a triple.
#[derive(Clone)]
pub(super) struct Edge<'a> {
    /// The [`prefixed_name`] of the property.
    pub name: Rc<str>,
    pub property: &'a Term,
    /// The object.
    pub node: &'a Term,
}

/// A catalog's triples, indexed in both directions.
#[derive(Default)]
pub(super) struct TripleIndex<'a> {
    /// Each subject's edges, grouped by property, since a service or a publisher may have an edge
    /// for each dataset.
    outgoing: IndexMap<&'a Term, Vec<Vec<Edge<'a>>>, foldhash::fast::RandomState>,
    /// The subjects, by object and property name. Literal objects are not indexed.
    incoming: HashMap<(&'a Term, Rc<str>), Vec<&'a Term>>,
}

/// The prefixed name of a class or a property, or its IRI if no prefix is known. Both the `http`
/// and the `https` form of schema.org get `schema:`.
pub(super) fn prefixed_name(term: &Term) -> String {
    let iri = text_of(term);
    match (shorten(&iri), iri.strip_prefix("http://www.w3.org/ns/hydra/core#")) {
        (Some(name), _) => {
            name.strip_prefix("sdo:").map_or(name.clone(), |local| format!("schema:{local}"))
        }
        (_, Some(local)) => format!("hydra:{local}"),
        _ => iri.into(),
    }
}

impl<'a> TripleIndex<'a> {
    pub fn new(quads: &'a Quads) -> Self {
        let mut triples = Self::default();
        let mut names = HashMap::<_, Rc<str>>::default();
        for [subject, property, object] in quads.triples() {
            let name = names.entry(property).or_insert_with(|| prefixed_name(property).into());
            let groups = triples.outgoing.entry(subject).or_default();
            let edge = Edge { name: name.clone(), property, node: object };
            match groups.iter_mut().rfind(|group| std::ptr::eq(group[0].property, property)) {
                Some(group) => group.push(edge),
                None => groups.push(vec![edge]),
            }
            if !object.is_literal() {
                triples.incoming.entry((object, name.clone())).or_default().push(subject);
            }
        }
        triples
    }

    pub fn subjects(&self) -> impl Iterator<Item = &'a Term> {
        self.outgoing.keys().copied()
    }

    /// The edges of `subject` whose property name satisfies `is_wanted`.
    pub fn edges(
        &self,
        subject: &Term,
        is_wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &Edge<'a>> {
        self.outgoing
            .get(subject)
            .into_iter()
            .flatten()
            .filter(move |group| is_wanted(&group[0].name))
            .flatten()
    }

    /// The distinct values of any of the properties `names`.
    pub fn values(&self, subject: &Term, names: &[&str]) -> Vec<&'a Term> {
        self.edges(subject, |name| names.contains(&name)).map(|edge| edge.node).unique().collect()
    }

    /// The distinct IRIs and lexical forms among the [`values`](Self::values), trimmed and not
    /// empty.
    pub fn texts(&self, subject: &Term, names: &[&str]) -> Vec<String> {
        let values = self.values(subject, names).into_iter().filter(|value| !value.is_blank_node());
        values
            .map(|value| text_of(value).trim().to_owned())
            .filter(|text| !text.is_empty())
            .unique()
            .collect()
    }

    /// Whether `subject` has any of the properties `names`.
    pub fn has(&self, subject: &Term, names: &[&str]) -> bool {
        self.edges(subject, |name| names.contains(&name)).next().is_some()
    }

    /// Whether `subject` has the value `true` for the property `flag`.
    pub fn has_flag(&self, subject: &Term, flag: &str) -> bool {
        self.texts(subject, &[flag]).iter().any(|value| value == "true")
    }

    /// Whether `subject` has any of `classes` as its `rdf:type`.
    pub fn is_a(&self, subject: &Term, classes: &[&str]) -> bool {
        self.values(subject, &["rdf:type"])
            .into_iter()
            .any(|class| classes.contains(&&*prefixed_name(class)))
    }

    /// Whether nothing is said of `node` but its class.
    pub fn is_undescribed(&self, node: &Term) -> bool {
        self.edges(node, |name| name != "rdf:type").next().is_none()
    }

    /// The subjects that have `object` for one of the properties `names`.
    pub fn subjects_with(
        &self,
        object: &'a Term,
        names: &[&str],
    ) -> impl Iterator<Item = &'a Term> {
        names
            .iter()
            .filter_map(move |&name| self.incoming.get(&(object, name.into())))
            .flatten()
            .copied()
    }

    /// Whether some subject has `object` for one of the properties `names`.
    pub fn is_value_of(&self, object: &'a Term, names: &[&str]) -> bool {
        self.subjects_with(object, names).next().is_some()
    }

    /// The best title of `subject`, from the first title property that gives one.
    pub fn title(&self, subject: &Term) -> Option<String> {
        let names = ["dcterms:title", "schema:name", "dce:title"];
        names.into_iter().find_map(|name| best_text(self.values(subject, &[name]).into_iter()))
    }
}
