//! A whole run, from its settings to its files.

use super::output::json_draft;
use super::state::RunFolder;
use super::summary::seconds_since;
use super::{EndpointSummary, Index, Indexer, Options, Problem, Progress, Summary};
use crate::catalog::{Catalog, Entry};
use crate::federation::Context;
use crate::http::{self, Client, Failure, Kind};
use crate::manifest::{Diagnostic, Phase, Plan, RuleSet, Severity};
use crate::source::{Journal, JournalMode, Locator, SourceSettings, Sources};
use crate::store::terms::md5_hex;
use crate::store::{Budget, Store, disk};
use itertools::Itertools;
use oxsdatatypes::DateTime;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// What to index.
#[derive(Clone, Debug)]
pub enum Endpoints {
    /// A catalog's IRI.
    Catalog(String),
    /// URLs and paths.
    List(Vec<String>),
}

/// The settings of a run.
#[derive(Clone, Debug)]
pub struct Job {
    pub endpoints: Endpoints,
    pub rules: RuleSet,
    pub output: PathBuf,
    pub locator: Locator,
    pub mode: JournalMode,
    pub http: http::Settings,
    pub sources: SourceSettings,
    /// For each local evaluation.
    pub budget: Budget,
    pub batch_size: Option<usize>,
    pub options: Options,
    /// Also write the index to an Oxigraph store, `X.run/store`.
    pub keeps_store: bool,
    /// Index this many endpoints at a time, with a snapshot after each lot.
    pub bin_size: Option<usize>,
    /// Write snapshots after the pre and the main phase.
    pub resilience: bool,
    /// Where to write the rules of each phase as JSON.
    pub manifest_json: [Option<PathBuf>; 3],
}

/// Why a run was not done.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The settings are wrong.
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Hosts(#[from] http::SettingsError),
    #[error("the rules cannot run")]
    Rules(Vec<Diagnostic>),
    #[error("cannot fetch the catalog: {0}")]
    Catalog(Failure),
    #[error("another run is writing {0}")]
    InUse(PathBuf),
    #[error(
        "{0} is damaged, or from a later version of quadrat; run without --resume and --replay to start again"
    )]
    State(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

impl RunError {
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Write(path.into(), error)
    }
}

/// Runs `job`, and writes and gives its index and summary.
/// It needs tokio's multi-threaded runtime.
pub async fn run(
    job: &Job,
    progress: Arc<dyn Progress>,
) -> Result<(Arc<Store>, Summary), RunError> {
    let clock = Instant::now();
    if job.keeps_store && !disk::AVAILABLE {
        return Err(RunError::Setup(disk::UNAVAILABLE.into()));
    }
    if job.output.exists() && !job.output.is_file()
        || job.output.extension().is_some_and(|e| e == "run")
    {
        return Err(RunError::Setup(format!(
            "the output {} has to be a file, such as index.trig",
            job.output.display()
        )));
    }
    let client = Client::new(job.http.clone())?;
    let folder = RunFolder::open(&job.output, job.mode)?;
    let sources = Sources::new(client, folder.journal()?, job.locator.clone(), job.sources.clone());

    let mut index = Index::default();
    let plans = read_rules(job, &sources, &mut index).await?;
    let entries = read_endpoints(job, &sources, &mut index).await?;
    let started = folder.begin(&plans)?;
    for (plan, path) in plans.iter().zip(&job.manifest_json) {
        if let Some(path) = path {
            json_draft(path, &plan.to_json())?.publish().map_err(RunError::writing(path))?;
        }
    }
    let context = job.context(&sources, started);
    let indexer = Indexer::new(plans, context, job.options, progress.clone());
    let journal_error =
        |error: &str| RunError::Write(folder.path.join("journal"), io::Error::other(error));
    tokio::select! {
        done = phases(job, &indexer, &entries, &mut index, &*progress) => done?,
        error = sources.journal.write_error() => return Err(journal_error(error)),
    }
    if let Some(error) = sources.journal.failed_to_write() {
        return Err(journal_error(error));
    }
    if job.keeps_store {
        index.save_store(&folder.path.join("store"))?;
    }
    let summary = index.publish(&job.output, || Summary {
        format: Summary::FORMAT,
        started: started.to_string(),
        seconds: seconds_since(clock),
        quads: index.store.len(),
        endpoints: index.endpoints.clone(),
        problems: index.problems().cloned().collect(),
    })?;
    Ok((index.store, summary))
}

impl Job {
    fn context(&self, sources: &Arc<Sources>, started: DateTime) -> Context {
        Context {
            batch_size: self.batch_size,
            ..Context::new(sources.clone(), started, self.budget)
        }
    }
}

