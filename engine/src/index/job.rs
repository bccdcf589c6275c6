//! A whole run, from its settings to its files.

use super::error::RunError;
use super::indexer::{Index, Indexer, Options, Progress};
use super::running::Running;
use super::shard::{Shard, Stamp, Terms, Whereabouts, fingerprint_of_entries, fingerprint_of_plan};
use super::summary::{EndpointSummary, Problem, Summary};
use crate::catalog::{Catalog, Entry};
use crate::federation::{Context, FaultKind, INDEX_ENDPOINT};
use crate::http::{self, Client};
use crate::manifest::{Phase, Plan, RuleSet, Severity};
use crate::query::Budget;
use crate::rdf::write::IndexedQuads;
use crate::source::{FailureKind, Journal, JournalMode, Locator, SourceSettings, Sources};
use crate::store::Store;
use crate::system::md5_hex;
use itertools::Itertools;
use jiff::Timestamp;
use oxsdatatypes::DateTime;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    /// The run's start, as rules and the summary see it, in place of the present.
    pub now: Option<Timestamp>,
    /// Index only this part of the catalog, and leave the post phase to `merge`.
    pub shard: Option<(Shard, Whereabouts)>,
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

/// Runs `job`, and writes and gives its index and summary.
/// It needs tokio's multi-threaded runtime.
pub async fn run(
    job: &Job,
    progress: Arc<dyn Progress>,
) -> Result<(Arc<Store>, Summary), RunError> {
    let running = Running::open(job)?;
    let mut index = Index { is_shard: job.shard.is_some(), ..Index::default() };
    let plans = read_rules(job, &running.sources, &mut index).await?;
    let mut entries = read_endpoints(job, &running.sources, &mut index).await?;
    let mut stamp = job.stamp(&plans, &entries);
    if let Some(stamp) = &stamp {
        entries = stamp.positions.iter().map(|&i| entries[i].clone()).collect();
    }
    let (indexer, started) = running.begin(plans, job.now, progress.clone())?;
    running.watch(phases(job, &indexer, &entries, &mut index, &*progress)).await?;
    if let Some(stamp) = &mut stamp {
        stamp.positions = index.endpoints.iter().map(|summary| summary.position).collect();
    }
    if let Some(stamp) = stamp.as_mut().filter(|stamp| stamp.shard.index > 0) {
        let (added, removed) = index.store.changes();
        (index.store, stamp.removed) =
            (Arc::new(added.into()), Store::from(removed).to_labelled_trig());
        index.traces.retain(|traces| traces.endpoint.as_str() != INDEX_ENDPOINT);
    }
    running.finish(index, started, stamp)
}

impl Job {
    fn stamp(&self, plans: &[Arc<Plan>; 3], entries: &[Entry]) -> Option<Stamp> {
        let (shard, whereabouts) = self.shard.clone()?;
        let terms = Terms {
            version: env!("CARGO_PKG_VERSION").into(),
            catalog: fingerprint_of_entries(entries),
            rules: plans.each_ref().map(|plan| fingerprint_of_plan(plan)),
            now: self.now.map(|now| now.to_string()),
            inference: self.options.infers,
            query_log: self.options.keeps_traces,
        };
        Some(Stamp {
            shard,
            terms,
            whereabouts,
            positions: shard.positions(entries),
            removed: String::new(),
        })
    }

    pub(super) fn context(&self, sources: &Arc<Sources>, started: DateTime) -> Context {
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
    if job.shard.is_none() {
        indexer.run_once(Phase::Post, index).await;
    }
    Ok(())
}

/// The plans of the three phases. Every fault in them is reported before any query is sent.
pub(super) async fn read_rules(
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
            Severity::Error => FaultKind::BrokenRule,
            Severity::Missing => FailureKind::File.into(),
            _ => continue,
        };
        let message = diagnostic.to_string();
        index.problems.insert(message.clone(), Problem::new(&diagnostic.rule, kind, &message));
    }
    if fatal.is_empty() { Ok(plans) } else { Err(RunError::Rules(fatal)) }
}

async fn read_endpoints(
    job: &Job,
    sources: &Sources,
    index: &mut Index,
) -> Result<Vec<Entry>, RunError> {
    let catalog = match &job.endpoints {
        Endpoints::List(list) => Catalog::of_sources(list, sources)?,
        Endpoints::Catalog(iri) => {
            Catalog::read(iri, sources).await.map_err(|failure| match failure.is_bad_file() {
                true => RunError::Setup(failure.message),
                false => RunError::Catalog(failure),
            })?
        }
    };
    for warning in &catalog.warnings {
        tracing::warn!("{warning}");
        index
            .problems
            .insert(warning.clone(), Problem::new(&catalog.iri, FailureKind::File, warning));
    }
    catalog.require_datasets()?;
    let output = Locator::iri_of_path(&job.output);
    let folder = output.rsplit_once('/').map_or("", |(folder, _)| folder);
    let holds_output = |input: &str| [&*output, folder].contains(&input.trim_end_matches('/'));
    let addresses = || catalog.entries.iter().flat_map(Entry::addresses);
    if holds_output(&catalog.iri) || addresses().any(|address| holds_output(&address.url)) {
        return Err(RunError::Setup(format!(
            "the output {} is also an input; write it elsewhere",
            job.output.display()
        )));
    }
    (index.has_partial_catalog, index.skipped) = (catalog.is_partial(), catalog.skipped);
    Ok(catalog.entries)
}
