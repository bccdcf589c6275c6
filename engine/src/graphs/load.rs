//! Loads files into a graph of the embedded store: all of them, or nothing.

use super::Progress;
use super::error::GraphError;
use super::fetch::{Fetched, fetch};
use super::inputs::{Input, Order};
use super::parse::Intake;
use super::provenance::Provenance;
use super::publish::Target;
use crate::rdf::prefixes::expand;
use crate::rdf::read::{ReadError, Reader, Tally, Tolerance};
use crate::source::{NamedBy, Sources, endpoint_url};
use crate::store::Dataset;
use crate::store::disk::{DiskId, Load, Origin, Writer};
use crate::system::{fingerprint, slug};
use itertools::Itertools;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Loads that end within this time of a commit share the next one.
const COMMIT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub appends: bool,
    pub tolerance: Tolerance,
    /// Load what has not changed too.
    pub forces: bool,
    /// Read everything, and keep and send nothing.
    pub is_dry: bool,
}

/// What became of a graph.
#[derive(Debug, Default)]
pub struct Outcome {
    pub is_unchanged: bool,
    /// In this load, not counting its provenance.
    pub triples: u64,
    /// Dumps that were saved, and not read.
    pub files: usize,
    /// Those that the sources' own quads name.
    pub other_graphs: Vec<String>,
    pub rejected: u64,
    pub bad_files: u64,
    /// For each file with faults, how many there are and where the first lie.
    pub damage: Vec<String>,
    pub rejects: Option<PathBuf>,
    /// How many outside stores it was sent to.
    pub sent: usize,
}

pub struct Loader {
    pub(super) writer: Writer,
    pub(super) sources: Arc<Sources>,
    pub(super) progress: Progress,
    options: Options,
    provenance: Provenance,
    targets: Vec<Target>,
    committed: Instant,
    is_dirty: bool,
}

impl Loader {
    pub fn new(
        writer: Writer,
        sources: Arc<Sources>,
        options: Options,
        provenance: Provenance,
        targets: Vec<Target>,
        progress: Progress,
    ) -> Self {
        Self {
            writer,
            sources,
            progress,
            options,
            provenance,
            targets,
            committed: Instant::now(),
            is_dirty: false,
        }
    }

