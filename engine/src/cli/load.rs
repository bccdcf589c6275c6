//! `quadrat load`: reads RDF files and URLs into named graphs of the embedded store.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::graph_results::GraphResults;
use super::import::ImportFlags;
use super::store::StoreFlags;
use crate::graphs;
use clap::Args;
use oxigraph::model::NamedNode;

#[derive(Args)]
pub(super) struct LoadFlags {
    /// An RDF file, a URL, a source description in YAML, or a folder of such files. A file
    /// X.sd_name names the graph for the file X
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<String>,
    /// Load all sources into this graph [default: the graph that each source names, or its URL]
    #[arg(long, value_name = "IRI", value_parser = parse_iri)]
    graph: Option<NamedNode>,
    #[command(flatten)]
    import: ImportFlags,
    #[command(flatten)]
    store: StoreFlags,
}

pub(super) async fn run(flags: LoadFlags) -> Result<(), CommandError> {
    let store = flags.store.context()?;
    // One load for each graph, with all the sources that go into that graph.
    let loads = graphs::load_requests(&flags.sources, flags.graph.as_ref(), &store.sources)?;
    let mut loader = flags.import.open_loader(&store)?;
    let mut results = GraphResults::default();
    for (number, load) in (1..).zip(&loads) {
        let result = loader.load(load).await.map(|outcome| flags.import.describe(&outcome));
        let is_last = number == loads.len();
        results.report_after_commit(load.graph.as_str(), result, &mut loader, is_last)?;
    }
    results.finish()
}
