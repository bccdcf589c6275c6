//! What lets an interrupted mirror go on: the journal of its answers.
//!
//! Each graph's queries carry a random mark as a comment. While the mark is kept, the journal
//! answers them; with a new one, the endpoint is asked again.

use crate::graphs::error::GraphError;
use crate::source::{Journal, JournalMode};
use crate::system::{lock, slug};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
/// Older answers are not built on.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

/// A line of the file `marks`. Of two for one graph, the later counts.
#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    format: u32,
    graph: String,
    mark: u64,
    /// What the endpoint counted in it at that time.
    triples: u64,
    time: Timestamp,
}

pub(super) struct State {
    folder: PathBuf,
    marks: BTreeMap<String, Mark>,
    finished: HashSet<String>,
    _lock: File,
}

impl State {
    pub fn open(
        destination: &Path,
        url: &str,
        resumes: bool,
    ) -> Result<(Self, Journal), GraphError> {
        let folder = destination.join(".mirror").join(slug(url, url));
        let lock = lock(&folder.join("lock"))?.ok_or_else(|| {
            GraphError::Mirror(format!(
                "another process is mirroring {url} to {}",
                destination.display()
            ))
        })?;
        if !resumes {
            fs::write(folder.join("marks"), "")?;
        }
        let text = fs::read_to_string(folder.join("marks")).unwrap_or_default();
        let marks = text.lines().filter_map(|line| serde_json::from_str::<Mark>(line).ok());
        let marks = marks.filter(|own| {
            own.format == FORMAT && Timestamp::now().duration_since(own.time) < MAX_AGE
        });
        let marks: BTreeMap<_, _> = marks.map(|own| (own.graph.clone(), own)).collect();
        let is_leftover =
            |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".tmp");
        folder
            .read_dir()?
            .flatten()
            .filter(is_leftover)
            .try_for_each(|entry| fs::remove_file(entry.path()))?;
        let mode = if marks.is_empty() { JournalMode::Fresh } else { JournalMode::Resume };
        let journal = Journal::open(&folder.join("journal"), mode)
            .map_err(|error| GraphError::Mirror(format!("{}: {error}", folder.display())))?;
        Ok((Self { folder, marks, finished: HashSet::new(), _lock: lock }, journal))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The prologue for the queries about `graph`, which has so many `triples` now.
    pub fn begin(&mut self, graph: &str, triples: u64) -> io::Result<String> {
        if self.marks.get(graph).is_none_or(|earlier| earlier.triples != triples) {
            let mark = Mark {
                format: FORMAT,
                graph: graph.into(),
                mark: fastrand::u64(..),
                triples,
                time: Timestamp::now(),
            };
            let mut file =
                File::options().create(true).append(true).open(self.folder.join("marks"))?;
            file.write_all(format!("\n{}", serde_json::json!(mark)).as_bytes())?;
            self.marks.insert(graph.into(), mark);
        }
        Ok(format!("# {:x}\n", self.marks[graph].mark))
    }

    /// Its answers are of no more use, unless this run is interrupted.
    pub fn finish(&mut self, graph: &str) {
        self.finished.insert(graph.into());
    }

    pub fn close(self) -> io::Result<()> {
        let open = self.marks.values().filter(|own| !self.finished.contains(&own.graph));
        let lines: String = open.map(|mark| format!("\n{}", serde_json::json!(mark))).collect();
        if lines.is_empty() {
            fs::remove_dir_all(&self.folder)?;
            self.folder.parent().into_iter().for_each(|all| _ = fs::remove_dir(all));
            return Ok(());
        }
        fs::write(self.folder.join("marks"), lines)
    }
}
