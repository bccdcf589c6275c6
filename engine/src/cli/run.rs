//! `quadrat run`: builds an indexing job from the flags and the config, runs it, and prints its
//! summary. Flags override the config. `merge` reuses these steps.
//!
//! A job runs SPARQL rules in three phases: *pre* once, *main* for each *entry* of the catalog (an
//! endpoint, some of its graphs, or a dataset's dumps), and *post* once on the entire index.

use super::config::Positive;
use super::exit::CommandError;
use super::flags::{LimitFlags, PathFlags, parse_positive};
use super::run_display::{self, RunProgress};
use super::settings::CommandSettings;
use super::{diagnostics, report, terminal};
use crate::index::{
    self, DatasetSelection, IndexerOptions, Job, PostRuleLocations, RunError, Shard, Summary,
    Verdict,
};
use crate::manifest::{Phase, RuleSet};
use crate::profile::IndexProfile;
use crate::query::Budget;
use crate::rdf::read::COMPRESSION_EXTENSIONS;
use crate::rdf::write::{IndexedQuads, syntax_named};
use crate::source::{JournalMode, Locator, SourceSettings};
use crate::store::Store;
use clap::Args;
use jiff::Timestamp;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const DEMO_CATALOG: &str = "file:///catalog/demo/catalog.ttl";

#[derive(Args, Default)]
pub(super) struct RunFlags {
    /// A JSON config [default: config/default.json under the root, if it exists]
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Option<String>,
    /// Where to write the index, X.trig; X.summary.json and X.run/ go next to it
    /// [default: output/index.trig]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    #[command(flatten)]
    pub outputs: OutputFlags,
    /// Continue an interrupted run, and send only the requests that have no recorded response
    #[arg(long, conflicts_with = "replay")]
    pub resume: bool,
    /// Run the rules on the recorded responses of the last run, offline
    #[arg(long)]
    pub replay: bool,
    /// The run's start time, such as 2027-01-02T09:00:00Z; give all shards of a run the same time
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,

    /// The catalog: DCAT in any RDF syntax, a status file, a list of URLs or a CSV table, by path
    /// or URL
    #[arg(long, value_name = "FILE", conflicts_with = "endpoint", help_heading = "What to index")]
    pub catalog: Option<String>,
    /// An endpoint's URL, an RDF file, a folder or a store to index instead of a catalog; may be
    /// repeated
    #[arg(long, value_name = "SOURCE", help_heading = "What to index")]
    pub endpoint: Vec<String>,
    /// If the catalog is a status file, do not query the endpoints that it lists as offline
    #[arg(long, help_heading = "What to index")]
    pub skip_offline: bool,
    /// Index only part I of N, counted from 0, and leave the post rules to `quadrat merge`
    #[arg(long, value_name = "I/N", conflicts_with = "only", help_heading = "What to index")]
    pub shard: Option<Shard>,

    /// A built-in rule set, or a rule folder; may be repeated [default: index]
    #[arg(long, value_name = "NAME|DIR", help_heading = "Rules")]
    pub rules: Vec<String>,
    /// The manifest of the rules that run once, at the start
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub pre: Option<String>,
    /// The manifest of the rules that run for each entry of the catalog
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub manifest: Option<String>,
    /// The manifest of the rules that run once at the end, on the entire index
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub post: Option<String>,
    /// Run only this rule and the rules that it requires, and print its output; no file is written
    #[arg(long, value_name = "RULE", conflicts_with_all = ["resume", "replay"], help_heading = "Rules")]
    pub only: Option<String>,
    /// Apply OWL 2 RL inference to the index before the post rules
    #[arg(long, help_heading = "Rules")]
    pub inference: bool,
    #[command(flatten, next_help_heading = "Rules")]
    pub paths: PathFlags,

    #[command(flatten)]
    pub limits: LimitFlags,
    /// The total time for one entry's queries, after which the entry is partial [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive, help_heading = "Limits")]
    pub endpoint_budget: Option<f64>,
}

/// The flags of `run` and `merge` for further outputs, and for the exit status.
#[derive(Args, Default)]
pub(super) struct OutputFlags {
    /// Also write a website about the index, X.report/index.html
    #[arg(long, overrides_with = "report")]
    pub report: bool,
    /// Also write the index to an Oxigraph store, X.run/store; needs a build with RocksDB
    #[arg(long)]
    pub keep_store: bool,
    /// Exit with status 1 unless every entry is complete and the entire catalog was read
    #[arg(long)]
    pub strict: bool,
}

