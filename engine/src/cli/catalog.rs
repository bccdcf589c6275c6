//! `quadrat catalog`: `list` prints a catalog of datasets, `refresh` adds the endpoints that
//! registries list, and `status` checks which endpoints and dumps are online.
//!
//! An *entry* is one endpoint or dataset of a catalog, and is printed as one [`ExportRow`]. A *status
//! file* is a catalog with the history of its checks. A check ends in a *condition*, such as `ok`
//! or `timeout`, which counts as either online or offline.

use super::config::Config;
use super::exit::CommandError;
use super::flags::{ConfigFlags, LimitFlags};
use super::settings::CommandSettings;
use super::terminal;
use crate::catalog::export::{self, ExportRow};
use crate::catalog::refresh::{Registry, RegistryConfig, refresh};
use crate::catalog::status::{Condition, Status};
use crate::catalog::{Catalog, CatalogError, ManagedFile, Skipped};
use crate::http;
use crate::rdf::read::count_with_noun;
use crate::source::{Locator, Sources};
use crate::system::write_atomically;
use crate::web::text;
use clap::builder::PossibleValuesParser;
use clap::{Subcommand, ValueEnum};
use itertools::Itertools;
use std::io::Write;
use std::path::{Path, PathBuf};
use url::Url;

/// The config whose `sources` `refresh` uses if the default config has none.
const PUBLIC_CONFIG: &str = include_str!("../../../config/public.json");

#[derive(Subcommand)]
pub(super) enum CatalogCommand {
    /// Print a catalog's entries, with their status if it is a status file
    #[command(after_help = "Examples:
  quadrat catalog list catalog/public.ttl
  quadrat catalog list output/status.ttl --status online --format csv")]
    List {
        /// The catalog: DCAT, VoID or schema.org in any RDF syntax, a folder of such files, a
        /// status file, a list of URLs or a CSV table, by path or URL
        file: String,
        /// The output format
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: ListFormat,
        /// Print only the entries with this status or condition; may be repeated
        #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = status_parser())]
        status: Vec<String>,
        /// Print the datasets that cannot be indexed, with the reasons
        #[arg(long, conflicts_with = "status")]
        skipped: bool,
        #[command(flatten)]
        common: ConfigFlags,
    },
    /// Add the datasets from the config's `sources`, or by default from public registries
    #[command(after_help = "Examples:
  quadrat catalog refresh -o catalog/public.ttl
  quadrat catalog refresh -c my-sources.json -o catalog/mine.ttl")]
    Refresh {
        /// The catalog to create or update, in Turtle; its existing entries are kept
        #[arg(short, long, value_name = "FILE")]
        output: String,
        #[command(flatten)]
        common: ConfigFlags,
        #[command(flatten)]
        limits: LimitFlags,
    },
    /// Check which endpoints and dumps are online, and add the results to their history
    #[command(after_help = "Example:
  quadrat catalog status catalog.ttl -o output/status.ttl --timeout 30 --prometheus status.prom")]
    Status {
        /// The catalog, in any format that `catalog list` reads
        file: String,
        /// The status file to create or update, in Turtle; it holds the history, and works as a
        /// catalog
        #[arg(short, long, value_name = "FILE")]
        output: String,
        /// Also write the results as JSON
        #[arg(long, value_name = "FILE")]
        json: Option<String>,
        /// Also write the results in Prometheus's text format
        #[arg(long, value_name = "FILE")]
        prometheus: Option<String>,
        #[command(flatten)]
        common: ConfigFlags,
        #[command(flatten)]
        limits: LimitFlags,
    },
}

