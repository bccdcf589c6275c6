//! Loads files into a graph of the embedded store, for `load` and `mirror`: all of the files, or
//! nothing. A load is skipped if its files have not changed. With `--to`, the graph is also sent to
//! remote stores.

use super::error::GraphError;
use super::fetch::{FetchedFile, fetch};
use super::inputs::LoadRequest;
use super::parse::StagingSink;
use super::progress::Progress;
use super::provenance::Provenance;
use super::publish::PublishTarget;
use crate::rdf::prefixes::expand;
use crate::rdf::read::{ReadError, Reader, Tally, Tolerance};
use crate::source::{NamedBy, Sources, endpoint_url};
use crate::store::Dataset;
use crate::store::disk::{DiskId, Load, Origin, Snapshot, Staging, Writer};
use crate::system::{fingerprint, slug};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use tempfile::NamedTempFile;

/// A commit waits for the disk, and may merge files. The next one is due after this many times its
/// duration, so that commits take a small part of the time however many graphs there are.
const WORK_PER_COMMIT: u32 = 20;

/// How graphs are loaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions {
    /// Add to a graph, in place of replacing it.
    pub appends: bool,
    pub tolerance: Tolerance,
    /// Load even files that have not changed, and XML that does not look like RDF.
    pub forces: bool,
    /// Read everything, but keep and send nothing.
    pub is_dry_run: bool,
}

/// The result of loading or mirroring one graph.
#[derive(Debug, Default)]
pub struct LoadOutcome {
    /// Nothing was loaded, because no file has changed.
    pub is_unchanged: bool,
    /// The number of triples in this load, not counting its provenance.
    pub triples: u64,
    /// The number of dumps that were saved without being parsed.
    pub saved_dumps: usize,
    /// The further graphs that quads in the files name.
    pub other_graphs: Vec<String>,
    /// The number of bad statements that were skipped.
    pub rejected: u64,
    /// The number of files that could not be read to their end.
    pub bad_files: u64,
    /// For each file with faults, a message that says how many there are and where the first are.
    pub fault_messages: Vec<String>,
    /// The file in which the rejected statements were saved.
    pub rejects_file: Option<PathBuf>,
    /// The number of remote stores that the graph was sent to.
    pub stores_sent_to: usize,
}

/// Loads graphs into one embedded store, one after another.
pub struct Loader {
    pub(super) writer: Writer,
    pub(super) sources: Arc<Sources>,
    pub(super) progress: Progress,
    options: LoadOptions,
    provenance: Provenance,
    /// The remote stores that get each graph too.
    targets: Vec<PublishTarget>,
    commit_due: Instant,
    /// Whether the writer has changes that are not committed.
    is_dirty: bool,
}

impl Loader {
    pub fn new(
        writer: Writer,
        sources: Arc<Sources>,
        options: LoadOptions,
        provenance: Provenance,
        targets: Vec<PublishTarget>,
        progress: Progress,
    ) -> Self {
        Self {
            writer,
            sources,
            progress,
            options,
            provenance,
            targets,
            commit_due: Instant::now(),
            is_dirty: false,
        }
    }

    /// Loads one graph, and sends it to the remote stores. The load may not be on the disk until
    /// the next [`commit`](Self::commit).
    pub async fn load(&mut self, request: &LoadRequest) -> Result<LoadOutcome, GraphError> {
        let graph = request.graph.as_str();
        let earlier_graphs = self.graphs_of(graph);
        let mut outcome = self.load_if_changed(request).await?;
        if self.options.is_dry_run || self.targets.is_empty() {
            return Ok(outcome);
        }
        self.mark_as_unpublished(request);
        self.commit()?;
        let shared = self.provenance.shared_graph(&request.graph);
        let mut failures = Vec::new();
        for target in &self.targets {
            let sent = target.catch_up(
                &mut self.writer,
                graph,
                &earlier_graphs,
                shared.as_ref(),
                self.options.appends,
            );
            match sent.await {
                Ok(has_sent) => outcome.stores_sent_to += usize::from(has_sent),
                Err(error) => failures.push(format!(
                    "it is in the embedded store, but not in {}: {error}",
                    target.name()
                )),
            }
            self.is_dirty = true;
        }
        if failures.is_empty() { Ok(outcome) } else { Err(GraphError::Load(failures.join("; "))) }
    }

