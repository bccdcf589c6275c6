//! What is served, as it is at one moment. It is replaced when the store or the files change.

use super::Refusal;
use super::coverage::Coverage;
use crate::graphs::{GraphError, Opened, Progress};
use crate::index::Summary;
use crate::profile::{IndexProfile, outputs_in, read_summary};
use crate::rdf::read::Tolerance;
use crate::source::{Locator, Sources};
use crate::store::disk::{self, UNNAMED};
use crate::web::{Frame, Report};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

/// How often files are looked at.
const POLL: Duration = Duration::from_secs(1);

/// Tells one state of some files from the next.
type Stamp = Vec<Option<(SystemTime, u64)>>;

pub(super) struct ServedSnapshot {
    pub opened: Opened,
    stamp: Stamp,
    summary: Option<Summary>,
    site: OnceLock<Site>,
}

/// The report of whatever index and status file there are.
pub(super) struct Site {
    pub frame: Frame,
    pub files: HashMap<String, axum::body::Bytes>,
    pub coverage: Coverage,
}

pub struct ServedData {
    /// `None` for files.
    pub(super) store: Option<PathBuf>,
    current: Arc<Mutex<Arc<ServedSnapshot>>>,
}

fn stamp(paths: impl IntoIterator<Item = PathBuf>) -> Stamp {
    paths
        .into_iter()
        .map(|path| path.metadata().ok().and_then(|own| Some((own.modified().ok()?, own.len()))))
        .collect()
}

fn stamp_of_files(files: &[String]) -> Stamp {
    stamp(files.iter().flat_map(|file| [file.into(), Summary::path_beside(file.as_ref())]))
}

impl ServedSnapshot {
    fn of_store(folder: &Path) -> Result<Arc<Self>, GraphError> {
        let stamp = stamp([disk::manifest_path(folder)]);
        Ok(Self { opened: Opened::store(folder)?, stamp, summary: None, site: OnceLock::new() }
            .into())
    }

    async fn of_files(
        files: &[String],
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Arc<Self>, GraphError> {
        let stamp = stamp_of_files(files);
        let opened = Opened::of(
            files,
            Some(&UNNAMED.into_owned()),
            sources,
            Tolerance::Statements,
            progress,
        )
        .await?;
        let mut summary = None;
        for file in files.iter().filter(|file| !Locator::is_iri(file)) {
            let beside = read_summary(file, sources).await;
            summary =
                summary.or(beside.inspect_err(|error| tracing::warn!("{error}")).ok().flatten());
        }
        Ok(Self { opened, stamp, summary, site: OnceLock::new() }.into())
    }

    /// It is made when it is first needed.
    pub fn site(&self, title: &str) -> &Site {
        self.site.get_or_init(|| {
            let (index, status) = outputs_in(&self.opened.snapshot);
            let digest = IndexProfile::new(&index, self.summary.as_ref());
            let report = Report::new(title, &digest, &status).live();
            let files = report.files().filter_map(|(name, text)| {
                Some((name, text.inspect_err(|error| tracing::warn!("{error}")).ok()?.into()))
            });
            Site {
                files: files.collect(),
                coverage: Coverage::new(&report),
                frame: report.frame.clone(),
            }
        })
    }
}

impl ServedData {
    pub fn of_store(folder: &Path) -> Result<Self, GraphError> {
        Ok(Self {
            current: Arc::new(ServedSnapshot::of_store(folder)?.into()),
            store: Some(folder.into()),
        })
    }

    /// Until a changed file has been read whole, its old content is served.
    pub async fn of_files(
        files: Vec<String>,
        sources: Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        let first = ServedSnapshot::of_files(&files, &sources, progress).await?;
        let (mut tried, current) = (first.stamp.clone(), Arc::new(Mutex::new(first)));
        let (shared, runtime) = (current.clone(), tokio::runtime::Handle::current());
        tokio::task::spawn_blocking(move || {
            let mut before = tried.clone();
            loop {
                std::thread::sleep(POLL);
                let now = stamp_of_files(&files);
                // One that is still being written is left for later.
                if std::mem::replace(&mut before, now.clone()) == now
                    && std::mem::replace(&mut tried, now) != before
                {
                    match runtime.block_on(ServedSnapshot::of_files(&files, &sources, |_| {})) {
                        Ok(next) => *shared.lock().unwrap_or_else(PoisonError::into_inner) = next,
                        Err(error) => {
                            tracing::warn!("{error}; the earlier content is still served")
                        }
                    }
                }
            }
        });
        Ok(Self { store: None, current })
    }

    /// Reads the store again. Two commits within one tick of the clock may have the same stamp.
    pub(super) fn refresh(&self) -> Result<(), Refusal> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = &self.store {
            *current = ServedSnapshot::of_store(folder).map_err(Refusal::broken)?;
        }
        Ok(())
    }

    /// A store's has every commit so far.
    pub(super) fn edition(&self) -> Result<Arc<ServedSnapshot>, Refusal> {
        let now = self.store.as_ref().map(|folder| (folder, stamp([disk::manifest_path(folder)])));
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((folder, _)) = now.filter(|own| own.1 != current.stamp) {
            *current = ServedSnapshot::of_store(folder).map_err(Refusal::broken)?;
        }
        Ok(current.clone())
    }
}
