//! Runs the main rules on one entry: on its endpoint, on its dumps, or on one after the other.

use super::indexer::Indexer;
use super::summary::{EndpointSummary, Problem, Verdict, seconds_since};
use super::trace::Traces;
use super::walk::{Shared, Walk};
use super::{entry_graphs, functions};
use crate::catalog::{Dataset, Entry, Skipped};
use crate::federation::{Context, FaultKind};
use crate::manifest::{AssetId, Phase, Plan, Role};
use crate::rdf::Quads;
use crate::source::{Failure, FailureKind, NamedBy, Select, Source, may_be_file};
use crate::store::Store;
use crate::system::compute;
use futures::future::join_all;
use itertools::Itertools;
use std::sync::{Arc, PoisonError};
use std::time::Instant;
use tokio::sync::SemaphorePermit;

/// What the rules left for one entry of the summary.
pub(super) struct Finished {
    pub added: Quads,
    pub removed: Quads,
    pub summary: EndpointSummary,
    pub traces: Vec<Traces>,
    pub shared: Vec<Shared>,
}

/// What came of one entry of the catalog. A shared endpoint that fails falls apart into several.
#[derive(Default)]
pub(super) struct Outcome {
    pub finished: Vec<Finished>,
    pub skipped: Vec<Skipped>,
}

pub(super) struct EntryRun {
    pub indexer: Arc<Indexer>,
    /// What the pre rules left.
    pub base: Arc<Store>,
    pub has_partial_catalog: bool,
}

/// Rules that have run on one source.
struct Attempt {
    walk: Walk,
    summary: EndpointSummary,
    started: Instant,
}

impl From<Finished> for Outcome {
    fn from(finished: Finished) -> Self {
        Self { finished: vec![finished], skipped: Vec::new() }
    }
}

impl Outcome {
    fn skipping(entry: &Entry, reason: &str) -> Self {
        let skipped = |dataset: &Dataset| Skipped {
            dataset: dataset.name.as_str().into(),
            reason: reason.into(),
        };
        Self { finished: Vec::new(), skipped: entry.datasets.iter().map(skipped).collect() }
    }
}

impl EntryRun {
    fn plan(&self) -> &Arc<Plan> {
        &self.indexer.plans[Phase::Main as usize]
    }

    /// `failure`, which is that of a source and not of one rule.
    fn problem(&self, roots: &[AssetId], failure: Failure) -> Problem {
        Problem::new(
            roots.first().map_or("", |&root| &self.plan().assets[root].iri),
            failure.kind,
            &failure.message,
        )
    }

    fn may_fetch(&self, entry: &Entry) -> bool {
        !entry.dumps.is_empty() && self.indexer.context.sources.settings.max_dump_bytes > 0
    }

    pub async fn run(self, entry: Entry) -> Outcome {
        let outcome = match entry.endpoint {
            Some(_) => Box::pin(self.by_endpoint(&entry)).await,
            None => Box::pin(self.by_dumps(&entry)).await,
        };
        let summaries = outcome.finished.iter().map(|finished| &finished.summary).collect_vec();
        self.indexer.progress.entry(&summaries);
        outcome
    }

    async fn by_dumps(&self, entry: &Entry) -> Outcome {
        if !self.may_fetch(entry) && entry.dumps.iter().any(|dump| dump.address.host().is_some()) {
            return Outcome::skipping(entry, "it has only dumps, and `maxDumpSize` is 0");
        }
        let source = Arc::new(self.indexer.context.sources.open_dumps(&entry.dumps, &entry.graphs));
        let (_room, started) = self.make_room(&source).await;
        if let Err(failure) = source.reach().await
            && source.dump_report().is_some_and(|report| report.has_no_rdf)
        {
            return Outcome::skipping(entry, &format!("none of its files is RDF: {failure}"));
        }
        let summary = EndpointSummary::new(entry, &source, true);
        Finished::of(
            self.attempt(entry, &source, summary, &self.plan().roots, None, started).await,
            None,
        )
        .await
        .into()
    }

    /// Waits until the files of `source` are on disk, and there is memory to read them. Gives when
    /// its work began, not counting the wait for memory.
    async fn make_room(&self, source: &Source) -> (Option<SemaphorePermit<'_>>, Instant) {
        let started = Instant::now();
        if !source.is_local() {
            return (None, started);
        }
        source.download().await;
        let download = started.elapsed();
        (self.indexer.files.acquire().await.ok(), Instant::now() - download)
    }

