//! One replica of `quadrat follow`, with its saved state. Each change is first saved, and then sent
//! to the replica's destinations:
//!
//! - the *target*, the store that holds the triples of full matches;
//! - any *partial-match stores*, which get a copy of the triples that only match a triple pattern;
//! - any *output feed*, a folder in which the target's changes are published as changesets.

use super::error::FollowError;
use super::feed::FirstPublished;
use super::known::{KnownTriples, MatchStatus, StatusGraphs, TripleIds, ids_of};
use super::literals::collision_key;
use super::location::{Location, display_path};
use super::options::FollowOptions;
use super::output_feed::{self, ntriples_line};
use super::pattern::{PatternSet, Triple};
use super::state::{self, OutputFeedState, PendingChange, ReplicaState};
use super::status::TripleCounts;
use super::subscription::Subscription;
use super::target::{Target, open_writer};
use crate::source::Sources;
use crate::store::StoreError;
use crate::store::disk::{self, DiskId, Snapshot};
use itertools::{Either, Itertools};
use std::collections::HashSet;
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An open replica: its saved state, and its destinations.
pub(super) struct Replica {
    pub state: ReplicaState,
    pub target: Target,
    pub partial_match_stores: Vec<Target>,
    output_folder: Option<PathBuf>,
}

/// The triples in a replica's saved state, from all its feeds.
struct SavedTriples {
    snapshot: Snapshot,
    /// The graphs of each feed.
    feeds: Vec<StatusGraphs>,
}

impl SavedTriples {
    /// Whether `triple` has `status` in any feed.
    fn contains(&self, triple: TripleIds, status: MatchStatus) -> bool {
        self.snapshot
            .graphs_with(triple)
            .any(|graph| self.feeds.iter().any(|graphs| graphs.id(status) == graph))
    }

    /// The triples that have `status`, once for each feed in which they have it.
    fn with_status(&self, status: MatchStatus) -> impl Iterator<Item = Triple> {
        self.feeds
            .iter()
            .flat_map(move |graphs| triples_in_graph(&self.snapshot, graphs.id(status), |_| true))
    }
}

/// The triples of `graph` that pass the filter `keep`.
fn triples_in_graph(
    snapshot: &Snapshot,
    graph: DiskId,
    keep: impl Fn(TripleIds) -> bool,
) -> impl Iterator<Item = Triple> {
    snapshot
        .stream(Some(graph))
        .map(|[s, p, o, _]| [s, p, o])
        .filter(move |&ids| keep(ids))
        .map(|ids| snapshot.terms(ids))
}

/// The known triples that a server may delete together with `deleted`, because it takes their
/// objects for the same value.
fn colliding_triples(
    known: &KnownTriples,
    deleted: impl Iterator<Item = Triple>,
) -> Vec<TripleIds> {
    let keys_by_subject_and_predicate = deleted
        .filter_map(|triple| {
            let [s, p, _] = ids_of(&triple);
            Some(([s, p], collision_key(&triple[2])?))
        })
        .into_grouping_map()
        .collect::<HashSet<_>>();
    let colliding = |([s, p], keys): ([DiskId; 2], HashSet<String>)| {
        known.scan([Some(s), Some(p), None]).filter(move |&[_, _, object]| {
            collision_key(&known.term(object)).is_some_and(|key| keys.contains(&key))
        })
    };
    keys_by_subject_and_predicate.into_iter().flat_map(colliding).collect()
}

impl Replica {
    /// Opens or creates the replica, and sends any change that an earlier run left pending.
    pub async fn open(
        subscription: &Subscription,
        options: &FollowOptions,
        sources: &Arc<Sources>,
    ) -> Result<Self, FollowError> {
        let host_store = state::host_store(&subscription.target, &options.state_store);
        if !disk::is_store(host_store) {
            // Opening the store creates it.
            open_writer(host_store).await?;
        }
        let target_at =
            |location: &Location| Target::new(location.clone(), options.skips_refused, sources);
        let mut replica = Self {
            state: ReplicaState::open(&state::state_folder(
                &subscription.target,
                &options.state_store,
            ))?,
            target: target_at(&subscription.target),
            partial_match_stores: subscription.partial_match_stores.iter().map(target_at).collect(),
            output_folder: subscription.output_feed.clone(),
        };
        if let Some(folder) = &replica.output_folder
            && output_feed::is_feed(folder)
            && replica.started_output_feed().is_none()
        {
            return Err(FollowError::Settings(format!(
                "{} holds a feed that is not that of {}; give an empty folder",
                display_path(folder),
                subscription.target
            )));
        }
        replica.send_pending().await?;
        replica.refill_if_emptied().await?;
        Ok(replica)
    }

