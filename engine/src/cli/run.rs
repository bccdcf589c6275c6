//! `quadrat run`: from flags and config to a job. Flags win.

use super::arguments::Run;
use super::config::Positive;
use super::exit::Exit;
use super::settings::Setup;
use super::{diagnostics, report, terminal};
use crate::index::{self, Endpoints, Job, Options, RunError, Shard, Summary, Verdict, Whereabouts};
use crate::manifest::{Phase, RuleSet};
use crate::profile::IndexProfile;
use crate::query::Budget;
use crate::rdf::read::COMPRESSION_EXTENSIONS;
use crate::rdf::write::{IndexedQuads, syntax_named};
use crate::source::{JournalMode, Locator, SourceSettings};
use crate::store::Store;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const DEMO_CATALOG: &str = "file:///catalog/demo/catalog.ttl";

pub(super) async fn run(flags: Run) -> Result<(), Exit> {
    let setup = Setup::new(flags.config.as_deref(), &flags.places)?;
    let job = start(&flags, &setup, rules(&flags, &setup)?)?;
    if let Some(rule) = &flags.only {
        let (written, endpoints) =
            index::run_only(&job, rule).await.map_err(|error| exit(error, &setup))?;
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
    end(index::run(&job, Arc::new(terminal::Bar)).await, &job, &flags, &setup)
}

fn exit(error: RunError, setup: &Setup) -> Exit {
    match error {
        RunError::Rules(ref fatal) => {
            fatal.iter().for_each(diagnostics::show);
            Exit::Usage(error.to_string())
        }
        RunError::Hosts(error) => setup.wrong(error),
        RunError::Setup(message) => Exit::Usage(message),
        other => Exit::Failed(other.to_string()),
    }
}

/// Opens the log, and gives the job.
pub(super) fn start(flags: &Run, setup: &Setup, rules: RuleSet) -> Result<Job, Exit> {
    if let Some(file) = &setup.config.log_file {
        terminal::log_to(&setup.output_path(file))?;
    }
    setup.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    job(flags, setup, rules)
}

/// Tells what came of `job`.
pub(super) fn end(
    done: Result<(Arc<Store>, Summary), RunError>,
    job: &Job,
    flags: &Run,
    setup: &Setup,
) -> Result<(), Exit> {
    let (store, summary) = done.map_err(|error| exit(error, setup))?;
    let totals = terminal::show_summary(&summary, &job.output);
    if (flags.outputs.report || setup.config.report) && job.shard.is_none() {
        let (digest, folder) =
            (IndexProfile::new(&store, Some(&summary)), job.output.with_extension("report"));
        report::write(report::DEFAULT_TITLE, &digest, &Default::default(), &folder)?;
    }
    terminal::to_stdout(&totals);
    // Freeing an index term by term takes a while, and the process is about to end.
    std::mem::forget(store);
    if flags.outputs.strict && summary.partial_catalog {
        return Err(Exit::Failed("--strict: the catalog was read only in part".into()));
    }
    strictly(flags, &summary.endpoints)
}

fn strictly(flags: &Run, endpoints: &[index::EndpointSummary]) -> Result<(), Exit> {
    match endpoints.iter().filter(|endpoint| endpoint.verdict != Verdict::Complete).count() {
        count @ 1.. if flags.outputs.strict => {
            Err(Exit::Failed(format!("--strict: {count} endpoint(s) not complete")))
        }
        _ => Ok(()),
    }
}

pub(super) fn rules(flags: &Run, setup: &Setup) -> Result<RuleSet, Exit> {
    let Setup { config, locator, .. } = setup;
    let mut rules = RuleSet::default();
    for name in &flags.rules {
        rules.add(name, locator)?;
    }
    for (phase, file) in Phase::ALL.into_iter().zip([&flags.pre, &flags.manifest, &flags.post]) {
        file.iter()
            .filter(|file| !file.is_empty())
            .for_each(|file| rules.add_root(phase, Locator::iri_of_name(file)));
    }
    if rules.is_empty() {
        for name in &config.rules {
            (rules.add(&setup.iri(name), locator).or_else(|_| rules.add(name, locator)))
                .map_err(|error| setup.wrong(format!("the key `rules` is wrong: {error}")))?;
        }
        for (phase, file) in
            Phase::ALL.into_iter().zip([&config.pre, &config.manifest, &config.post])
        {
            file.iter().for_each(|file| rules.add_root(phase, setup.iri(file)));
        }
    }
    Ok(rules.or_default(locator)?)
}

fn whereabouts(flags: &Run, setup: &Setup, rules: &RuleSet) -> Whereabouts {
    let absolute =
        |path: &Path| std::path::absolute(Path::new(".").join(path)).unwrap_or(path.into());
    Whereabouts {
        post: rules.roots(Phase::Post).to_vec(),
        config: Some(absolute(&setup.config.file)).filter(|file| file.is_file()),
        root: absolute(setup.locator.root()),
        map: flags
            .places
            .map
            .iter()
            .map(|(prefix, copy)| (prefix.clone(), absolute(copy)))
            .collect(),
    }
}

/// Shards that share a config get outputs of their own.
fn output(flags: &Run, setup: &Setup) -> PathBuf {
    let usual =
        setup.output_path(setup.config.output_file.as_deref().unwrap_or("/output/index.trig"));
    match (&flags.output, flags.shard) {
        (Some(path), _) => setup.flag_output(path),
        (None, Some(Shard { index, count })) => {
            usual.with_extension(format!("shard-{index}-of-{count}.trig"))
        }
        (None, None) => usual,
    }
}

fn job(flags: &Run, setup: &Setup, rules: RuleSet) -> Result<Job, Exit> {
    let config = &setup.config;
    let in_config = |name: &String| setup.iri(name);
    let output = output(flags, setup);
    let extension = output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if output.as_os_str() == "-" {
        return Err(Exit::Usage(
            "-o takes a file, since the summary and the run's state go beside it".into(),
        ));
    } else if COMPRESSION_EXTENSIONS.contains(&&*extension)
        || syntax_named(&extension)
            .is_some_and(|own| !["trig", "ttl"].contains(&own.file_extension()))
    {
        tracing::warn!(
            "{} will be plain TriG, whatever its name; `quadrat dump` converts it",
            output.display()
        );
    }
    let written = |name: &Option<String>| name.as_ref().map(|name| setup.output_path(name));
    let (usual, output_folder) = (Budget::default(), output.parent().map(PathBuf::from));
    Ok(Job {
        endpoints: match (&flags.catalog, &config.catalog) {
            _ if !flags.endpoint.is_empty() => Endpoints::List(flags.endpoint.clone()),
            (Some(catalog), _) => Endpoints::Catalog(Locator::iri_of_name(catalog)),
            (None, Some(catalog)) => Endpoints::Catalog(in_config(catalog)),
            _ if !config.endpoints.is_empty() => {
                Endpoints::List(config.endpoints.iter().map(in_config).collect())
            }
            _ => Endpoints::Catalog(DEMO_CATALOG.into()),
        },
        shard: flags.shard.map(|shard| (shard, whereabouts(flags, setup, &rules))),
        rules,
        output,
        now: flags.now,
        mode: match (flags.resume, flags.replay) {
            (true, _) => JournalMode::Resume,
            (_, true) => JournalMode::Replay,
            _ => JournalMode::Fresh,
        },
        http: setup.http(&flags.limits),
        sources: SourceSettings { output_folder, ..setup.sources(flags.endpoint_budget) },
        budget: Budget {
            time: config.local_timeout.map_or(usual.time, Positive::seconds),
            rows: config.local_max_rows.map_or(usual.rows, NonZeroUsize::get),
            bytes: config.local_max_memory.map_or(usual.bytes, Positive::mebibytes),
        },
        batch_size: config.batch_size.map(NonZeroUsize::get),
        options: Options {
            keeps_traces: config.query_log.unwrap_or(true),
            infers: flags.inference || config.inference,
            has_unlimited_chains: config.unlimited_chains,
            skips_offline: flags.skip_offline || config.skip_offline,
        },
        keeps_store: flags.outputs.keep_store || config.keep_store,
        bin_size: usize::try_from(config.catalog_bin_size).ok().filter(|&size| size > 0),
        resilience: config.resilience,
        manifest_json: [None, written(&config.manifest_json), written(&config.post_manifest_json)],
        locator: setup.locator.clone(),
    })
}
