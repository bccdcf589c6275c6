//! What is served, as it is at one moment. It is replaced when the store or the files change.

use super::Refusal;
use super::coverage::Coverage;
use crate::catalog::status::Status;
use crate::graphs::{Opened, Progress, SyncError};
use crate::index::Summary;
use crate::profile::{self, Digest};
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::read::Tolerance;
use crate::rdf::terms::{text_of, with_plain_tag};
use crate::source::Sources;
use crate::store::disk::{self, DiskId, Snapshot, UNNAMED};
use crate::store::{Dataset, Store};
use crate::web::{Frame, Report};
use itertools::Itertools;
use oxigraph::model::Quad;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

/// How often files are looked at.
const POLL: Duration = Duration::from_secs(1);

/// Tells one state of some files from the next.
type Stamp = Vec<Option<(SystemTime, u64)>>;

pub(super) struct Edition {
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

pub struct Shelf {
    /// `None` for files.
    pub(super) store: Option<PathBuf>,
    current: Arc<Mutex<Arc<Edition>>>,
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

impl Edition {
    fn of_store(folder: &Path) -> Result<Arc<Self>, SyncError> {
        let stamp = stamp([disk::manifest_path(folder)]);
        Ok(Self { opened: Opened::store(folder)?, stamp, summary: None, site: OnceLock::new() }
            .into())
    }

    async fn of_files(
        files: &[String],
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Arc<Self>, SyncError> {
        let stamp = stamp_of_files(files);
        let summary = |file: &String| {
            let path = Summary::path_beside(file.as_ref());
            Summary::parse(&std::fs::read_to_string(&path).ok()?)
                .inspect_err(|why| tracing::warn!("{} {why}", path.display()))
                .ok()
        };
        let opened = Opened::of(
            files,
            Some(&UNNAMED.into_owned()),
            sources,
            Tolerance::Statements,
            progress,
        )
        .await?;
        Ok(Self { opened, stamp, summary: files.iter().find_map(summary), site: OnceLock::new() }
            .into())
    }

    /// Only `graphs`, in memory.
    fn part(&self, graphs: impl Iterator<Item = DiskId>) -> Store {
        let quads = graphs.unique().flat_map(|graph| self.opened.snapshot.quads(Some(graph)));
        quads
            .map(|quad| Quad { object: with_plain_tag(quad.object), ..quad })
            .collect::<Quads>()
            .into()
    }

    /// It is made when it is first needed.
    pub fn site(&self, title: &str) -> &Site {
        self.site.get_or_init(|| {
            let store: &Snapshot = &self.opened.snapshot;
            let is_ours = |id: DiskId| profile::is_index_name(&text_of(&store.term(id)));
            // Graphs of other data are left out, however large they are.
            let telling = |property| {
                let quads = store.scan([
                    None,
                    Some(DiskId::of(expand(property).as_ref().into())),
                    None,
                    None,
                ]);
                quads.filter(|quad| is_ours(quad[0])).map(|quad| quad[3])
            };
            let index = self.part(
                store
                    .graphs()
                    .filter(|&graph| is_ours(graph))
                    .chain(telling("void:sparqlEndpoint")),
            );
            let status = Status::of_store(&self.part(telling("schema:serverStatus")))
                .unwrap_or_else(|why| {
                    tracing::warn!("the status file {why}");
                    Status::default()
                });
            let digest = Digest::new(&index, self.summary.as_ref());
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

impl Shelf {
    pub fn of_store(folder: &Path) -> Result<Self, SyncError> {
        Ok(Self {
            current: Arc::new(Edition::of_store(folder)?.into()),
            store: Some(folder.into()),
        })
    }

    /// Until a changed file has been read whole, its old content is served.
    pub async fn of_files(
        files: Vec<String>,
        sources: Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, SyncError> {
        let first = Edition::of_files(&files, &sources, progress).await?;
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
                    match runtime.block_on(Edition::of_files(&files, &sources, |_| {})) {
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
            *current = Edition::of_store(folder).map_err(Refusal::broken)?;
        }
        Ok(())
    }

    /// A store's has every commit so far.
    pub(super) fn edition(&self) -> Result<Arc<Edition>, Refusal> {
        let now = self.store.as_ref().map(|folder| (folder, stamp([disk::manifest_path(folder)])));
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((folder, _)) = now.filter(|own| own.1 != current.stamp) {
            *current = Edition::of_store(folder).map_err(Refusal::broken)?;
        }
        Ok(current.clone())
    }
}
