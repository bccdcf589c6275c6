//! Runs the main rules on one *entry* of the catalog, which is an endpoint, some dumps or both, and
//! holds one or more datasets. The endpoint is tried first, and the dumps replace it if it fails.
//!
//! A *root* is the top manifest of one rule set.

use super::entry_output::{Attempt, EntryOutput, EntryResult};
use super::indexer::Indexer;
use super::summary::{EndpointSummary, Problem, Verdict};
use super::{entry_graphs, functions};
use crate::catalog::Entry;
use crate::federation::{ExecutionContext, FaultKind};
use crate::manifest::{AssetId, Phase, Plan, Role};
use crate::source::{Failure, FailureKind, NamedBy, Select, Source, may_be_file};
use crate::store::Store;
use futures::future::join_all;
use itertools::Itertools;
use std::sync::{Arc, PoisonError};
use std::time::Instant;
use tokio::sync::SemaphorePermit;

/// Runs the main rules on one entry of the catalog.
pub(super) struct EntryRun {
    pub indexer: Arc<Indexer>,
    /// The store as the pre rules left it.
    pub base: Arc<Store>,
    pub has_partial_catalog: bool,
}

impl EntryRun {
    fn plan(&self) -> &Arc<Plan> {
        &self.indexer.plans[Phase::Main as usize]
    }

    /// Converts a `failure` of the source as a whole to a problem, which names the first of
    /// `roots`.
    fn source_problem(&self, roots: &[AssetId], failure: Failure) -> Problem {
        Problem::new(
            roots.first().map_or("", |&root| &self.plan().assets[root].iri),
            failure.kind,
            &failure.message,
        )
    }

    /// Whether `entry` has dumps, and the settings allow downloads.
    fn may_fetch_dumps(&self, entry: &Entry) -> bool {
        !entry.dumps.is_empty() && self.indexer.context.sources.settings.max_dump_bytes != Some(0)
    }

    /// Runs the rules on `entry`, and reports its progress.
    pub async fn run(self, entry: Entry) -> EntryResult {
        let result = match entry.endpoint {
            Some(_) => Box::pin(self.run_on_endpoint(&entry)).await,
            None => Box::pin(self.run_on_dumps(&entry)).await,
        };
        let summaries = result.outputs.iter().map(|output| &output.summary).collect_vec();
        self.indexer.progress.entry(&summaries);
        result
    }

    /// Runs the rules on an entry that has no endpoint.
    async fn run_on_dumps(&self, entry: &Entry) -> EntryResult {
        if !self.may_fetch_dumps(entry)
            && entry.dumps.iter().any(|dump| dump.address.host().is_some())
        {
            return EntryResult::all_skipped(entry, "it has only dumps, and `maxDumpSize` is 0");
        }
        let source = Arc::new(self.indexer.context.sources.open_dumps(&entry.dumps, &entry.graphs));
        let (_permit, started) = self.acquire_memory(&source).await;
        if let Err(failure) = source.connect().await
            && source.dump_report().is_some_and(|report| report.has_no_rdf)
        {
            return EntryResult::all_skipped(
                entry,
                &format!("none of its files is RDF: {failure}"),
            );
        }
        let summary = EndpointSummary::new(entry, &source, true);
        let attempt =
            self.attempt(entry, &source, summary, &self.plan().roots, None, started).await;
        EntryOutput::of_attempt(attempt, None).await.into()
    }

    /// Waits until the files of `source` are on disk and there is memory to read them. Returns the
    /// permit for that memory, which a remote endpoint does not need, and the time at which the
    /// work began, not counting the wait for the permit.
    async fn acquire_memory(&self, source: &Source) -> (Option<SemaphorePermit<'_>>, Instant) {
        let started = Instant::now();
        if !source.is_local() {
            return (None, started);
        }
        source.download().await;
        let download_time = started.elapsed();
        (self.indexer.file_permits.acquire().await.ok(), Instant::now() - download_time)
    }

