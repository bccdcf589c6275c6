//! One target with its state. Brings each saved change to the target, and to what else wants it.

use super::feed::{ChangesetId, Sieve};
use super::interest::Subscription;
use super::known::{Ids, Known, Shelves, Status, ids_of};
use super::state::{self, Owed, State};
use super::target::{self, Location, Target};
use super::{Triple, apply, output, shown};
use crate::source::Sources;
use crate::store::disk::{self, Change, DiskId, Snapshot};
use crate::sync::SyncError;
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct Replica {
    pub state: State,
    pub target: Target,
    pub asides: Vec<Target>,
    output: Option<PathBuf>,
}

/// How many triples a target was sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sent {
    pub inserted: u64,
    pub deleted: u64,
}

/// The triples of all feeds.
struct Whole {
    store: Snapshot,
    shelves: Vec<Shelves>,
}

impl Whole {
    fn has(&self, triple: Ids, status: Status) -> bool {
        self.store
            .graphs_with(triple)
            .any(|graph| self.shelves.iter().any(|own| own.id(status) == graph))
    }

    fn all(&self, status: Status) -> impl Iterator<Item = Triple> {
        self.shelves.iter().flat_map(move |own| triples(&self.store, own.id(status), |_| true))
    }
}

fn triples(
    store: &Snapshot,
    graph: DiskId,
    keep: impl Fn(Ids) -> bool,
) -> impl Iterator<Item = Triple> {
    store
        .stream(Some(graph))
        .map(|[s, p, o, _]| [s, p, o])
        .filter(move |&ids| keep(ids))
        .map(|ids| store.terms(ids))
}

impl Replica {
    /// Sends what an earlier run still owed. `store` holds the state of an endpoint.
    pub async fn open(
        subscription: &Subscription,
        store: &Path,
        sources: &Arc<Sources>,
    ) -> Result<Self, SyncError> {
        let (host, folder) = state::home(&subscription.target, store);
        if !disk::is_store(&host) {
            target::writer(&host).await?;
        }
        let mut replica = Self {
            state: State::open(&folder)?,
            target: Target::new(subscription.target.clone(), sources),
            asides: subscription
                .asides
                .iter()
                .map(|own| Target::new(own.clone(), sources))
                .collect(),
            output: subscription.output.clone(),
        };
        if let Some(folder) = &replica.output
            && output::is_feed(folder)
            && replica.fed().is_none()
        {
            return Err(SyncError::Wrong(format!(
                "{} holds a feed that has not had every change of {}; give an empty folder, and the feed begins with the whole replica",
                shown(folder),
                subscription.target
            )));
        }
        replica.settle().await?;
        Ok(replica)
    }

    pub fn known(&self, mark: usize) -> Result<Known, SyncError> {
        Ok(Known::new(self.state.writer.whole()?, Shelves::new(mark)))
    }

    fn whole(&self) -> Result<Whole, SyncError> {
        Ok(Whole {
            store: self.state.writer.whole()?,
            shelves: (0..self.state.note.marks.len()).map(Shelves::new).collect(),
        })
    }

    pub fn has_output(&self) -> bool {
        self.output.is_some()
    }

    /// The output feed and its newest changeset, if it has had every change.
    fn fed(&self) -> Option<(&Path, Option<ChangesetId>)> {
        let (folder, (name, last)) = (self.output.as_ref()?, self.state.note.output.as_ref()?);
        (shown(folder) == *name).then_some((folder, last.filter(|_| output::is_feed(folder))))
    }

    /// Saves `change` with the note, and sends it. The target then has all up to `applied`.
    pub async fn commit(
        &mut self,
        change: Change,
        mark: usize,
        applied: Option<ChangesetId>,
    ) -> Result<Sent, SyncError> {
        if change.is_empty() {
            self.state.note.marks[mark].applied = applied;
        } else {
            self.state.note.owed = Some(Owed { change, mark, applied });
        }
        self.state.save()?;
        self.settle().await
    }