/// Returns the parser for `--status`.
fn status_parser() -> PossibleValuesParser {
    ["online", "offline"].into_iter().chain(Condition::all().map(Condition::name)).into()
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum ListFormat {
    #[default]
    Table,
    Csv,
    Json,
    Prometheus,
}

/// A further file that `catalog status` writes for monitoring, and the function that formats it.
struct StatusExport {
    path: PathBuf,
    format: fn(&[ExportRow]) -> String,
}

pub(super) async fn run(command: CatalogCommand) -> Result<(), CommandError> {
    match command {
        CatalogCommand::List { file, format, status, skipped, common } => {
            let settings = CommandSettings::read(common.config.as_deref(), &common.paths)?;
            let sources = settings.open_sources(&LimitFlags::default())?;
            let catalog = read_catalog(&file, &sources).await?;
            if skipped {
                terminal::print_result(&format_skipped(format, &catalog.skipped)?);
                return Ok(());
            }
            list_entries(&catalog, &file, format, &status)
        }
        CatalogCommand::Refresh { output, common, limits } => {
            let settings = CommandSettings::read(common.config.as_deref(), &common.paths)?;
            if common.config.is_some() && settings.config.sources.is_empty() {
                return Err(
                    settings.config_error("it has no `sources`; config/public.json is an example")
                );
            }
            refresh_catalog(&settings, &limits, &settings.flag_output_path(&output)).await
        }
        CatalogCommand::Status { file, output, json, prometheus, common, limits } => {
            let settings = CommandSettings::read(common.config.as_deref(), &common.paths)?;
            let mut exports = Vec::new();
            if let Some(name) = json {
                exports.push(StatusExport {
                    path: settings.flag_output_path(&name),
                    format: export::json,
                });
            }
            if let Some(name) = prometheus {
                exports.push(StatusExport {
                    path: settings.flag_output_path(&name),
                    format: export::prometheus,
                });
            }
            check_status(&settings, &limits, &file, &settings.flag_output_path(&output), exports)
                .await
        }
    }
}

/// Prints the entries of `catalog`, which was read from `file`. If `wanted_statuses` is not empty,
/// prints only the entries whose status or condition is among them.
fn list_entries(
    catalog: &Catalog,
    file: &str,
    format: ListFormat,
    wanted_statuses: &[String],
) -> Result<(), CommandError> {
    if !catalog.skipped.is_empty() {
        tracing::warn!(
            "{} dataset(s) have no endpoint and no dump in RDF; --skipped lists them",
            catalog.skipped.len()
        );
    }
    let mut lines = catalog.export_rows(catalog.status()?.as_ref());
    if !wanted_statuses.is_empty() {
        if lines.iter().all(|line| line.status.is_none()) {
            return Err(CommandError::Usage(format!(
                "{file} gives no endpoint's status; `quadrat catalog status` writes a file that does"
            )));
        }
        lines.retain(|line| {
            let names = [line.status, line.condition.map(Condition::name)];
            wanted_statuses.iter().any(|wanted| names.contains(&Some(&wanted.to_lowercase())))
        });
    }
    terminal::print_result(&match format {
        ListFormat::Table => entries_table(&lines),
        ListFormat::Csv => export::csv(&lines),
        ListFormat::Json => export::json(&lines),
        ListFormat::Prometheus => export::prometheus(&lines),
    });
    Ok(())
}

/// Reads a catalog and logs its warnings. Fails if it has no datasets.
async fn read_catalog(file: &str, sources: &Sources) -> Result<Catalog, CommandError> {
    let catalog = Catalog::read(&Locator::iri_of_name(file), sources)
        .await
        .map_err(CatalogError::Unreadable)?;
    catalog.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    catalog.require_datasets()?;
    Ok(catalog)
}

/// Formats the datasets that cannot be indexed, with the reasons.
fn format_skipped(format: ListFormat, skipped: &[Skipped]) -> Result<String, CommandError> {
    let row = |skipped: &Skipped| {
        [&skipped.dataset, &skipped.reason].map(|cell| text::shortened(cell, 300)).into()
    };
    match format {
        ListFormat::Table => {
            Ok(terminal::format_table(&["Dataset", "Reason"], &[], skipped.iter().map(row)))
        }
        ListFormat::Csv => Ok(export::to_csv(skipped, &Skipped::default())),
        ListFormat::Json => Ok(export::json(skipped)),
        ListFormat::Prometheus => {
            Err(CommandError::Usage("--skipped takes the format table, csv or json".into()))
        }
    }
}

/// Describes where an entry's data is, such as "2 dumps". Returns `None` for the ordinary case of
/// an entire endpoint that holds one dataset.
fn describe_data(line: &ExportRow) -> Option<String> {
    let parts = [
        (line.datasets.len() > 1).then(|| format!("shared by {} datasets", line.datasets.len())),
        line.endpoint
            .as_ref()
            .filter(|_| !line.graphs.is_empty())
            .map(|url| format!("{} of {url}", count_with_noun(line.graphs.len() as u64, "graph"))),
        (!line.dumps.is_empty()).then(|| count_with_noun(line.dumps.len() as u64, "dump")),
    ];
    Some(parts.iter().flatten().join(", ")).filter(|description| !description.is_empty())
}

/// Formats the entries as a table, without the columns that would be empty.
fn entries_table(lines: &[ExportRow]) -> String {
    type Cell = fn(&ExportRow) -> Option<String>;
    let columns: [(&str, Cell); 8] = [
        ("Entry", |line| Some(line.url.clone())),
        ("Data", describe_data),
        ("Status", |line| line.status.map(String::from)),
        ("Condition", |line| line.condition.map(|condition| condition.to_string())),
        ("Latency", |line| line.latency.map(text::milliseconds)),
        ("Uptime 30d", |line| line.uptimes["uptime30d"].map(text::percent)),
        ("Server", |line| Some(text::shortened(line.server.as_ref()?, 30))),
        ("Title", |line| Some(text::shortened(line.title.as_ref()?, 60))),
    ];
    let is_used = |(name, cell): &&(&str, Cell)| {
        *name == "Entry" || lines.iter().any(|line| cell(line).is_some())
    };
    let (header, cells): (Vec<_>, Vec<_>) = columns.iter().filter(is_used).copied().unzip();
    let right_aligned = header.iter().positions(|name| ["Latency", "Uptime 30d"].contains(name));
    let rows =
        lines.iter().map(|line| cells.iter().map(|cell| cell(line).unwrap_or_default()).collect());
    terminal::format_table(&header, &right_aligned.collect_vec(), rows)
}

/// Adds the endpoints that the registries in the config's `sources` list to the catalog `output`,
/// and prints a table of what each registry gave.
async fn refresh_catalog(
    settings: &CommandSettings,
    limits: &LimitFlags,
    output: &Path,
) -> Result<(), CommandError> {
    let sources = settings.open_sources(limits)?;
    let public: Config = serde_json::from_str(PUBLIC_CONFIG).expect("a test reads this file");
    let configured = &settings.config.sources;
    let declared = if configured.is_empty() { &public.sources } else { configured };
    let validate = |(i, declared): (usize, &RegistryConfig)| {
        let registry = match declared.url.trim() {
            "" => Err("it needs a `url`".into()),
            url => Registry::new(
                &RegistryConfig { url: settings.input_iri(url), ..declared.clone() },
                &sources,
            ),
        };
        registry.map_err(|reason| settings.config_error(format!("sources[{i}]: {reason}")))
    };
    let registries: Vec<_> = declared.iter().enumerate().map(validate).try_collect()?;
    let parse_prefix = |text: &String| {
        let url = if text.contains("://") { text.clone() } else { format!("http://{text}") };
        Url::parse(&url).map_err(|error| {
            settings.config_error(format!("the key `exclude` is wrong: {text}: {error}"))
        })
    };
    let excluded: Vec<_> = settings.config.exclude.iter().map(parse_prefix).try_collect()?;

    let catalog_file = ManagedFile::open(output, &sources).await?;
    terminal::start_progress_bar(registries.len(), "sources");
    let refreshed =
        refresh(&registries, &excluded, catalog_file, &sources, terminal::advance_progress_bar)
            .await?;
    let rows = refreshed.registries.iter().map(|registry| {
        let (counts, problem) = match &registry.failure {
            Some(failure) => (Default::default(), text::shortened(&failure.message, 70)),
            None => (
                [registry.found, registry.new, registry.dropped].map(|count| count.to_string()),
                String::new(),
            ),
        };
        let [found, new, dropped] = counts;
        vec![registry.source.clone(), found, new, dropped, problem]
    });
    let table =
        terminal::format_table(&["Source", "Found", "New", "Dropped", "Problem"], &[1, 2, 3], rows);
    let hint = match refreshed.registries.iter().any(|registry| registry.dropped > 0) {
        true => {
            "Dropped are junk, excluded and private addresses. -v names them; `hosts` in the config allows a private one.\n"
        }
        false => "",
    };
    terminal::print_result(&format!(
        "{table}\n\n{hint}{} dataset(s), {} new\nCatalog: {}",
        refreshed.entries,
        refreshed.new,
        output.display()
    ));
    Ok(())
}

/// Checks each address in the catalog `file`, adds the results to the status file `output`, writes
/// the `exports`, and prints how many addresses are in each condition.
async fn check_status(
    settings: &CommandSettings,
    limits: &LimitFlags,
    file: &str,
    output: &Path,
    exports: Vec<StatusExport>,
) -> Result<(), CommandError> {
    // The catalog and the status file may be the same file, but no other two may.
    let main_files = [Locator::iri_of_name(file), Locator::iri_of_path(output)];
    let export_files = exports.iter().map(|export| Locator::iri_of_path(&export.path));
    if export_files.chain(main_files.into_iter().dedup()).duplicates().next().is_some() {
        return Err(CommandError::Usage(
            "--json and --prometheus each need a file of their own".into(),
        ));
    }
    let http_settings = settings.http_settings(limits);
    // Each URL is tried even if its port was silent for another URL, and no check waits long for a
    // host that throttles.
    let sources = settings.open_sources_with(http::Settings {
        gives_up_ports: false,
        max_pause: http_settings.timeout,
        ..http_settings
    })?;
    let catalog = read_catalog(file, &sources).await?;
    let status_file = ManagedFile::open(output, &sources).await?;
    terminal::start_progress_bar(catalog.targets().len(), "addresses");
    let status = Status::update(&catalog, status_file, &sources, |target, condition| {
        tracing::info!("{}: {condition}", target.url);
        terminal::advance_progress_bar(&target.url);
    });
    let lines = status.await?.export_rows();
    for StatusExport { path, format } in exports {
        write_atomically(&path, |file| file.write_all(format(&lines).as_bytes()))
            .map_err(|error| CatalogError::Write(path, error))?;
    }
    let counts =
        lines.iter().filter_map(|line| line.condition).sorted().dedup_with_count().collect_vec();
    let online: usize =
        counts.iter().filter(|(_, condition)| condition.is_online()).map(|(count, _)| count).sum();
    let rows = counts.iter().map(|(count, condition)| {
        vec![
            count.to_string(),
            condition.status().into(),
            condition.to_string(),
            condition.meaning().into(),
        ]
    });
    let table =
        terminal::format_table(&["Addresses", "Status", "Condition", "Meaning"], &[0], rows);
    let offline = lines.len() - online;
    let path = output.display();
    terminal::print_result(&format!(
        "{table}\n\n{online} online, {offline} offline\nStatus: {path}"
    ));
    Ok(())
}
