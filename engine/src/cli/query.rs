//! `quadrat query`: runs one SPARQL query on the embedded store, an RDF file or a remote endpoint,
//! and writes its result.

use super::exit::CommandError;
use super::output::{format_name, format_parser, output_file, rdf_syntax, write_output};
use super::store::StoreFlags;
use super::{provenance, terminal};
use crate::graphs::{Placement, Provenance, remote_query};
use crate::query::{AnswerFormat, Budget, Dialect, Evaluation};
use crate::rdf::read::{Tolerance, count_with_noun, read_text, read_text_file};
use crate::rdf::terms::text_of;
use crate::sparql::algebra::{has_service, returns_graph};
use crate::sparql::parse_query;
use crate::store::{Dataset, UNNAMED_GRAPH};
use crate::web::text::shortened;
use clap::Args;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::sparql::results::QueryResultsFormat;
use spargebra::Query;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

const MAX_TERMINAL_ROWS: usize = 1000;
const MAX_QUERY_BYTES: u64 = 2 << 20;
/// The values of `--format` for a `SELECT` or an `ASK`.
const SOLUTION_FORMATS: [&str; 5] = ["table", "csv", "tsv", "json", "xml"];

#[derive(Args)]
#[command(group = clap::ArgGroup::new("text").required(true))]
pub(super) struct QueryFlags {
    /// An RDF file to query instead of the store
    file: Option<String>,
    /// The text of the SPARQL query
    #[arg(short, long, group = "text")]
    query: Option<String>,
    /// Read the query from this file, or from standard input if it is -
    #[arg(long, value_name = "FILE", group = "text")]
    query_file: Option<PathBuf>,
    /// Send the query to this endpoint, and fetch the complete result; with -o, its provenance is
    /// written to FILE.prov.ttl
    #[arg(long, value_name = "URL", conflicts_with_all = ["file", "store"])]
    endpoint: Option<String>,
    /// Write the result to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output format [default: by the extension of the -o file; without -o, a table for rows
    /// and Turtle for triples]
    #[arg(long, ignore_case = true, value_parser = format_parser(&SOLUTION_FORMATS))]
    format: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
}

pub(super) async fn run(flags: QueryFlags) -> Result<(), CommandError> {
    let (text, query) = read_query(&flags)?;
    let output = output_file(flags.output.as_deref());
    let gives_triples = returns_graph(&query);
    let format = result_format(flags.format, output, gives_triples)?;
    let store = flags.store.context()?;
    // For a remote query, its start time and the settings for its provenance record.
    let mut remote = None;
    let count = match &flags.endpoint {
        Some(endpoint) => {
            let started = jiff::Timestamp::now();
            let provenance =
                provenance::from_environment(Placement::Nowhere, UNNAMED_GRAPH.into())?;
            let fetched = remote_query::fetch(endpoint, &text, query, &store.sources).await?;
            remote = Some((started, Provenance { endpoint: fetched.endpoint, ..provenance }));
            write_result(fetched.evaluation, fetched.query, format, output)?
        }
        None => {
            // Without this check, the rows of a `SERVICE SILENT` would be missing with no error.
            if has_service(&query) {
                return Err(CommandError::Usage(
                    "SERVICE is not supported here; --endpoint sends a whole query".into(),
                ));
            }
            let opened = store
                .open_file_or_store(
                    flags.file.as_deref(),
                    Some(UNNAMED_GRAPH.into()),
                    Tolerance::Lenient,
                )
                .await?;
            let evaluation =
                Evaluation::new(opened.snapshot.clone(), Dialect::Standard, Budget::UNLIMITED);
            write_result(evaluation, query, format, output)?
        }
    };
    if let Some(path) = output {
        let unit = if gives_triples { "triple" } else { "row" };
        let mut message = format!("{} in {}", count_with_noun(count, unit), path.display());
        if let Some((started, provenance)) = remote {
            let record = remote_query::write_provenance(path, &text, count, started, &provenance);
            let record = record.map_err(|error| {
                CommandError::Failed(format!("cannot write its provenance: {error}"))
            })?;
            message += &format!("\nProvenance: {}", record.display());
        }
        terminal::print_result(&message);
    }
    Ok(())
}

/// Returns the text of the query, and its parsed form.
fn read_query(flags: &QueryFlags) -> Result<(String, Query), CommandError> {
    let text = match &flags.query_file {
        Some(path) => {
            let text = match path.as_os_str() == "-" {
                true => read_text(io::stdin(), MAX_QUERY_BYTES),
                false => read_text_file(path, MAX_QUERY_BYTES),
            };
            text.map_err(|error| CommandError::Usage(format!("{}: {error}", path.display())))?
        }
        None => flags.query.clone().unwrap_or_default(),
    };
    let query = parse_query(&text).map_err(|error| {
        CommandError::Usage(format!("the query, {}", error.message_with_line(&text)))
    })?;
    Ok((text, query))
}

/// Chooses the format from `--format` or the output's extension. `None` means a plain-text table.
fn result_format(
    flag: Option<String>,
    output: Option<&Path>,
    gives_triples: bool,
) -> Result<Option<AnswerFormat>, CommandError> {
    Ok(match format_name(flag, output).as_deref() {
        None | Some("table") if gives_triples => Some(AnswerFormat::Rdf(RdfFormat::Turtle)),
        Some(name) if gives_triples => Some(AnswerFormat::Rdf(rdf_syntax(name)?)),
        None if output.is_some() => Some(AnswerFormat::Solutions(QueryResultsFormat::Json)),
        None | Some("table" | "txt") => None,
        Some(name) => {
            let format = QueryResultsFormat::from_extension(name).ok_or_else(|| {
                CommandError::Usage(format!(
                    "rows cannot be written as {name:?}; --format takes {}",
                    SOLUTION_FORMATS.join(", ")
                ))
            })?;
            Some(AnswerFormat::Solutions(format))
        }
    })
}

/// Evaluates `query`, and writes its result in `format`, or as a table if there is no `format`.
/// Returns the number of rows or triples.
fn write_result<D: Dataset>(
    evaluation: Evaluation<D>,
    query: Query,
    format: Option<AnswerFormat>,
    output: Option<&Path>,
) -> Result<u64, CommandError> {
    let is_terminal = output.is_none() && io::stdout().is_terminal();
    write_output(output, |out| match format {
        Some(format) => evaluation.write_answer(query, format, out),
        None => write_table(evaluation, query, is_terminal, out),
    })
}

/// Evaluates `query`, and writes its rows as a table. On a terminal, only the first rows are shown
/// and long cells are shortened. Returns the number of all rows.
fn write_table<D: Dataset>(
    evaluation: Evaluation<D>,
    query: Query,
    is_terminal: bool,
    out: &mut dyn Write,
) -> io::Result<u64> {
    let max_rows = if is_terminal { MAX_TERMINAL_ROWS } else { usize::MAX };
    let (shown, count) = evaluation.first_rows(query, max_rows)?;
    let cell = |term| {
        let text = text_of(term).replace(char::is_control, " ");
        if is_terminal { shortened(&text, 200) } else { text }
    };
    let header = shown.variables.iter().map(|variable| variable.as_str()).collect_vec();
    let rows = (shown.rows.iter())
        .map(|row| row.iter().map(|term| term.as_ref().map(cell).unwrap_or_default()).collect());
    writeln!(out, "{}", terminal::format_table(&header, &[], rows))?;
    if count > shown.rows.len() as u64 {
        writeln!(out, "… {count} rows in all; --format csv gives each")?;
    }
    Ok(count)
}
