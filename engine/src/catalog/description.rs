//! What a catalog says of one dataset, apart from all else.

use super::dcat::{CATALOGS, DATASETS, DISTRIBUTIONS, names_address};
use super::past_login;
use super::salvage::UNREADABLE;
use super::triples::{Edge, Triples};
use crate::http::take_keys;
use crate::rdf::Quads;
use crate::rdf::terms::{is_well_formed, repair_iri, text_of};
use foldhash::HashSet;
use oxigraph::model::{Literal, NamedNode, Term};
use url::Url;

/// Counts, which would pass for measured ones, and what a status file keeps.
const LEFT_OUT: &[&str] = &[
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
/// The properties whose values belong to the description, whole.
const PARTS: &[&str] = &["dcat:accessService", "sd:namedGraph"];
/// What is taken of any other node that it names, such as its publisher or its licence.
const LABELS: &[&str] = &[
    "foaf:name",
    "schema:name",
    "dcterms:title",
    "rdfs:label",
    "skos:prefLabel",
    "rdf:value",
    "foaf:homepage",
    "schema:url",
];

/// `text` with no login or key. Of a URL that cannot be parsed, only a safe part is kept.
pub(super) fn text_without_secrets(text: &str) -> String {
    let text = crate::http::without_secrets(text);
    let is_url = text
        .trim()
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphabetic));
    match (is_url && text.contains(['?', '@'])).then(|| Url::parse(text.trim())) {
        Some(Ok(mut url)) => {
            if take_keys(&mut url).is_empty() {
                text
            } else {
                url.into()
            }
        }
        Some(Err(_)) => past_login(&text).into(),
        None => text,
    }
}

pub(super) fn without_secrets(term: &Term) -> Term {
    let (text, clean) = (text_of(term), text_without_secrets(&text_of(term)));
    match term {
        _ if clean == text => term.clone(),
        Term::Literal(old) => match old.language() {
            Some(tag) => Literal::new_language_tagged_literal_unchecked(clean, tag).into(),
            None => Literal::new_typed_literal(clean, old.datatype()).into(),
        },
        _ => NamedNode::new_unchecked(clean).into(),
    }
}

/// `term` as it can be written, if it can.
fn writable(term: &Term) -> Option<Term> {
    match without_secrets(term) {
        Term::NamedNode(iri) => {
            repair_iri(iri.as_str()).filter(|iri| iri != UNREADABLE).map(Term::from)
        }
        other => Some(other).filter(|term| is_well_formed(term)),
    }
}

impl<'a> Triples<'a> {
    /// The triples of `dataset`, of its distributions and services, and of the blank nodes under
    /// them, and the labels of the other nodes that they name.
    pub fn description(&self, dataset: &'a Term) -> Quads {
        let mut quads = Quads::default();
        let mut add = |subject: &Term, edge: &Edge<'_>| {
            if let [Some(subject), Some(property), Some(object)] =
                [subject, edge.property, edge.node].map(writable)
            {
                quads.push_triple([subject, property, object]);
            }
        };
        let mut pending = vec![dataset];
        for service in self.referrers(dataset, &["dcat:servesDataset"]) {
            let property = crate::rdf::prefixes::expand("dcat:servesDataset").into();
            add(service, &Edge { name: "".into(), property: &property, node: dataset });
            pending.push(service);
        }
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        while let Some(node) = pending.pop() {
            let is_kept = |name: &str| {
                !LEFT_OUT.contains(&name) && !name.starts_with("qd:") && !name.starts_with("hydra:")
            };
            for edge in self.edges(node, is_kept) {
                add(node, edge);
                if edge.node.is_literal() || names_address(&edge.name) || &*edge.name == "rdf:type"
                {
                    continue;
                }
                let is_part = DISTRIBUTIONS.contains(&&*edge.name)
                    || PARTS.contains(&&*edge.name)
                    || edge.node.is_blank_node()
                        && !self.is_a(edge.node, &[DATASETS, CATALOGS].concat());
                if is_part {
                    pending.extend(seen.insert(edge.node).then_some(edge.node));
                } else if !seen.contains(edge.node) {
                    let labels = self.edges(edge.node, |name| LABELS.contains(&name));
                    labels.for_each(|label| add(edge.node, label));
                }
            }
        }
        quads.dedup();
        quads
    }
}
