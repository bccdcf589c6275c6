//! Extracts one dataset's description from a catalog's triples. The description is copied into the
//! index, into a refreshed catalog and into a status file.

use super::secrets::term_without_secrets;
use super::triples::{Edge, TripleIndex};
use super::vocabulary::{
    CATALOG_CLASSES, DATASET_CLASSES, DISTRIBUTION_PROPERTIES, UNREADABLE, is_address_property,
};
use crate::rdf::Quads;
use crate::rdf::terms::{is_well_formed, repair_iri};
use foldhash::HashSet;
use oxigraph::model::Term;

/// Properties that are not copied: statistics, which would be mistaken for measured ones, the
/// status, which a status file keeps, and a service's links to its other datasets.
const SKIPPED_PROPERTIES: &[&str] = &[
    "void:triples",
    "void:entities",
    "void:classes",
    "void:properties",
    "void:distinctSubjects",
    "void:distinctObjects",
    "void:classPartition",
    "void:propertyPartition",
    "schema:serverStatus",
    "dcat:servesDataset",
];
/// The properties whose values are copied with all their triples, as distributions are.
const PART_PROPERTIES: &[&str] = &["dcat:accessService", "sd:namedGraph"];
/// The properties that are copied for any other node, such as a publisher or a licence.
const LABEL_PROPERTIES: &[&str] = &[
    "foaf:name",
    "schema:name",
    "dcterms:title",
    "rdfs:label",
    "skos:prefLabel",
    "rdf:value",
    "foaf:homepage",
    "schema:url",
];

/// `term` without secrets, and with its IRI repaired. `None` if it is still not valid RDF, or is
/// the placeholder for a syntax error.
fn writable_term(term: &Term) -> Option<Term> {
    match term_without_secrets(term) {
        Term::NamedNode(iri) => {
            repair_iri(iri.as_str()).filter(|iri| iri != UNREADABLE).map(Term::from)
        }
        other => Some(other).filter(|term| is_well_formed(term)),
    }
}

impl<'a> TripleIndex<'a> {
    /// The triples of `dataset`, of its distributions and services, and of the blank nodes under
    /// them, and the labels of the other nodes that they name.
    pub fn description(&self, dataset: &'a Term) -> Quads {
        let mut quads = Quads::default();
        let mut add = |subject: &Term, edge: &Edge<'_>| {
            if let [Some(subject), Some(property), Some(object)] =
                [subject, edge.property, edge.node].map(writable_term)
            {
                quads.push_triple([subject, property, object]);
            }
        };
        let mut pending = vec![dataset];
        for service in self.subjects_with(dataset, &["dcat:servesDataset"]) {
            let property = crate::rdf::prefixes::expand("dcat:servesDataset").into();
            add(service, &Edge { name: "".into(), property: &property, node: dataset });
            pending.push(service);
        }
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        while let Some(node) = pending.pop() {
            let is_kept = |name: &str| {
                !SKIPPED_PROPERTIES.contains(&name)
                    && !name.starts_with("qd:")
                    && !name.starts_with("hydra:")
            };
            for edge in self.edges(node, is_kept) {
                add(node, edge);
                if edge.node.is_literal()
                    || is_address_property(&edge.name)
                    || &*edge.name == "rdf:type"
                {
                    continue;
                }
                let is_part = DISTRIBUTION_PROPERTIES.contains(&&*edge.name)
                    || PART_PROPERTIES.contains(&&*edge.name)
                    || edge.node.is_blank_node()
                        && !self.is_a(edge.node, &[DATASET_CLASSES, CATALOG_CLASSES].concat());
                if is_part {
                    if seen.insert(edge.node) {
                        pending.push(edge.node);
                    }
                } else if !seen.contains(edge.node) {
                    let labels = self.edges(edge.node, |name| LABEL_PROPERTIES.contains(&name));
                    labels.for_each(|label| add(edge.node, label));
                }
            }
        }
        quads.dedup();
        quads
    }
}
