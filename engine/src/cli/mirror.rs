//! `quadrat mirror`: copies graphs from a SPARQL endpoint into the embedded store, or into files.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::graph_results::GraphResults;
use super::import::ImportFlags;
use super::store::StoreFlags;
use super::terminal;
use crate::graphs::GraphError;
use crate::graphs::mirror::{Destination, FileTree, GraphSelector, Mirror};
use crate::rdf::read::count_with_noun;
use clap::Args;
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct MirrorFlags {
    /// The URL of a SPARQL endpoint
    endpoint: String,
    /// A graph's IRI; cr:all for every named graph (the default); cr:everything for the graphs that
    /// contain an rdf:type triple; cr:none for the default graph
    #[arg(value_name = "GRAPH", value_parser = parse_graph_selector)]
    graphs: Vec<GraphSelector>,
    /// Write each graph to a file in this folder, with an .sd_name file, instead of to the store
    #[arg(long, value_name = "DIR", conflicts_with_all = ["to", "append", "separate_provenance", "into"])]
    files: Option<PathBuf>,
    /// Download the files that the endpoint's provenance names, instead of querying the triples
    #[arg(long)]
    dumps: bool,
    #[command(flatten)]
    import: ImportFlags,
    #[command(flatten)]
    store: StoreFlags,
}

fn parse_graph_selector(text: &str) -> Result<GraphSelector, String> {
    match text.to_lowercase().as_str() {
        "cr:all" => Ok(GraphSelector::All),
        "cr:everything" => Ok(GraphSelector::Typed),
        "cr:none" => Ok(GraphSelector::Default),
        _ => parse_iri(text).map(GraphSelector::Named),
    }
}

pub(super) async fn run(mut flags: MirrorFlags) -> Result<(), CommandError> {
    let store = flags.store.context()?;
    let import = &flags.import;
    // `--to files` means `--files .`, unless there is a file of that name.
    if import.to == [Path::new("files")] && !Path::new("files").is_file() {
        flags.files = Some(".".into());
    }
    let selectors = if flags.graphs.is_empty() { vec![GraphSelector::All] } else { flags.graphs };
    // A mirror saves its progress at the destination, so a dry run gets a temporary one.
    let dry_run_folder =
        import.dry_run.then(tempfile::tempdir).transpose().map_err(GraphError::from)?;
    let files_root = dry_run_folder.as_ref().map(|folder| folder.path().into()).or(flags.files);
    let mut destination = match files_root {
        Some(root) => Destination::Files(FileTree::new(root, import.strict)),
        None => Destination::Store(import.open_loader(&store)?.into()),
    };
    let resumes = !import.force;
    let progress = terminal::show_activity;
    let mut mirror =
        Mirror::open(&flags.endpoint, &store.sources, &destination, resumes, progress)?;
    let mut results = GraphResults::default();
    // If listing the graphs fails, the error is returned below, after the mirror is closed.
    let graphs = mirror.graphs(&selectors).await;
    // `None` is the endpoint's default graph.
    let listed = graphs.as_deref().unwrap_or_default();
    for (number, graph) in (1..).zip(listed.iter().map(Option::as_ref)) {
        let result = if !import.dry_run {
            let copied = mirror.copy(graph, flags.dumps, &mut destination).await;
            copied.map(|outcome| import.describe(&outcome))
        } else if flags.dumps {
            mirror.dumps_of(&mirror.name_of(graph)).await.map(|dumps| {
                format!("would fetch {}", dumps.iter().map(|dump| &dump.url).format(", "))
            })
        } else {
            mirror
                .triple_count(graph)
                .await
                .map(|triples| format!("would copy {}", count_with_noun(triples, "triple")))
        };
        let name = mirror.name_of(graph);
        match &mut destination {
            Destination::Store(loader) => results.report_after_commit(
                name.as_str(),
                result,
                loader,
                number == listed.len(),
            )?,
            Destination::Files(_) => results.report(name.as_str(), result),
        }
    }
    mirror.close()?;
    if graphs?.is_empty() {
        return Err(CommandError::Failed("the endpoint has no such graph".into()));
    }
    results.finish()
}
