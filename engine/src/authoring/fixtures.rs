//! `quadrat rules test`: runs a rule set on the fixtures in its `tests/` folder, with no network,
//! and compares the output with the expected files. A *fixture* is RDF data that stands in for one
//! or more endpoints.

use super::layouts::{LAYOUTS, to_named_graphs, without_graph_mentions};
use crate::catalog::Entry;
use crate::federation::ExecutionContext;
use crate::index::{Index, Indexer, IndexerOptions};
use crate::manifest::vocabulary::QD;
use crate::manifest::{Phase, Plan};
use crate::query::Budget;
use crate::rdf::read::{Document, Reader, is_rdf_name, syntax_of_name};
use crate::rdf::write::IndexedQuads;
use crate::rdf::{DEFAULT_GRAPH, Quads};
use crate::source::{Address, FailureKind, Locator, NamedBy, SourceSettings, Sources};
use crate::sparql::DataGraphs;
use crate::store::Store;
use crate::system::write_atomically;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use oxigraph::model::{Dataset, Literal, NamedNode};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The value of `NOW()` in every test.
const NOW: &str = "2000-01-01T00:00:00Z";
/// The expected output of the fixture `NAME` is in `NAME.expected.trig`.
const EXPECTED_SUFFIX: &str = "expected.trig";

/// One test case: a file with the data of one endpoint, or a folder with a file for each of
/// several.
pub struct Fixture {
    pub name: String,
    /// The file with the expected output.
    pub expected: PathBuf,
    /// A catalog entry for each endpoint, which reads the fixture's file.
    entries: Vec<Entry>,
}

/// The result of running a fixture.
pub enum FixtureResult {
    Passed,
    /// The output was saved as the expected file.
    Blessed,
    /// The error messages, or the diff against the expected output.
    Failed(String),
}

/// The RDF files and subfolders in `folder`, sorted, each with its name up to the first dot.
/// Expected outputs, hidden names and the folder `input` are skipped.
fn data_files(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let paths: Vec<_> = folder.read_dir()?.map_ok(|entry| entry.path()).try_collect()?;
    let named = paths.into_iter().sorted().filter_map(|path| {
        let file = path.file_name()?.to_str()?.to_owned();
        let is_data = path.is_dir() && file != "input" || is_rdf_name(&file);
        (is_data && !file.ends_with(EXPECTED_SUFFIX) && !file.starts_with('.'))
            .then_some((file.split('.').next()?.into(), path))
    });
    Ok(named.collect())
}

/// The fixtures in the folder `tests`.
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
        Ok(Fixture { expected: tests.join(format!("{name}.{EXPECTED_SUFFIX}")), name, entries })
    };
    data_files(tests)?.into_iter().map(fixture).collect()
}

/// `quads` with canonical blank node labels, so that isomorphic datasets are equal.
fn canonical(quads: Quads) -> Dataset {
    let mut dataset: Dataset = quads.into_quads().collect();
    dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
    dataset
}

/// Runs all three phases of `plans` on `entries`, and returns the index. The error has a line for
/// each problem that a rule met.
async fn run_rules(
    entries: &[Entry],
    plans: &[Arc<Plan>; 3],
    sources: &Arc<Sources>,
    options: IndexerOptions,
) -> Result<Arc<Store>, String> {
    let mut context = ExecutionContext::new(
        sources.clone(),
        NOW.parse().expect("a valid time"),
        Budget::default(),
    );
    let version = NamedNode::new_unchecked([QD, "version"].concat());
    context.functions.push((version, Arc::new(|_| Some(Literal::from("0.0.0").into()))));
    let indexer = Indexer::new(plans.clone(), context, options, Arc::new(()));
    let mut index = Index::default();
    indexer.run_pre_or_post(Phase::Pre, &mut index).await;
    let base = index.store.clone();
    indexer.run_main(entries, &base, &mut index).await.map_err(|error| error.to_string())?;
    indexer.run_pre_or_post(Phase::Post, &mut index).await;

    let problems =
        index.endpoints.iter().flat_map(|endpoint| &endpoint.problems).chain(index.problems());
    let problems = problems.filter(|problem| problem.kind != FailureKind::NotRecorded);
    let problems =
        problems.map(|problem| format!("{}: {}\n", problem.rule, problem.message)).join("");
    if problems.is_empty() { Ok(index.store) } else { Err(problems) }
}

