//! Holds the data that `quadrat serve` serves, as an immutable snapshot that is replaced when the
//! store or the files change. A request keeps the snapshot that it started with.

use super::coverage::Coverage;
use super::error::ErrorResponse;
use super::graph_list::{ListedGraph, list_graphs};
use crate::graphs::{GraphError, OpenedStore, Progress};
use crate::index::Summary;
use crate::profile::{IndexProfile, outputs_in, read_summary};
use crate::rdf::read::Tolerance;
use crate::source::{Locator, Sources};
use crate::store::{UNNAMED_GRAPH, disk};
use crate::web::{Report, SiteInfo};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

/// How often served files are checked for changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The modification time and the length of each of some files, by which a change is detected.
/// `None` for a file that cannot be read.
type FileVersions = Vec<Option<(SystemTime, u64)>>;

/// The served data at one moment.
pub(super) struct ServedSnapshot {
    pub opened: OpenedStore,
    /// The versions of the files from which the snapshot was read.
    versions: FileVersions,
    /// The summary of the run, if a served file is an index with one beside it.
    summary: Option<Summary>,
    report: OnceLock<RenderedReport>,
    graphs: OnceLock<Vec<ListedGraph>>,
}

/// The report on the index and the status file among the served data. It is empty if there are
/// none.
pub(super) struct RenderedReport {
    pub site: SiteInfo,
    /// The content of each page, by its path.
    pub files: HashMap<String, axum::body::Bytes>,
    pub coverage: Coverage,
}

/// The store or the files that are served, with their latest snapshot.
pub struct ServedData {
    /// The store's folder. `None` if files are served.
    pub(super) store: Option<PathBuf>,
    current: Arc<Mutex<Arc<ServedSnapshot>>>,
}

fn file_versions(paths: impl IntoIterator<Item = PathBuf>) -> FileVersions {
    paths
        .into_iter()
        .map(|path| {
            path.metadata()
                .ok()
                .and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())))
        })
        .collect()
}

fn versions_with_summaries(files: &[String]) -> FileVersions {
    file_versions(files.iter().flat_map(|file| [file.into(), Summary::path_beside(file.as_ref())]))
}

impl ServedSnapshot {
    fn of_store(folder: &Path) -> Result<Arc<Self>, GraphError> {
        let versions = file_versions([disk::manifest_path(folder)]);
        Ok(Self {
            opened: OpenedStore::open(folder)?,
            versions,
            summary: None,
            report: OnceLock::new(),
            graphs: OnceLock::new(),
        }
        .into())
    }

    async fn of_files(
        files: &[String],
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Arc<Self>, GraphError> {
        let versions = versions_with_summaries(files);
        let opened = OpenedStore::open_or_load(
            files,
            Some(&UNNAMED_GRAPH.into_owned()),
            sources,
            Tolerance::Statements,
            progress,
        )
        .await?;
        let mut summary = None;
        for file in files.iter().filter(|file| !Locator::is_iri(file)) {
            let summary_beside = read_summary(file, sources).await;
            summary = summary
                .or(summary_beside.inspect_err(|error| tracing::warn!("{error}")).ok().flatten());
        }
        Ok(Self { opened, versions, summary, report: OnceLock::new(), graphs: OnceLock::new() }
            .into())
    }

    /// The graphs that hold data, which are listed on first use. `folder` is the store's folder,
    /// unless files are served.
    pub fn graphs(&self, folder: Option<&Path>) -> Result<&[ListedGraph], ErrorResponse> {
        if let Some(graphs) = self.graphs.get() {
            return Ok(graphs);
        }
        let graphs = list_graphs(&self.opened.snapshot, folder).map_err(ErrorResponse::internal)?;
        Ok(self.graphs.get_or_init(|| graphs))
    }

    /// The report, which is rendered on first use.
    pub fn report(&self, title: &str) -> &RenderedReport {
        self.report.get_or_init(|| {
            let (index, status) = outputs_in(&self.opened.snapshot);
            let profile = IndexProfile::new(&index, self.summary.as_ref());
            let report = Report::new(title, &profile, &status).served();
            let files = report.files().filter_map(|(name, text)| {
                Some((name, text.inspect_err(|error| tracing::warn!("{error}")).ok()?.into()))
            });
            RenderedReport {
                files: files.collect(),
                coverage: Coverage::new(&report),
                site: report.site.clone(),
            }
        })
    }
}

impl ServedData {
    /// Serves the store in `folder`.
    pub fn of_store(folder: &Path) -> Result<Self, GraphError> {
        Ok(Self {
            current: Arc::new(ServedSnapshot::of_store(folder)?.into()),
            store: Some(folder.into()),
        })
    }

    /// Serves `files`, and starts a thread that reloads them when they change. Until a reload has
    /// succeeded, the old content is served.
    pub async fn of_files(
        files: Vec<String>,
        sources: Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        let first = ServedSnapshot::of_files(&files, &sources, progress).await?;
        let versions = first.versions.clone();
        let current = Arc::new(Mutex::new(first));
        let reloaded = current.clone();
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || {
            let mut at_last_poll = versions.clone();
            let mut at_last_load = versions;
            loop {
                std::thread::sleep(POLL_INTERVAL);
                let now = versions_with_summaries(&files);
                // A file that changed since the last poll may still be being written.
                let has_settled = now == at_last_poll;
                at_last_poll.clone_from(&now);
                if has_settled && now != at_last_load {
                    at_last_load = now;
                    match runtime.block_on(ServedSnapshot::of_files(&files, &sources, |_| {})) {
                        Ok(next) => *reloaded.lock().unwrap_or_else(PoisonError::into_inner) = next,
                        Err(error) => {
                            tracing::warn!("{error}; the earlier content is still served")
                        }
                    }
                }
            }
        });
        Ok(Self { store: None, current })
    }

    /// Reads the store again after a write, even if its files look unchanged: two commits within
    /// one tick of the clock may have the same modification time.
    pub(super) fn refresh(&self) -> Result<(), ErrorResponse> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = &self.store {
            *current = ServedSnapshot::of_store(folder).map_err(ErrorResponse::internal)?;
        }
        Ok(())
    }

    /// The latest snapshot. For a store, it includes every commit so far.
    pub(super) fn current_snapshot(&self) -> Result<Arc<ServedSnapshot>, ErrorResponse> {
        let now = self
            .store
            .as_ref()
            .map(|folder| (folder, file_versions([disk::manifest_path(folder)])));
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((folder, versions)) = now
            && versions != current.versions
        {
            *current = ServedSnapshot::of_store(folder).map_err(ErrorResponse::internal)?;
        }
        Ok(current.clone())
    }
}
