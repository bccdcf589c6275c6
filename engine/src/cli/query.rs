//! `quadrat query` and `dump`.

use super::exit::Exit;
use super::graphs::{StoreFlags, iri, provenance};
use super::terminal;
use crate::graphs::{Placement, Provenance, remote_query};
use crate::query::{Budget, Dialect, Evaluation, Format};
use crate::rdf::read::{Tolerance, extension, read_text, read_text_file};
use crate::rdf::terms::text_of;
use crate::rdf::write::{SYNTAXES, syntax_named, write_compressed, write_quads};
use crate::sparql::algebra::{gives_triples, has_service};
use crate::sparql::parse_query;
use crate::store::Dataset;
use crate::store::disk::UNNAMED;
use crate::system::write_atomically;
use crate::web::text::shortened;
use clap::Args;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, NamedNode, Quad};
use oxigraph::sparql::results::QueryResultsFormat;
use spargebra::Query;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

/// A table on a terminal shows so many rows.
const MAX_ROWS: usize = 1000;
const SOLUTIONS: [&str; 5] = ["table", "csv", "tsv", "json", "xml"];
fn formats(others: &[&'static str]) -> PossibleValuesParser {
    let syntaxes =
        SYNTAXES.map(|[name, extension]| clap::builder::PossibleValue::new(name).alias(extension));
    others.iter().map(|&name| name.into()).chain(syntaxes).collect_vec().into()
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("text").required(true))]
pub(super) struct QueryFlags {
    /// An RDF file, in place of the store
    file: Option<String>,
    /// The query
    #[arg(short, long, group = "text")]
    query: Option<String>,
    /// A file that holds it, or - for standard input
    #[arg(long, value_name = "FILE", group = "text")]
    query_file: Option<PathBuf>,
    /// Ask this endpoint, for the whole answer; with -o, FILE.prov.ttl tells where it came from
    #[arg(long, value_name = "URL", conflicts_with_all = ["file", "store"])]
    endpoint: Option<String>,
    /// Write the answer to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the file's extension; or else a table, or Turtle]
    #[arg(long, ignore_case = true, value_parser = formats(&SOLUTIONS))]
    format: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(Args)]
pub(super) struct DumpFlags {
    /// An RDF file, in place of the store
    file: Option<String>,
    /// Only this graph; may be repeated
    #[arg(long, value_name = "IRI", value_parser = iri)]
    graph: Vec<NamedNode>,
    /// The file to write, packed if it ends in .gz, .bz2, .xz or .zst [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the file's extension, or else N-Quads, or N-Triples for one --graph]
    #[arg(long, ignore_case = true, value_parser = formats(&[]))]
    format: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
}

/// The name of the format that the flag or the output's extension gives.
fn format_name(flag: Option<String>, output: Option<&Path>) -> Option<String> {
    Some(flag.or_else(|| extension(&output?.to_string_lossy()))?.to_lowercase())
}

fn syntax(name: &str) -> Result<RdfFormat, Exit> {
    let known = SYNTAXES.map(|own| own[0]).join(", ");
    syntax_named(name).ok_or_else(|| {
        Exit::Usage(format!("triples cannot be written as {name:?}; --format takes {known}"))
    })
}

/// Has `fill` write the whole of `output`, or to standard output. Gives its count.
fn write(
    output: Option<&Path>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<u64>,
) -> Result<u64, Exit> {
    let Some(path) = output else {
        terminal::done();
        return match write_compressed("".as_ref(), io::BufWriter::new(io::stdout().lock()), fill) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
            written => written.map_err(|error| Exit::Failed(error.to_string())),
        };
    };
    let mut count = 0;
    write_atomically(path, |file| write_compressed(path, file, fill).map(|own| count = own))
        .map_err(|error| Exit::Failed(format!("{} was not written: {error}", path.display())))?;
    Ok(count)
}

/// With no `format`, as a table.
fn answer<D: Dataset>(
    evaluation: Evaluation<D>,
    query: Query,
    format: Option<Format>,
    output: Option<&Path>,
) -> Result<u64, Exit> {
    let is_watched = output.is_none() && io::stdout().is_terminal();
    write(output, |out| {
        if let Some(format) = format {
            return evaluation.write_answer(query, format, out);
        }
        let (rows, count) =
            evaluation.first_rows(query, if is_watched { MAX_ROWS } else { usize::MAX })?;
        let cell = |term| text_of(term).replace(char::is_control, " ");
        let cell = |term| if is_watched { shortened(&cell(term), 200) } else { cell(term) };
        let cells = rows.rows.iter().map(|row| {
            row.iter().map(|term| term.as_ref().map(cell).unwrap_or_default()).collect()
        });
        writeln!(
            out,
            "{}",
            terminal::table(
                &rows.variables.iter().map(|own| own.as_str()).collect_vec(),
                &[],
                cells
            )
        )?;
        if count > rows.rows.len() as u64 {
            writeln!(out, "… {count} rows in all; --format csv gives each")?;
        }
        Ok(count)
    })
}

