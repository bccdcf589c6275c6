//! Builds two temporary graphs for the main rules. `qd:entry` describes the catalog entry that they
//! run on: its endpoint, dumps and graphs. `qd:description` holds what the catalog says of the
//! entry's datasets. A rule sees these graphs only if it names them, and they are no part of the
//! index.

use super::summary::EndpointSummary;
use crate::catalog::Entry;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::repair_iri;
use crate::sparql::Layout;
use crate::store::Store;
use itertools::Itertools;
use oxigraph::model::Literal;

/// This graph's name is also the node that stands for the entry.
const ENTRY: &str = "qd:entry";
const DESCRIPTION: &str = "qd:description";

/// Puts the two graphs into `workspace`, the store that the entry's rules write to, in place of any
/// earlier ones. `layout` says in which graphs the source keeps its data, if that was found out.
pub(super) fn insert(
    workspace: &mut Store,
    entry: &Entry,
    summary: &EndpointSummary,
    layout: Option<&Layout>,
    has_partial_catalog: bool,
) {
    let node = expand(ENTRY);
    let mut facts = Quads::default();
    let mut description = Quads::default();
    let endpoint = match &summary.endpoint {
        Some(url) => repair_iri(url),
        None => entry.endpoint.as_ref().map(|_| entry.iri.clone()),
    };
    let endpoint_problems =
        summary.endpoint_problems.iter().map(|problem| &*problem.message).unique();
    facts.push_values(&node, "void:sparqlEndpoint", endpoint);
    facts.push_values(&node, "sd:name", entry.graphs.iter().cloned());
    facts.push_values(
        &node,
        "void:dataDump",
        summary.dump.iter().filter_map(|url| repair_iri(url)),
    );
    facts.push_values(
        &node,
        "qd:leftOut",
        summary.left_out.iter().map(|note| Literal::from(&**note)),
    );
    facts.push_values(&node, "qd:endpointProblem", endpoint_problems.map(Literal::from));
    facts.push_values(&node, "qd:partialCatalog", has_partial_catalog.then(|| Literal::from(true)));
    if let Some(layout) = layout {
        facts.push_values(&node, "qd:isMeasurable", [Literal::from(true)]);
        facts.push_values(&node, "qd:hasNamedGraphs", layout.has_named_graphs.map(Literal::from));
        facts.push_values(&node, "qd:systemGraph", layout.system_graphs.iter().cloned());
    }
    for dataset in &entry.datasets {
        let is_described = dataset.is_described() || dataset.title.is_some();
        facts.push_values(
            &node,
            "qd:dataset",
            (is_described || dataset.node.is_named_node()).then(|| dataset.node.clone()),
        );
        if is_described {
            description.extend((*dataset.description).clone().into_quads());
        }
    }
    facts.push_values(&node, "qd:isShared", summary.shared.then(|| Literal::from(true)));
    for (name, mut quads) in [(ENTRY, facts), (DESCRIPTION, description)] {
        let graph = expand(name);
        workspace.hide(graph.clone().into());
        workspace.remove_matching([None, None, None, workspace.id(&graph.clone().into())]);
        quads.move_to_graph(graph.into(), true);
        workspace.insert(quads);
    }
}

/// Removes the two graphs from `quads`.
pub(super) fn remove(quads: &mut Quads) {
    for name in [ENTRY, DESCRIPTION] {
        quads.take_graph(&expand(name).into());
    }
}
