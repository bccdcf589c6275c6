//! What is remembered of a replica: a store of the known triples, and the cursors in its note.
//!
//! One commit saves a change with its cursor, and says that the change is owed. It is then sent to
//! the target, and a second commit clears the debt. After a crash it is sent again.

use super::error::FollowError;
use super::feed::{ChangesetId, Gap, Seen};
use super::pattern::Shape;
use super::target::Location;
use crate::store::StoreError;
use crate::store::disk::{self, Change, Manifest, Writer};
use crate::system::slug;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const FOLDER: &str = "follow";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Note {
    format: u32,
    /// A mark's place in the list names the graphs of its triples.
    pub marks: Vec<Mark>,
    pub owed: Option<Owed>,
    /// The stores that have every triple that is kept aside.
    pub asides: Vec<String>,
    pub output: Option<Output>,
    /// The feeds whose first seed was cut short.
    pub unseeded: Vec<String>,
    /// When an embedded target's graph was last emptied by another, if it has been filled since.
    pub refilled: Option<u64>,
}

/// The replica's own feed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Output {
    pub token: String,
    /// Its newest changeset, if it has had every change.
    pub last: Option<ChangesetId>,
}

/// How far one feed has been followed, and for what.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mark {
    pub feed: String,
    pub is_live: bool,
    pub joins: Vec<String>,
    pub shapes: Vec<Shape>,
    /// Fingerprints of the `--seed` and the `--from` that it began with.
    pub start: [Option<String>; 2],
    pub began: ChangesetId,
    /// That of a feed that quadrat wrote.
    pub token: Option<String>,
    /// The last that the target has.
    pub applied: Option<ChangesetId>,
    /// Some of its literals came from a server, which may have respelt them.
    pub by_value: bool,
    /// The other graphs of an embedded target that an earlier release took for a part of the replica.
    pub found_in: Vec<String>,
    /// What the feed lacked before `applied`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// The latest that were applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Seen>,
}

impl Mark {
    /// The first to read. The last that was applied is read again, since its files come one by one.
    pub fn first(&self) -> ChangesetId {
        self.applied.unwrap_or(self.began)
    }
}

/// A change that the target may lack.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Owed {
    pub change: Change,
    pub mark: usize,
    /// The target is to get every match, and not only the new ones.
    pub is_whole: bool,
    pub applied: Option<ChangesetId>,
}

pub(super) struct State {
    pub writer: Writer,
    pub note: Note,
    /// The manifest's version when it was last committed.
    saved: u64,
}

/// The store that holds the state, and the state's folder. That of an embedded target lies within
/// the target, so that the two are moved, copied and deleted together.
pub(super) fn home(target: &Location, store: &Path) -> (PathBuf, PathBuf) {
    let (host, name) = match target {
        Location::Store { folder, graph } => (
            &**folder,
            graph.as_ref().map_or("default".into(), |own| slug(own.as_str(), own.as_str())),
        ),
        Location::Endpoint { .. } => (store, slug(&target.key(), &target.key())),
    };
    (host.into(), host.join(FOLDER).join(name))
}

/// Whether the default graph of the store in `folder` is a replica.
pub(super) fn is_replica(folder: &Path) -> bool {
    disk::is_store(&folder.join(FOLDER).join("default"))
}

impl Note {
    fn of(manifest: &Manifest) -> io::Result<Self> {
        if manifest.note.is_null() {
            return Ok(Self { format: FORMAT, ..Self::default() });
        }
        let note = Self::deserialize(&manifest.note).ok().filter(|note| note.format == FORMAT);
        note.ok_or_else(|| io::Error::other("its cursors are damaged, or from a later quadrat"))
    }

    /// As it is now, though another process may be at work.
    pub fn read(folder: &Path) -> Result<Self, FollowError> {
        let manifest =
            if disk::is_store(folder) { Manifest::read(folder) } else { Ok(Manifest::default()) };
        manifest
            .and_then(|own| Self::of(&own))
            .map_err(|error| StoreError::new(folder, error).into())
    }
}

impl State {
    pub fn open(folder: &Path) -> Result<Self, FollowError> {
        let open = || {
            let writer = Writer::open(folder)?;
            Ok(Self { note: Note::of(&writer.manifest)?, saved: writer.manifest.version, writer })
        };
        open().map_err(|error| StoreError::new(folder, error).into())
    }

    /// Whether its triples are those on disk, and the target has them.
    pub fn is_clean(&self) -> bool {
        self.note.owed.is_none() && self.saved == self.writer.manifest.version
    }

    /// Commits the note, with any change of the triples.
    pub fn save(&mut self) -> Result<(), FollowError> {
        let note = serde_json::to_value(&self.note).map_err(io::Error::other)?;
        if note != self.writer.manifest.note || self.saved != self.writer.manifest.version {
            self.writer.manifest.note = note;
            self.writer.commit().map_err(|error| StoreError::new(self.writer.folder(), error))?;
            self.saved = self.writer.manifest.version;
        }
        Ok(())
    }
}