    async fn open(&self, entry: &Entry) -> (Source, Option<SemaphorePermit<'_>>, Instant) {
        let (sources, address) =
            (&self.indexer.context.sources, entry.endpoint.as_ref().expect("an endpoint"));
        let source = match self.indexer.options.skips_offline && entry.is_online == Some(false) {
            true => sources.closed(Failure::new(
                FailureKind::Skipped,
                "it was offline at its latest status check, and was not asked",
            )),
            false => sources.open_graphs(address, &entry.graphs),
        };
        let (room, started) = self.make_room(&source).await;
        if let Err(failure) = source.reach().await
            && entry.may_be_file
            && !source.is_local()
            && may_be_file(&address.url, &failure)
        {
            let file = sources.open_file(address);
            let (room, _) = self.make_room(&file).await;
            // An endpoint that refuses queries may still describe itself.
            let service = "?service a <http://www.w3.org/ns/sparql-service-description#Service>";
            let services = file
                .select(&Select {
                    limit: Some(1),
                    ..Select::new(service.into(), &["service"], false)
                })
                .await;
            let is_rdf = file.dump_report().is_some_and(|report| !report.has_no_rdf);
            match services {
                Ok(services) if services.rows.is_empty() => return (file, room, started),
                Err(failure)
                    if is_rdf
                        && failure.status.is_none()
                        && matches!(failure.kind, FailureKind::File | FailureKind::TooLarge) =>
                {
                    return (file, room, started);
                }
                _ => {}
            }
        }
        (source, room, started)
    }

    async fn by_endpoint(&self, entry: &Entry) -> Outcome {
        let turn = (self.indexer.turns.lock().unwrap_or_else(PoisonError::into_inner))
            .entry(entry.service().unwrap_or_default())
            .or_default()
            .clone();
        let turn = turn.lock().await;
        let (source, room, started) = self.open(entry).await;
        let (source, roots) = (Arc::new(source), &self.plan().roots);
        let summary = EndpointSummary::new(entry, &source, false);
        let mut first = self.attempt(entry, &source, summary, roots, None, started).await;
        drop((room, turn));

        let is_out = |problem: &Problem| {
            matches!(
                problem.kind,
                FaultKind::Source(
                    FailureKind::Timeout
                        | FailureKind::Budget
                        | FailureKind::Incomplete
                        | FailureKind::TooLarge
                        | FailureKind::Refused
                )
            )
        };
        let is_dead = first.summary.verdict == Verdict::Unreachable;
        let accepts_dump = |&root: &AssetId| {
            matches!(self.plan().assets[root].role, Role::Manifest { accepts_dump: true, .. })
        };
        let (accepting, others): (Vec<_>, Vec<_>) = roots.iter().copied().partition(accepts_dump);
        if accepting.is_empty() || !is_dead && !first.summary.problems.iter().any(is_out) {
            return Finished::of(first, None).await.into();
        } else if entry.datasets.len() > 1 {
            return self.split(entry, first, &accepting, others.is_empty()).await;
        } else if !self.may_fetch(entry) {
            return Finished::of(first, None).await.into();
        }
        let dumps = Arc::new(self.indexer.context.sources.open_dumps(&entry.dumps, &entry.graphs));
        let (_room, _) = self.make_room(&dumps).await;
        if let Err(failure) = dumps.reach().await {
            first
                .summary
                .problems
                .push(self.problem(&accepting, failure.at("its dump cannot stand in for it")));
            return Finished::of(first, None).await.into();
        }
        // The rule sets that need the endpoint start again too, on the answers in the journal.
        let mut before = None;
        if !others.is_empty() {
            let summary = EndpointSummary::new(entry, &source, false);
            before = Some(self.attempt(entry, &source, summary, &others, None, started).await);
        }
        let summary = EndpointSummary {
            endpoint_problems: first.summary.problems.clone(),
            ..EndpointSummary::new(entry, &dumps, true)
        };
        let mut second = self.attempt(entry, &dumps, summary, &accepting, before, started).await;
        second.summary.requests += source.facts().requests;
        Finished::of(second, Some(first.walk.traces)).await.into()
    }