impl Fixture {
    /// Runs `plans` on the fixture and, if that passes, again with its triples in named graphs.
    /// With `bless`, saves the output as the expected file instead.
    pub async fn run(
        &self,
        plans: &[Arc<Plan>; 3],
        sources: &Arc<Sources>,
        options: IndexerOptions,
        bless: bool,
    ) -> FixtureResult {
        let written = match run_rules(&self.entries, plans, sources, options).await {
            Ok(written) => written,
            Err(problems) => return FixtureResult::Failed(problems),
        };
        let result = match bless {
            true => write_atomically(&self.expected, |file| {
                file.write_all(written.to_trig().as_bytes())
            })
            .map(|()| FixtureResult::Blessed),
            false => self.compare(&written),
        };
        let verdict = result.unwrap_or_else(|error| {
            FixtureResult::Failed(format!(
                "{}: {error}; `--bless` writes it\n",
                self.expected.display()
            ))
        });
        if !matches!(verdict, FixtureResult::Passed) {
            return verdict;
        }
        for (graphs, name) in LAYOUTS {
            if let Err(reason) = self.run_in_layout(graphs, plans, sources, options).await {
                let remedy = "`$match` and `$once` see the same data everywhere; a fixture in TriG is run only as it is";
                return FixtureResult::Failed(format!(
                    "with its triples {name} ({remedy}):\n{reason}"
                ));
            }
        }
        verdict
    }

    /// Runs `plans` with the fixture's triples laid out as `graphs`, and fails if the output is not
    /// the expected one. A fixture in a syntax with graphs is not run again.
    async fn run_in_layout(
        &self,
        graphs: DataGraphs,
        plans: &[Arc<Plan>; 3],
        sources: &Arc<Sources>,
        options: IndexerOptions,
    ) -> Result<(), String> {
        let failed = |error: &dyn std::error::Error| format!("{error}\n");
        let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
        let mut entries = self.entries.clone();
        for (number, address) in
            entries.iter_mut().flat_map(|entry| &mut entry.endpoint).enumerate()
        {
            let read = async { sources.fetch_input(&address.url).await?.parse_strict().await };
            let triples = read.await.map_err(|failure| format!("{failure}\n"))?;
            let is_quads =
                matches!(syntax_of_name(&address.url), Some(RdfFormat::TriG | RdfFormat::NQuads));
            if is_quads || triples.ids().iter().any(|quad| quad[3] != DEFAULT_GRAPH) {
                return Ok(());
            }
            let path = folder.path().join(format!("{number}.nq"));
            std::fs::write(&path, to_named_graphs(triples, graphs))
                .map_err(|error| failed(&error))?;
            address.url = Locator::iri_of_path(&path);
        }
        let settings =
            SourceSettings { simulated_layout: Some(graphs), ..sources.settings.clone() };
        let sources = sources.offline(settings).map_err(|error| failed(&error))?;
        let written = run_rules(&entries, plans, &sources, options).await?;
        match self
            .compare(&without_graph_mentions(written.quads()).into())
            .map_err(|error| failed(&error))?
        {
            FixtureResult::Failed(difference) => Err(difference),
            _ => Ok(()),
        }
    }

    /// Compares `actual` with the expected file, ignoring blank node labels. Fails if that file
    /// cannot be read.
    fn compare(&self, actual: &Store) -> io::Result<FixtureResult> {
        let file = std::fs::File::open(&self.expected)?;
        let base = Locator::iri_of_path(&self.expected);
        let document =
            Document::collect(None, |sink, tally| Reader::new(&base).read(file, sink, tally));
        let expected =
            document.into_complete_quads().map_err(|fault| io::Error::other(fault.to_string()))?;
        let expected_text = Store::from(expected.clone()).to_trig();
        let actual_text = actual.to_trig();
        if expected_text == actual_text
            || expected.len() >= actual.len() && canonical(expected) == canonical(actual.quads())
        {
            return Ok(FixtureResult::Passed);
        }
        let difference = similar::TextDiff::from_lines(&expected_text, &actual_text);
        Ok(FixtureResult::Failed(
            difference.unified_diff().header("expected", "written").to_string(),
        ))
    }
}
