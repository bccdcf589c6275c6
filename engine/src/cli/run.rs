//! `quadrat run`: from flags and config to a job. Flags win.

use super::arguments::Run;
use super::config::{Config, Positive};
use super::{Exit, diagnostics, terminal};
use crate::http::{self, Retries};
use crate::index::{self, Endpoints, Job, Options, RunError, Verdict};
use crate::manifest::{Phase, RuleSet};
use crate::source::{JournalMode, Locator, NamedBy, Place, SourceSettings};
use crate::store::Budget;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const DEMO_CATALOG: &str = "file:///catalog/demo/catalog.ttl";
const DEFAULT_RULES: &str = "index";
/// Every stock config of IndeGx has this delay, and there it spaces nothing.
const STOCK_DELAY: u32 = 1000;

pub(super) async fn run(flags: Run) -> Result<(), Exit> {
    let (config, warnings) = read_config(&flags)?;
    let job = job(&flags, &config)?;
    if let Some(file) = &config.log_file {
        terminal::log_to(&output_path(file, &job.locator))?;
    }
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let exit = |error| match error {
        RunError::Rules(ref fatal) => {
            fatal.iter().for_each(diagnostics::show);
            Exit::Wrong(error.to_string())
        }
        RunError::Hosts(error) => Exit::Wrong(format!("{}: {error}", config.file.display())),
        RunError::Setup(message) => Exit::Wrong(message),
        other => Exit::Failed(other.to_string()),
    };
    if let Some(rule) = &flags.only {
        let (written, endpoints) = index::run_only(&job, rule).await.map_err(exit)?;
        for (endpoint, problem) in
            endpoints.iter().flat_map(|e| e.problems.iter().map(move |p| (e, p)))
        {
            tracing::warn!("{}: {}: {}", endpoint.url, problem.rule, problem.message);
        }
        terminal::to_stdout(&if written.is_empty() {
            "# The rule wrote nothing.".into()
        } else {
            written.to_trig()
        });
        return strictly(&flags, &endpoints);
    }
    let summary = index::run(&job, Arc::new(terminal::Bar)).await.map_err(exit)?;
    terminal::show_summary(&summary, &job.output);
    strictly(&flags, &summary.endpoints)
}

fn strictly(flags: &Run, endpoints: &[index::EndpointSummary]) -> Result<(), Exit> {
    match endpoints.iter().filter(|endpoint| endpoint.verdict != Verdict::Complete).count() {
        count @ 1.. if flags.strict => {
            Err(Exit::Failed(format!("--strict: {count} endpoint(s) not complete")))
        }
        _ => Ok(()),
    }
}

fn read_config(flags: &Run) -> Result<(Config, Vec<String>), Exit> {
    let locator = flags.places.locator(Vec::new())?;
    let file = match &flags.config {
        // IndeGx's scripts name a config by its path in the container.
        Some(name) => match locator.place(&flag_iri(name), NamedBy::User) {
            Ok(Place::File(path))
                if Locator::is_iri(name) || !Path::new(name).exists() && path.exists() =>
            {
                path
            }
            _ => name.into(),
        },
        None => match locator.root().join("config/default.json") {
            default if default.exists() => default,
            _ => return Ok(Default::default()),
        },
    };
    Config::read(&file).map_err(Exit::Wrong)
}

/// A path in a flag is relative to the current directory.
fn flag_iri(name: &str) -> String {
    if Locator::is_iri(name) { name.into() } else { Locator::iri_of_path(Path::new(name)) }
}

/// A relative path in a config is looked for under the root, and then beside the config.
fn config_path(path: &Path, config: &Config, locator: &Locator) -> PathBuf {
    let (under_root, beside) = (locator.path(path), config.file.with_file_name(path));
    if !under_root.exists() && beside.exists() { beside } else { under_root }
}

fn config_iri(name: &str, config: &Config, locator: &Locator) -> String {
    match Path::new(name) {
        path if path.is_relative() && !Locator::is_iri(name) => {
            Locator::iri_of_path(&config_path(path, config, locator))
        }
        _ => flag_iri(name),
    }
}

/// Where a config's path or a `file:` IRI leads, for a file that is to be written.
fn output_path(name: &str, locator: &Locator) -> PathBuf {
    let path = url::Url::parse(name).ok().and_then(|url| url.to_file_path().ok());
    locator.path(&path.unwrap_or_else(|| name.into()))
}

fn rules(flags: &Run, config: &Config, locator: &Locator) -> Result<RuleSet, String> {
    let mut rules = RuleSet::default();
    for name in &flags.rules {
        rules.add(name, locator)?;
    }
    for (phase, file) in Phase::ALL.into_iter().zip([&flags.pre, &flags.manifest, &flags.post]) {
        file.iter()
            .filter(|file| !file.is_empty())
            .for_each(|file| rules.add_root(phase, flag_iri(file)));
    }
    if rules.is_empty() {
        for name in &config.rules {
            (rules
                .add(&config_iri(name, config, locator), locator)
                .or_else(|_| rules.add(name, locator)))
            .map_err(|error| {
                format!("{}: the key `rules` is wrong: {error}", config.file.display())
            })?;
        }
        for (phase, file) in
            Phase::ALL.into_iter().zip([&config.pre, &config.manifest, &config.post])
        {
            file.iter().for_each(|file| rules.add_root(phase, config_iri(file, config, locator)));
        }
    }
    if rules.is_empty() {
        rules.add(&format!("file:///rules/{DEFAULT_RULES}"), locator)?;
    }
    Ok(rules)
}

