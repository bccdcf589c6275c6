//! `quadrat load`, `mirror`, `publish` and `drop`.

use super::exit::Exit;
use super::graphs::{Intake, StoreFlags, iri};
use super::terminal;
use crate::graphs::mirror::{Destination, Mirror, Tree, Wanted};
use crate::graphs::{self, GraphError, Outcome};
use crate::rdf::read::Tolerance;
use crate::rdf::terms::text_of;
use crate::store::disk::{DiskId, Manifest, Writer};
use crate::store::{Dataset, StoreError};
use clap::Args;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct LoadFlags {
    /// An RDF file, a URL, a source in YAML, or a folder of those or of .sd_name files
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<String>,
    /// The graph for all of them [default: what a source names, or else its address]
    #[arg(long, value_name = "IRI", value_parser = iri)]
    graph: Option<NamedNode>,
    #[command(flatten)]
    intake: Intake,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(Args)]
pub(super) struct MirrorFlags {
    /// The URL of a SPARQL endpoint
    endpoint: String,
    /// A graph's IRI; cr:all for all (the default); cr:everything for those that have an
    /// rdf:type; cr:none for the default graph
    #[arg(value_name = "GRAPH", value_parser = wanted)]
    graphs: Vec<Wanted>,
    /// Write a tree of files with .sd_name here, and nothing to the store
    #[arg(long, value_name = "DIR", conflicts_with_all = ["to", "append", "separate_provenance", "into"])]
    files: Option<PathBuf>,
    /// Fetch the dumps that the endpoint's provenance names, in place of its triples
    #[arg(long)]
    dumps: bool,
    #[command(flatten)]
    intake: Intake,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(Args)]
pub(super) struct PublishFlags {
    /// An RDF file, such as an index, in place of the store
    file: Option<String>,
    /// The outside store that this file describes, or a `quadrat serve`; may be repeated
    #[arg(long, value_name = "TRIPLESTORE.yaml|URL", required = true)]
    to: Vec<PathBuf>,
    /// Only this graph of the store, which may be repeated; of a FILE, the graph for its triples
    /// that name none [default: the file's address]
    #[arg(long, value_name = "IRI", value_parser = iri)]
    graph: Vec<NamedNode>,
    /// Add to each graph, in place of replacing it
    #[arg(long)]
    append: bool,
    /// Say what would be sent, and send nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(Args)]
pub(super) struct DropFlags {
    #[arg(value_name = "GRAPH", value_parser = iri, required = true)]
    graphs: Vec<NamedNode>,
    #[command(flatten)]
    store: StoreFlags,
}

fn wanted(text: &str) -> Result<Wanted, String> {
    match text.to_lowercase().as_str() {
        "cr:all" => Ok(Wanted::All),
        "cr:everything" => Ok(Wanted::Typed),
        "cr:none" => Ok(Wanted::Default),
        _ => iri(text).map(Wanted::Named),
    }
}

/// Tells what became of each graph. One that fails does not stop the others.
#[derive(Default)]
struct Account {
    graphs: usize,
    failures: usize,
}

impl Account {
    fn note(&mut self, graph: &str, said: Result<String, GraphError>) {
        let graph = graph.replace(char::is_control, " ");
        self.graphs += 1;
        self.failures += usize::from(said.is_err());
        match said {
            Ok(said) => terminal::line(&format!("{graph}: {said}")),
            Err(error) => terminal::to_stderr(&format!("error: {graph}: {error}")),
        }
    }

