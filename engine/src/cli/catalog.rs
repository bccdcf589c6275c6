//! `quadrat catalog`.

use super::arguments::{CatalogCommand, Limits, ListFormat};
use super::config::Config;
use super::exit::Exit;
use super::settings::Setup;
use super::terminal;
use crate::catalog::export::{self, Line};
use crate::catalog::refresh::{Declared, Directory, refresh};
use crate::catalog::status::{Condition, Status};
use crate::catalog::{Catalog, CatalogError, Record, Skipped};
use crate::http;
use crate::rdf::read::counted;
use crate::source::{Locator, Sources};
use crate::system::write_atomically;
use crate::web::text;
use itertools::Itertools;
use std::io::Write;
use std::path::{Path, PathBuf};
use url::Url;

const SHIPPED_SOURCES: &str = include_str!("../../../config/public.json");

pub(super) async fn run(command: CatalogCommand) -> Result<(), Exit> {
    match command {
        CatalogCommand::List { file, format, status, skipped, common } => {
            let setup = Setup::new(common.config.as_deref(), &common.places)?;
            let sources = setup.connect(setup.http(&Limits::default()))?;
            let catalog = read(&file, &sources).await?;
            if skipped {
                terminal::to_stdout(&skipped_as(format, &catalog.skipped)?);
                return Ok(());
            } else if !catalog.skipped.is_empty() {
                tracing::warn!(
                    "{} dataset(s) have no endpoint and no dump in RDF; --skipped lists them",
                    catalog.skipped.len()
                );
            }
            let mut lines = catalog.lines(catalog.status()?.as_ref());
            if !status.is_empty() && lines.iter().all(|line| line.status.is_none()) {
                return Err(Exit::Usage(format!(
                    "{file} gives no endpoint's status; `quadrat catalog status` writes a file that does"
                )));
            }
            lines.retain(|line| {
                let own = [line.status, line.condition.map(Condition::name)];
                status.is_empty()
                    || status.iter().any(|word| own.contains(&Some(&word.to_lowercase())))
            });
            terminal::to_stdout(&match format {
                ListFormat::Table => table(&lines),
                ListFormat::Csv => export::csv(&lines),
                ListFormat::Json => export::json(&lines),
                ListFormat::Prometheus => export::prometheus(&lines),
            });
            Ok(())
        }
        CatalogCommand::Refresh { output, common, limits } => {
            let setup = Setup::new(common.config.as_deref(), &common.places)?;
            if common.config.is_some() && setup.config.sources.is_empty() {
                return Err(setup.wrong("it has no `sources`; config/public.json is an example"));
            }
            gather(&setup, &limits, &setup.flag_output(&output)).await
        }
        CatalogCommand::Status { file, output, json, prometheus, common, limits } => {
            let setup = Setup::new(common.config.as_deref(), &common.places)?;
            let copies =
                [(json, export::json as fn(&[Line]) -> String), (prometheus, export::prometheus)];
            let copies = copies
                .into_iter()
                .filter_map(|(path, write)| Some((setup.flag_output(&path?), write)));
            watch(&setup, &limits, &file, &setup.flag_output(&output), copies.collect()).await
        }
    }
}

async fn read(file: &str, sources: &Sources) -> Result<Catalog, Exit> {
    let catalog = Catalog::read(&Locator::iri_of_name(file), sources)
        .await
        .map_err(CatalogError::Unreadable)?;
    catalog.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    catalog.require_datasets()?;
    Ok(catalog)
}

fn skipped_as(format: ListFormat, skipped: &[Skipped]) -> Result<String, Exit> {
    let row = |skipped: &Skipped| {
        [&skipped.dataset, &skipped.reason].map(|cell| text::shortened(cell, 300)).into()
    };
    match format {
        ListFormat::Table => {
            Ok(terminal::table(&["Dataset", "Reason"], &[], skipped.iter().map(row)))
        }
        ListFormat::Csv => Ok(export::table(skipped, &Skipped::default())),
        ListFormat::Json => Ok(export::json(skipped)),
        ListFormat::Prometheus => {
            Err(Exit::Usage("--skipped takes the format table, csv or json".into()))
        }
    }
}

/// How an entry is reached, unless it is a whole endpoint that holds one dataset.
fn route(line: &Line) -> Option<String> {
    let parts = [
        (line.datasets.len() > 1).then(|| format!("shared by {} datasets", line.datasets.len())),
        line.endpoint
            .as_ref()
            .filter(|_| !line.graphs.is_empty())
            .map(|url| format!("{} of {url}", counted(line.graphs.len() as u64, "graph"))),
        (!line.dumps.is_empty()).then(|| counted(line.dumps.len() as u64, "dump")),
    ];
    Some(parts.iter().flatten().join(", ")).filter(|route| !route.is_empty())
}

