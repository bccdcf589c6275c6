//! Carries out `quadrat merge`: checks that the given files are the outputs of all the *shards* of
//! one run, each of which indexed a part of the catalog, joins them, and runs the post rules on the
//! result.

use super::active_run::ActiveRun;
use super::content::Index;
use super::error::RunError;
use super::indexer::Progress;
use super::inputs::read_rules;
use super::job::Job;
use super::shard::{ShardMetadata, fingerprint_of_plan};
use super::summary::Summary;
use super::trace::LOGS;
use crate::manifest::Phase;
use crate::rdf::encoding::hash_of;
use crate::rdf::read::{Document, QuadBlock, QuadSink, ReadError, Reader, Tally, Tolerance};
use crate::rdf::{DEFAULT_GRAPH_NAME, IdQuad, Quads, terms_of};
use crate::store::Store;
use crate::store::working::StagedQuads;
use crate::system::Scratch;
use futures::FutureExt;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use oxigraph::io::RdfFormat;
use oxigraph::model::Quad;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Shards that started further apart than this may be of different days' runs.
const MAX_START_SPREAD: SignedDuration = SignedDuration::from_hours(12);

/// The output of one shard: the path of its TriG file, and its summary.
struct ShardOutput {
    path: PathBuf,
    summary: Summary,
    metadata: ShardMetadata,
}

/// The outputs of all the shards of one run, in order.
pub struct Shards(Vec<ShardOutput>);

fn setup_error<T>(message: String) -> Result<T, RunError> {
    Err(RunError::Setup(message))
}

impl ShardOutput {
    /// Reads the summary beside the TriG file `path`. Fails unless it is a shard's.
    fn open(path: &Path) -> Result<Self, RunError> {
        let summary_path = Summary::path_beside(path);
        let (name, summary_name) = (path.display(), summary_path.display());
        if !path.exists() {
            return setup_error(format!("there is no file {name}"));
        } else if !path.is_file() || path.extension().is_some_and(|extension| extension == "json") {
            return setup_error(format!("{name} is not the TriG file of a shard"));
        }
        let text = std::fs::read_to_string(&summary_path).or_else(|error| {
            setup_error(format!(
                "cannot read {summary_name}, which has to lie beside {name}: {error}"
            ))
        })?;
        let mut summary =
            Summary::parse(summary_name, &text).or_else(|error| setup_error(error.to_string()))?;
        match summary.shard.take() {
            Some(metadata) => Ok(Self { path: path.into(), summary, metadata }),
            None => setup_error(format!(
                "{name} is the output of a whole run, and not of `run --shard`"
            )),
        }
    }

    /// Names the first setting in which this shard differs from `first`. `None` if they are of the
    /// same run.
    fn difference(&self, first: &Self) -> Option<&'static str> {
        let (settings, other) = (&self.metadata.settings, &first.metadata.settings);
        let differences = [
            (self.metadata.shard.count != first.metadata.shard.count, "another number of shards"),
            (settings.catalog != other.catalog, "another catalog"),
            (settings.rules != other.rules, "other rules"),
            (settings.version != other.version, "another version of quadrat"),
            (settings.now != other.now, "another --now"),
            (settings != other, "another `inference` or `queryLog`"),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, how)| how)
    }
}

/// Stages the quads of a shard. Blank nodes keep their labels, which are the same in all shards.
struct ShardSink<'a> {
    staged: &'a mut StagedQuads,
    /// The number of quads in the graph of the traces.
    traces: usize,
}

impl QuadSink for ShardSink<'_> {
    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.traces += usize::from(quad.graph_name == LOGS.into());
        self.staged.push(terms_of(&quad, DEFAULT_GRAPH_NAME))
    }

    fn accept_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        let logs = hash_of(LOGS.into());
        let is_trace = |quad: &&IdQuad| block.terms.hashes.get(quad[3] as usize) == Some(&logs);
        self.traces += block.quads.iter().filter(is_trace).count();
        self.staged.push_block(block)
    }
}

impl ShardOutput {
    fn damaged<T>(&self, fault: impl Display) -> Result<T, RunError> {
        setup_error(format!("{} is damaged: {fault}", self.path.display()))
    }

    /// Adds the shard's index to `staged`, and fails unless it has as many quads as its summary
    /// says. Traces that are intact are not parsed, and are left for `index` to copy.
    fn stage(&self, staged: &mut StagedQuads, index: &mut Index) -> Result<(), RunError> {
        let name = self.path.display();
        let open = || {
            let mut file = File::open(&self.path)?;
            let traces = match self.metadata.traces {
                Some(traces) if traces.are_in(&file)? => Some(traces),
                _ => None,
            };
            file.rewind().map(|()| (file, traces))
        };
        let (file, traces) =
            open().or_else(|error| setup_error(format!("cannot read {name}: {error}")))?;
        let input = (&file).take(traces.map_or(u64::MAX, |traces| traces.start));
        let earlier = staged.count();
        let (mut sink, mut tally) = (ShardSink { staged, traces: 0 }, Tally::default());
        match trig_reader().read(input, &mut sink, &mut tally) {
            Err(ReadError::Sink(error)) => return Err(RunError::Scratch(error)),
            Err(error) => return self.damaged(error.to_fault()),
            Ok(()) => {}
        }
        let (count, expected) = (sink.staged.count() - earlier, self.summary.quads);
        // A run whose rules read the traces counts them too.
        if ![count, count - sink.traces].contains(&expected) {
            let count = count - sink.traces;
            return setup_error(format!(
                "{name} has {count} quads, and its summary says {expected}; run that shard again"
            ));
        }
        index.uncounted_quads += count - expected;
        index.shard_traces.extend(traces.map(|traces| (file, traces)));
        Ok(())
    }

