//! Lets an interrupted `mirror` go on without fetching everything again. The responses are kept in
//! a journal, in a folder `.mirror` at the destination.
//!
//! Each graph's queries carry a random number, a *nonce*, as a comment. While the nonce is kept,
//! the journal answers them; with a new one, the endpoint is asked again.

use crate::graphs::error::GraphError;
use crate::source::{Journal, JournalMode};
use crate::system::{slug, try_lock_file};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The file that has one line of JSON for each [`GraphNonce`].
const NONCES_FILE: &str = "marks";

/// The version of the format of [`NONCES_FILE`].
const FORMAT: u32 = 1;
/// Older responses are not used again.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

/// The nonce of a graph whose copy has begun. Of two for one graph, the later counts.
#[derive(Clone, Serialize, Deserialize)]
struct GraphNonce {
    format: u32,
    graph: String,
    #[serde(rename = "mark")]
    nonce: u64,
    /// The number of triples that the endpoint counted in the graph at `time`.
    triples: u64,
    time: Timestamp,
}

/// The resume state of the mirror from one endpoint to one destination.
pub(super) struct ResumeState {
    folder: PathBuf,
    /// The nonces by graph.
    nonces: BTreeMap<String, GraphNonce>,
    /// The graphs whose recorded responses are no longer needed.
    finished: HashSet<String>,
    _lock: File,
}

impl ResumeState {
    /// Locks the state of the mirror from `url` to `destination`, and opens its journal. Unless it
    /// `resumes`, earlier responses are forgotten.
    pub fn open(
        destination: &Path,
        url: &str,
        resumes: bool,
    ) -> Result<(Self, Journal), GraphError> {
        let folder = destination.join(".mirror").join(slug(url, url));
        let lock = try_lock_file(&folder.join("lock"))?.ok_or_else(|| {
            GraphError::Mirror(format!(
                "another process is mirroring {url} to {}",
                destination.display()
            ))
        })?;
        if !resumes {
            fs::write(folder.join(NONCES_FILE), "")?;
        }
        let text = fs::read_to_string(folder.join(NONCES_FILE)).unwrap_or_default();
        let nonces = text.lines().filter_map(|line| serde_json::from_str::<GraphNonce>(line).ok());
        let nonces = nonces.filter(|nonce| {
            nonce.format == FORMAT && Timestamp::now().duration_since(nonce.time) < MAX_AGE
        });
        let nonces: BTreeMap<_, _> = nonces.map(|nonce| (nonce.graph.clone(), nonce)).collect();
        let is_leftover =
            |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".tmp");
        folder
            .read_dir()?
            .flatten()
            .filter(is_leftover)
            .try_for_each(|entry| fs::remove_file(entry.path()))?;
        let mode = if nonces.is_empty() { JournalMode::Fresh } else { JournalMode::Resume };
        let journal = Journal::open(&folder.join("journal"), mode)
            .map_err(|error| GraphError::Mirror(format!("{}: {error}", folder.display())))?;
        Ok((Self { folder, nonces, finished: HashSet::new(), _lock: lock }, journal))
    }

    /// The folder of the state, which also takes temporary files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The comment with the nonce for the queries about `graph`, which has `triples` triples now.
    /// The nonce is new if that number has changed.
    pub fn begin(&mut self, graph: &str, triples: u64) -> io::Result<String> {
        if self.nonces.get(graph).is_none_or(|earlier| earlier.triples != triples) {
            let nonce = GraphNonce {
                format: FORMAT,
                graph: graph.into(),
                nonce: fastrand::u64(..),
                triples,
                time: Timestamp::now(),
            };
            let mut file =
                File::options().create(true).append(true).open(self.folder.join(NONCES_FILE))?;
            file.write_all(format!("\n{}", serde_json::json!(nonce)).as_bytes())?;
            self.nonces.insert(graph.into(), nonce);
        }
        Ok(format!("# {:x}\n", self.nonces[graph].nonce))
    }

    /// Notes that the responses about `graph` are no longer needed. They are kept until `close`, in
    /// case this run is interrupted.
    pub fn finish(&mut self, graph: &str) {
        self.finished.insert(graph.into());
    }

    /// Forgets the finished graphs, and deletes the folder if no other graph is left.
    pub fn close(self) -> io::Result<()> {
        let unfinished = self.nonces.values().filter(|nonce| !self.finished.contains(&nonce.graph));
        let lines: String =
            unfinished.map(|nonce| format!("\n{}", serde_json::json!(nonce))).collect();
        if lines.is_empty() {
            fs::remove_dir_all(&self.folder)?;
            if let Some(parent) = self.folder.parent() {
                // This fails while the mirror of another endpoint has its state there.
                let _ = fs::remove_dir(parent);
            }
            return Ok(());
        }
        fs::write(self.folder.join(NONCES_FILE), lines)
    }
}
