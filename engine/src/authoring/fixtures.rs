//! Runs a rule set on the fixtures in its `tests/` folder, with no network.

use super::layouts::{LAYOUTS, laid_out, without_graphs};
use crate::catalog::Entry;
use crate::federation::Context;
use crate::index::{Index, Indexer, Options};
use crate::manifest::vocabulary::QD;
use crate::manifest::{Phase, Plan};
use crate::query::Budget;
use crate::rdf::read::{Document, Reader, is_rdf_name, syntax_of_name};
use crate::rdf::write::IndexedQuads;
use crate::rdf::{DEFAULT_GRAPH, Quads};
use crate::source::{Address, FailureKind, Locator, NamedBy, SourceSettings, Sources};
use crate::sparql::Graphs;
use crate::store::Store;
use crate::system::write_atomically;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use oxigraph::model::{Dataset, Literal, NamedNode};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What `NOW()` gives in every test.
const NOW: &str = "2000-01-01T00:00:00Z";
const EXPECTED: &str = "expected.trig";

/// The data of one endpoint, or a folder with that of several.
pub struct Fixture {
    pub name: String,
    pub expected: PathBuf,
    entries: Vec<Entry>,
}

/// What came of a fixture.
pub enum Verdict {
    Passed,
    Blessed,
    /// What went wrong, or the difference from what is expected.
    Failed(String),
}

fn data_files(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let paths: Vec<_> = folder.read_dir()?.map_ok(|entry| entry.path()).try_collect()?;
    let named = paths.into_iter().sorted().filter_map(|path| {
        let file = path.file_name()?.to_str()?.to_owned();
        let is_data = path.is_dir() && file != "input" || is_rdf_name(&file);
        (is_data && !file.ends_with(EXPECTED) && !file.starts_with('.'))
            .then_some((file.split('.').next()?.into(), path))
    });
    Ok(named.collect())
}

/// The fixtures in `tests`.
pub fn fixtures(tests: &Path) -> io::Result<Vec<Fixture>> {
    let entry = |host: &str, path: &Path| {
        let iri = crate::rdf::terms::repair_iri(&format!("http://{host}example.org/sparql"));
        let iri = iri.ok_or_else(|| {
            io::Error::other(format!("{} cannot name an endpoint", path.display()))
        })?;
        let address = Address { url: Locator::iri_of_path(path), named_by: NamedBy::User };
        Ok::<_, io::Error>(Entry { endpoint: Some(address), ..Entry::new(iri) })
    };
    let fixture = |(name, path): (String, PathBuf)| {
        let entries = match path.is_dir() {
            true => data_files(&path)?
                .iter()
                .map(|(host, file)| entry(&format!("{host}."), file))
                .try_collect()?,
            false => vec![entry("", &path)?],
        };
        Ok(Fixture { expected: tests.join(format!("{name}.{EXPECTED}")), name, entries })
    };
    data_files(tests)?.into_iter().map(fixture).collect()
}

fn canonical(quads: Quads) -> Dataset {
    let mut dataset: Dataset = quads.into_quads().collect();
    dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
    dataset
}

/// What `plans` write for `entries`, or the problems that they meet.
async fn index(
    entries: &[Entry],
    plans: &[Arc<Plan>; 3],
    sources: &Arc<Sources>,
    options: Options,
) -> Result<Arc<Store>, String> {
    let mut context =
        Context::new(sources.clone(), NOW.parse().expect("a valid time"), Budget::default());
    let version = NamedNode::new_unchecked([QD, "version"].concat());
    context.functions.push((version, Arc::new(|_| Some(Literal::from("0.0.0").into()))));
    let indexer = Indexer::new(plans.clone(), context, options, Arc::new(()));
    let mut index = Index::default();
    indexer.run_once(Phase::Pre, &mut index).await;
    let base = index.new_layer();
    indexer.run_main(entries, &base, &mut index).await;
    indexer.run_once(Phase::Post, &mut index).await;

    let problems =
        index.endpoints.iter().flat_map(|endpoint| &endpoint.problems).chain(index.problems());
    let problems = problems.filter(|problem| problem.kind != FailureKind::NotRecorded);
    let problems =
        problems.map(|problem| format!("{}: {}\n", problem.rule, problem.message)).join("");
    if problems.is_empty() { Ok(index.store) } else { Err(problems) }
}