    /// The quads of the pre rules that the shard deleted.
    fn removed(&self) -> Result<Quads, RunError> {
        let text = self.metadata.removed.as_bytes();
        let document = Document::collect(None, |sink, tally| trig_reader().read(text, sink, tally));
        document.into_complete_quads().or_else(|fault| self.damaged(fault))
    }
}

fn trig_reader() -> Reader {
    Reader { syntax: Some(RdfFormat::TriG), tolerance: Tolerance::Strict, ..Reader::new("") }
}

impl Shards {
    /// Fails unless `paths` name each shard of one run exactly once.
    pub fn open(paths: &[PathBuf]) -> Result<Self, RunError> {
        let mut outputs: Vec<_> = paths.iter().map(|path| ShardOutput::open(path)).try_collect()?;
        outputs.sort_by_key(|output| output.metadata.shard.index);
        let Some(first) = outputs.first() else { return setup_error("no shard was given".into()) };
        for (previous, output) in outputs.iter().tuple_windows() {
            let (name, other) = (output.path.display(), previous.path.display());
            let shard = output.metadata.shard;
            if let Some(how) = output.difference(previous) {
                return setup_error(format!(
                    "the shards do not match: {name} was run with {how} than {other}"
                ));
            }
            if shard == previous.metadata.shard {
                return setup_error(format!("shard {shard} is repeated: {other} and {name}"));
            }
        }
        let count = first.metadata.shard.count;
        let is_present = |index: &usize| {
            outputs.binary_search_by_key(index, |output| output.metadata.shard.index).is_ok()
        };
        let missing = (0..count).filter(|index| !is_present(index)).collect_vec();
        if !missing.is_empty() {
            let listed = missing.iter().take(20).map(|index| format!("{index}/{count}")).join(", ");
            return setup_error(format!(
                "{} of the {count} shards are missing: {listed}",
                missing.len()
            ));
        }
        Ok(Self(outputs))
    }

    /// The metadata of shard 0.
    pub fn metadata(&self) -> &ShardMetadata {
        &self.0[0].metadata
    }

    /// The earliest start of a shard. Warns if the starts are far apart.
    fn started(&self) -> Option<Timestamp> {
        let starts =
            self.0.iter().filter_map(|output| output.summary.started.parse::<Timestamp>().ok());
        let (first, last) = starts.minmax().into_option()?;
        if last.duration_since(first) > MAX_START_SPREAD {
            tracing::warn!("the shards started from {first} to {last}; is one of an earlier run?");
        }
        Some(first)
    }

    /// Adds the shards' quads, traces and summaries to `index`.
    async fn add_to(self, index: &mut Index, scratch: &Scratch) -> Result<(), RunError> {
        let mut endpoints = Vec::new();
        let mut removed = Vec::new();
        let mut staged = StagedQuads::for_store(scratch);
        for output in self.0 {
            tokio::task::block_in_place(|| output.stage(&mut staged, index))?;
            removed.push(output.removed()?);
            let ShardOutput { summary, metadata, .. } = output;
            endpoints.extend(metadata.positions.into_iter().zip(summary.endpoints));
            index.skipped.extend(summary.skipped);
            index.has_partial_catalog |= summary.partial_catalog;
            for problem in summary.problems {
                if !index.problems().any(|known| known.message == problem.message) {
                    index.problems.insert(problem.message.clone(), problem);
                }
            }
        }
        index.skipped = index.skipped.drain(..).unique().collect();
        endpoints.sort_by_key(|(position, _)| *position);
        index.endpoints = endpoints.into_iter().map(|(_, endpoint)| endpoint).collect();
        index.absorb(staged, removed).await
    }
}

/// Joins `shards`, runs the post rules of `job`, and writes and returns the index and its summary.
pub async fn merge(
    job: &Job,
    shards: Shards,
    progress: Arc<dyn Progress>,
) -> Result<(Arc<Store>, Summary), RunError> {
    let summary_of = |path: &Path| std::path::absolute(Summary::path_beside(path)).ok();
    if shards.0.iter().any(|output| summary_of(&output.path) == summary_of(&job.output)) {
        return setup_error(format!(
            "the output {} is one of the shards; write it elsewhere",
            job.output.display()
        ));
    }
    let active = ActiveRun::open(job)?;
    let mut index = Index::default();
    let plans = read_rules(job, &active.sources, &mut index).await?;
    if fingerprint_of_plan(&plans[Phase::Post as usize])
        != shards.metadata().settings.rules[Phase::Post as usize]
    {
        return setup_error(
            "the post rules are not those that the shards had; name those with --rules or --post"
                .into(),
        );
    }
    let (indexer, started) = active.begin(plans, shards.started(), progress)?;
    shards.add_to(&mut index, &active.sources.journal.scratch()).await?;
    active.unless_journal_fails(indexer.run_pre_or_post(Phase::Post, &mut index).map(Ok)).await?;
    active.finish(index, started, None)
}
