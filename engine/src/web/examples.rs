//! Queries to start from, made of the classes and properties that an endpoint really has.

use super::text;
use crate::profile::{Counted, Figures, Route};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use oxigraph::model::vocab::rdf;
use url::Url;

pub(super) struct Example {
    pub title: String,
    pub query: String,
    /// Sends the query to the endpoint.
    pub link: Option<Url>,
}

/// Only a valid IRI goes into a query, where it cannot be anything else.
fn usable<'a>(terms: &'a [Counted<'_>]) -> impl Iterator<Item = NamedNode> + 'a {
    let iris = terms.iter().filter(|term| term.is_iri);
    iris.filter_map(|term| NamedNode::new(&*term.name).ok()).filter(|iri| *iri != rdf::TYPE)
}

pub(super) fn examples(url: &str, route: &Route, figures: &Figures<'_>) -> Vec<Example> {
    let has_graphs = figures.named_graphs() > 0 && route.graphs.is_empty();
    let graphs = route.graphs.iter().filter_map(|graph| NamedNode::new(graph).ok());
    let from = graphs.map(|graph| format!(" FROM {graph}")).join("");
    let url = route.endpoint.as_deref().unwrap_or(url);
    let example = |title: String, columns: &str, patterns: &[String], limit: u8| {
        // Servers differ in whether their default graph takes in the named ones.
        let anywhere = |own: &String| match has_graphs {
            true => format!("  {{ {own} }}\n  UNION {{ GRAPH ?graph {{ {own} }} }}"),
            false => format!("  {own} ."),
        };
        let patterns = patterns.iter().enumerate().map(|(i, own)| match i {
            0 => anywhere(own),
            _ => anywhere(own).replace("GRAPH ?graph {", "GRAPH ?other {"),
        });
        let query = format!(
            "SELECT DISTINCT {columns}{from} WHERE {{\n{}\n}}\nLIMIT {limit}",
            patterns.format("\n")
        );
        let mut link = text::link(url)
            .filter(|_| !route.has_only_dumps())
            .and_then(|url| Url::parse(&url).ok());
        link.iter_mut().for_each(|url| _ = url.query_pairs_mut().append_pair("query", &query));
        Example { title, query, link }
    };
    let name = |iri: &NamedNode| text::label(iri.as_str());
    let mut examples = Vec::new();
    let largest = figures
        .classes
        .iter()
        .find_map(|own| Some((own, usable(std::slice::from_ref(own)).next()?)));
    if let Some((counted, class)) = largest {
        let instances = format!("?resource a {class}");
        examples.push(match usable(&counted.properties()).next() {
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
        if let Some(resource) = counted.example().and_then(|iri| NamedNode::new(iri).ok()) {
            let pattern = format!("{resource} ?property ?value");
            examples.push(example(
                "All about one of them".into(),
                "?property ?value",
                &[pattern],
                100,
            ));
        }
    }
    if let Some(property) = usable(&figures.properties).next() {
        let (title, pattern) =
            (format!("Uses of {}", name(&property)), format!("?resource {property} ?value"));
        examples.push(example(title, "?resource ?value", &[pattern], 10));
    }
    examples
}