    /// Notes in the store's manifest which remote stores still lack the loads of these files, so
    /// that a later run sends them if this one fails to.
    fn mark_as_unpublished(&mut self, request: &LoadRequest) {
        let is_requested =
            |origin: &Origin| request.inputs.iter().any(|input| input.url == origin.url);
        let loads = self.writer.loads_mut(request.graph.as_str()).iter_mut();
        for load in loads.filter(|load| load.origins.iter().any(is_requested)) {
            for name in self.targets.iter().map(PublishTarget::name) {
                if !load.published.contains_key(name) {
                    load.pending_publications.entry(name.into()).or_insert(self.options.appends);
                    self.is_dirty = true;
                }
            }
        }
    }

    /// Whether the caller should commit now, and not wait for further loads.
    pub fn is_commit_due(&self) -> bool {
        Instant::now() >= self.commit_due || !self.targets.is_empty()
    }

    /// Makes the loads so far durable and visible to readers.
    pub fn commit(&mut self) -> Result<(), GraphError> {
        if std::mem::take(&mut self.is_dirty) {
            let started = Instant::now();
            self.writer.commit()?;
            self.commit_due = Instant::now() + started.elapsed() * WORK_PER_COMMIT;
        }
        Ok(())
    }

    /// All graphs in which the loads into `graph` have quads.
    fn graphs_of(&self, graph: &str) -> Vec<String> {
        let parts = self.writer.loads(graph).iter().flat_map(|load| &load.segments);
        parts.flat_map(|part| &part.graphs).unique().cloned().collect()
    }

    /// A hash of the options that decide what is written. Stores keep it, so its input must not
    /// change: that includes the names of `Placement`'s variants.
    fn settings_hash(&self) -> String {
        let tolerance = match self.options.tolerance {
            Tolerance::Strict => "true",
            Tolerance::Statements => "false",
            Tolerance::Lenient => "lenient",
        };
        let settings = format!("{:?} {tolerance}", self.provenance.placement);
        format!("{:016x}", fingerprint(&[&settings]) as u64)
    }

    /// Fetches the files that have to be read: the new ones when appending, and otherwise all of
    /// them if any is new.
    async fn fetch_changed(&self, request: &LoadRequest) -> Result<Vec<FetchedFile>, GraphError> {
        let LoadOptions { appends, forces, .. } = self.options;
        let loads = self.writer.loads(request.graph.as_str());
        let has_same_urls = |load: &Load| {
            let loaded = load.origins.iter().map(|origin| &origin.url);
            loaded.eq(request.inputs.iter().map(|input| &input.url))
        };
        // A dry run's writer has no segments.
        let is_intact = |load: &Load| {
            self.options.is_dry_run
                || load.segments.iter().all(|entry| self.writer.is_intact(entry))
        };
        let is_comparable = appends
            || matches!(loads, [only] if has_same_urls(only) && only.settings_fingerprint == self.settings_hash() && is_intact(only));
        let comparable_loads = if is_comparable && !forces { loads } else { &[] };
        let versions_by_url = (comparable_loads.iter().flat_map(|load| &load.origins))
            .into_group_map_by(|origin| origin.url.as_str());
        let scratch = self.writer.scratch();
        let mut files = Vec::new();
        for input in &request.inputs {
            let versions = versions_by_url.get(input.url.as_str()).map_or(&[][..], Vec::as_slice);
            let etag = versions.last().and_then(|origin| origin.etag.as_deref());
            let file = fetch(input, etag, &scratch, &self.sources, self.progress).await?;
            let is_new = file.as_ref().is_some_and(|file| {
                versions.iter().all(|version| version.sha256 != file.origin.sha256)
            });
            files.push((input, file, is_new));
        }
        let needs_all = !appends && files.iter().any(|(_, _, is_new)| *is_new);
        let mut to_read = Vec::new();
        for (input, file, _) in files.into_iter().filter(|(_, _, is_new)| *is_new || needs_all) {
            to_read.extend(match file {
                // The server said "not modified", but the content is needed after all.
                None => fetch(input, None, &scratch, &self.sources, self.progress).await?,
                file => file,
            });
        }
        Ok(to_read)
    }