/// Only the columns that some line has a value for.
fn table(lines: &[Line]) -> String {
    type Cell = fn(&Line) -> Option<String>;
    let columns: [(&str, Cell); 8] = [
        ("Entry", |line| Some(line.url.clone())),
        ("Data", route),
        ("Status", |line| line.status.map(String::from)),
        ("Condition", |line| line.condition.map(|condition| condition.to_string())),
        ("Latency", |line| line.latency.map(text::milliseconds)),
        ("Uptime 30d", |line| line.uptimes["uptime30d"].map(text::percent)),
        ("Server", |line| Some(text::shortened(line.server.as_ref()?, 30))),
        ("Title", |line| Some(text::shortened(line.title.as_ref()?, 60))),
    ];
    let is_used = |(name, cell): &&(&str, Cell)| {
        *name == "Entry" || lines.iter().any(|own| cell(own).is_some())
    };
    let (header, cells): (Vec<_>, Vec<_>) = columns.iter().filter(is_used).copied().unzip();
    let numbers = header.iter().positions(|name| ["Latency", "Uptime 30d"].contains(name));
    let rows =
        lines.iter().map(|line| cells.iter().map(|cell| cell(line).unwrap_or_default()).collect());
    terminal::table(&header, &numbers.collect_vec(), rows)
}

async fn gather(setup: &Setup, limits: &Limits, output: &Path) -> Result<(), Exit> {
    let sources = setup.connect(setup.http(limits))?;
    let shipped: Config = serde_json::from_str(SHIPPED_SOURCES).expect("a test reads this file");
    let declared =
        Some(&setup.config.sources).filter(|own| !own.is_empty()).unwrap_or(&shipped.sources);
    let directory = |(i, declared): (usize, &Declared)| {
        let checked = match declared.url.trim() {
            "" => Err("it needs a `url`".into()),
            url => Directory::new(&Declared { url: setup.iri(url), ..declared.clone() }, &sources),
        };
        checked.map_err(|why| setup.wrong(format!("sources[{i}]: {why}")))
    };
    let directories: Vec<_> = declared.iter().enumerate().map(directory).try_collect()?;
    let prefix = |text: &String| {
        let url = if text.contains("://") { text.clone() } else { format!("http://{text}") };
        Url::parse(&url)
            .map_err(|error| setup.wrong(format!("the key `exclude` is wrong: {text}: {error}")))
    };
    let excluded: Vec<_> = setup.config.exclude.iter().map(prefix).try_collect()?;

    let record = Record::open(output, &sources).await?;
    terminal::count_to(directories.len(), "sources");
    let done = refresh(&directories, &excluded, record, &sources, terminal::count).await?;
    let rows = done.yields.iter().map(|own| {
        let counts = [own.found, own.new, own.dropped].map(|count| count.to_string());
        let failure = own.failure.as_ref().map(|failure| text::shortened(&failure.message, 70));
        let counts = if failure.is_some() { Default::default() } else { counts };
        [&[own.source.clone()][..], &counts, &[failure.unwrap_or_default()]].concat()
    });
    let table =
        terminal::table(&["Source", "Found", "New", "Dropped", "Problem"], &[1, 2, 3], rows);
    let hint = match done.yields.iter().any(|own| own.dropped > 0) {
        true => {
            "Dropped are junk, excluded and private addresses. -v names them; `hosts` in the config allows a private one.\n"
        }
        false => "",
    };
    let (all, new, path) = (done.entries, done.new, output.display());
    terminal::to_stdout(&format!("{table}\n\n{hint}{all} dataset(s), {new} new\nCatalog: {path}"));
    Ok(())
}

type Copy = (PathBuf, fn(&[Line]) -> String);

async fn watch(
    setup: &Setup,
    limits: &Limits,
    file: &str,
    output: &Path,
    copies: Vec<Copy>,
) -> Result<(), Exit> {
    let taken = [Locator::iri_of_name(file), Locator::iri_of_path(output)];
    let others = copies.iter().map(|(path, _)| Locator::iri_of_path(path));
    if others.chain(taken.into_iter().dedup()).duplicates().next().is_some() {
        return Err(Exit::Usage("--json and --prometheus each need a file of their own".into()));
    }
    let usual = setup.http(limits);
    // Each URL gets a check of its own, and none waits long for a host that throttles.
    let sources = setup.connect(http::Settings {
        gives_up_ports: false,
        max_pause: usual.timeout,
        ..usual
    })?;
    let catalog = read(file, &sources).await?;
    let record = Record::open(output, &sources).await?;
    terminal::count_to(catalog.targets().len(), "addresses");
    let status = Status::update(&catalog, record, &sources, |target, condition| {
        tracing::info!("{}: {condition}", target.url);
        terminal::count(&target.url);
    });
    let lines = status.await?.lines();
    for (path, write) in copies {
        write_atomically(&path, |file| file.write_all(write(&lines).as_bytes()))
            .map_err(|error| CatalogError::Write(path, error))?;
    }
    let counts =
        lines.iter().filter_map(|line| line.condition).sorted().dedup_with_count().collect_vec();
    let online: usize =
        counts.iter().filter(|(_, own)| own.is_online()).map(|(count, _)| count).sum();
    let rows = counts.iter().map(|(count, own)| {
        vec![count.to_string(), own.status().into(), own.to_string(), own.meaning().into()]
    });
    let table = terminal::table(&["Addresses", "Status", "Condition", "Meaning"], &[0], rows);
    let (offline, path) = (lines.len() - online, output.display());
    terminal::to_stdout(&format!("{table}\n\n{online} online, {offline} offline\nStatus: {path}"));
    Ok(())
}