    /// Loads `order`, and sends it to the outside stores. It may wait for [`commit`](Self::commit).
    pub async fn load(&mut self, order: &Order) -> Result<Outcome, GraphError> {
        let graph = order.graph.as_str();
        let earlier_graphs = self.graphs_of(graph);
        let mut outcome = self.take_in(order).await?;
        if self.options.is_dry || self.targets.is_empty() {
            return Ok(outcome);
        }
        let is_ordered = |load: &&mut Load| {
            load.origins.iter().any(|own| order.inputs.iter().any(|input| input.url == own.url))
        };
        for load in
            self.writer.manifest.loads.get_mut(graph).into_iter().flatten().filter(is_ordered)
        {
            for name in self
                .targets
                .iter()
                .map(Target::name)
                .filter(|name| !load.published.contains_key(*name))
            {
                load.owed.entry(name.into()).or_insert(self.options.appends);
                self.is_dirty = true;
            }
        }
        self.commit()?;
        let shared = self.provenance.shared_graph(&order.graph);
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
                Ok(has_sent) => outcome.sent += usize::from(has_sent),
                Err(error) => failures.push(format!(
                    "it is in the embedded store, but not in {}: {error}",
                    target.name()
                )),
            }
            self.is_dirty = true;
        }
        if failures.is_empty() { Ok(outcome) } else { Err(GraphError::Load(failures.join("; "))) }
    }

    pub fn is_due(&self) -> bool {
        self.committed.elapsed() > COMMIT_PAUSE || !self.targets.is_empty()
    }

    pub fn commit(&mut self) -> Result<(), GraphError> {
        if std::mem::take(&mut self.is_dirty) {
            self.writer.commit()?;
        }
        self.committed = Instant::now();
        Ok(())
    }

    fn loads_of(&self, graph: &str) -> &[Load] {
        self.writer.manifest.loads.get(graph).map_or(&[], Vec::as_slice)
    }

    fn graphs_of(&self, graph: &str) -> Vec<String> {
        let parts = self.loads_of(graph).iter().flat_map(|load| &load.parts);
        parts.flat_map(|part| &part.graphs).unique().cloned().collect()
    }

    fn settings(&self) -> String {
        let tolerance = match self.options.tolerance {
            Tolerance::Strict => "true",
            Tolerance::Statements => "false",
            Tolerance::Lenient => "lenient",
        };
        let settings = format!("{:?} {tolerance}", self.provenance.placement);
        format!("{:016x}", fingerprint(&[&settings]) as u64)
    }

    /// The files that have to be read, which is none if nothing has changed.
    async fn changed(&self, order: &Order) -> Result<Vec<Fetched>, GraphError> {
        let Options { appends, forces, .. } = self.options;
        let loads = self.loads_of(order.graph.as_str());
        let urls = |load: &Load| {
            load.origins.iter().map(|own| &own.url).eq(order.inputs.iter().map(|own| &own.url))
        };
        let is_alike =
            appends || matches!(loads, [only] if urls(only) && only.settings == self.settings());
        let known = loads.iter().filter(|_| is_alike && !forces).flat_map(|load| &load.origins);
        let known = known.into_group_map_by(|origin| origin.url.as_str());
        let (scratch, mut files) = (self.writer.scratch(), Vec::new());
        for input in &order.inputs {
            let versions = known.get(input.url.as_str()).map_or(&[][..], Vec::as_slice);
            let tag = versions.last().and_then(|origin| origin.etag.as_deref());
            let file = fetch(input, tag, &scratch, &self.sources, self.progress).await?;
            let is_new = file
                .as_ref()
                .is_some_and(|file| versions.iter().all(|own| own.sha256 != file.origin.sha256));
            files.push((input, file, is_new));
        }
        let needs_all = !appends && files.iter().any(|(_, _, is_new)| *is_new);
        let mut wanted = Vec::new();
        for (input, file, _) in files.into_iter().filter(|(_, _, is_new)| *is_new || needs_all) {
            wanted.extend(match file {
                None => fetch(input, None, &scratch, &self.sources, self.progress).await?,
                file => file,
            });
        }
        Ok(wanted)
    }

    async fn take_in(&mut self, order: &Order) -> Result<Outcome, GraphError> {
        let files = self.changed(order).await?;
        if files.is_empty() {
            let triples = self.loads_of(order.graph.as_str()).last().map_or(0, |load| load.triples);
            return Ok(Outcome { is_unchanged: true, triples, ..Outcome::default() });
        }
        let outcome = tokio::task::block_in_place(|| self.read(order, &files));
        outcome.inspect_err(|_| _ = self.writer.discard_staged())
    }

    fn read(&mut self, order: &Order, files: &[Fetched]) -> Result<Outcome, GraphError> {
        let (graph, Options { appends, tolerance, .. }) = (&order.graph, self.options);
        let (mut staging, rejects) =
            (self.writer.stage(), NamedTempFile::new_in(self.writer.scratch())?);
        let has_earlier = !self.loads_of(graph.as_str()).is_empty() || !self.targets.is_empty();
        let mut intake = Intake {
            graph: graph.as_ref(),
            staging: &mut staging,
            rejects: BufWriter::new(rejects.as_file()),
            url: String::new(),
            scope: 0,
        };
        let (is_wary, mut tallies, mut damage) =
            (has_earlier && !self.options.forces, Vec::new(), Vec::new());
        for file in files {
            let reader = Reader { is_wary, ..file.reader(tolerance, &self.sources) };
            let mut tally = Tally::default();
            match intake.read(file, &reader, &mut tally, self.progress) {
                Ok(()) => damage
                    .extend(tally.damage().map(|damage| format!("{}: {damage}", file.origin.url))),
                Err(error)
                    if tolerance == Tolerance::Lenient
                        && files.len() > 1
                        && !matches!(error, ReadError::Sink(_)) =>
                {
                    tally.bad_files += 1;
                    damage.push(format!("{}: {error}", file.origin.url));
                }
                Err(error) => {
                    return Err(GraphError::Load(format!("{}: {error}", file.origin.url)));
                }
            }
            tallies.push(tally);
        }
        if let Some(first) =
            damage.first().filter(|_| tallies.iter().all(|tally| tally.accepted == 0))
        {
            return Err(GraphError::Load(first.clone()));
        }
        drop(intake);
        let earlier = self.loads_of(graph.as_str());
        if let Some((file, _)) =
            files.iter().zip(&tallies).find(|(_, tally)| tally.accepted + tally.bad_files == 0)
        {
            let message = format!("{} has no triples", file.origin.url);
            let had_some = |load: &Load| {
                load.origins
                    .iter()
                    .any(|own| own.url == file.origin.url && own.sha256 != file.origin.sha256)
            };
            let is_all = tallies.iter().all(|tally| tally.accepted == 0);
            if !appends && (is_all && !earlier.is_empty() || earlier.iter().any(had_some)) {
                return Err(GraphError::Load(message));
            }
            tracing::warn!("{message}");
            if is_all {
                return Ok(Outcome::default());
            }
        }
        (self.progress)(&format!("indexing {}", graph.as_str()));
        let mut parts = staging.finish()?;
        let loaded = self.writer.snapshot(&parts)?;
        let triples = loaded.stream(None).count() as u64;
        let is_service = [expand("rdf:type"), expand("sd:Service")]
            .map(|own| Some(DiskId::of(own.as_ref().into())));
        // `mirror` hands over a local copy of the triples, or dumps that the server named.
        let is_users_download =
            |input: &Input| input.copy.is_none() && input.named_by == NamedBy::User;
        if let [only] = files
            && order
                .inputs
                .iter()
                .any(|input| input.url == only.origin.url && is_users_download(input))
            && endpoint_url(&only.origin.url).is_some()
            && loaded.scan([None, is_service[0], is_service[1], None]).next().is_some()
        {
            tracing::warn!(
                "{} gave the description of a SPARQL endpoint, and not its data; `mirror` and `query --endpoint` ask for that",
                only.origin.url
            );
        }
        let rejected = tallies.iter().map(|tally| tally.rejected).sum();
        let others =
            parts.iter().flat_map(|part| &part.graphs).filter(|own| *own != graph.as_str());
        let outcome = Outcome {
            triples,
            rejected,
            bad_files: tallies.iter().map(|tally| tally.bad_files).sum(),
            damage,
            other_graphs: others.unique().cloned().collect(),
            ..Outcome::default()
        };
        if self.options.is_dry {
            return Ok(outcome);
        }

        let previous =
            earlier.iter().filter(|_| appends).rev().find_map(|load| load.node_set.as_deref());
        let origins: Vec<(&Origin, _)> = files
            .iter()
            .zip(&tallies)
            .map(|(file, tally)| (&file.origin, tally.accepted))
            .collect();
        let mut node_set = None;
        if let Some(place) = self.provenance.graph_for(graph) {
            let (quads, node) = self.provenance.of_load(graph, &origins, triples, previous);
            for quad in &quads {
                staging.push([
                    quad.subject.as_ref().into(),
                    quad.predicate.as_ref().into(),
                    quad.object.as_ref(),
                    place.as_ref().into(),
                ])?;
            }
            parts.extend(staging.finish()?);
            node_set = Some(node);
        }
        let number = if appends { earlier.len() } else { 0 };
        let rejects = self.keep_rejects(
            graph.as_str(),
            number,
            (!outcome.damage.is_empty()).then_some(rejects),
        )?;
        let origins = files.iter().map(|file| file.origin.clone()).collect();
        let load = Load {
            origins,
            settings: self.settings(),
            node_set,
            triples,
            parts,
            ..Load::default()
        };
        self.writer.put(graph.as_str(), load, !appends)?;
        self.is_dirty = true;
        Ok(Outcome { rejects, ..outcome })
    }

    /// Keeps the rejects of the graph's load with this number, in place of those of earlier chains.
    fn keep_rejects(
        &self,
        graph: &str,
        number: usize,
        file: Option<NamedTempFile>,
    ) -> std::io::Result<Option<PathBuf>> {
        let folder = self.writer.folder().join("rejects");
        let path = |number| folder.join(format!("{}.{number}.rejects", slug(graph, graph)));
        for stale in number..self.loads_of(graph).len() {
            let _ = std::fs::remove_file(path(stale));
        }
        let Some(file) = file else { return Ok(None) };
        std::fs::create_dir_all(&folder)?;
        std::fs::copy(file.path(), path(number))?;
        Ok(Some(path(number)))
    }
}