    async fn load_if_changed(&mut self, request: &LoadRequest) -> Result<LoadOutcome, GraphError> {
        let files = self.fetch_changed(request).await?;
        if files.is_empty() {
            let triples =
                self.writer.loads(request.graph.as_str()).last().map_or(0, |load| load.triples);
            return Ok(LoadOutcome { is_unchanged: true, triples, ..LoadOutcome::default() });
        }
        let outcome = tokio::task::block_in_place(|| self.load_files(request, &files));
        outcome.inspect_err(|_| self.writer.discard_staged())
    }

    /// Parses `files` into `staging`, and writes their bad statements to `rejects`. Returns each
    /// file's counts, and a message for each file that has faults.
    fn stage_files(
        &self,
        graph: &NamedNode,
        files: &[FetchedFile],
        staging: &mut Staging,
        rejects: &File,
    ) -> Result<(Vec<Tally>, Vec<String>), GraphError> {
        let LoadOptions { tolerance, forces, .. } = self.options;
        // An error page that passes for RDF/XML must not replace data, here or in a remote store.
        let may_replace_data =
            !self.writer.loads(graph.as_str()).is_empty() || !self.targets.is_empty();
        let is_wary = may_replace_data && !forces;
        let skips_bad_files = tolerance == Tolerance::Lenient && files.len() > 1;
        let mut sink = StagingSink {
            graph: graph.as_ref(),
            staging,
            rejects: BufWriter::new(rejects),
            url: String::new(),
            blank_node_scope: 0,
        };
        let mut tallies = Vec::new();
        let mut damage = Vec::new();
        for file in files {
            let url = &file.origin.url;
            let reader =
                Reader { requires_rdf_namespace: is_wary, ..file.reader(tolerance, &self.sources) };
            let mut tally = Tally::default();
            match sink.read(file, &reader, &mut tally, self.progress) {
                Ok(()) => {
                    damage.extend(tally.describe_faults().map(|damage| format!("{url}: {damage}")))
                }
                Err(error) if skips_bad_files && !matches!(error, ReadError::Sink(_)) => {
                    tally.bad_files += 1;
                    damage.push(format!("{url}: {error}"));
                }
                Err(error) => return Err(GraphError::Load(format!("{url}: {error}"))),
            }
            tallies.push(tally);
        }
        Ok((tallies, damage))
    }

