//! For `quadrat rules test`: puts the triples of a fixture (test data for rules) into named graphs,
//! as some servers keep their data. The rules should give the same output under each such *layout*.

use crate::rdf::Quads;
use crate::rdf::terms::text_of;
use crate::sparql::DataGraphs;
use foldhash::HashSet;
use oxigraph::model::{GraphName, NamedNode, Quad, Term};

/// The start of the IRIs of the generated graphs.
const GRAPH_PREFIX: &str = "urn:quadrat:fixture:graph-";

/// The layouts that are tested besides the default graph, each with its description in messages.
pub(super) const LAYOUTS: [(DataGraphs, &str); 2] = [
    (DataGraphs::Named, "in named graphs, and an empty default graph"),
    (DataGraphs::Both, "in named graphs that overlap, and a default graph that repeats them"),
];

/// `triples` as N-Quads in two named graphs. For [`DataGraphs::Both`] each triple is in both graphs,
/// and otherwise the triples alternate between them.
pub(super) fn to_named_graphs(triples: Quads, graphs: DataGraphs) -> String {
    let lines = triples.into_quads().enumerate().flat_map(|(number, quad)| {
        let graph_numbers =
            if graphs == DataGraphs::Both { 0..2 } else { number % 2..number % 2 + 1 };
        graph_numbers.map(move |graph_number| {
            let graph_name =
                GraphName::from(NamedNode::new_unchecked(format!("{GRAPH_PREFIX}{graph_number}")));
            format!("{} .\n", Quad { graph_name, ..quad.clone() })
        })
    });
    lines.collect()
}

/// The rules' `output` without the triples that mention a generated graph, or a blank node that is
/// connected to one. Those triples are bound to differ between layouts.
pub(super) fn without_graph_mentions(mut output: Quads) -> Quads {
    let mut related_nodes = HashSet::<Term>::default();
    let is_related = |related_nodes: &HashSet<Term>, term: &Term| {
        related_nodes.contains(term) || text_of(term).contains(GRAPH_PREFIX)
    };
    loop {
        let count_before = related_nodes.len();
        for [subject, _, object] in output.triples() {
            if is_related(&related_nodes, subject) || is_related(&related_nodes, object) {
                related_nodes.extend(
                    [subject, object].into_iter().filter(|term| term.is_blank_node()).cloned(),
                );
            }
        }
        if related_nodes.len() == count_before {
            output.retain(|[subject, _, object]| {
                !is_related(&related_nodes, subject) && !is_related(&related_nodes, object)
            });
            return output;
        }
    }
}
