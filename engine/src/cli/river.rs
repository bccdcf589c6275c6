//! `quadrat river`: turns RDF into one JSON document for each subject, and sends the documents to
//! OpenSearch or Elasticsearch, or prints them.
//!
//! A *river* is a JSON file that names the RDF sources, the shape of the documents and the search
//! index. A river *owns* the documents that it wrote, and deletes no others.

use super::exit::CommandError;
use super::flags::{ConfigFlags, LimitFlags};
use super::settings::CommandSettings;
use super::terminal;
use crate::http::{Client, Settings};
use crate::river::{River, RiverJob, RiverReport, SearchServer};
use crate::source::Locator;
use crate::system::slug;
use clap::Args;
use std::io::BufWriter;
use std::path::Path;
use url::Url;

/// Requests a second to the search server. The rate is high because the server belongs to the user,
/// and answers 429 when it is overloaded.
const DEFAULT_SEARCH_RATE: f64 = 10_000.0;
const SEARCH_URL_VARIABLE: &str = "QUADRAT_SEARCH_URL";

#[derive(Args)]
#[command(mut_arg("rate", |flag| flag.help(format!(
    "The most requests a second to one host [default: {}, and {DEFAULT_SEARCH_RATE} for the search server]",
    Settings::default().rate
))))]
pub(super) struct RiverFlags {
    /// The river file, in the format of the RDF River plugin for Elasticsearch
    #[arg(value_name = "RIVER.json")]
    file: String,
    /// The OpenSearch or Elasticsearch server [default: $QUADRAT_SEARCH_URL]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Write the bulk API's lines to standard output, and send nothing
    #[arg(long, conflicts_with = "to")]
    print: bool,
    /// The name under which the river's documents and its last run are recorded [default: derived
    /// from the file's path]
    #[arg(long)]
    name: Option<String>,
    /// Sync by the modification time of each resource's graph, as graphSyncConditions does
    #[arg(long)]
    by_graph: bool,
    /// Replace or empty the index even if the source is empty or documents are refused
    #[arg(long)]
    force: bool,
    /// Make this river the owner of every document in the index, so that it may delete them
    #[arg(long, conflicts_with = "print")]
    adopt: bool,
    #[command(flatten)]
    common: ConfigFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

/// Returns a client for the search server that `--to` or the environment names.
fn search_server(
    flags: &RiverFlags,
    settings: &CommandSettings,
) -> Result<SearchServer, CommandError> {
    let address =
        flags.to.clone().or(std::env::var(SEARCH_URL_VARIABLE).ok().filter(|url| !url.is_empty()));
    let address = address.ok_or_else(|| {
        CommandError::Usage(format!(
            "give the search server with --to URL or in {SEARCH_URL_VARIABLE}, or use --print"
        ))
    })?;
    let url =
        Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        CommandError::Usage(
            "the search server's address is a URL, such as http://localhost:9200".into(),
        )
    })?;
    let client = Client::new(Settings {
        rate: flags.limits.rate.unwrap_or(DEFAULT_SEARCH_RATE),
        ..settings.http_settings(&flags.limits)
    });
    Ok(SearchServer::new(url, client.map_err(|error| settings.config_error(error))?)?)
}

pub(super) async fn run(flags: RiverFlags) -> Result<(), CommandError> {
    let settings = CommandSettings::read_for_copying(&flags.common)?;
    let sources = settings.open_sources(&flags.limits)?;
    let iri = Locator::iri_of_name(&flags.file);
    let path = Path::new(&flags.file);
    let river = River::read(&iri, &path.with_file_name(""), flags.by_graph, &sources).await?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let canonical_iri = path.canonicalize().map_or(iri, |path| Locator::iri_of_path(&path));
    let job = RiverJob {
        identity: flags.name.clone().unwrap_or_else(|| slug(&stem, &canonical_iri)),
        name: flags.name.clone().unwrap_or(stem.into()),
        force: flags.force,
        adopt: flags.adopt,
        progress: terminal::show_activity,
        river,
        sources,
    };
    let mut report = RiverReport::default();
    let result = match flags.print {
        true => job.print(BufWriter::with_capacity(1 << 16, terminal::Stdout), &mut report).await,
        false => job.send(&search_server(&flags, &settings)?, &mut report).await,
    };
    terminal::finish_progress();
    let RiverReport {
        written,
        deleted,
        not_owned: foreign,
        used_new_index: is_fresh,
        failed,
        failures,
        ..
    } = report;
    if !flags.print && (result.is_ok() || written + deleted > 0) {
        let mode = if is_fresh {
            "to a fresh index".into()
        } else {
            format!("in place, {deleted} deleted")
        };
        let foreign_note = if foreign > 0 {
            format!("; {foreign} that this river did not write are left")
        } else {
            String::new()
        };
        terminal::print_line(&format!(
            "{}: {written} document(s) written {mode}{foreign_note}",
            job.river.index
        ));
    }
    if failed > 0 {
        let more = if failed > failures.len() as u64 { "\n  and more, which -v shows" } else { "" };
        let final_error = result.err().map(|error| format!("\n{error}")).unwrap_or_default();
        return Err(CommandError::Failed(format!(
            "{failed} document(s) failed:\n  {}{more}{final_error}",
            failures.join("\n  ")
        )));
    }
    Ok(result?)
}
