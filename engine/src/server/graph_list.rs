//! Lists the served graphs that hold data. The provenance that quadrat recorded for its loads does
//! not count as data.

use crate::rdf::terms::text_of;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Manifest, Snapshot};
use itertools::Itertools;
use std::collections::HashMap;
use std::io;
use std::path::Path;

/// A graph that holds data.
pub(super) struct ListedGraph {
    pub id: DiskId,
    pub name: String,
    /// The number of its triples that are provenance.
    pub provenance_triples: usize,
    /// The graph under which its loads are recorded. That is another graph if a file of quads
    /// brought this one with it.
    pub load_target: String,
}

/// The graphs of `store` that hold data, sorted by name. `folder` is the store's folder, unless
/// files are served.
pub(super) fn list_graphs(store: &Snapshot, folder: Option<&Path>) -> io::Result<Vec<ListedGraph>> {
    let provenance = folder.map(Snapshot::open_provenance).transpose()?;
    let manifest = folder.map(Manifest::read).transpose()?.unwrap_or_default();
    let load_targets = load_targets(&manifest);
    let graphs = store.graphs().sorted_by_cached_key(|&id| store.term(id).to_string());
    let listed = graphs.filter_map(|id| {
        let provenance_triples =
            provenance.as_ref().map_or(0, |provenance| provenance.count(id.without_location()));
        store.scan([None, None, None, Some(id)]).nth(provenance_triples)?;
        let name = text_of(&store.term(id)).into_owned();
        let load_target = load_targets.get(&*name).copied().unwrap_or(&name).into();
        Some(ListedGraph { id, name, provenance_triples, load_target })
    });
    Ok(listed.collect())
}

/// For each graph that a file of quads brought with it, the graph that the file was loaded into,
/// under which its provenance is recorded.
fn load_targets(manifest: &Manifest) -> HashMap<&str, &str> {
    let graphs = manifest.loads.iter().flat_map(|(target, loads)| {
        loads
            .iter()
            .flat_map(|load| &load.segments)
            .flat_map(|part| &part.graphs)
            .map(move |graph| (graph.as_str(), target.as_str()))
    });
    graphs.filter(|(graph, _)| !manifest.loads.contains_key(*graph)).collect()
}
