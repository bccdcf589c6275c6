//! One target with its state. Brings each saved change to the target, and to what else wants it.

use super::error::FollowError;
use super::feed::{Beginning, Sieve};
use super::interest::Subscription;
use super::known::{Ids, Known, Shelves, Status, ids_of};
use super::output::{self, line};
use super::state::{self, Output, Owed, State};
use super::target::{self, Location, Target};
use super::values::kin_of;
use super::{Options, Triple, shown};
use crate::source::Sources;
use crate::store::StoreError;
use crate::store::disk::{self, DiskId, Snapshot};
use itertools::{Either, Itertools};
use std::collections::HashSet;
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

/// The known triples that a server may lose with `deleted`, since it takes their values for the same.
fn kin(known: &Known, deleted: impl Iterator<Item = Triple>) -> Vec<Ids> {
    let places = deleted.filter_map(|triple| Some((ids_of(&triple), kin_of(&triple[2])?)));
    let places = places
        .map(|([s, p, _], value)| ([s, p], value))
        .into_grouping_map()
        .collect::<HashSet<_>>();
    let of_place = |([s, p], values): ([DiskId; 2], HashSet<String>)| {
        known
            .scan([Some(s), Some(p), None])
            .filter(move |own| kin_of(&known.term(own[2])).is_some_and(|own| values.contains(&own)))
    };
    places.into_iter().flat_map(of_place).collect()
}

impl Replica {
    /// Sends what an earlier run still owed.
    pub async fn open(
        subscription: &Subscription,
        options: &Options,
        sources: &Arc<Sources>,
    ) -> Result<Self, FollowError> {
        let (host, folder) = state::home(&subscription.target, &options.store);
        if !disk::is_store(&host) {
            target::writer(&host).await?;
        }
        let mut replica = Self {
            state: State::open(&folder)?,
            target: Target::new(subscription.target.clone(), options.skips_refused, sources),
            asides: subscription
                .asides
                .iter()
                .map(|own| Target::new(own.clone(), options.skips_refused, sources))
                .collect(),
            output: subscription.output.clone(),
        };
        if let Some(folder) = &replica.output
            && output::is_feed(folder)
            && replica.fed().is_none()
        {
            return Err(FollowError::Settings(format!(
                "{} holds a feed that is not that of {}; give an empty folder",
                shown(folder),
                subscription.target
            )));
        }
        replica.settle().await?;
        replica.refill().await?;
        Ok(replica)
    }

    /// Sends the whole replica again if something else has emptied its graph.
    async fn refill(&mut self) -> Result<(), FollowError> {
        let emptied = self.target.emptied()?;
        if emptied == self.state.note.refilled {
            return Ok(());
        }
        tracing::warn!("{} was emptied, so it is filled again", self.target.location);
        self.target.change(std::iter::empty(), self.whole()?.all(Status::Matched), &[]).await?;
        self.state.note.refilled = emptied;
        self.state.save()
    }

    pub fn known(&self, mark: usize) -> Result<Known, FollowError> {
        Ok(Known::new(self.state.writer.whole()?, Shelves::new(mark)))
    }

    fn whole(&self) -> Result<Whole, FollowError> {
        Ok(Whole {
            store: self.state.writer.whole()?,
            shelves: (0..self.state.note.marks.len()).map(Shelves::new).collect(),
        })
    }

    pub fn has_output(&self) -> bool {
        self.output.is_some()
    }

    /// The output feed, if it is the one that has been begun, and what is noted of it.
    fn fed(&self) -> Option<(&Path, Output)> {
        let (folder, noted) = (self.output.as_ref()?, self.state.note.output.clone()?);
        (output::beginning(folder)?.token == noted.token).then_some((folder, noted))
    }

    /// Saves a change with the note, and sends it.
    pub async fn commit(&mut self, owed: Owed) -> Result<Sent, FollowError> {
        if owed.change.is_empty() && !owed.is_whole {
            self.state.note.marks[owed.mark].applied = owed.applied;
        } else {
            self.state.note.owed = Some(owed);
        }
        self.state.save()?;
        self.settle().await
    }