fn read_query(flags: &QueryFlags) -> Result<(String, Query), Exit> {
    let text = match (&flags.query, &flags.query_file) {
        (_, Some(path)) => match path.as_os_str() == "-" {
            true => read_text(io::stdin(), 2 << 20),
            false => read_text_file(path, 2 << 20),
        }
        .map_err(|error| Exit::Usage(format!("{}: {error}", path.display())))?,
        (text, None) => text.clone().unwrap_or_default(),
    };
    let query = parse_query(&text)
        .map_err(|error| Exit::Usage(format!("the query, {}", error.located(&text))))?;
    Ok((text, query))
}

pub(super) async fn query(flags: QueryFlags) -> Result<(), Exit> {
    let (text, query) = read_query(&flags)?;
    let output = flags.output.as_deref().filter(|path| path.as_os_str() != "-");
    let gives_triples = gives_triples(&query);
    let format = match format_name(flags.format, output).as_deref() {
        None | Some("table") if gives_triples => Some(Format::Rdf(RdfFormat::Turtle)),
        Some(name) if gives_triples => Some(Format::Rdf(syntax(name)?)),
        None if output.is_some() => Some(Format::Solutions(QueryResultsFormat::Json)),
        None | Some("table" | "txt") => None,
        Some(name) => {
            Some(Format::Solutions(QueryResultsFormat::from_extension(name).ok_or_else(|| {
                Exit::Usage(format!(
                    "rows cannot be written as {name:?}; --format takes {}",
                    SOLUTIONS.join(", ")
                ))
            })?))
        }
    };
    let bench = flags.store.open()?;
    let (count, who) = match &flags.endpoint {
        Some(endpoint) => {
            let (started, who) =
                (jiff::Timestamp::now(), provenance(Placement::Nowhere, UNNAMED.into())?);
            let fetched = remote_query::fetch(endpoint, &text, query, &bench.sources).await?;
            let count = answer(fetched.evaluation, fetched.query, format, output)?;
            (count, Some((started, Provenance { endpoint: fetched.endpoint, ..who })))
        }
        None => {
            // With SILENT, its part of the answer would just be missing.
            if has_service(&query) {
                return Err(Exit::Usage(
                    "SERVICE is not supported here; --endpoint sends a whole query".into(),
                ));
            }
            let opened =
                bench.read(flags.file.as_deref(), Some(UNNAMED.into()), Tolerance::Lenient).await?;
            let evaluation =
                Evaluation::new(opened.snapshot.clone(), Dialect::Standard, Budget::NONE);
            (answer(evaluation, query, format, output)?, None)
        }
    };
    if let Some(path) = output {
        let mut said = format!(
            "{count} {} in {}",
            if gives_triples { "triples" } else { "rows" },
            path.display()
        );
        if let Some((started, who)) = who {
            let record = remote_query::record(path, &text, count, started, &who);
            let record = record
                .map_err(|error| Exit::Failed(format!("cannot write its provenance: {error}")))?;
            said += &format!("\nProvenance: {}", record.display());
        }
        terminal::to_stdout(&said);
    }
    Ok(())
}

pub(super) async fn dump(flags: DumpFlags) -> Result<(), Exit> {
    let output = flags.output.as_deref().filter(|path| path.as_os_str() != "-");
    let usual = if flags.graph.len() == 1 { "nt" } else { "nq" };
    let syntax = syntax(format_name(flags.format, output).as_deref().unwrap_or(usual))?;
    let opened = flags
        .store
        .open()?
        .read(flags.file.as_deref(), Some(UNNAMED.into()), Tolerance::Lenient)
        .await?;
    let snapshot = &opened.snapshot;
    let find = |name: &NamedNode| {
        let id = snapshot.id(&name.clone().into()).filter(|id| snapshot.graphs().contains(id));
        id.ok_or_else(|| Exit::Usage(format!("there is no graph {name}")))
    };
    let mut graphs: Vec<_> = flags.graph.iter().unique().map(find).try_collect()?;
    if graphs.is_empty() {
        graphs = snapshot.graphs().collect();
    }
    if graphs.len() > 1 && !syntax.supports_datasets() {
        let (name, count) = (syntax.name(), graphs.len());
        return Err(Exit::Usage(format!(
            "{name} holds one graph, and there are {count}; give one --graph, or write N-Quads or TriG"
        )));
    }
    let quads = graphs.into_iter().flat_map(|graph| snapshot.quads(Some(graph)));
    let unnamed = |quad| {
        if syntax.supports_datasets() {
            quad
        } else {
            Quad { graph_name: GraphName::DefaultGraph, ..quad }
        }
    };
    let count = write(output, |out| write_quads(quads.map(unnamed).map(Ok), syntax, out))?;
    output
        .iter()
        .for_each(|path| terminal::to_stdout(&format!("{count} triples in {}", path.display())));
    Ok(())
}
