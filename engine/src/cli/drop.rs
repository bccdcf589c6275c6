//! `quadrat drop`: deletes graphs from the embedded store in one commit. If any of the graphs does
//! not exist, none is deleted.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::store::StoreFlags;
use super::terminal;
use crate::rdf::read::count_with_noun;
use crate::store::StoreError;
use crate::store::disk::{DiskId, Manifest, Writer, catch_damage};
use clap::Args;
use itertools::Itertools;
use oxigraph::model::NamedNode;

#[derive(Args)]
pub(super) struct DropFlags {
    /// The IRI of a graph to delete
    #[arg(value_name = "GRAPH", value_parser = parse_iri, required = true)]
    graphs: Vec<NamedNode>,
    #[command(flatten)]
    store: StoreFlags,
}

pub(super) fn run(flags: DropFlags) -> Result<(), CommandError> {
    let folder = flags.store.context()?.folder;
    let store_error = |error| StoreError::new(&folder, error);
    // Opening a writer would create a missing store, so check first that the store exists.
    Manifest::read(&folder).map_err(store_error)?;
    let mut writer = Writer::open(&folder).map_err(store_error)?;
    let snapshot = writer.full_snapshot().map_err(store_error)?;
    let mut messages = Vec::new();
    for graph in flags.graphs.iter().unique() {
        let triples = catch_damage(|| snapshot.count(DiskId::of(graph.into())) as u64).ok();
        if triples == Some(0) {
            let message = format!("there is no graph {graph}, so none is dropped");
            return Err(CommandError::Usage(message));
        }
        messages.push(format!(
            "{}: dropped {}",
            graph.as_str(),
            triples
                .map_or("its damaged quads".into(), |triples| count_with_noun(triples, "triple"))
        ));
        writer.clear_graph(graph.as_str());
    }
    writer.commit().map_err(store_error)?;
    terminal::print_result(&messages.join("\n"));
    Ok(())
}
