//! Runs a rule set on the fixtures in its `tests/` folder, with no network.

use crate::catalog::Entry;
use crate::federation::Context;
use crate::http::Kind;
use crate::index::{Index, Indexer, Options};
use crate::manifest::vocabulary::QD;
use crate::manifest::{Phase, Plan};
use crate::source::{Address, Locator, NamedBy, Sources};
use crate::store::read::Reader;
use crate::store::{Budget, Document, Quads, Store, is_rdf_name, write_atomically};
use itertools::Itertools;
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
        let iri = crate::store::terms::mend_iri(&format!("http://{host}example.org/sparql"));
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

impl Fixture {
    /// Runs `plans` on it. With `bless`, the result becomes what is expected.
    pub async fn run(
        &self,
        plans: &[Arc<Plan>; 3],
        sources: &Arc<Sources>,
        options: Options,
        bless: bool,
    ) -> Verdict {
        let mut context =
            Context::new(sources.clone(), NOW.parse().expect("a valid time"), Budget::default());
        let version = NamedNode::new_unchecked([QD, "version"].concat());
        context.functions.push((version, Arc::new(|_| Some(Literal::from("0.0.0").into()))));
        let indexer = Indexer::new(plans.clone(), context, options, Arc::new(()));
        let mut index = Index::default();
        indexer.run_once(Phase::Pre, &mut index).await;
        let base = index.new_layer();
        indexer.run_main(&self.entries, &base, &mut index).await;
        indexer.run_once(Phase::Post, &mut index).await;

        let problems =
            index.endpoints.iter().flat_map(|endpoint| &endpoint.problems).chain(index.problems());
        let problems = problems.filter(|problem| problem.kind != Kind::NotRecorded);
        let problems =
            problems.map(|problem| format!("{}: {}\n", problem.rule, problem.message)).join("");
        if !problems.is_empty() {
            return Verdict::Failed(problems);
        }
        let outcome = if bless {
            write_atomically(&self.expected, |file| {
                file.write_all(index.store.to_trig().as_bytes())
            })
            .map(|()| Verdict::Blessed)
        } else {
            self.compare(&index.store)
        };
        outcome.unwrap_or_else(|error| {
            Verdict::Failed(format!("{}: {error}; `--bless` writes it\n", self.expected.display()))
        })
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
