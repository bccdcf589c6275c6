//! `quadrat dump`: exports the graphs of the embedded store, or of an RDF file, in any RDF syntax.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::output::{format_name, format_parser, output_file, rdf_syntax, write_output};
use super::store::StoreFlags;
use super::terminal;
use crate::rdf::read::{Tolerance, count_with_noun};
use crate::rdf::write::write_quads;
use crate::store::{Dataset, UNNAMED_GRAPH};
use clap::Args;
use itertools::Itertools;
use oxigraph::model::{GraphName, NamedNode, Quad};
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct DumpFlags {
    /// An RDF file to read instead of the store
    file: Option<String>,
    /// Export only this graph; may be repeated
    #[arg(long, value_name = "IRI", value_parser = parse_iri)]
    graph: Vec<NamedNode>,
    /// The file to write, compressed if it ends in .gz, .bz2, .xz or .zst
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The RDF syntax [default: by the extension of the -o file; otherwise N-Triples for one
    /// --graph, or else N-Quads]
    #[arg(long, ignore_case = true, value_parser = format_parser(&[]))]
    format: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
}

pub(super) async fn run(flags: DumpFlags) -> Result<(), CommandError> {
    let output = output_file(flags.output.as_deref());
    let default_format = if flags.graph.len() == 1 { "nt" } else { "nq" };
    let syntax =
        rdf_syntax(format_name(flags.format, output).as_deref().unwrap_or(default_format))?;
    let opened = (flags.store.context()?)
        .open_file_or_store(flags.file.as_deref(), Some(UNNAMED_GRAPH.into()), Tolerance::Lenient)
        .await?;
    let snapshot = &opened.snapshot;
    let graph_id = |name: &NamedNode| {
        let id = snapshot.id(&name.clone().into()).filter(|id| snapshot.graphs().contains(id));
        id.ok_or_else(|| CommandError::Usage(format!("there is no graph {name}")))
    };
    let mut graphs: Vec<_> = flags.graph.iter().unique().map(graph_id).try_collect()?;
    if graphs.is_empty() {
        graphs = snapshot.graphs().collect();
    }
    if graphs.len() > 1 && !syntax.supports_datasets() {
        return Err(CommandError::Usage(format!(
            "{} holds one graph, and there are {}; give one --graph, or write N-Quads or TriG",
            syntax.name(),
            graphs.len()
        )));
    }
    let quads = graphs.into_iter().flat_map(|graph| snapshot.quads(Some(graph)));
    let quads = quads.map(|quad| match syntax.supports_datasets() {
        true => quad,
        false => Quad { graph_name: GraphName::DefaultGraph, ..quad },
    });
    let count = write_output(output, |out| write_quads(quads.map(Ok), syntax, out))?;
    if let Some(path) = output {
        terminal::print_result(&format!(
            "{} in {}",
            count_with_noun(count, "triple"),
            path.display()
        ));
    }
    Ok(())
}
