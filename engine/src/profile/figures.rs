//! The VoID figures of one dataset.

use crate::store::Node;
use itertools::Itertools;
use std::borrow::Cow;
use std::cmp::Reverse;

/// The totals, and what people call them.
pub const TOTALS: [(&str, &str); 5] = [
    ("void:triples", "triples"),
    ("void:classes", "classes"),
    ("void:properties", "properties"),
    ("void:distinctSubjects", "distinct subjects"),
    ("void:distinctObjects", "distinct objects"),
];

/// A class, a property, a language or the like, and how often it occurs, if that was measured.
#[derive(Clone)]
pub struct Counted<'a> {
    pub name: Cow<'a, str>,
    /// It is an IRI, and not a literal.
    pub is_iri: bool,
    pub count: Option<u64>,
    partition: Node<'a>,
}

/// The partitions of `node`, the largest first.
fn partitions<'a>(node: Node<'a>, [link, key, count]: [&'static str; 3]) -> Vec<Counted<'a>> {
    let counted = node.values(link).filter_map(|partition| {
        let term = partition.value(key)?;
        let (name, is_iri) = (term.text(), term.term().is_named_node());
        Some(Counted { name, is_iri, count: partition.one(count), partition })
    });
    let mut all = counted.collect_vec();
    all.sort_by(|a, b| (Reverse(a.count), &a.name).cmp(&(Reverse(b.count), &b.name)));
    all
}

const PROPERTIES: [&str; 3] = ["void:propertyPartition", "void:property", "void:triples"];

impl<'a> Counted<'a> {
    /// Of a class: the properties of its instances.
    pub fn properties(&self) -> Vec<Self> {
        partitions(self.partition, PROPERTIES)
    }

    /// Of a class: one of its instances.
    pub fn example(&self) -> Option<String> {
        self.partition.string("void:exampleResource")
    }

    /// Of a class's property: the classes of its values.
    pub fn object_classes(&self) -> Vec<Self> {
        partitions(self.partition, ["voidext:objectClassPartition", "void:class", "void:triples"])
    }

    /// Of a class's property: the datatypes of its values.
    pub fn datatypes(&self) -> Vec<Self> {
        partitions(
            self.partition,
            ["voidext:datatypePartition", "voidext:datatype", "void:triples"],
        )
    }
}

pub struct Figures<'a> {
    /// The rule set `index` wrote them.
    pub is_ours: bool,
    /// In the order of [`TOTALS`].
    pub totals: [Option<u64>; 5],
    pub classes: Vec<Counted<'a>>,
    pub properties: Vec<Counted<'a>>,
    pub is_default_graph_only: bool,
    dataset: Node<'a>,
}

impl<'a> Figures<'a> {
    pub(super) fn of(dataset: Node<'a>, is_ours: bool) -> Self {
        let once =
            |all: Vec<Counted<'a>>| all.into_iter().unique_by(|own| own.name.clone()).collect();
        Self {
            is_ours,
            totals: TOTALS.map(|(property, _)| dataset.one(property)),
            classes: once(partitions(
                dataset,
                ["void:classPartition", "void:class", "void:entities"],
            )),
            properties: once(partitions(dataset, PROPERTIES)),
            is_default_graph_only: dataset.value("qd:scope").is_some(),
            dataset,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.totals.iter().flatten().count() + self.classes.len() + self.properties.len()
    }

    pub fn languages(&self) -> Vec<Counted<'a>> {
        partitions(self.dataset, ["voidext:languagePartition", "voidext:language", "void:triples"])
    }

    pub fn vocabularies(&self) -> Vec<Cow<'a, str>> {
        self.dataset.values("void:vocabulary").map(Node::text).sorted().collect()
    }

    pub fn named_graphs(&self) -> usize {
        self.dataset.values("sd:namedGraph").count()
    }
}
