//! Reads the description of a dataset for its page in the report: its title, its abstract, and
//! facts such as its publisher and licence. A description comes from the catalog or from the
//! dataset itself, in DCAT, VoID, Dublin Core or schema.org.

use crate::store::{Graph, Node};
use itertools::Itertools;

const TITLE_PROPERTIES: &[&str] =
    &["dcterms:title", "dce:title", "schema:name", "sdo:name", "rdfs:label"];
const ABSTRACT_PROPERTIES: &[&str] = &[
    "dcterms:description",
    "dce:description",
    "schema:description",
    "sdo:description",
    "rdfs:comment",
];
/// The properties that name a fact's value, such as a publisher.
const NAME_PROPERTIES: &[&str] =
    &["foaf:name", "schema:name", "sdo:name", "dcterms:title", "rdfs:label"];
/// The properties by which a dataset, a distribution or a service gives its URL.
const ADDRESS_PROPERTIES: [&str; 8] = [
    "void:sparqlEndpoint",
    "sd:endpoint",
    "dcat:endpointURL",
    "dcat:accessURL",
    "schema:contentUrl",
    "sdo:contentUrl",
    "schema:url",
    "sdo:url",
];
/// The properties that lead to a dataset's distributions and services.
const DISTRIBUTION_PROPERTIES: [&str; 4] =
    ["dcat:accessService", "dcat:distribution", "schema:distribution", "sdo:distribution"];
/// The label of each fact, and the properties that state it.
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
/// The facts that are read from a dataset's distributions too.
const DISTRIBUTION_FACTS: [&str; 3] = ["Licence", "Download", "Access"];

/// The description of one dataset.
#[derive(Debug, Default)]
pub struct Description {
    pub title: Option<String>,
    pub abstract_text: Option<String>,
    /// Each fact's label and values, which are names, dates or IRIs.
    pub facts: Vec<(&'static str, Vec<String>)>,
}

/// Finds the node that describes the endpoint `url`, since an endpoint may hold a catalog of other
/// datasets too. That is a node that gives `url` as its address, directly or through a distribution
/// or service, or else the only dataset in `graph`. It must have a title or an abstract, and not be
/// a subset.
fn find_dataset<'a>(graph: Graph<'a>, url: &str) -> Option<Node<'a>> {
    let addresses =
        ADDRESS_PROPERTIES.into_iter().flat_map(|property| graph.subjects_and_objects(property));
    let mut nodes =
        addresses.filter(|(_, address)| address.text() == url).map(|(node, _)| node).collect_vec();
    for property in DISTRIBUTION_PROPERTIES {
        let parents = graph
            .subjects_and_objects(property)
            .filter(|(_, part)| nodes.contains(part))
            .collect_vec();
        nodes.splice(..0, parents.into_iter().map(|(parent, _)| parent));
    }
    nodes.splice(
        ..0,
        nodes.iter().flat_map(|service| service.values("dcat:servesDataset")).collect_vec(),
    );
    let is_described = |node: &Node<'_>| {
        node.display_text(TITLE_PROPERTIES).or(node.display_text(ABSTRACT_PROPERTIES)).is_some()
    };
    let subsets = graph.subjects_and_objects("void:subset").map(|(_, subset)| subset).collect_vec();
    let datasets = (graph.subjects_and_objects("rdf:type"))
        .filter(|(node, class)| class.text().ends_with("Dataset") && !subsets.contains(node))
        .map(|(node, _)| node);
    nodes.retain(|node| is_described(node) && !subsets.contains(node));
    // Of several candidates, the one with the most facts wins, and of equals the first.
    let fact_count = |node: &Node<'_>| {
        FACTS
            .iter()
            .flat_map(|(_, properties)| *properties)
            .filter_map(|property| node.value(property))
            .count()
    };
    let only_dataset = datasets.filter(is_described).dedup().exactly_one().ok();
    nodes.into_iter().rev().max_by_key(fact_count).or(only_dataset)
}

impl Description {
    /// The description of the endpoint `url` in `graph`. It is empty if there is none.
    pub(super) fn of_endpoint(graph: Graph<'_>, url: &str) -> Self {
        find_dataset(graph, url).map(Self::of_dataset).unwrap_or_default()
    }

    /// Reads the description of the node `dataset`.
    pub(super) fn of_dataset(dataset: Node<'_>) -> Self {
        let distributions = DISTRIBUTION_PROPERTIES
            .into_iter()
            .flat_map(|property| dataset.values(property))
            .collect_vec();
        let display_text = |value: Node<'_>| {
            value
                .display_text(NAME_PROPERTIES)
                .or((!value.term().is_blank_node()).then(|| value.text().into()))
        };
        let facts = FACTS.iter().filter_map(|&(label, properties)| {
            let parts =
                distributions.iter().copied().filter(|_| DISTRIBUTION_FACTS.contains(&label));
            let values = [dataset]
                .into_iter()
                .chain(parts)
                .cartesian_product(properties)
                .flat_map(|(node, property)| node.values(property));
            let values = values.filter_map(display_text).sorted().dedup().collect_vec();
            (!values.is_empty()).then_some((label, values))
        });
        let mut facts = facts.collect_vec();
        // Catalogs repeat each download as its access URL.
        if let [.., ("Download", downloads), ("Access", accesses)] = &mut facts[..] {
            accesses.retain(|url| !downloads.contains(url));
        }
        facts.retain(|(_, values)| !values.is_empty());
        Self {
            title: dataset.display_text(TITLE_PROPERTIES),
            abstract_text: dataset.display_text(ABSTRACT_PROPERTIES),
            facts,
        }
    }
}