pub(super) async fn run(flags: RunFlags) -> Result<(), CommandError> {
    let settings = CommandSettings::read(flags.config.as_deref(), &flags.paths)?;
    let job = prepare_job(&flags, &settings, select_rules(&flags, &settings)?)?;
    if let Some(rule) = &flags.only {
        let (written, entries) =
            index::run_only(&job, rule).await.map_err(|error| command_error(error, &settings))?;
        for entry in &entries {
            for problem in &entry.problems {
                tracing::warn!("{}: {}: {}", entry.url, problem.rule, problem.message);
            }
        }
        terminal::print_result(&if written.is_empty() {
            "# The rule wrote nothing.".into()
        } else {
            written.to_trig()
        });
        return check_strict(&flags, &entries);
    }
    let result = index::run(&job, Arc::new(RunProgress)).await;
    finish_job(result, &job, &flags, &settings)
}

/// Converts a run's error. If the rules are invalid, also prints their diagnostics.
fn command_error(error: RunError, settings: &CommandSettings) -> CommandError {
    match error {
        RunError::Rules(ref fatal) => {
            fatal.iter().for_each(diagnostics::print);
            CommandError::Usage(error.to_string())
        }
        RunError::HttpSettings(error) => settings.config_error(error),
        RunError::Setup(message) => CommandError::Usage(message),
        other => CommandError::Failed(other.to_string()),
    }
}

/// Opens the config's log file, logs the config's warnings, and builds the job.
pub(super) fn prepare_job(
    flags: &RunFlags,
    settings: &CommandSettings,
    rules: RuleSet,
) -> Result<Job, CommandError> {
    if let Some(file) = &settings.config.log_file {
        terminal::log_to_file(&settings.output_path(file))?;
    }
    settings.log_config_warnings();
    build_job(flags, settings, rules)
}

/// Prints the summary of `job`, writes its report if one was asked for, and applies `--strict`.
pub(super) fn finish_job(
    result: Result<(Arc<Store>, Summary), RunError>,
    job: &Job,
    flags: &RunFlags,
    settings: &CommandSettings,
) -> Result<(), CommandError> {
    let (store, summary) = result.map_err(|error| command_error(error, settings))?;
    let totals = run_display::totals(&summary);
    tracing::info!("{totals}");
    run_display::print_entries(&summary, &job.output);
    if (flags.outputs.report || settings.config.report) && job.shard.is_none() {
        let profile = IndexProfile::new(&store, Some(&summary));
        let folder = job.output.with_extension("report");
        report::write_report(report::DEFAULT_TITLE, &profile, &Default::default(), &folder)?;
    }
    terminal::print_result(&totals);
    // Freeing an index term by term takes a while, and the process is about to end.
    std::mem::forget(store);
    if flags.outputs.strict && summary.partial_catalog {
        return Err(CommandError::Failed("--strict: the catalog was read only in part".into()));
    }
    check_strict(flags, &summary.endpoints)
}

/// With `--strict`, fails if any entry is not complete.
fn check_strict(flags: &RunFlags, entries: &[index::EndpointSummary]) -> Result<(), CommandError> {
    match entries.iter().filter(|entry| entry.verdict != Verdict::Complete).count() {
        count @ 1.. if flags.outputs.strict => {
            Err(CommandError::Failed(format!("--strict: {count} endpoint(s) not complete")))
        }
        _ => Ok(()),
    }
}

/// Returns the rules that the flags name, or else those of the config, or else the default set.
pub(super) fn select_rules(
    flags: &RunFlags,
    settings: &CommandSettings,
) -> Result<RuleSet, CommandError> {
    let CommandSettings { config, locator, .. } = settings;
    let mut rules = RuleSet::default();
    for name in &flags.rules {
        rules.add(name, locator)?;
    }
    for (phase, file) in Phase::ALL.into_iter().zip([&flags.pre, &flags.manifest, &flags.post]) {
        if let Some(file) = file.as_ref().filter(|file| !file.is_empty()) {
            rules.add_root(phase, Locator::iri_of_name(file));
        }
    }
    if rules.is_empty() {
        for name in &config.rules {
            // A name is a path from the config, or else a built-in rule set.
            (rules.add(&settings.input_iri(name), locator).or_else(|_| rules.add(name, locator)))
                .map_err(|error| settings.config_error(format!("the key `rules` is wrong: {error}")))?;
        }
        for (phase, file) in
            Phase::ALL.into_iter().zip([&config.pre, &config.manifest, &config.post])
        {
            if let Some(file) = file {
                rules.add_root(phase, settings.input_iri(file));
            }
        }
    }
    Ok(rules.or_default(locator)?)
}

