//! A catalog's triples by node, in the order of its files.

use crate::rdf::Quads;
use crate::rdf::prefixes::shorten;
use crate::rdf::terms::{best_text, text_of};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::Term;
use std::rc::Rc;

/// A triple, seen from its subject or its object.
#[derive(Clone)]
pub(super) struct Edge<'a> {
    /// The [`name_of`] its property.
    pub name: Rc<str>,
    pub property: &'a Term,
    /// The node at its other end.
    pub node: &'a Term,
}

#[derive(Default)]
pub(super) struct Triples<'a> {
    /// By subject, and then by property, since a service or a publisher may have one for each dataset.
    outgoing: IndexMap<&'a Term, Vec<Vec<Edge<'a>>>, foldhash::fast::RandomState>,
    incoming: HashMap<(&'a Term, Rc<str>), Vec<&'a Term>>,
}

/// The prefixed name of a class or a property, which is the same for both forms of schema.org.
pub(super) fn name_of(term: &Term) -> String {
    let iri = text_of(term);
    match (shorten(&iri), iri.strip_prefix("http://www.w3.org/ns/hydra/core#")) {
        (Some(name), _) => {
            name.strip_prefix("sdo:").map_or(name.clone(), |local| format!("schema:{local}"))
        }
        (_, Some(local)) => format!("hydra:{local}"),
        _ => iri.into(),
    }
}

impl<'a> Triples<'a> {
    pub fn new(quads: &'a Quads) -> Self {
        let (mut triples, mut names) = (Self::default(), HashMap::<_, Rc<str>>::default());
        for [subject, property, object] in quads.triples() {
            let name = names.entry(property).or_insert_with(|| name_of(property).into());
            let (groups, edge) = (
                triples.outgoing.entry(subject).or_default(),
                Edge { name: name.clone(), property, node: object },
            );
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

    /// The triples of `subject` whose property's name is wanted.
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

    /// Those of [`values`](Self::values) that are not blank, as text.
    pub fn texts(&self, subject: &Term, names: &[&str]) -> Vec<String> {
        let values = self.values(subject, names).into_iter().filter(|value| !value.is_blank_node());
        values
            .map(|value| text_of(value).trim().to_owned())
            .filter(|text| !text.is_empty())
            .unique()
            .collect()
    }

    pub fn has(&self, subject: &Term, names: &[&str]) -> bool {
        self.edges(subject, |name| names.contains(&name)).next().is_some()
    }

    pub fn is_set(&self, subject: &Term, flag: &str) -> bool {
        self.texts(subject, &[flag]).iter().any(|value| value == "true")
    }

    pub fn is_a(&self, subject: &Term, classes: &[&str]) -> bool {
        self.values(subject, &["rdf:type"])
            .into_iter()
            .any(|class| classes.contains(&&*name_of(class)))
    }

    /// The subjects that have `object` for one of the properties `names`.
    pub fn referrers(&self, object: &'a Term, names: &[&str]) -> impl Iterator<Item = &'a Term> {
        names
            .iter()
            .filter_map(move |&name| self.incoming.get(&(object, name.into())))
            .flatten()
            .copied()
    }

    pub fn is_value_of(&self, object: &'a Term, names: &[&str]) -> bool {
        self.referrers(object, names).next().is_some()
    }

    pub fn title(&self, subject: &Term) -> Option<String> {
        let names = ["dcterms:title", "schema:name", "dce:title"];
        names.into_iter().find_map(|name| best_text(self.values(subject, &[name]).into_iter()))
    }
}
