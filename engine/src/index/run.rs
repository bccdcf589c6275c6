//! Carries out `quadrat run`: reads the rules and the catalog, runs the three phases, and writes
//! the output. The pre rules run once, the main rules on each entry of the catalog, and the post
//! rules once on the result.

use super::active_run::ActiveRun;
use super::content::Index;
use super::error::RunError;
use super::indexer::{Indexer, IndexerOptions, Progress};
use super::inputs::{read_entries, read_rules};
use super::job::Job;
use super::summary::{EndpointSummary, Summary};
use super::trace;
use crate::catalog::Entry;
use crate::http::Client;
use crate::manifest::Phase;
use crate::rdf::Quads;
use crate::rdf::write::IndexedQuads;
use crate::source::{Journal, JournalMode, Sources};
use crate::store::Store;
use crate::system::md5_hex;
use itertools::Itertools;
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Runs `job`, writes its index and summary, and returns both. Needs tokio's multi-threaded
/// runtime.
pub async fn run(
    job: &Job,
    progress: Arc<dyn Progress>,
) -> Result<(Arc<Store>, Summary), RunError> {
    let active = ActiveRun::open(job)?;
    let mut index = Index { is_shard: job.shard.is_some(), ..Index::default() };
    let plans = read_rules(job, &active.sources, &mut index).await?;
    let mut entries = read_entries(job, &active.sources, &mut index).await?;
    let mut metadata = job.shard_metadata(&plans, &entries);
    if let Some(metadata) = &metadata {
        entries = metadata.positions.iter().map(|&position| entries[position].clone()).collect();
    }
    let (indexer, started) = active.begin(plans, job.now, progress.clone())?;
    let phases = run_phases(job, &indexer, &entries, &mut index, &*progress);
    let removed = active.unless_journal_fails(phases).await?;
    if let Some(metadata) = &mut metadata {
        metadata.positions = index.endpoints.iter().map(|summary| summary.position).collect();
        if metadata.shard.index > 0 {
            let removed: Quads = removed.into_iter().flat_map(Quads::into_quads).collect();
            metadata.removed = Store::from(removed).to_labelled_trig();
        }
    }
    active.finish(index, started, metadata)
}

/// Runs the one `rule` of `job`, after the phases before that rule's, and writes no file. Returns
/// the quads that the rule and those that it requires wrote, and the entries' summaries.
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
    let entries = read_entries(job, &sources, &mut index).await?;

    let matches = Phase::ALL.map(|phase| (phase, plans[phase as usize].find_assets(rule)));
    let names = matches
        .iter()
        .flat_map(|(phase, ids)| ids.iter().map(|&id| &plans[*phase as usize].assets[id].iri))
        .unique()
        .collect_vec();
    let Some((rule_phase, ids)) =
        matches.iter().find(|(_, ids)| !ids.is_empty()).filter(|_| names.len() == 1)
    else {
        return Err(RunError::Setup(match names.is_empty() {
            true => format!("no rule is called {rule}; `quadrat rules explain` lists them"),
            false => format!("several rules are called {rule}: {}", names.iter().join(", ")),
        }));
    };
    Arc::get_mut(&mut plans[*rule_phase as usize])
        .expect("nothing else has the plan yet")
        .narrow(ids);

    let options = IndexerOptions { keeps_traces: false, ..job.options };
    let indexer = Indexer::new(plans, job.context(&sources, trace::now()), options, Arc::new(()));
    for phase in Phase::ALL.into_iter().take(*rule_phase as usize + 1) {
        let base = index.new_layer();
        if phase == Phase::Main {
            // The main phase makes a new store, so its writes are told apart by starting without others.
            if *rule_phase == Phase::Main {
                index.store = Arc::default();
            }
            indexer.run_main(&entries, &base, &mut index).await?;
        } else {
            indexer.run_pre_or_post(phase, &mut index).await;
        }
    }
    let written = match rule_phase {
        Phase::Main => Arc::unwrap_or_clone(index.store),
        _ => index.store.changes().0.into(),
    };
    Ok((written, index.endpoints))
}

/// Runs the phases in order, with any snapshots that the job asks for. A shard skips the post
/// phase. Returns the quads of the pre rules that the main rules deleted.
async fn run_phases(
    job: &Job,
    indexer: &Arc<Indexer>,
    entries: &[Entry],
    index: &mut Index,
    progress: &dyn Progress,
) -> Result<Vec<Quads>, RunError> {
    let snapshot_folder = job.locator.path(Path::new("/output/tmp"));
    indexer.run_pre_or_post(Phase::Pre, index).await;
    if job.writes_phase_snapshots {
        index.write_snapshot(&snapshot_folder.join("pre/indeg.trig"))?;
    }
    progress.phase(Phase::Main, entries.len());
    let base = index.store.clone();
    // Every shard runs the pre rules, but only shard 0 writes their output and traces.
    if job.shard.as_ref().is_some_and(|(shard, _)| shard.index > 0) {
        index.store = Arc::default();
        index.traces.clear();
    }
    let mut removed = Vec::new();
    for bin in entries.chunks(job.entries_per_snapshot.unwrap_or(usize::MAX)) {
        removed.extend(indexer.run_main(bin, &base, index).await?);
        if job.entries_per_snapshot.is_some() {
            let bin_hash = md5_hex(&bin.iter().map(|entry| entry.iri.as_str()).join(","));
            index.write_snapshot(&snapshot_folder.join(format!("main/indegx_{bin_hash}.trig")))?;
        }
    }
    if job.writes_phase_snapshots {
        index.write_snapshot(&snapshot_folder.join("main/indeg.trig"))?;
    }
    if job.shard.is_none() {
        indexer.run_pre_or_post(Phase::Post, index).await;
    }
    Ok(removed)
}