    async fn settle(&mut self) -> Result<Sent, FollowError> {
        let Some(Owed { change, mark, is_whole, applied }) = self.state.note.owed.clone() else {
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
        let kin = self.target.is_remote().then(|| kin(&known, deleted()));
        let kin = kin
            .into_iter()
            .flatten()
            .filter(|&ids| whole.has(ids, Status::Matched))
            .map(|ids| ids.map(|id| known.term(id)));
        let mut sent = Sent::default();
        let inserted = if is_whole {
            Either::Left(whole.all(Status::Matched))
        } else {
            Either::Right(gained(Status::Matched))
        };
        let inserted = inserted.inspect(|_| sent.inserted += 1).chain(kin);
        let found_in =
            self.state.note.marks.iter().flat_map(|own| own.found_in.clone()).collect_vec();
        let were_there = self
            .target
            .change(deleted().inspect(|_| sent.deleted += 1), inserted, &found_in)
            .await?;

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
            let mut last = None;
            if let Some((folder, Output { last: Some(before), .. })) = self.fed() {
                let id =
                    *last.insert(applied.map_or(before, |own| own.numbered(0)).max(before.next()));
                output::publish(
                    folder,
                    id,
                    &mut deleted().map(line),
                    &mut gained(Status::Matched).map(line),
                )
                .map_err(|error| StoreError::new(folder, error))?;
            }
            self.state.note.output.iter_mut().for_each(|output| output.last = last);
        }
        let note = &mut self.state.note;
        (note.owed, note.asides, note.marks[mark].applied) = (None, asides, applied);
        self.state.writer.compact()?;
        self.state.save().map(|()| Sent { inserted: sent.inserted - were_there, ..sent })
    }

    /// Gives all that is known to a store for partial matches, or to an output feed, that is new.
    pub async fn fill_newcomers(&mut self, sieve: &Sieve) -> Result<(), FollowError> {
        let whole = self.whole()?;
        for aside in &self.asides {
            match &aside.location {
                Location::Store { folder, graph: None } if state::is_replica(folder) => {
                    return Err(FollowError::Settings(format!(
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
        if let Some(folder) = self.output.clone() {
            self.fill_output(&folder, &whole)?;
        }
        self.state.save()
    }

    /// Begins the output feed with the whole replica, or gives it one changeset for all that it missed.
    fn fill_output(&mut self, folder: &Path, whole: &Whole) -> Result<(), FollowError> {
        let failed = |error| StoreError::new(folder, error);
        let Some(hour) = self.state.note.marks.iter().map(|mark| mark.first().numbered(0)).min()
        else {
            return Ok(());
        };
        let (token, id, mut had) = match self.fed().filter(|_| output::is_feed(folder)) {
            Some((_, Output { last: Some(_), .. })) => return Ok(()),
            Some((_, Output { token, .. })) => {
                let (newest, had) = output::replay(folder).map_err(failed)?;
                (token, hour.max(newest.next()), had)
            }
            None => {
                let token = format!("{:032x}", fastrand::u128(..));
                self.state.note.output = Some(Output { token: token.clone(), last: None });
                self.state.save()?;
                output::begin(folder, &Beginning { first: hour, token: token.clone() })
                    .map_err(failed)?;
                (token, hour, Default::default())
            }
        };
        let mut added = whole.all(Status::Matched).map(line);
        match had.is_empty() {
            true => output::publish(folder, id, &mut std::iter::empty(), &mut added),
            false => {
                let added = added.filter(|line| !had.remove(line)).collect_vec();
                output::publish(folder, id, &mut had.into_iter(), &mut added.into_iter())
            }
        }
        .map_err(failed)?;
        self.state.note.output = Some(Output { token, last: Some(id) });
        Ok(())
    }
}
