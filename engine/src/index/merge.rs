//! Joins the outputs of a run's shards, and runs the post rules on the whole.

use super::error::RunError;
use super::indexer::{Index, Progress};
use super::job::{Job, read_rules};
use super::running::Running;
use super::shard::{Stamp, fingerprint_of_plan};
use super::summary::Summary;
use super::trace::LOGS;
use crate::manifest::Phase;
use crate::rdf::Quads;
use crate::rdf::read::{Document, Reader};
use crate::store::Store;
use crate::system::{change, compute};
use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use oxigraph::io::RdfFormat;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Shards that started further apart than this may be of different days' runs.
const SAME_DAY: SignedDuration = SignedDuration::from_hours(12);

struct Output {
    path: PathBuf,
    summary: Summary,
    stamp: Stamp,
}

/// The outputs of all the shards of one run, in order.
pub struct Shards(Vec<Output>);

fn wrong<T>(message: String) -> Result<T, RunError> {
    Err(RunError::Setup(message))
}

impl Output {
    fn open(path: &Path) -> Result<Self, RunError> {
        let beside = Summary::path_beside(path);
        let (name, summary_name) = (path.display(), beside.display());
        if !path.exists() {
            return wrong(format!("there is no file {name}"));
        } else if !path.is_file() || path.extension().is_some_and(|end| end == "json") {
            return wrong(format!("{name} is not the TriG file of a shard"));
        }
        let text = std::fs::read_to_string(&beside).or_else(|error| {
            wrong(format!("cannot read {summary_name}, which has to lie beside {name}: {error}"))
        })?;
        let mut summary =
            Summary::parse(summary_name, &text).or_else(|error| wrong(error.to_string()))?;
        match summary.shard.take() {
            Some(stamp) => Ok(Self { path: path.into(), summary, stamp }),
            None => wrong(format!("{name} is the output of a whole run, and not of `run --shard`")),
        }
    }

    /// How it differs from `first`, if it is of another run.
    fn difference(&self, first: &Self) -> Option<&'static str> {
        let (own, other) = (&self.stamp.terms, &first.stamp.terms);
        let differences = [
            (self.stamp.shard.count != first.stamp.shard.count, "another number of shards"),
            (own.catalog != other.catalog, "another catalog"),
            (own.rules != other.rules, "other rules"),
            (own.version != other.version, "another version of quadrat"),
            (own.now != other.now, "another --now"),
            (own != other, "another `inference` or `queryLog`"),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, how)| how)
    }
}

/// Blank nodes keep their labels, which are the same in all shards.
fn parse(input: impl Read, path: &Path) -> Result<Quads, RunError> {
    let reader = Reader { syntax: Some(RdfFormat::TriG), ..Reader::new("") };
    let document = Document::collect(None, |sink, tally| reader.read(input, sink, tally));
    document.whole().or_else(|fault| wrong(format!("{} is damaged: {fault}", path.display())))
}

/// A shard's index, and its traces.
fn read(path: &Path, expected: usize) -> Result<(Quads, Quads), RunError> {
    let file = File::open(path)
        .or_else(|error| wrong(format!("cannot read {}: {error}", path.display())))?;
    let mut quads = parse(file, path)?;
    let traces = quads.take_graph(&LOGS.into());
    // A run whose rules read the traces counts them too.
    if ![quads.len(), quads.len() + traces.len()].contains(&expected) {
        let (name, count) = (path.display(), quads.len());
        return wrong(format!(
            "{name} has {count} quads, and its summary says {expected}; run that shard again"
        ));
    }
    Ok((quads, traces))
}

