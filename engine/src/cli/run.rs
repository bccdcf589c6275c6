//! `quadrat run`: from flags and config to a job. Flags win.

use super::arguments::Run;
use super::config::Positive;
use super::settings::{Setup, flag_iri};
use super::{Exit, diagnostics, report, terminal};
use crate::digest::Digest;
use crate::index::{self, Endpoints, Job, Options, RunError, Verdict};
use crate::manifest::{Phase, RuleSet};
use crate::source::JournalMode;
use crate::store::Budget;
use std::num::NonZeroUsize;
use std::sync::Arc;

const DEMO_CATALOG: &str = "file:///catalog/demo/catalog.ttl";
const DEFAULT_RULES: &str = "index";

pub(super) async fn run(flags: Run) -> Result<(), Exit> {
    let setup = Setup::new(flags.config.as_deref(), &flags.places)?;
    let job = job(&flags, &setup)?;
    if let Some(file) = &setup.config.log_file {
        terminal::log_to(&setup.output_path(file))?;
    }
    setup.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let exit = |error| match error {
        RunError::Rules(ref fatal) => {
            fatal.iter().for_each(diagnostics::show);
            Exit::Wrong(error.to_string())
        }
        RunError::Hosts(error) => setup.wrong(error),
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
    let (store, summary) = index::run(&job, Arc::new(terminal::Bar)).await.map_err(exit)?;
    terminal::show_summary(&summary, &job.output);
    if flags.report || setup.config.report {
        let (digest, folder) =
            (Digest::new(&store, Some(&summary)), job.output.with_extension("report"));
        report::write(report::DEFAULT_TITLE, &digest, &Default::default(), &folder)?;
    }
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

fn rules(flags: &Run, setup: &Setup) -> Result<RuleSet, String> {
    let Setup { config, locator, .. } = setup;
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
            (rules.add(&setup.iri(name), locator).or_else(|_| rules.add(name, locator))).map_err(
                |error| format!("{}: the key `rules` is wrong: {error}", config.file.display()),
            )?;
        }
        for (phase, file) in
            Phase::ALL.into_iter().zip([&config.pre, &config.manifest, &config.post])
        {
            file.iter().for_each(|file| rules.add_root(phase, setup.iri(file)));
        }
    }
    if rules.is_empty() {
        rules.add(&format!("file:///rules/{DEFAULT_RULES}"), locator)?;
    }
    Ok(rules)
}

fn job(flags: &Run, setup: &Setup) -> Result<Job, Exit> {
    let config = &setup.config;
    let in_config = |name: &String| setup.iri(name);
    let written = |name: &Option<String>| name.as_ref().map(|name| setup.output_path(name));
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
        rules: rules(flags, setup).map_err(Exit::Wrong)?,
        output: match &flags.output {
            Some(path) => setup.flag_output(path),
            None => {
                setup.output_path(config.output_file.as_deref().unwrap_or("/output/index.trig"))
            }
        },
        mode: match (flags.resume, flags.replay) {
            (true, _) => JournalMode::Resume,
            (_, true) => JournalMode::Replay,
            _ => JournalMode::Fresh,
        },
        http: setup.http(&flags.limits),
        sources: setup.sources(flags.endpoint_budget),
        budget: Budget {
            time: config.local_timeout.map_or(usual.time, Positive::seconds),
            rows: config.local_max_rows.map_or(usual.rows, NonZeroUsize::get),
            bytes: config.local_max_memory.map_or(usual.bytes, Positive::mebibytes),
        },
        batch_size: config.batch_size.map(NonZeroUsize::get),
        options: Options {
            keeps_traces: config.query_log.unwrap_or(true),
            infers: flags.inference || config.inference,
            skips_offline: flags.skip_offline || config.skip_offline,
        },
        keeps_store: flags.keep_store || config.keep_store,
        bin_size: usize::try_from(config.catalog_bin_size).ok().filter(|&size| size > 0),
        resilience: config.resilience,
        manifest_json: [None, written(&config.manifest_json), written(&config.post_manifest_json)],
        locator: setup.locator.clone(),
    })
}