impl Fixture {
    /// Runs `plans` on it, under each layout. With `bless`, the result becomes what is expected.
    pub async fn run(
        &self,
        plans: &[Arc<Plan>; 3],
        sources: &Arc<Sources>,
        options: Options,
        bless: bool,
    ) -> Verdict {
        let written = match index(&self.entries, plans, sources, options).await {
            Ok(written) => written,
            Err(problems) => return Verdict::Failed(problems),
        };
        let outcome = match bless {
            true => write_atomically(&self.expected, |file| {
                file.write_all(written.to_trig().as_bytes())
            })
            .map(|()| Verdict::Blessed),
            false => self.compare(&written),
        };
        let verdict = outcome.unwrap_or_else(|error| {
            Verdict::Failed(format!("{}: {error}; `--bless` writes it\n", self.expected.display()))
        });
        for (graphs, name) in LAYOUTS.into_iter().filter(|_| matches!(verdict, Verdict::Passed)) {
            if let Err(why) = self.run_as(graphs, plans, sources, options).await {
                let remedy = "`$match` and `$once` see the same data everywhere; a fixture in TriG is run only as it is";
                return Verdict::Failed(format!("with its triples {name} ({remedy}):\n{why}"));
            }
        }
        verdict
    }

    /// Fails if the result differs when its data is in `graphs`. A syntax with graphs fixes the layout.
    async fn run_as(
        &self,
        graphs: Graphs,
        plans: &[Arc<Plan>; 3],
        sources: &Arc<Sources>,
        options: Options,
    ) -> Result<(), String> {
        let failed = |error: &dyn std::error::Error| format!("{error}\n");
        let (folder, mut entries) =
            (tempfile::tempdir().map_err(|error| failed(&error))?, self.entries.clone());
        for (number, address) in
            entries.iter_mut().flat_map(|entry| &mut entry.endpoint).enumerate()
        {
            let read = async { sources.input(&address.url).await?.parse_whole().await };
            let triples = read.await.map_err(|failure| format!("{failure}\n"))?;
            let is_quads =
                matches!(syntax_of_name(&address.url), Some(RdfFormat::TriG | RdfFormat::NQuads));
            if is_quads || triples.ids().iter().any(|quad| quad[3] != DEFAULT_GRAPH) {
                return Ok(());
            }
            let path = folder.path().join(format!("{number}.nq"));
            std::fs::write(&path, laid_out(triples, graphs)).map_err(|error| failed(&error))?;
            address.url = Locator::iri_of_path(&path);
        }
        let settings = SourceSettings { files_as: Some(graphs), ..sources.settings.clone() };
        let sources = sources.offline(settings).map_err(|error| failed(&error))?;
        let written = index(&entries, plans, &sources, options).await?;
        match self
            .compare(&without_graphs(written.quads()).into())
            .map_err(|error| failed(&error))?
        {
            Verdict::Failed(difference) => Err(difference),
            _ => Ok(()),
        }
    }

    fn compare(&self, actual: &Store) -> io::Result<Verdict> {
        let (file, base) =
            (std::fs::File::open(&self.expected)?, Locator::iri_of_path(&self.expected));
        let document =
            Document::collect(None, |sink, tally| Reader::new(&base).read(file, sink, tally));
        let expected = document.whole().map_err(|fault| io::Error::other(fault.to_string()))?;
        let (old, new) = (Store::from(expected.clone()).to_trig(), actual.to_trig());
        if old == new
            || expected.len() >= actual.len() && canonical(expected) == canonical(actual.quads())
        {
            return Ok(Verdict::Passed);
        }
        let difference = similar::TextDiff::from_lines(&old, &new);
        Ok(Verdict::Failed(difference.unified_diff().header("expected", "written").to_string()))
    }
}