    fn end(self) -> Result<(), Exit> {
        terminal::done();
        match self.failures {
            0 => Ok(()),
            failures => Err(Exit::Failed(format!("{failures} of {} graph(s) failed", self.graphs))),
        }
    }
}

fn describe(outcome: &Outcome, intake: &Intake) -> String {
    let verb = match (intake.options().appends, intake.dry_run) {
        (true, true) => "would add",
        (true, false) => "added",
        (false, true) => "would load",
        (false, false) => "loaded",
    };
    let mut said = match outcome {
        Outcome { is_unchanged: true, .. } => "unchanged, skipped".into(),
        Outcome { files: count @ 1.., .. } => format!("saved {count} dump(s)"),
        _ => format!("{verb} {} triples", outcome.triples),
    };
    if let [first, rest @ ..] = &outcome.other_graphs[..] {
        said += &format!(", with quads in {first}");
        said.extend((!rest.is_empty()).then(|| format!(" and {} more graph(s)", rest.len())));
    }
    if outcome.rejected > 0 {
        said += &format!(", {} rejected", outcome.rejected);
    }
    if outcome.bad_files > 0 {
        said += &format!(", {} bad file(s)", outcome.bad_files);
    }
    said.extend(outcome.rejects.iter().map(|file| format!(" (see {})", file.display())));
    if outcome.sent > 0 {
        said += &format!(", sent to {} outside store(s)", outcome.sent);
    }
    said
}

pub(super) async fn load(flags: LoadFlags) -> Result<(), Exit> {
    let bench = flags.store.open()?;
    let orders = graphs::orders(&flags.sources, flags.graph.as_ref(), &bench.sources)?;
    let (mut loader, mut account) = (bench.loader(&flags.intake)?, Account::default());
    // What is said to be loaded has to be so after a crash too.
    let mut uncommitted = Vec::new();
    for (number, order) in (1..).zip(&orders) {
        let said = loader.load(order).await.map(|outcome| describe(&outcome, &flags.intake));
        uncommitted.push((order.graph.as_str(), said));
        if number == orders.len() || loader.is_due() {
            loader.commit()?;
            uncommitted.drain(..).for_each(|(graph, said)| account.note(graph, said));
        }
    }
    account.end()
}

pub(super) async fn mirror(mut flags: MirrorFlags) -> Result<(), Exit> {
    let bench = flags.store.open()?;
    if flags.intake.to == [Path::new("files")] && !Path::new("files").is_file() {
        flags.files = Some(".".into());
    }
    let wanted = if flags.graphs.is_empty() { vec![Wanted::All] } else { flags.graphs };
    let rehearsal =
        flags.intake.dry_run.then(tempfile::tempdir).transpose().map_err(GraphError::from)?;
    let mut to = match rehearsal.as_ref().map(|folder| folder.path().into()).or(flags.files) {
        Some(root) => Destination::Files(Tree::new(root, flags.intake.strict)),
        None => Destination::Store(bench.loader(&flags.intake)?.into()),
    };
    let mut mirror = Mirror::open(
        &flags.endpoint,
        &bench.sources,
        &to,
        !flags.intake.options().forces,
        terminal::doing,
    )?;
    let mut account = Account::default();
    let graphs = mirror.graphs(&wanted).await;
    for graph in graphs.iter().flatten().map(Option::as_ref) {
        let said = match flags.intake.dry_run {
            true if flags.dumps => (mirror.dumps_of(&mirror.name_of(graph)).await).map(|dumps| {
                format!("would fetch {}", dumps.iter().map(|own| &own.url).format(", "))
            }),
            true => mirror.size(graph).await.map(|triples| format!("would copy {triples} triples")),
            false => mirror
                .copy(graph, flags.dumps, &mut to)
                .await
                .map(|own| describe(&own, &flags.intake)),
        };
        if let Destination::Store(loader) = &mut to {
            loader.commit()?;
        }
        account.note(mirror.name_of(graph).as_str(), said);
    }
    mirror.close()?;
    if graphs?.is_empty() {
        return Err(Exit::Failed("the endpoint has no such graph".into()));
    }
    account.end()
}

pub(super) async fn publish(mut flags: PublishFlags) -> Result<(), Exit> {
    let bench = flags.store.open()?;
    let targets = bench.targets(&flags.to)?;
    let is_file =
        flags.file.as_ref().is_some_and(|file| !crate::store::disk::is_store(file.as_ref()));
    let unnamed = if is_file { flags.graph.drain(..).at_most_one() } else { Ok(None) };
    let unnamed = unnamed.map_err(|_| Exit::Usage("a FILE takes one --graph".into()))?;
    let opened = bench.read(flags.file.as_deref(), unnamed, Tolerance::Statements).await?;
    let snapshot = &opened.snapshot;
    let mut graphs = snapshot
        .graphs()
        .map(|id| (text_of(&snapshot.term(id)).into_owned(), id))
        .sorted()
        .collect_vec();
    if let Some(missing) =
        flags.graph.iter().find(|own| graphs.iter().all(|(name, _)| name != own.as_str()))
    {
        return Err(Exit::Usage(format!("the store has no graph {missing}")));
    } else if graphs.is_empty() {
        return Err(Exit::Failed("there is no triple to publish".into()));
    }
    graphs.retain(|(name, _)| {
        flags.graph.is_empty() || flags.graph.iter().any(|own| own.as_str() == name)
    });
    let mut account = Account::default();
    for target in &targets {
        for (graph, id) in &graphs {
            let (verb, sent) = match flags.dry_run {
                true => ("would send", Ok(snapshot.stream(Some(*id)).count() as u64)),
                false => ("sent", target.publish(snapshot, graph, flags.append).await),
            };
            account.note(
                graph,
                sent.map(|triples| format!("{verb} {triples} triples to {}", target.name())),
            );
        }
    }
    account.end()
}

pub(super) fn drop_graphs(flags: DropFlags) -> Result<(), Exit> {
    let folder = flags.store.open()?.store;
    let unusable = |error| StoreError::new(&folder, error);
    let mut writer =
        Manifest::read(&folder).and_then(|_| Writer::open(&folder)).map_err(unusable)?;
    let (store, mut said) = (writer.whole().map_err(unusable)?, Vec::new());
    for graph in flags.graphs.iter().unique() {
        match store.count(DiskId::of(graph.into())) {
            0 => return Err(Exit::Usage(format!("there is no graph {graph}, so none is dropped"))),
            triples => said.push(format!("{}: dropped {triples} triples", graph.as_str())),
        }
        writer.clear(graph.as_str());
    }
    writer.commit().map_err(unusable)?;
    terminal::to_stdout(&said.join("\n"));
    Ok(())
}