    /// Sends the entire replica again if another command has emptied the target's graph.
    async fn refill_if_emptied(&mut self) -> Result<(), FollowError> {
        let emptied_at = self.target.last_emptied_at()?;
        if emptied_at == self.state.metadata.refilled_after {
            return Ok(());
        }
        tracing::warn!("{} was emptied, so it is filled again", self.target.location);
        let saved = self.saved_triples()?;
        self.target.update(iter::empty(), saved.with_status(MatchStatus::Matched), &[]).await?;
        self.state.metadata.refilled_after = emptied_at;
        self.state.save()
    }

    /// The saved triples of the feed with this cursor, ready to be changed in memory.
    pub fn known_triples(&self, cursor_index: usize) -> Result<KnownTriples, FollowError> {
        Ok(KnownTriples::new(self.state.writer.full_snapshot()?, StatusGraphs::new(cursor_index)))
    }

    fn saved_triples(&self) -> Result<SavedTriples, FollowError> {
        Ok(SavedTriples {
            snapshot: self.state.writer.full_snapshot()?,
            feeds: (0..self.state.metadata.cursors.len()).map(StatusGraphs::new).collect(),
        })
    }

    pub fn has_output_feed(&self) -> bool {
        self.output_folder.is_some()
    }

    /// The output folder and the saved state of its feed. `None` unless the folder holds the feed
    /// that this replica started.
    fn started_output_feed(&self) -> Option<(&Path, OutputFeedState)> {
        let folder = self.output_folder.as_ref()?;
        let saved = self.state.metadata.output_feed.clone()?;
        (output_feed::read_first_published(folder)?.token == saved.token).then_some((folder, saved))
    }

    /// Saves a change together with the metadata, and then sends it to all destinations.
    pub async fn commit(&mut self, pending: PendingChange) -> Result<TripleCounts, FollowError> {
        if pending.change.is_empty() && !pending.sends_all_matches {
            self.state.metadata.cursors[pending.cursor_index].applied = pending.applied;
        } else {
            self.state.metadata.pending = Some(pending);
        }
        self.state.save()?;
        self.send_pending().await
    }

    /// Sends the pending change, if there is one, to all destinations, and then advances its
    /// cursor.
    async fn send_pending(&mut self) -> Result<TripleCounts, FollowError> {
        use MatchStatus::{Matched, Partial, Preexisting};

        let Some(PendingChange { change, cursor_index, sends_all_matches, applied }) =
            self.state.metadata.pending.clone()
        else {
            return Ok(TripleCounts::default());
        };
        let saved = &self.saved_triples()?;
        let known = self.known_triples(cursor_index)?;
        let added = self.state.writer.snapshot(&change.added)?;
        let removed = self.state.writer.snapshot(&change.removed)?;
        let gained = |status| triples_in_graph(&added, known.graphs.id(status), |_| true);
        // The triples that lost `status` in this feed, except those that any feed has as `kept_as`.
        let lost = |status, kept_as: MatchStatus| {
            let graph = known.graphs.id(status);
            triples_in_graph(&removed, graph, move |ids| !saved.contains(ids, kept_as))
        };
        let deleted = || lost(Matched, Matched).chain(lost(Preexisting, Matched));

        // An endpoint may delete more than it is asked to, so those triples are inserted again.
        let colliding =
            if self.target.is_remote() { colliding_triples(&known, deleted()) } else { Vec::new() };
        let reinserted = colliding
            .into_iter()
            .filter(|&ids| saved.contains(ids, Matched))
            .map(|ids| ids.map(|id| known.term(id)));
        let inserted = if sends_all_matches {
            Either::Left(saved.with_status(Matched))
        } else {
            Either::Right(gained(Matched))
        };
        let cursors = &self.state.metadata.cursors;
        let legacy_graphs =
            cursors.iter().flat_map(|cursor| cursor.legacy_graphs.clone()).collect_vec();
        let mut sent = TripleCounts::default();
        let already_present = self
            .target
            .update(
                deleted().inspect(|_| sent.deleted += 1),
                inserted.inspect(|_| sent.inserted += 1).chain(reinserted),
                &legacy_graphs,
            )
            .await?;

        // A store that this run does not update is no longer in sync.
        let mut synced_stores = Vec::new();
        for store in &self.partial_match_stores {
            let key = store.location.key();
            if self.state.metadata.synced_partial_match_stores.contains(&key) {
                store.update(lost(Partial, Partial), gained(Partial), &[]).await?;
                synced_stores.push(key);
            }
        }

        if sent.inserted + sent.deleted > 0 {
            let mut published = None;
            if let Some((folder, OutputFeedState { last: Some(previous), .. })) =
                self.started_output_feed()
            {
                // The output feed keeps the source's hours, but has separate numbers.
                let id = applied.map_or(previous, |id| id.with_number(0)).max(previous.next());
                output_feed::publish(
                    folder,
                    id,
                    &mut deleted().map(ntriples_line),
                    &mut gained(Matched).map(ntriples_line),
                )
                .map_err(|error| StoreError::new(folder, error))?;
                published = Some(id);
            }
            if let Some(output_feed) = &mut self.state.metadata.output_feed {
                output_feed.last = published;
            }
        }

        let metadata = &mut self.state.metadata;
        metadata.pending = None;
        metadata.synced_partial_match_stores = synced_stores;
        metadata.cursors[cursor_index].applied = applied;
        self.state.writer.compact()?;
        self.state.save()?;
        Ok(TripleCounts { inserted: sent.inserted - already_present, ..sent })
    }