/// Runs the one `rule` of `job`, after the phases before its own, and writes no file.
/// Gives what the rule and those that it requires wrote.
pub async fn run_only(job: &Job, rule: &str) -> Result<(Store, Vec<EndpointSummary>), RunError> {
    let journal = Journal::temporary(JournalMode::Fresh)
        .map_err(io::Error::other)
        .map_err(RunError::writing(&std::env::temp_dir()))?;
    let sources = Sources::new(
        Client::new(job.http.clone())?,
        journal,
        job.locator.clone(),
        job.sources.clone(),
    );
    let mut index = Index::default();
    let mut plans = read_rules(job, &sources, &mut index).await?;
    let entries = read_endpoints(job, &sources, &mut index).await?;

    let found = Phase::ALL.map(|phase| (phase, plans[phase as usize].find(rule)));
    let names = found
        .iter()
        .flat_map(|(phase, ids)| ids.iter().map(|&id| &plans[*phase as usize].assets[id].iri))
        .unique()
        .collect_vec();
    let Some((own, ids)) =
        found.iter().find(|(_, ids)| !ids.is_empty()).filter(|_| names.len() == 1)
    else {
        return Err(RunError::Setup(match names.is_empty() {
            true => format!("no rule is called {rule}; `quadrat rules explain` lists them"),
            false => format!("several rules are called {rule}: {}", names.iter().join(", ")),
        }));
    };
    Arc::get_mut(&mut plans[*own as usize]).expect("nothing else has the plan yet").narrow(ids);

    let options = Options { keeps_traces: false, ..job.options };
    let indexer =
        Indexer::new(plans, job.context(&sources, super::trace::now()), options, Arc::new(()));
    for phase in Phase::ALL.into_iter().take(*own as usize + 1) {
        let base = index.new_layer();
        match phase {
            Phase::Main => indexer.run_main(&entries, &base, &mut index).await,
            _ => indexer.run_once(phase, &mut index).await,
        }
    }
    Ok((index.store.changes().0.into(), index.endpoints))
}

async fn phases(
    job: &Job,
    indexer: &Arc<Indexer>,
    entries: &[Entry],
    index: &mut Index,
    progress: &dyn Progress,
) -> Result<(), RunError> {
    let snapshots = job.locator.path(Path::new("/output/tmp"));
    indexer.run_once(Phase::Pre, index).await;
    if job.resilience {
        index.snapshot(&snapshots.join("pre/indeg.trig"))?;
    }
    progress.phase(Phase::Main, entries.len());
    let base = index.new_layer();
    for bin in entries.chunks(job.bin_size.unwrap_or(usize::MAX)) {
        indexer.run_main(bin, &base, index).await;
        if job.bin_size.is_some() {
            let digest = md5_hex(&bin.iter().map(|entry| entry.iri.as_str()).join(","));
            index.snapshot(&snapshots.join(format!("main/indegx_{digest}.trig")))?;
        }
    }
    if job.resilience {
        index.snapshot(&snapshots.join("main/indeg.trig"))?;
    }
    indexer.run_once(Phase::Post, index).await;
    Ok(())
}

/// The plans of the three phases. Every fault in them is reported before any query is sent.
async fn read_rules(
    job: &Job,
    sources: &Sources,
    index: &mut Index,
) -> Result<[Arc<Plan>; 3], RunError> {
    let plans = job.rules.load(sources).await;
    let diagnostics = plans.iter().flat_map(|plan| &plan.diagnostics).unique_by(|d| d.to_string());
    let (fatal, others): (Vec<_>, Vec<_>) =
        diagnostics.cloned().partition(|d| d.severity == Severity::Fatal);
    for diagnostic in others {
        tracing::warn!("{diagnostic}");
        let kind = match diagnostic.severity {
            Severity::Error => Kind::BrokenRule,
            Severity::Missing => Kind::File,
            _ => continue,
        };
        let message = diagnostic.to_string();
        index
            .problems
            .insert(message.clone(), Problem::new(&diagnostic.rule, Failure::new(kind, message)));
    }
    if fatal.is_empty() { Ok(plans) } else { Err(RunError::Rules(fatal)) }
}

async fn read_endpoints(
    job: &Job,
    sources: &Sources,
    index: &mut Index,
) -> Result<Vec<Entry>, RunError> {
    let mut catalog = Catalog::default();
    match &job.endpoints {
        Endpoints::List(list) => {
            (list.iter().try_for_each(|source| catalog.add_source(source, sources)))
                .map_err(RunError::Setup)?
        }
        Endpoints::Catalog(iri) => {
            catalog = Catalog::read(iri, sources).await.map_err(|failure| match failure.kind {
                Kind::File | Kind::Html => RunError::Setup(failure.message),
                _ => RunError::Catalog(failure),
            })?;
            for warning in std::mem::take(&mut catalog.warnings) {
                tracing::warn!("{warning}");
                index.problems.insert(
                    warning.clone(),
                    Problem::new(&catalog.iri, Failure::new(Kind::File, warning)),
                );
            }
        }
    }
    catalog.require_entries().map_err(RunError::Setup)?;
    let output = Locator::iri_of_path(&job.output);
    let folder = output.rsplit_once('/').map_or("", |(folder, _)| folder);
    if catalog.iri == output
        || catalog
            .entries()
            .any(|entry| [&output[..], folder].contains(&entry.address.trim_end_matches('/')))
    {
        return Err(RunError::Setup(format!(
            "the output {} is also an input; write it elsewhere",
            job.output.display()
        )));
    }
    Ok(catalog.entries().cloned().collect())
}
