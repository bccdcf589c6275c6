//! Builds the example queries on an endpoint's page, from the classes and properties that the
//! endpoint has.

use super::text;
use crate::profile::{AccessPath, Partition, Statistics};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use oxigraph::model::vocab::rdf;
use url::Url;

/// One example query.
pub(super) struct Example {
    pub title: String,
    pub query: String,
    /// A URL that sends the query to the endpoint. `None` if there is no HTTP endpoint.
    pub link: Option<Url>,
}

/// The names of `terms` that are valid IRIs, apart from `rdf:type`. A valid IRI cannot inject
/// anything into a query.
fn valid_iris<'a>(terms: &'a [Partition<'_>]) -> impl Iterator<Item = NamedNode> + 'a {
    let iris = terms.iter().filter(|term| term.is_iri);
    iris.filter_map(|term| NamedNode::new(&*term.name).ok()).filter(|iri| *iri != rdf::TYPE)
}

/// The examples for the endpoint `url`, which use its largest class and its most used property.
pub(super) fn examples(
    url: &str,
    access: &AccessPath,
    statistics: &Statistics<'_>,
) -> Vec<Example> {
    let has_graphs = statistics.named_graph_count() > 0 && access.graphs.is_empty();
    let graphs = access.graphs.iter().filter_map(|graph| NamedNode::new(graph).ok());
    let from = graphs.map(|graph| format!(" FROM {graph}")).join("");
    let url = access.endpoint.as_deref().unwrap_or(url);
    let example = |title: String, columns: &str, patterns: &[String], limit: u8| {
        // Servers differ in whether their default graph includes the named graphs.
        let in_any_graph = |pattern: &String| match has_graphs {
            true => format!("  {{ {pattern} }}\n  UNION {{ GRAPH ?graph {{ {pattern} }} }}"),
            false => format!("  {pattern} ."),
        };
        let patterns = patterns.iter().enumerate().map(|(i, pattern)| match i {
            0 => in_any_graph(pattern),
            _ => in_any_graph(pattern).replace("GRAPH ?graph {", "GRAPH ?other {"),
        });
        let query = format!(
            "SELECT DISTINCT {columns}{from} WHERE {{\n{}\n}}\nLIMIT {limit}",
            patterns.format("\n")
        );
        let mut link = text::safe_link(url)
            .filter(|_| !access.has_only_dumps())
            .and_then(|url| Url::parse(&url).ok());
        if let Some(url) = &mut link {
            url.query_pairs_mut().append_pair("query", &query);
        }
        Example { title, query, link }
    };
    let name = |iri: &NamedNode| text::label(iri.as_str());
    let mut examples = Vec::new();
    let largest = statistics
        .classes
        .iter()
        .find_map(|class| Some((class, valid_iris(std::slice::from_ref(class)).next()?)));
    if let Some((partition, class)) = largest {
        let instances = format!("?resource a {class}");
        examples.push(match valid_iris(&partition.properties()).next() {
            Some(property) => example(
                format!("Instances of {}, with their {}", name(&class), name(&property)),
                "?resource ?value",
                &[instances, format!("?resource {property} ?value")],
                10,
            ),
            None => {
                example(format!("Instances of {}", name(&class)), "?resource", &[instances], 10)
            }
        });
        if let Some(resource) = partition.example().and_then(|iri| NamedNode::new(iri).ok()) {
            let pattern = format!("{resource} ?property ?value");
            examples.push(example(
                "All about one of them".into(),
                "?property ?value",
                &[pattern],
                100,
            ));
        }
    }
    if let Some(property) = valid_iris(&statistics.properties).next() {
        let title = format!("Uses of {}", name(&property));
        let pattern = format!("?resource {property} ?value");
        examples.push(example(title, "?resource ?value", &[pattern], 10));
    }
    examples
}
