//! A fixture's triples, laid out in graphs as other servers would keep them.

use crate::rdf::Quads;
use crate::rdf::terms::text_of;
use crate::sparql::Graphs;
use foldhash::HashSet;
use oxigraph::model::{GraphName, NamedNode, Quad, Term};

const GRAPH: &str = "urn:quadrat:fixture:graph-";

/// The layouts besides the default graph, and what to call them.
pub(super) const LAYOUTS: [(Graphs, &str); 2] = [
    (Graphs::Named, "in named graphs, and an empty default graph"),
    (Graphs::Both, "in named graphs that overlap, and a default graph that repeats them"),
];

/// `triples` in two named graphs, as N-Quads.
pub(super) fn laid_out(triples: Quads, graphs: Graphs) -> String {
    let lines = triples.into_quads().enumerate().flat_map(|(number, quad)| {
        let places = if graphs == Graphs::Both { 0..2 } else { number % 2..number % 2 + 1 };
        places.map(move |place| {
            let graph_name = GraphName::from(NamedNode::new_unchecked(format!("{GRAPH}{place}")));
            format!("{} .\n", Quad { graph_name, ..quad.clone() })
        })
    });
    lines.collect()
}

/// `written` without what it says of those graphs, which is bound to differ.
pub(super) fn without_graphs(mut written: Quads) -> Quads {
    let mut about = HashSet::<Term>::default();
    let is_about =
        |about: &HashSet<Term>, term: &Term| about.contains(term) || text_of(term).contains(GRAPH);
    loop {
        let known = about.len();
        for [subject, _, object] in written.triples() {
            if is_about(&about, subject) || is_about(&about, object) {
                about.extend(
                    [subject, object].into_iter().filter(|term| term.is_blank_node()).cloned(),
                );
            }
        }
        if about.len() == known {
            written.retain(|[subject, _, object]| {
                !is_about(&about, subject) && !is_about(&about, object)
            });
            return written;
        }
    }
}