    /// Brings up to date each partial-match store, and the output feed, if it is new or has missed
    /// a change. `patterns` are the replica's triple patterns.
    pub async fn fill_new_destinations(
        &mut self,
        patterns: &PatternSet,
    ) -> Result<(), FollowError> {
        let saved = self.saved_triples()?;
        let synced_stores = &self.state.metadata.synced_partial_match_stores;
        for store in &self.partial_match_stores {
            match &store.location {
                Location::Store { folder, graph: None } if state::is_replica(folder) => {
                    return Err(FollowError::Settings(format!(
                        "{} is a replica, so it cannot be a piStoreBaseURI",
                        store.location
                    )));
                }
                // A store that has been deleted is filled again, even if it was in sync.
                Location::Store { folder, .. } if !disk::is_store(folder) => {}
                location if synced_stores.contains(&location.key()) => continue,
                _ => {}
            }
            // An endpoint keeps the triples that the replica does not know.
            let is_stale = |ids| {
                !saved.contains(ids, MatchStatus::Partial)
                    && (!store.is_remote() || saved.contains(ids, MatchStatus::Matched))
            };
            let mut stale = Vec::new();
            let collect_stale = |triple| {
                if is_stale(ids_of(&triple)) {
                    stale.push(triple);
                }
                Ok(())
            };
            store.for_each_matching(patterns, collect_stale).await?;
            store.update(stale.into_iter(), saved.with_status(MatchStatus::Partial), &[]).await?;
        }
        self.state.metadata.synced_partial_match_stores =
            self.partial_match_stores.iter().map(|store| store.location.key()).collect();
        if let Some(folder) = self.output_folder.clone() {
            self.fill_output_feed(&folder, &saved)?;
        }
        self.state.save()
    }

    /// Starts the output feed with the entire replica, or publishes one changeset with all that the
    /// feed has missed. Does nothing if the feed is up to date.
    fn fill_output_feed(&mut self, folder: &Path, saved: &SavedTriples) -> Result<(), FollowError> {
        let in_folder = |error| StoreError::new(folder, error);
        let cursors = &self.state.metadata.cursors;
        let Some(hour) = cursors.iter().map(|cursor| cursor.first_to_read().with_number(0)).min()
        else {
            return Ok(());
        };
        let started = self.started_output_feed().filter(|_| output_feed::is_feed(folder));
        let (token, id, mut published_lines) = match started {
            Some((_, OutputFeedState { last: Some(_), .. })) => return Ok(()),
            Some((_, OutputFeedState { token, last: None })) => {
                let (newest, lines) = output_feed::replay(folder).map_err(in_folder)?;
                (token, hour.max(newest.next()), lines)
            }
            None => {
                let token = format!("{:032x}", fastrand::u128(..));
                self.state.metadata.output_feed =
                    Some(OutputFeedState { token: token.clone(), last: None });
                self.state.save()?;
                let first = FirstPublished { id: hour, token: token.clone() };
                output_feed::write_first_published(folder, &first).map_err(in_folder)?;
                (token, hour, HashSet::new())
            }
        };
        let mut lines = saved.with_status(MatchStatus::Matched).map(ntriples_line);
        if published_lines.is_empty() {
            output_feed::publish(folder, id, &mut iter::empty(), &mut lines).map_err(in_folder)?;
        } else {
            // The published lines that are left over are no longer in the replica.
            let added = lines.filter(|line| !published_lines.remove(line)).collect_vec();
            let mut removed = published_lines.into_iter();
            output_feed::publish(folder, id, &mut removed, &mut added.into_iter())
                .map_err(in_folder)?;
        }
        self.state.metadata.output_feed = Some(OutputFeedState { token, last: Some(id) });
        Ok(())
    }
}
