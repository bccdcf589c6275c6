//! `quadrat river`.

use super::arguments::{Common, Limits};
use super::exit::Exit;
use super::settings::Setup;
use super::terminal;
use crate::http::{Client, Settings};
use crate::river::{Job, Report, River, Server};
use crate::source::Locator;
use crate::system::slug;
use clap::Args;
use std::io::BufWriter;
use std::path::Path;
use url::Url;

/// Requests a second to the search server, which is the user's own and says when it has had enough.
const RATE: f64 = 10_000.0;
const ADDRESS: &str = "QUADRAT_SEARCH_URL";

#[derive(Args)]
pub(super) struct RiverFlags {
    /// The river, as the Elasticsearch RDF River read it
    #[arg(value_name = "RIVER.json")]
    file: String,
    /// The OpenSearch or Elasticsearch server [default: $QUADRAT_SEARCH_URL]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Write the bulk API's lines to standard output, and send nothing
    #[arg(long, conflicts_with = "to")]
    print: bool,
    /// Under which its documents and its last run are remembered [default: by the file's path]
    #[arg(long)]
    name: Option<String>,
    /// Sync by the time of each resource's graph, as graphSyncConditions does
    #[arg(long)]
    by_graph: bool,
    /// Replace or empty the index even if the source has nothing, or documents are refused
    #[arg(long)]
    force: bool,
    /// Take every document in the index for this river's own, which it may then delete
    #[arg(long, conflicts_with = "print")]
    adopt: bool,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    limits: Limits,
}

fn server(flags: &RiverFlags, setup: &Setup) -> Result<Server, Exit> {
    let address = flags.to.clone().or(std::env::var(ADDRESS).ok().filter(|own| !own.is_empty()));
    let address = address.ok_or_else(|| {
        Exit::Usage(format!("give the search server with --to URL or in {ADDRESS}, or use --print"))
    })?;
    let url =
        Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Exit::Usage("the search server's address is a URL, such as http://localhost:9200".into())
    })?;
    let client = Client::new(Settings {
        rate: flags.limits.rate.unwrap_or(RATE),
        ..setup.http(&flags.limits)
    });
    Ok(Server::new(url, client.map_err(|error| setup.wrong(error))?)?)
}

pub(super) async fn run(flags: RiverFlags) -> Result<(), Exit> {
    let setup = Setup::for_copies(&flags.common)?;
    let (sources, iri, path) = (
        setup.connect(setup.http(&flags.limits))?,
        Locator::iri_of_name(&flags.file),
        Path::new(&flags.file),
    );
    let river = River::read(&iri, &path.with_file_name(""), flags.by_graph, &sources).await?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let place = path.canonicalize().map_or(iri, |own| Locator::iri_of_path(&own));
    let job = Job {
        identity: flags.name.clone().unwrap_or_else(|| slug(&stem, &place)),
        name: flags.name.clone().unwrap_or(stem.into()),
        forces: flags.force,
        adopts: flags.adopt,
        progress: terminal::doing,
        river,
        sources,
    };
    let mut report = Report::default();
    let outcome = match flags.print {
        true => job.print(BufWriter::with_capacity(1 << 16, terminal::Stdout), &mut report).await,
        false => job.send(&server(&flags, &setup)?, &mut report).await,
    };
    terminal::done();
    let Report { written, deleted, foreign, is_fresh, failed, failures, .. } = report;
    if !flags.print && (outcome.is_ok() || written + deleted > 0) {
        let how = if is_fresh {
            "to a fresh index".into()
        } else {
            format!("in place, {deleted} deleted")
        };
        let others = if foreign > 0 {
            format!("; {foreign} that this river did not write are left")
        } else {
            String::new()
        };
        terminal::line(&format!(
            "{}: {written} document(s) written {how}{others}",
            job.river.index
        ));
    }
    if failed > 0 {
        let more = if failed > failures.len() as u64 { "\n  and more, which -v shows" } else { "" };
        let rest = outcome.err().map(|error| format!("\n{error}")).unwrap_or_default();
        return Err(Exit::Failed(format!(
            "{failed} document(s) failed:\n  {}{more}{rest}",
            failures.join("\n  ")
        )));
    }
    Ok(outcome?)
}