    /// The datasets of a shared endpoint that failed, each by its own dumps where it has some.
    async fn split(
        &self,
        entry: &Entry,
        mut whole: Attempt,
        roots: &[AssetId],
        are_all_roots: bool,
    ) -> Outcome {
        let parts = entry
            .datasets
            .iter()
            .map(|dataset| Entry { position: entry.position, ..Entry::of_dumps(dataset) });
        let parts = parts.filter(|part| self.may_fetch(part)).collect_vec();
        let (endpoint, problems) = (entry.service(), &whole.summary.problems);
        let finished = join_all(parts.iter().map(async |part| {
            let dumps = Arc::new(self.indexer.context.sources.open_dumps(&part.dumps, &[]));
            let (_room, started) = self.make_room(&dumps).await;
            let _ = dumps.reach().await;
            let summary = EndpointSummary {
                endpoint: endpoint.clone(),
                endpoint_problems: problems.clone(),
                ..EndpointSummary::new(part, &dumps, true)
            };
            Finished::of(self.attempt(part, &dumps, summary, roots, None, started).await, None)
                .await
        }));
        let mut outcome = Outcome { finished: finished.await, skipped: Vec::new() };
        if whole.summary.verdict == Verdict::Unreachable && are_all_roots {
            whole
                .summary
                .datasets
                .retain(|name| parts.iter().all(|part| part.iri.as_str() != name));
            whole.summary.shared = whole.summary.datasets.len() > 1;
        }
        if !whole.summary.datasets.is_empty() {
            outcome.finished.insert(0, Finished::of(whole, None).await);
        }
        outcome
    }

    /// Runs `roots` on `source`, which has been reached or has failed. They go on from `before`.
    async fn attempt(
        &self,
        entry: &Entry,
        source: &Arc<Source>,
        mut summary: EndpointSummary,
        roots: &[AssetId],
        before: Option<Attempt>,
        started: Instant,
    ) -> Attempt {
        let (mut workspace, mut problems, shared) = match before {
            Some(Attempt { walk, summary, .. }) => {
                (Arc::unwrap_or_clone(walk.store), summary.problems, walk.shared)
            }
            None => (Store::over(self.base.clone()), Vec::new(), Vec::new()),
        };
        let mut layout = None;
        if self.indexer.needs_layout && source.reach().await.is_ok() {
            layout = source
                .layout()
                .await
                .map_err(|failure| problems.push(self.problem(roots, failure)))
                .ok();
        }
        let system_graphs = layout.iter().flat_map(|layout| &layout.system_graphs);
        summary.left_out.extend(
            system_graphs.map(|graph| {
                format!("{} is a system graph, and no part of the data", graph.as_str())
            }),
        );
        entry_graphs::insert(&mut workspace, entry, &summary, layout, self.has_partial_catalog);
        problems.extend(source.problems().into_iter().map(|failure| self.problem(roots, failure)));
        let context = Context {
            endpoint: entry.iri.clone(),
            own: Some((entry.iri.clone(), source.clone())),
            own_named_by: entry
                .addresses()
                .find(|address| address.url == entry.iri.as_str())
                .map_or(NamedBy::Server, |address| address.named_by),
            ..self.indexer.context.clone()
        };
        let mut walk = self.indexer.walk(Phase::Main, context, workspace.into());
        (walk.problems, walk.shared, walk.dump) = (problems, shared, summary.dump.clone());
        walk.run_roots(roots).await;

        summary.verdict = functions::verdict(source, &walk.problems).await;
        if let Err(failure) = source.reach().await
            && walk.problems.is_empty()
        {
            walk.problems.push(self.problem(roots, failure));
        }
        let facts = source.facts();
        (summary.requests, summary.odd_terms, summary.row_cap) =
            (facts.requests, facts.odd_terms, facts.row_cap);
        summary.problems = std::mem::take(&mut walk.problems);
        Attempt { walk, summary, started }
    }
}

impl Finished {
    /// `earlier` are the traces of an attempt that was given up.
    async fn of(Attempt { walk, summary, started }: Attempt, earlier: Option<Traces>) -> Self {
        let (added, removed) = compute(move || {
            let (mut added, removed) = walk.store.changes();
            entry_graphs::remove(&mut added);
            (added, removed)
        })
        .await;
        let summary = EndpointSummary { seconds: seconds_since(started), ..summary };
        Self {
            added,
            removed,
            summary,
            traces: earlier.into_iter().chain([walk.traces]).collect(),
            shared: walk.shared,
        }
    }
}