    /// Opens the endpoint of `entry`, or the RDF file at its URL if that turns out not to be an
    /// endpoint. The other two values are those of [`Self::acquire_memory`].
    async fn open_endpoint(&self, entry: &Entry) -> (Source, Option<SemaphorePermit<'_>>, Instant) {
        let sources = &self.indexer.context.sources;
        let address = entry.endpoint.as_ref().expect("an endpoint");
        let source = match self.indexer.options.skips_offline && entry.is_online == Some(false) {
            true => sources.always_failing(Failure::new(
                FailureKind::Skipped,
                "it was offline at its latest status check, and was not asked",
            )),
            false => sources.open_graphs(address, &entry.graphs),
        };
        let (permit, started) = self.acquire_memory(&source).await;
        if let Err(failure) = source.connect().await
            && entry.may_be_file
            && !source.is_local()
            && may_be_file(&address.url, &failure)
        {
            let file = sources.open_file(address);
            let (permit, _) = self.acquire_memory(&file).await;
            // A service description at the URL is not data: an endpoint that refuses queries may
            // still describe itself.
            let service = "?service a <http://www.w3.org/ns/sparql-service-description#Service>";
            let services = file
                .select(&Select {
                    limit: Some(1),
                    ..Select::new(service.into(), &["service"], false)
                })
                .await;
            let is_rdf = file.dump_report().is_some_and(|report| !report.has_no_rdf);
            match services {
                Ok(services) if services.rows.is_empty() => return (file, permit, started),
                Err(failure)
                    if is_rdf
                        && failure.status.is_none()
                        && matches!(failure.kind, FailureKind::File | FailureKind::TooLarge) =>
                {
                    return (file, permit, started);
                }
                _ => {}
            }
        }
        (source, permit, started)
    }

    /// Runs the rules on an entry's endpoint. If that is unreachable or cannot answer them all, the
    /// rule sets that accept a dump run on the entry's dumps instead.
    async fn run_on_endpoint(&self, entry: &Entry) -> EntryResult {
        let endpoint_lock =
            (self.indexer.endpoint_locks.lock().unwrap_or_else(PoisonError::into_inner))
                .entry(entry.service_url().unwrap_or_default())
                .or_default()
                .clone();
        let endpoint_guard = endpoint_lock.lock().await;
        let (source, permit, started) = self.open_endpoint(entry).await;
        let source = Arc::new(source);
        let roots = &self.plan().roots;
        let summary = EndpointSummary::new(entry, &source, false);
        let mut on_endpoint = self.attempt(entry, &source, summary, roots, None, started).await;
        drop((permit, endpoint_guard));

        let needs_dumps = on_endpoint.summary.verdict == Verdict::Unreachable
            || on_endpoint.summary.problems.iter().any(is_endpoint_limit);
        let accepts_dump = |&root: &AssetId| {
            matches!(self.plan().assets[root].role, Role::Manifest { accepts_dump: true, .. })
        };
        let (dump_roots, endpoint_roots): (Vec<_>, Vec<_>) =
            roots.iter().copied().partition(accepts_dump);
        if dump_roots.is_empty() || !needs_dumps {
            return EntryOutput::of_attempt(on_endpoint, None).await.into();
        } else if entry.datasets.len() > 1 {
            return self
                .run_on_each_dataset(entry, on_endpoint, &dump_roots, endpoint_roots.is_empty())
                .await;
        } else if !self.may_fetch_dumps(entry) {
            return EntryOutput::of_attempt(on_endpoint, None).await.into();
        }
        let dumps = Arc::new(self.indexer.context.sources.open_dumps(&entry.dumps, &entry.graphs));
        let (_permit, _) = self.acquire_memory(&dumps).await;
        if let Err(failure) = dumps.connect().await {
            on_endpoint.summary.problems.push(
                self.source_problem(&dump_roots, failure.at("its dump cannot stand in for it")),
            );
            return EntryOutput::of_attempt(on_endpoint, None).await.into();
        }
        // The rule sets that need the endpoint run again too, on the responses in the journal,
        // since all that the first attempt wrote is discarded.
        let mut previous = None;
        if !endpoint_roots.is_empty() {
            let summary = EndpointSummary::new(entry, &source, false);
            previous =
                Some(self.attempt(entry, &source, summary, &endpoint_roots, None, started).await);
        }
        let summary = EndpointSummary {
            endpoint_problems: on_endpoint.summary.problems.clone(),
            ..EndpointSummary::new(entry, &dumps, true)
        };
        let mut on_dumps =
            self.attempt(entry, &dumps, summary, &dump_roots, previous, started).await;
        on_dumps.summary.requests += source.stats().requests;
        EntryOutput::of_attempt(on_dumps, Some(on_endpoint.runner.traces)).await.into()
    }