    /// Reads `files`, and puts their quads and their provenance into the store as one load.
    fn load_files(
        &mut self,
        request: &LoadRequest,
        files: &[FetchedFile],
    ) -> Result<LoadOutcome, GraphError> {
        let graph = &request.graph;
        let appends = self.options.appends;
        let mut staging = self.writer.stage();
        let rejects = NamedTempFile::new_in(self.writer.scratch())?;
        let (tallies, damage) = self.stage_files(graph, files, &mut staging, rejects.as_file())?;
        let all_are_empty = tallies.iter().all(|tally| tally.accepted == 0);
        if all_are_empty && let Some(first) = damage.first() {
            return Err(GraphError::Load(first.clone()));
        }
        let earlier = self.writer.loads(graph.as_str());
        if let Some((empty_file, _)) =
            files.iter().zip(&tallies).find(|(_, tally)| tally.accepted + tally.bad_files == 0)
        {
            let Origin { url, sha256, .. } = &empty_file.origin;
            let message = format!("{url} has no triples");
            let had_other_content = (earlier.iter().flat_map(|load| &load.origins))
                .any(|origin| origin.url == *url && origin.sha256 != *sha256);
            // An empty file must not replace data.
            if !appends && (all_are_empty && !earlier.is_empty() || had_other_content) {
                return Err(GraphError::Load(message));
            }
            tracing::warn!("{message}");
            if all_are_empty {
                return Ok(LoadOutcome::default());
            }
        }
        (self.progress)(&format!("indexing {}", graph.as_str()));
        let mut parts = staging.finish()?;
        let loaded = self.writer.snapshot(&parts)?;
        let triples = match &parts[..] {
            [only] => only.quads,
            _ => loaded.stream(None).count(),
        } as u64;
        if let [only] = files {
            warn_of_service_description(request, &only.origin.url, &loaded);
        }
        let other_graphs =
            parts.iter().flat_map(|part| &part.graphs).filter(|name| *name != graph.as_str());
        let outcome = LoadOutcome {
            triples,
            rejected: tallies.iter().map(|tally| tally.rejected).sum(),
            bad_files: tallies.iter().map(|tally| tally.bad_files).sum(),
            fault_messages: damage,
            other_graphs: other_graphs.unique().cloned().collect(),
            ..LoadOutcome::default()
        };
        if self.options.is_dry_run {
            return Ok(outcome);
        }

        let kept_loads = if appends { earlier } else { &[] };
        let mut node_set = None;
        if let Some(provenance_graph) = self.provenance.graph_for(graph) {
            let previous = kept_loads.iter().rev().find_map(|load| load.provenance_node.as_deref());
            let counts = (files.iter().zip(&tallies))
                .map(|(file, tally)| (&file.origin, tally.accepted))
                .collect_vec();
            let (quads, node) = self.provenance.describe_load(graph, &counts, triples, previous);
            for quad in &quads {
                staging.push([
                    quad.subject.as_ref().into(),
                    quad.predicate.as_ref().into(),
                    quad.object.as_ref(),
                    provenance_graph.as_ref().into(),
                ])?;
            }
            parts.extend(staging.finish()?);
            node_set = Some(node);
        }
        let rejects = self.keep_rejects(
            graph.as_str(),
            kept_loads.len(),
            (!outcome.fault_messages.is_empty()).then_some(rejects),
        )?;
        let origins = files.iter().map(|file| file.origin.clone()).collect();
        let load = Load {
            origins,
            settings_fingerprint: self.settings_hash(),
            provenance_node: node_set,
            triples,
            segments: parts,
            ..Load::default()
        };
        self.writer.add_load(graph.as_str(), load, !appends);
        self.is_dirty = true;
        Ok(LoadOutcome { rejects_file: rejects, ..outcome })
    }

    /// Saves `file` as the rejected statements of the graph's load with this `number`, and returns
    /// its path. Deletes the rejects of the loads that this one replaces.
    fn keep_rejects(
        &self,
        graph: &str,
        number: usize,
        file: Option<NamedTempFile>,
    ) -> std::io::Result<Option<PathBuf>> {
        let folder = self.writer.folder().join("rejects");
        let path = |number| folder.join(format!("{}.{number}.rejects", slug(graph, graph)));
        for stale in number..self.writer.loads(graph).len() {
            let _ = std::fs::remove_file(path(stale));
        }
        let Some(file) = file else { return Ok(None) };
        std::fs::create_dir_all(&folder)?;
        std::fs::copy(file.path(), path(number))?;
        Ok(Some(path(number)))
    }
}

/// Warns if the user gave an endpoint's URL as that of a file, so that the download is the
/// endpoint's service description.
fn warn_of_service_description(request: &LoadRequest, url: &str, loaded: &Snapshot) {
    // `mirror` hands over a local copy of the triples, or dumps that the server named.
    let is_users_download = request.inputs.iter().any(|input| {
        input.url == url && input.local_copy.is_none() && input.named_by == NamedBy::User
    });
    let [rdf_type, service] =
        [expand("rdf:type"), expand("sd:Service")].map(|iri| Some(DiskId::of(iri.as_ref().into())));
    if is_users_download
        && endpoint_url(url).is_some()
        && loaded.scan([None, rdf_type, service, None]).next().is_some()
    {
        tracing::warn!(
            "{url} gave the description of a SPARQL endpoint, and not its data; `mirror` and `query --endpoint` ask for that"
        );
    }
}