    async fn settle(&mut self) -> Result<Sent, SyncError> {
        let Some(Owed { change, mark, applied }) = self.state.note.owed.clone() else {
            return Ok(Sent::default());
        };
        let (writer, whole, known) = (&self.state.writer, self.whole()?, self.known(mark)?);
        let (added, removed) = (writer.snapshot(&change.added)?, writer.snapshot(&change.removed)?);
        let gained = |status| triples(&added, known.shelves.id(status), |_| true);
        let lost = |status, held: Status| {
            let whole = &whole;
            triples(&removed, known.shelves.id(status), move |ids| !whole.has(ids, held))
        };
        let deleted =
            || lost(Status::Matched, Status::Matched).chain(lost(Status::Found, Status::Matched));
        // A server that takes `01` for `1` would lose the one with the other.
        let twins = self
            .target
            .is_remote()
            .then(deleted)
            .into_iter()
            .flatten()
            .flat_map(|triple| apply::twins(&known, &triple));
        let twins = twins
            .filter(|&ids| whole.has(ids, Status::Matched))
            .map(|ids| ids.map(|id| known.term(id)));
        let mut sent = Sent::default();
        let inserted = gained(Status::Matched).inspect(|_| sent.inserted += 1).chain(twins);
        let found_in =
            self.state.note.marks.iter().flat_map(|own| own.found_in.clone()).collect_vec();
        self.target.change(deleted().inspect(|_| sent.deleted += 1), inserted, &found_in).await?;

        let asides = self
            .asides
            .iter()
            .filter(|own| self.state.note.asides.contains(&own.location.key()))
            .collect_vec();
        for aside in &asides {
            aside.change(lost(Status::Aside, Status::Aside), gained(Status::Aside), &[]).await?;
        }
        let asides = asides.iter().map(|own| own.location.key()).collect();
        if sent.inserted + sent.deleted > 0 {
            self.state.note.output = match self.fed() {
                Some((folder, Some(last))) => {
                    let id = applied.map_or(last, |own| own.numbered(0)).max(last.next());
                    output::publish(folder, id, &mut deleted(), &mut gained(Status::Matched))
                        .map_err(|error| SyncError::of_store(folder, &error))?;
                    Some((shown(folder), Some(id)))
                }
                fed => fed.map(|(folder, _)| (shown(folder), None)),
            };
        }
        let note = &mut self.state.note;
        (note.owed, note.asides, note.marks[mark].applied) = (None, asides, applied);
        self.state.writer.compact()?;
        self.state.save().map(|()| sent)
    }

    /// Gives all that is known to a store for partial matches, or to an output feed, that is new.
    pub async fn fill_newcomers(&mut self, sieve: &Sieve) -> Result<(), SyncError> {
        let whole = self.whole()?;
        for aside in &self.asides {
            match &aside.location {
                Location::Store { folder, graph: None } if state::is_replica(folder) => {
                    return Err(SyncError::Wrong(format!(
                        "{} is a replica, so it cannot be a piStoreBaseURI",
                        aside.location
                    )));
                }
                Location::Store { folder, .. } if !disk::is_store(folder) => {}
                own if self.state.note.asides.contains(&own.key()) => continue,
                _ => {}
            }
            let mut stale = Vec::new();
            let is_stale = |ids| {
                !whole.has(ids, Status::Aside)
                    && (!aside.is_remote() || whole.has(ids, Status::Matched))
            };
            aside
                .read(sieve, |triple| {
                    stale.extend(is_stale(ids_of(&triple)).then_some(triple));
                    Ok(())
                })
                .await?;
            aside.change(stale.into_iter(), whole.all(Status::Aside), &[]).await?;
        }
        self.state.note.asides = self.asides.iter().map(|own| own.location.key()).collect();
        let start = self.state.note.marks.iter().map(|mark| mark.next.numbered(0)).min();
        if let (Some(folder), Some(id), None) =
            (self.output.clone(), start, self.fed().and_then(|fed| fed.1))
        {
            self.state.note.output = Some((shown(&folder), None));
            self.state.save()?;
            output::publish(&folder, id, &mut std::iter::empty(), &mut whole.all(Status::Matched))
                .map_err(|error| SyncError::of_store(&folder, &error))?;
            self.state.note.output = Some((shown(&folder), Some(id)));
        }
        self.state.save()
    }
}
