//! The state that `quadrat follow` saves for a replica: an embedded store of the known triples,
//! whose manifest carries the cursors (the positions in the feeds) and other metadata as JSON.
//!
//! A change takes two commits. The first saves the change and marks it as pending. The change is
//! then sent to the target, the store that holds the replica, and the second commit clears the
//! pending change. After a crash between the two, the change is sent again.

use super::cursor::Cursor;
use super::error::FollowError;
use super::feed::ChangesetId;
use super::location::Location;
use crate::store::StoreError;
use crate::store::disk::{self, Change, Manifest, Writer};
use crate::system::slug;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

/// The version of the metadata's format.
const FORMAT: u32 = 1;
/// The folder, within an embedded store, that has a subfolder for the state of each replica.
const STATE_FOLDER: &str = "follow";
/// The subfolder for a replica that is an embedded store's default graph.
const DEFAULT_GRAPH_FOLDER: &str = "default";

/// All of a replica's state apart from its triples. It is committed atomically with them.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReplicaMetadata {
    format: u32,
    /// One cursor for each feed. A cursor's index is part of the names of the graphs that hold the
    /// feed's triples, so the order must not change.
    #[serde(rename = "marks")]
    pub cursors: Vec<Cursor>,
    #[serde(rename = "owed")]
    pub pending: Option<PendingChange>,
    /// The locations of the stores whose copy of the partial matches is complete.
    #[serde(rename = "asides")]
    pub synced_partial_match_stores: Vec<String>,
    #[serde(rename = "output")]
    pub output_feed: Option<OutputFeedState>,
    /// The feeds whose first seed was interrupted.
    #[serde(rename = "unseeded")]
    pub unseeded_feeds: Vec<String>,
    /// The version of an embedded target at which another command last emptied the replica's graph.
    /// The version is recorded once the graph has been filled again.
    #[serde(rename = "refilled")]
    pub refilled_after: Option<u64>,
}

/// The state of the feed in which the replica's changes are published.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OutputFeedState {
    /// A random text, also written into the feed, that tells this feed from any other.
    pub token: String,
    /// The feed's newest changeset. `None` if the feed has missed a change.
    pub last: Option<ChangesetId>,
}

/// A change that has been saved, but may not have reached the target.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingChange {
    /// The quads that were added to the state's store and removed from it.
    pub change: Change,
    /// The index of the cursor of the feed that the change came from.
    #[serde(rename = "mark")]
    pub cursor_index: usize,
    /// The target is to get every matched triple, and not only the new ones.
    #[serde(rename = "is_whole")]
    pub sends_all_matches: bool,
    /// The cursor's last applied changeset once the target has the change.
    pub applied: Option<ChangesetId>,
}

/// A replica's saved state, open for writing.
pub(super) struct ReplicaState {
    /// The store of the known triples.
    pub writer: Writer,
    pub metadata: ReplicaMetadata,
    /// The manifest's version when it was last committed.
    committed_version: u64,
}

/// The embedded store whose folder contains the state of `target`. An embedded target contains its
/// state itself, so that the two are moved, copied and deleted together. For an endpoint it is
/// `fallback_store`.
pub(super) fn host_store<'a>(target: &'a Location, fallback_store: &'a Path) -> &'a Path {
    match target {
        Location::Store { folder, .. } => folder,
        Location::Endpoint { .. } => fallback_store,
    }
}

/// The folder of the state of `target`, within its [`host_store`].
pub(super) fn state_folder(target: &Location, fallback_store: &Path) -> PathBuf {
    let name = match target {
        Location::Store { graph: None, .. } => DEFAULT_GRAPH_FOLDER.into(),
        Location::Store { graph: Some(graph), .. } => slug(graph.as_str(), graph.as_str()),
        Location::Endpoint { .. } => slug(&target.key(), &target.key()),
    };
    host_store(target, fallback_store).join(STATE_FOLDER).join(name)
}

/// Whether the default graph of the store in `folder` is a replica.
pub(super) fn is_replica(folder: &Path) -> bool {
    disk::is_store(&folder.join(STATE_FOLDER).join(DEFAULT_GRAPH_FOLDER))
}

impl ReplicaMetadata {
    fn from_manifest(manifest: &Manifest) -> io::Result<Self> {
        if manifest.metadata.is_null() {
            return Ok(Self { format: FORMAT, ..Self::default() });
        }
        Self::deserialize(&manifest.metadata)
            .ok()
            .filter(|metadata| metadata.format == FORMAT)
            .ok_or_else(|| io::Error::other("its cursors are damaged, or from a later quadrat"))
    }

    /// Reads the last committed metadata in the state folder, even while another process writes
    /// there. A replica that has not begun has empty metadata.
    pub fn read(folder: &Path) -> Result<Self, FollowError> {
        let manifest =
            if disk::is_store(folder) { Manifest::read(folder) } else { Ok(Manifest::default()) };
        manifest
            .and_then(|manifest| Self::from_manifest(&manifest))
            .map_err(|error| StoreError::new(folder, error).into())
    }
}

impl ReplicaState {
    /// Opens or creates the state in `folder`. Fails if another process has it open.
    pub fn open(folder: &Path) -> Result<Self, FollowError> {
        let open = || {
            let writer = Writer::open(folder)?;
            let metadata = ReplicaMetadata::from_manifest(writer.manifest())?;
            Ok(Self { metadata, committed_version: writer.manifest().version, writer })
        };
        open().map_err(|error| StoreError::new(folder, error).into())
    }

    /// Whether every change of the triples has been committed, and has reached the target.
    pub fn is_clean(&self) -> bool {
        self.metadata.pending.is_none() && self.committed_version == self.writer.manifest().version
    }

    /// Commits the metadata together with any change of the triples.
    pub fn save(&mut self) -> Result<(), FollowError> {
        let json = serde_json::to_value(&self.metadata).map_err(io::Error::other)?;
        let manifest = self.writer.manifest();
        if json != manifest.metadata || self.committed_version != manifest.version {
            self.writer.set_metadata(json);
            self.writer.commit().map_err(|error| StoreError::new(self.writer.folder(), error))?;
            self.committed_version = self.writer.manifest().version;
        }
        Ok(())
    }
}
