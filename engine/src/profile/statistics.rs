//! Reads the VoID statistics of one dataset from an index: its totals, and its partitions by class,
//! property and language.

use crate::store::Node;
use itertools::Itertools;
use std::borrow::Cow;
use std::cmp::Reverse;

/// The property and the label of each total.
pub const TOTALS: [(&str, &str); 5] = [
    ("void:triples", "triples"),
    ("void:classes", "classes"),
    ("void:properties", "properties"),
    ("void:distinctSubjects", "distinct subjects"),
    ("void:distinctObjects", "distinct objects"),
];

/// A VoID partition: a class, a property, a language or a datatype, and how often it occurs.
#[derive(Clone)]
pub struct Partition<'a> {
    /// The IRI of the class, property or datatype, or the language tag.
    pub name: Cow<'a, str>,
    /// `name` is an IRI, and not a literal.
    pub is_iri: bool,
    /// The number of instances or triples. `None` if that was not measured.
    pub count: Option<u64>,
    node: Node<'a>,
}

/// The partitions of `node`, the largest first. The three properties lead from `node` to a
/// partition, from that to its name, and to its count.
fn partitions<'a>(
    node: Node<'a>,
    [has_partition, key, count]: [&'static str; 3],
) -> Vec<Partition<'a>> {
    let found = node.values(has_partition).filter_map(|partition| {
        let term = partition.value(key)?;
        let (name, is_iri) = (term.text(), term.term().is_named_node());
        Some(Partition {
            name,
            is_iri,
            count: partition.parse_single_value(count),
            node: partition,
        })
    });
    let mut all = found.collect_vec();
    all.sort_by(|a, b| (Reverse(a.count), &a.name).cmp(&(Reverse(b.count), &b.name)));
    all
}

const PROPERTY_PARTITIONS: [&str; 3] = ["void:propertyPartition", "void:property", "void:triples"];

impl<'a> Partition<'a> {
    /// For a class: the properties of its instances.
    pub fn properties(&self) -> Vec<Self> {
        partitions(self.node, PROPERTY_PARTITIONS)
    }

    /// For a class: one of its instances.
    pub fn example(&self) -> Option<String> {
        self.node.string("void:exampleResource")
    }

    /// For a property of a class: the classes of its values.
    pub fn object_classes(&self) -> Vec<Self> {
        partitions(self.node, ["voidext:objectClassPartition", "void:class", "void:triples"])
    }

    /// For a property of a class: the datatypes of its values.
    pub fn datatypes(&self) -> Vec<Self> {
        partitions(self.node, ["voidext:datatypePartition", "voidext:datatype", "void:triples"])
    }
}

/// The VoID statistics of one dataset. Each list has its largest partition first.
pub struct Statistics<'a> {
    /// The shipped rule set `index` computed the statistics.
    pub is_from_index_rules: bool,
    /// The totals in the order of [`TOTALS`]. `None` is not measured.
    pub totals: [Option<u64>; 5],
    pub classes: Vec<Partition<'a>>,
    pub properties: Vec<Partition<'a>>,
    /// The endpoint refuses `GRAPH`, so only its default graph was measured.
    pub is_default_graph_only: bool,
    dataset: Node<'a>,
}

impl<'a> Statistics<'a> {
    /// Reads the statistics of the `void:Dataset` node `dataset`.
    pub(super) fn of(dataset: Node<'a>, is_from_index_rules: bool) -> Self {
        let deduplicated = |all: Vec<Partition<'a>>| {
            all.into_iter().unique_by(|partition| partition.name.clone()).collect()
        };
        Self {
            is_from_index_rules,
            totals: TOTALS.map(|(property, _)| dataset.parse_single_value(property)),
            classes: deduplicated(partitions(
                dataset,
                ["void:classPartition", "void:class", "void:entities"],
            )),
            properties: deduplicated(partitions(dataset, PROPERTY_PARTITIONS)),
            is_default_graph_only: dataset.value("qd:scope").is_some(),
            dataset,
        }
    }

    pub fn total_triples(&self) -> Option<u64> {
        self.totals[0]
    }

    pub(super) fn total_classes(&self) -> Option<u64> {
        self.totals[1]
    }

    pub(super) fn total_properties(&self) -> Option<u64> {
        self.totals[2]
    }

    /// The number of totals, classes and properties that are known.
    pub(super) fn figure_count(&self) -> usize {
        self.totals.iter().flatten().count() + self.classes.len() + self.properties.len()
    }

    pub fn languages(&self) -> Vec<Partition<'a>> {
        partitions(self.dataset, ["voidext:languagePartition", "voidext:language", "void:triples"])
    }

    /// The namespaces that the dataset uses, sorted.
    pub fn vocabularies(&self) -> Vec<Cow<'a, str>> {
        self.dataset.values("void:vocabulary").map(Node::text).sorted().collect()
    }

    pub fn named_graph_count(&self) -> usize {
        self.dataset.values("sd:namedGraph").count()
    }
}