/// Returns the locations that a shard records in its summary, so that `merge` can find the post
/// rules, the config and the mapped files.
fn shard_locations(
    flags: &RunFlags,
    settings: &CommandSettings,
    rules: &RuleSet,
) -> PostRuleLocations {
    let absolute =
        |path: &Path| std::path::absolute(Path::new(".").join(path)).unwrap_or(path.into());
    PostRuleLocations {
        post: rules.roots(Phase::Post).to_vec(),
        config: Some(absolute(&settings.config.file)).filter(|file| file.is_file()),
        root: absolute(settings.locator.root()),
        map: flags
            .paths
            .map
            .iter()
            .map(|(prefix, path)| (prefix.clone(), absolute(path)))
            .collect(),
    }
}

/// Returns the path of the index. Without `-o`, a shard's number is added to the name, so that
/// shards with the same config do not overwrite each other.
fn index_path(flags: &RunFlags, settings: &CommandSettings) -> PathBuf {
    let default_path = settings
        .output_path(settings.config.output_file.as_deref().unwrap_or("/output/index.trig"));
    match (&flags.output, flags.shard) {
        (Some(path), _) => settings.flag_output_path(path),
        (None, Some(Shard { index, count })) => {
            default_path.with_extension(format!("shard-{index}-of-{count}.trig"))
        }
        (None, None) => default_path,
    }
}

fn build_job(
    flags: &RunFlags,
    settings: &CommandSettings,
    rules: RuleSet,
) -> Result<Job, CommandError> {
    let config = &settings.config;
    let output = index_path(flags, settings);
    let extension = output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if output.as_os_str() == "-" {
        return Err(CommandError::Usage(
            "-o takes a file, since the summary and the run's state go beside it".into(),
        ));
    } else if COMPRESSION_EXTENSIONS.contains(&&*extension)
        || syntax_named(&extension)
            .is_some_and(|syntax| !["trig", "ttl"].contains(&syntax.file_extension()))
    {
        tracing::warn!(
            "{} will be plain TriG, whatever its name; `quadrat dump` converts it",
            output.display()
        );
    }
    let output_path = |name: &Option<String>| name.as_ref().map(|name| settings.output_path(name));
    let default_budget = Budget::default();
    let output_folder = output.parent().map(PathBuf::from);
    Ok(Job {
        endpoints: match (&flags.catalog, &config.catalog) {
            _ if !flags.endpoint.is_empty() => DatasetSelection::List(flags.endpoint.clone()),
            (Some(catalog), _) => DatasetSelection::Catalog(Locator::iri_of_name(catalog)),
            (None, Some(catalog)) => DatasetSelection::Catalog(settings.input_iri(catalog)),
            _ if !config.endpoints.is_empty() => DatasetSelection::List(
                config.endpoints.iter().map(|name| settings.input_iri(name)).collect(),
            ),
            _ => DatasetSelection::Catalog(DEMO_CATALOG.into()),
        },
        shard: flags.shard.map(|shard| (shard, shard_locations(flags, settings, &rules))),
        rules,
        output,
        now: flags.now,
        journal_mode: match (flags.resume, flags.replay) {
            (true, _) => JournalMode::Resume,
            (_, true) => JournalMode::Replay,
            _ => JournalMode::Fresh,
        },
        http: settings.http_settings(&flags.limits),
        sources: SourceSettings {
            output_folder,
            ..settings.source_settings(flags.endpoint_budget)
        },
        budget: Budget {
            time: config.local_timeout.map_or(default_budget.time, Positive::seconds),
            rows: config.local_max_rows.map_or(default_budget.rows, NonZeroUsize::get),
            bytes: config.local_max_memory.map_or(default_budget.bytes, Positive::mebibytes),
        },
        batch_size: config.batch_size.map(NonZeroUsize::get),
        options: IndexerOptions {
            keeps_traces: config.query_log.unwrap_or(true),
            infers: flags.inference || config.inference,
            has_unlimited_chains: config.unlimited_chains,
            skips_offline: flags.skip_offline || config.skip_offline,
        },
        keeps_store: flags.outputs.keep_store || config.keep_store,
        entries_per_snapshot: usize::try_from(config.catalog_bin_size)
            .ok()
            .filter(|&size| size > 0),
        writes_phase_snapshots: config.resilience,
        // For the pre, main and post phases.
        manifest_json: [
            None,
            output_path(&config.manifest_json),
            output_path(&config.post_manifest_json),
        ],
        locator: settings.locator.clone(),
    })
}