    /// Runs `roots` on the dumps of each dataset of a shared endpoint that failed. The attempt
    /// `on_endpoint` is kept, unless it was unreachable and dumps cover all rule sets and all
    /// datasets.
    async fn run_on_each_dataset(
        &self,
        entry: &Entry,
        mut on_endpoint: Attempt,
        roots: &[AssetId],
        all_accept_dumps: bool,
    ) -> EntryResult {
        let parts = entry
            .datasets
            .iter()
            .map(|dataset| Entry { position: entry.position, ..Entry::from_dumps(dataset) });
        let parts = parts.filter(|part| self.may_fetch_dumps(part)).collect_vec();
        let endpoint = entry.service_url();
        let problems = &on_endpoint.summary.problems;
        let outputs = join_all(parts.iter().map(async |part| {
            let dumps = Arc::new(self.indexer.context.sources.open_dumps(&part.dumps, &[]));
            let (_permit, started) = self.acquire_memory(&dumps).await;
            let _ = dumps.connect().await;
            let summary = EndpointSummary {
                endpoint: endpoint.clone(),
                endpoint_problems: problems.clone(),
                ..EndpointSummary::new(part, &dumps, true)
            };
            let attempt = self.attempt(part, &dumps, summary, roots, None, started).await;
            EntryOutput::of_attempt(attempt, None).await
        }));
        let mut result = EntryResult { outputs: outputs.await, skipped: Vec::new() };
        if on_endpoint.summary.verdict == Verdict::Unreachable && all_accept_dumps {
            on_endpoint
                .summary
                .datasets
                .retain(|name| parts.iter().all(|part| part.iri.as_str() != name));
            on_endpoint.summary.shared = on_endpoint.summary.datasets.len() > 1;
        }
        if !on_endpoint.summary.datasets.is_empty() {
            result.outputs.insert(0, EntryOutput::of_attempt(on_endpoint, None).await);
        }
        result
    }

    /// Runs the rule sets `roots` on `source`, which has been reached or has failed, and fills in
    /// `summary`. The rules continue with the store and the problems of `previous`, if that is
    /// given.
    async fn attempt(
        &self,
        entry: &Entry,
        source: &Arc<Source>,
        mut summary: EndpointSummary,
        roots: &[AssetId],
        previous: Option<Attempt>,
        started: Instant,
    ) -> Attempt {
        let (mut workspace, mut problems, run_problems) = match previous {
            Some(Attempt { runner, summary, .. }) => {
                (Arc::unwrap_or_clone(runner.store), summary.problems, runner.run_problems)
            }
            None => (Store::overlay_on(self.base.clone()), Vec::new(), Vec::new()),
        };
        let mut layout = None;
        if self.indexer.needs_layout && source.connect().await.is_ok() {
            match source.layout().await {
                Ok(found) => layout = Some(found),
                Err(failure) => problems.push(self.source_problem(roots, failure)),
            }
        }
        let system_graphs = layout.iter().flat_map(|layout| &layout.system_graphs);
        summary.left_out.extend(
            system_graphs.map(|graph| {
                format!("{} is a system graph, and no part of the data", graph.as_str())
            }),
        );
        entry_graphs::insert(&mut workspace, entry, &summary, layout, self.has_partial_catalog);
        problems.extend(
            source.problems().into_iter().map(|failure| self.source_problem(roots, failure)),
        );
        let context = ExecutionContext {
            endpoint: entry.iri.clone(),
            indexed_source: Some((entry.iri.clone(), source.clone())),
            indexed_source_named_by: entry
                .addresses()
                .find(|address| address.url == entry.iri.as_str())
                .map_or(NamedBy::Server, |address| address.named_by),
            ..self.indexer.context.clone()
        };
        let mut runner = self.indexer.runner(Phase::Main, context, workspace.into());
        runner.problems = problems;
        runner.run_problems = run_problems;
        runner.dump_urls = summary.dump.clone();
        runner.run_roots(roots).await;

        summary.verdict = functions::verdict(source, &runner.problems).await;
        if let Err(failure) = source.connect().await
            && runner.problems.is_empty()
        {
            runner.problems.push(self.source_problem(roots, failure));
        }
        let facts = source.stats();
        summary.requests = facts.requests;
        summary.odd_terms = facts.invalid_terms;
        summary.row_cap = facts.row_cap;
        summary.problems = std::mem::take(&mut runner.problems);
        Attempt { runner, summary, started }
    }
}

/// Whether `problem` comes from a limit of the endpoint, which a dump would not have.
fn is_endpoint_limit(problem: &Problem) -> bool {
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
}
