//! `quadrat publish`: sends the graphs of the embedded store, or of an RDF file, to external triple
//! stores.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::graph_results::GraphResults;
use super::store::StoreFlags;
use crate::rdf::read::{Tolerance, count_with_noun};
use crate::rdf::terms::text_of;
use crate::store::Dataset;
use crate::store::disk::is_store;
use clap::Args;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct PublishFlags {
    /// An RDF file, such as an index, to publish instead of the store
    file: Option<String>,
    /// A file that describes the external store, or the URL of a `quadrat serve`; may be repeated
    #[arg(long, value_name = "TRIPLESTORE.yaml|URL", required = true)]
    to: Vec<PathBuf>,
    /// For the store, a graph to send; may be repeated [default: all]. For a FILE, the graph that
    /// receives the triples of its default graph [default: the file's URL]
    #[arg(long, value_name = "IRI", value_parser = parse_iri)]
    graph: Vec<NamedNode>,
    /// Add to each graph instead of replacing it
    #[arg(long)]
    append: bool,
    /// Report what would be sent, and send nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    store: StoreFlags,
}

pub(super) async fn run(flags: PublishFlags) -> Result<(), CommandError> {
    let store = flags.store.context()?;
    let targets = store.external_stores(&flags.to)?;
    // For an RDF file, `--graph` names its default graph. For a store, it selects graphs.
    let is_rdf_file = flags.file.as_ref().is_some_and(|file| !is_store(file.as_ref()));
    let (default_graph_name, selected) = if is_rdf_file {
        let name = flags.graph.into_iter().at_most_one();
        (name.map_err(|_| CommandError::Usage("a FILE takes one --graph".into()))?, Vec::new())
    } else {
        (None, flags.graph)
    };
    let opened = store
        .open_file_or_store(flags.file.as_deref(), default_graph_name, Tolerance::Statements)
        .await?;
    let snapshot = &opened.snapshot;
    let mut graphs = snapshot
        .graphs()
        .map(|id| (text_of(&snapshot.term(id)).into_owned(), id))
        .sorted()
        .collect_vec();
    let is_missing = |graph: &&NamedNode| graphs.iter().all(|(name, _)| name != graph.as_str());
    if let Some(missing) = selected.iter().find(is_missing) {
        return Err(CommandError::Usage(format!("the store has no graph {missing}")));
    } else if graphs.is_empty() {
        return Err(CommandError::Failed("there is no triple to publish".into()));
    }
    if !selected.is_empty() {
        graphs.retain(|(name, _)| selected.iter().any(|graph| graph.as_str() == name));
    }
    let mut results = GraphResults::default();
    for target in &targets {
        for (graph, id) in &graphs {
            let (verb, sent) = match flags.dry_run {
                true => ("would send", Ok(snapshot.stream(Some(*id)).count() as u64)),
                false => ("sent", target.publish(snapshot, graph, flags.append).await),
            };
            let describe = |triples| {
                format!("{verb} {} to {}", count_with_noun(triples, "triple"), target.name())
            };
            results.report(graph, sent.map(describe));
        }
    }
    results.finish()
}