impl Shards {
    /// Fails unless `paths` are each shard of one run, once.
    pub fn open(paths: &[PathBuf]) -> Result<Self, RunError> {
        let mut outputs: Vec<_> = paths.iter().map(|path| Output::open(path)).try_collect()?;
        outputs.sort_by_key(|output| output.stamp.shard.index);
        let Some(first) = outputs.first() else { return wrong("no shard was given".into()) };
        for (before, output) in outputs.iter().tuple_windows() {
            let (name, other, shard) =
                (output.path.display(), before.path.display(), output.stamp.shard);
            if let Some(how) = output.difference(before) {
                return wrong(format!(
                    "the shards do not match: {name} was run with {how} than {other}"
                ));
            }
            if shard == before.stamp.shard {
                return wrong(format!("shard {shard} is repeated: {other} and {name}"));
            }
        }
        let count = first.stamp.shard.count;
        let is_there = |index: &usize| {
            outputs.binary_search_by_key(index, |own| own.stamp.shard.index).is_ok()
        };
        let missing = (0..count).filter(|index| !is_there(index)).collect_vec();
        if !missing.is_empty() {
            let named = missing.iter().take(20).map(|index| format!("{index}/{count}")).join(", ");
            return wrong(format!("{} of the {count} shards are missing: {named}", missing.len()));
        }
        Ok(Self(outputs))
    }

    /// That of shard 0.
    pub fn stamp(&self) -> &Stamp {
        &self.0[0].stamp
    }

    /// When the first of them started.
    fn started(&self) -> Option<Timestamp> {
        let starts =
            self.0.iter().filter_map(|output| output.summary.started.parse::<Timestamp>().ok());
        let (first, last) = starts.minmax().into_option()?;
        if last.duration_since(first) > SAME_DAY {
            tracing::warn!("the shards started from {first} to {last}; is one of an earlier run?");
        }
        Some(first)
    }

    async fn add_to(self, index: &mut Index, reads_traces: bool) -> Result<(), RunError> {
        let (mut endpoints, mut removed) = (Vec::new(), Vec::new());
        let readings = stream::iter(self.0).map(async |output| {
            let (path, expected) = (output.path.clone(), output.summary.quads);
            (compute(move || read(&path, expected)).await, output)
        });
        let mut readings = readings.buffered(2);
        while let Some((reading, Output { path, summary, stamp })) = readings.next().await {
            let (quads, traces) = reading?;
            change(&mut index.store, |store| Arc::make_mut(store).insert(quads)).await;
            match reads_traces {
                true => Arc::make_mut(&mut index.store).insert(traces),
                false => index.shards_traces.push(Arc::new(traces.into())),
            }
            removed.push(parse(stamp.removed.as_bytes(), &path)?);
            endpoints.extend(stamp.positions.into_iter().zip(summary.endpoints));
            index.skipped.extend(summary.skipped);
            index.has_partial_catalog |= summary.partial_catalog;
            for problem in summary.problems {
                if !index.problems().any(|known| known.message == problem.message) {
                    index.problems.insert(problem.message.clone(), problem);
                }
            }
        }
        removed.iter().for_each(|quads| Arc::make_mut(&mut index.store).remove(quads, false));
        index.skipped = index.skipped.drain(..).unique().collect();
        endpoints.sort_by_key(|(position, _)| *position);
        index.endpoints = endpoints.into_iter().map(|(_, endpoint)| endpoint).collect();
        Ok(())
    }
}

/// Like [`run`](super::run), with `shards` in place of the pre and the main phase.
pub async fn merge(
    job: &Job,
    shards: Shards,
    progress: Arc<dyn Progress>,
) -> Result<(Arc<Store>, Summary), RunError> {
    let same = |path: &Path| std::path::absolute(Summary::path_beside(path)).ok();
    if shards.0.iter().any(|output| same(&output.path) == same(&job.output)) {
        return wrong(format!(
            "the output {} is one of the shards; write it elsewhere",
            job.output.display()
        ));
    }
    let running = Running::open(job)?;
    let mut index = Index::default();
    let plans = read_rules(job, &running.sources, &mut index).await?;
    if fingerprint_of_plan(&plans[Phase::Post as usize])
        != shards.stamp().terms.rules[Phase::Post as usize]
    {
        return wrong(
            "the post rules are not those that the shards had; name those with --rules or --post"
                .into(),
        );
    }
    let (indexer, started) = running.begin(plans, shards.started(), progress)?;
    shards.add_to(&mut index, indexer.reads_traces()).await?;
    running.watch(indexer.run_once(Phase::Post, &mut index).map(Ok)).await?;
    running.finish(index, started, None)
}
