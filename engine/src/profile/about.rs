//! The description of a dataset, in its own words or in those of its catalog.

use crate::store::{Graph, Node};
use itertools::Itertools;

const TITLES: &[&str] = &["dcterms:title", "dce:title", "schema:name", "sdo:name", "rdfs:label"];
const DESCRIPTIONS: &[&str] = &[
    "dcterms:description",
    "dce:description",
    "schema:description",
    "sdo:description",
    "rdfs:comment",
];
const NAMES: &[&str] = &["foaf:name", "schema:name", "sdo:name", "dcterms:title", "rdfs:label"];
const ADDRESSES: [&str; 8] = [
    "void:sparqlEndpoint",
    "sd:endpoint",
    "dcat:endpointURL",
    "dcat:accessURL",
    "schema:contentUrl",
    "sdo:contentUrl",
    "schema:url",
    "sdo:url",
];
const PARTS: [&str; 4] =
    ["dcat:accessService", "dcat:distribution", "schema:distribution", "sdo:distribution"];
const FACTS: [(&str, &[&str]); 9] = [
    ("Publisher", &["dcterms:publisher", "dce:publisher", "schema:publisher", "sdo:publisher"]),
    ("Creator", &["dcterms:creator", "dce:creator", "schema:creator", "sdo:creator"]),
    ("Licence", &["dcterms:license", "schema:license", "sdo:license"]),
    ("Home page", &["foaf:homepage", "dcat:landingPage"]),
    ("Issued", &["dcterms:issued", "dcterms:created", "schema:datePublished", "sdo:datePublished"]),
    ("Modified", &["dcterms:modified", "schema:dateModified", "sdo:dateModified"]),
    ("Keywords", &["dcat:keyword", "schema:keywords", "sdo:keywords"]),
    ("Download", &["void:dataDump", "dcat:downloadURL", "schema:contentUrl", "sdo:contentUrl"]),
    ("Access", &["dcat:accessURL", "dcat:endpointURL"]),
];
/// The facts that a dataset's distributions give too.
const OF_PARTS: [&str; 3] = ["Licence", "Download", "Access"];

#[derive(Debug, Default)]
pub struct About {
    pub title: Option<String>,
    pub description: Option<String>,
    /// Labels and their values, which are names, dates or IRIs.
    pub facts: Vec<(&'static str, Vec<String>)>,
}

/// The description that is about the endpoint `url`: one that names it, itself or by a part, or
/// else the only one. An endpoint may hold a catalog of other datasets.
fn described<'a>(graph: Graph<'a>, url: &str) -> Option<Node<'a>> {
    let naming = ADDRESSES.into_iter().flat_map(|property| graph.pairs(property));
    let mut nodes = naming.filter(|(_, own)| own.text() == url).map(|(node, _)| node).collect_vec();
    for property in PARTS {
        let wholes = graph.pairs(property).filter(|(_, part)| nodes.contains(part)).collect_vec();
        nodes.splice(..0, wholes.into_iter().map(|(whole, _)| whole));
    }
    nodes.splice(..0, nodes.iter().flat_map(|own| own.values("dcat:servesDataset")).collect_vec());
    let has_words = |node: &Node<'_>| node.words(TITLES).or(node.words(DESCRIPTIONS)).is_some();
    let subsets = graph.pairs("void:subset").map(|(_, subset)| subset).collect_vec();
    let datasets = (graph.pairs("rdf:type"))
        .filter(|(node, class)| class.text().ends_with("Dataset") && !subsets.contains(node))
        .map(|(node, _)| node);
    nodes.retain(|node| has_words(node) && !subsets.contains(node));
    // Of several, the one that says most of itself.
    let said =
        |node: &Node<'_>| FACTS.iter().flat_map(|f| f.1).filter_map(|p| node.value(p)).count();
    nodes.into_iter().rev().max_by_key(said).or(datasets
        .filter(has_words)
        .dedup()
        .exactly_one()
        .ok())
}

impl About {
    pub(super) fn of(graph: Graph<'_>, url: &str) -> Self {
        described(graph, url).map(Self::of_dataset).unwrap_or_default()
    }

    pub(super) fn of_dataset(dataset: Node<'_>) -> Self {
        let distributions =
            PARTS.into_iter().flat_map(|property| dataset.values(property)).collect_vec();
        let shown = |value: Node<'_>| {
            value.words(NAMES).or((!value.term().is_blank_node()).then(|| value.text().into()))
        };
        let facts = FACTS.iter().filter_map(|&(label, properties)| {
            let parts = distributions.iter().copied().filter(|_| OF_PARTS.contains(&label));
            let values = [dataset]
                .into_iter()
                .chain(parts)
                .cartesian_product(properties)
                .flat_map(|(node, property)| node.values(property));
            let values = values.filter_map(shown).sorted().dedup().collect_vec();
            (!values.is_empty()).then_some((label, values))
        });
        let mut facts = facts.collect_vec();
        // Catalogs repeat each download as its access URL.
        if let [.., ("Download", downloads), ("Access", accesses)] = &mut facts[..] {
            accesses.retain(|url| !downloads.contains(url));
        }
        facts.retain(|(_, values)| !values.is_empty());
        Self { title: dataset.words(TITLES), description: dataset.words(DESCRIPTIONS), facts }
    }
}
