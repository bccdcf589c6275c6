//! A run of rules on a catalog.

use super::error::Error;
use super::limits::Limits;
use super::runtime::on_own_threads;
use crate::index::{self, DatasetSelection, IndexerOptions, Job, Summary};
use crate::manifest::RuleSet;
use crate::query::Budget;
use crate::source::{JournalMode, Locator, SourceSettings};
use std::path::PathBuf;
use std::sync::Arc;

/// What `quadrat run` does: it runs rules on each dataset, and writes an index.
///
/// A rule's memory is limited only if the program installs [`MeteredAllocator`](crate::system::MeteredAllocator).
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    endpoints: DatasetSelection,
    rules: Vec<String>,
    limits: Limits,
}

impl Run {
    /// A run on the datasets of `catalog`: the path or URL of an RDF catalog, a list of URLs or a CSV table.
    pub fn of_catalog(catalog: &str) -> Self {
        Self::of(DatasetSelection::Catalog(Locator::iri_of_name(catalog)))
    }

    /// A run on `sources`: the URLs of endpoints and dumps, and the paths of files and stores.
    pub fn of_sources(sources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(DatasetSelection::List(sources.into_iter().map(Into::into).collect()))
    }

    fn of(endpoints: DatasetSelection) -> Self {
        Self { endpoints, rules: Vec::new(), limits: Limits::default() }
    }

    /// Adds a rule set: the name of one that ships, such as `quality`, or the path of a rule folder.
    /// A run to which none is added uses `index`.
    pub fn rules(mut self, rule_set: &str) -> Self {
        self.rules.push(rule_set.into());
        self
    }

    /// Replaces the default limits on requests.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Runs the rules, and writes the index to the TriG file `output`, with the summary and the
    /// run's state beside it. A dataset that fails is no error: its verdict and problems say so.
    pub async fn write_index(self, output: impl Into<PathBuf>) -> Result<Summary, Error> {
        let job = self.job(output.into())?;
        on_own_threads(async move || {
            let (_, summary) = index::run(&job, Arc::new(())).await.map_err(Error::of_run)?;
            Ok(summary)
        })
        .await
    }

    fn job(self, output: PathBuf) -> Result<Job, Error> {
        let (locator, mut rules) = (Locator::default(), RuleSet::default());
        for name in &self.rules {
            rules.add(name, &locator).map_err(Error::invalid)?;
        }
        Ok(Job {
            endpoints: self.endpoints,
            rules: rules.or_default(&locator).map_err(Error::invalid)?,
            sources: SourceSettings {
                output_folder: output.parent().map(PathBuf::from),
                ..self.limits.sources()
            },
            http: self.limits.http()?,
            output,
            locator,
            journal_mode: JournalMode::Fresh,
            now: None,
            shard: None,
            budget: Budget::default(),
            batch_size: None,
            options: IndexerOptions { keeps_traces: true, ..IndexerOptions::default() },
            keeps_store: false,
            entries_per_snapshot: None,
            writes_phase_snapshots: false,
            manifest_json: Default::default(),
        })
    }
}