fn http_settings(flags: &Run, config: &Config, locator: &Locator) -> http::Settings {
    let usual = http::Settings::default();
    let mut hosts = config.hosts.clone();
    for host in hosts.values_mut() {
        host.ca_bundle = host.ca_bundle.take().map(|path| config_path(&path, config, locator));
        // A flag is a ceiling for the hosts that have limits of their own too.
        host.per_host = host.per_host.map(|own| own.min(flags.per_host.unwrap_or(own)));
        host.rate = host.rate.map(|own| own.min(flags.rate.unwrap_or(own)));
    }
    http::Settings {
        timeout: flags
            .timeout
            .map(Positive)
            .or(config.default_query_timeout)
            .map_or(usual.timeout, Positive::seconds),
        per_host: flags.per_host.or(config.per_host).map_or(usual.per_host, NonZeroUsize::get),
        rate: flags.rate.or(config.rate.map(|rate| rate.0)).unwrap_or(usual.rate),
        total: config.max_concurrent_queries.map(NonZeroUsize::get),
        retries: config.retries.map_or(usual.retries, u32::from),
        max_answer_bytes: config
            .max_answer_size
            .map_or(usual.max_answer_bytes, Positive::mebibytes),
        contact: config.contact.clone(),
        hosts,
    }
}

fn source_settings(flags: &Run, config: &Config) -> SourceSettings {
    let usual = SourceSettings::default();
    let milliseconds = |count: u32| Duration::from_millis(count.into());
    SourceSettings {
        spacing: config
            .delay_milliseconds
            .filter(|&delay| delay != STOCK_DELAY && delay > 0)
            .map(milliseconds),
        budget: flags
            .endpoint_budget
            .map(Positive)
            .or(config.endpoint_budget)
            .map_or(usual.budget, Positive::seconds),
        max_rows: config.max_rows.map_or(usual.max_rows, NonZeroUsize::get),
        max_dump_bytes: config
            .max_dump_size
            .map_or(usual.max_dump_bytes, |size| u64::from(size) << 20),
        file_retries: Retries {
            times: config.nb_fetch_retries,
            delay: config.milliseconds_between_retries.map(milliseconds),
        },
        ..usual
    }
}

fn job(flags: &Run, config: &Config) -> Result<Job, Exit> {
    let bare = flags.places.locator(Vec::new())?;
    let maps = config
        .map
        .iter()
        .map(|(prefix, folder)| (prefix.clone(), config_path(folder, config, &bare)));
    let locator = flags.places.locator(maps.collect())?;
    let in_config = |name: &String| config_iri(name, config, &locator);
    let written = |name: &Option<String>| name.as_ref().map(|name| output_path(name, &locator));
    let usual = Budget::default();
    Ok(Job {
        endpoints: match (&flags.catalog, &config.catalog) {
            _ if !flags.endpoint.is_empty() => Endpoints::List(flags.endpoint.clone()),
            (Some(catalog), _) => Endpoints::Catalog(flag_iri(catalog)),
            (None, Some(catalog)) => Endpoints::Catalog(in_config(catalog)),
            _ if !config.endpoints.is_empty() => {
                Endpoints::List(config.endpoints.iter().map(in_config).collect())
            }
            _ => Endpoints::Catalog(DEMO_CATALOG.into()),
        },
        rules: rules(flags, config, &locator).map_err(Exit::Wrong)?,
        output: match &flags.output {
            Some(path) if !Locator::is_iri(path) => path.into(),
            named => output_path(
                named.as_deref().or(config.output_file.as_deref()).unwrap_or("/output/index.trig"),
                &locator,
            ),
        },
        mode: match (flags.resume, flags.replay) {
            (true, _) => JournalMode::Resume,
            (_, true) => JournalMode::Replay,
            _ => JournalMode::Fresh,
        },
        http: http_settings(flags, config, &locator),
        sources: source_settings(flags, config),
        budget: Budget {
            time: config.local_timeout.map_or(usual.time, Positive::seconds),
            rows: config.local_max_rows.map_or(usual.rows, NonZeroUsize::get),
            bytes: config.local_max_memory.map_or(usual.bytes, Positive::mebibytes),
        },
        batch_size: config.batch_size.map(NonZeroUsize::get),
        options: Options {
            keeps_traces: config.query_log.unwrap_or(true),
            infers: flags.inference || config.inference,
        },
        keeps_store: flags.keep_store || config.keep_store,
        bin_size: usize::try_from(config.catalog_bin_size).ok().filter(|&size| size > 0),
        resilience: config.resilience,
        manifest_json: [None, written(&config.manifest_json), written(&config.post_manifest_json)],
        locator,
    })
}
