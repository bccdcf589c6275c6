//! Applies the changesets of one feed to one replica, for `quadrat follow`: first in memory, and
//! then in batches that are committed to the replica's saved state and to its target.

use super::apply::InterestMatcher;
use super::cursor::Cursor;
use super::endpoint::Endpoint;
use super::error::FollowError;
use super::feed::{AppliedFiles, Changeset, ChangesetId, Feed, FeedAddress, Gap};
use super::known::KnownTriples;
use super::replica::Replica;
use super::state::PendingChange;
use super::status::ReplicaStatus;
use super::subscription::FeedInterests;
use crate::source::Sources;
use std::sync::Arc;

/// How many of the latest hour boundaries are checked again, in case a changeset appears late.
const RECHECKED_HOURS: usize = 24;
/// How many of the latest changesets are checked again, in case one of their files appears late.
const RECHECKED_CHANGESETS: usize = 16;
/// A batch is committed when it holds more changed triples and terms than this in memory.
const MAX_BATCH_ENTRIES: usize = 500_000;

/// The changesets that have been applied in memory since the last commit.
struct Batch {
    known: KnownTriples,
    last_changeset: ChangesetId,
}

/// One replica's progress through one feed. A replica can have several consumers, so the methods
/// take the list of all `replicas`, in which one whose commit has failed is `None`.
pub(super) struct FeedConsumer {
    pub feed: FeedAddress,
    pub matcher: InterestMatcher,
    /// The status that is reported to the user, including any error.
    pub status: ReplicaStatus,
    /// The next changeset to apply. Earlier ones, which other consumers may need, are ignored.
    pub next: ChangesetId,
    /// The last changeset of the previous pass, which is read again. `None` once a changeset has
    /// arrived.
    reread: Option<ChangesetId>,
    /// With `LIVE_ON_SOURCE`, the endpoint that supplies the triples which complete a match.
    source_endpoint: Option<Endpoint>,
    /// The replica's index in `replicas`.
    replica_index: usize,
    /// The index of this feed's cursor in the replica's metadata.
    cursor_index: usize,
    batch: Option<Batch>,
    /// How many changesets of the batch are new to the replica.
    uncommitted_changesets: u64,
    /// The changesets that the feed has lacked, up to the end of the batch.
    gaps: Vec<Gap>,
    /// The latest changesets that were applied, and which files each had.
    recent: Vec<AppliedFiles>,
    /// Whether it is a gap if `next` is missing: a changeset has been applied, or `--from` was
    /// given.
    expects_next: bool,
}

impl FeedConsumer {
    /// A consumer that continues at `cursor`.
    pub fn new(
        interests: &FeedInterests,
        matcher: InterestMatcher,
        replica_index: usize,
        cursor_index: usize,
        cursor: &Cursor,
        mut status: ReplicaStatus,
        sources: &Arc<Sources>,
    ) -> Self {
        status.set_position(cursor);
        let live_url = interests.source_endpoint.as_ref().filter(|_| interests.is_live_on_source);
        Self {
            feed: interests.feed.clone(),
            matcher,
            status,
            next: cursor.first_to_read(),
            reread: cursor.applied,
            source_endpoint: live_url.map(|url| Endpoint::open(url, sources)),
            replica_index,
            cursor_index,
            batch: None,
            uncommitted_changesets: 0,
            gaps: cursor.gaps.clone(),
            recent: cursor.recent.clone(),
            expects_next: cursor.applied.is_some() || cursor.began_with_from_flag(),
        }
    }

    /// Goes back to the first changeset that has appeared late or has gained a file, if there is
    /// one. All later changesets are then applied again, in order.
    pub async fn rewind_to_late_changeset(&mut self, feed: &Feed) -> Result<(), FollowError> {
        // The last changeset is read again in any case.
        let earlier = self.recent.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let late = [feed.first_late(&self.gaps).await?, feed.first_with_new_file(earlier).await?];
        if let Some(late) = late.into_iter().flatten().min() {
            tracing::warn!(
                "{late} of {} came late, so the feed is read again from there",
                feed.address.name
            );
            self.gaps.iter_mut().for_each(|gap| gap.to = gap.to.min(late));
            self.gaps.retain(|gap| gap.from < gap.to);
            self.next = late;
            self.reread = None;
        }
        Ok(())
    }

    /// Forgets the changeset numbers that the feed has skipped so far, as never published.
    pub fn accept_gaps(&mut self, replicas: &mut [Option<Replica>]) -> Result<(), FollowError> {
        let Some(replica) = &mut replicas[self.replica_index] else { return Ok(()) };
        let cursor = &mut replica.state.metadata.cursors[self.cursor_index];
        cursor.gaps.retain(|gap| !gap.skips_numbers());
        self.status.set_position(cursor);
        replica.state.save()
    }

    /// Records any gap before the changeset `found`, and drops an hour boundary that is now too old
    /// to be checked again.
    fn record_gaps(&mut self, expected: ChangesetId, found: ChangesetId) {
        if self.expects_next {
            self.gaps.extend(Gap::between(expected, found));
        }
        self.expects_next = true;
        let mut hour_boundaries = self.gaps.iter().rev().filter(|gap| !gap.skips_numbers());
        if let Some(&stale) = hour_boundaries.nth(RECHECKED_HOURS) {
            self.gaps.retain(|&gap| gap != stale);
        }
    }

    /// Adds `changeset` to the batch, and commits the batch if that is due. After an error, all
    /// further changesets are ignored.
    pub async fn apply(&mut self, changeset: &Changeset, replicas: &mut [Option<Replica>]) {
        if self.status.error.is_some() || changeset.id < self.next {
            return;
        }
        let Some(replica) = &replicas[self.replica_index] else {
            self.status.error = Some(
                FollowError::Target("it has to wait for the change that failed".into()).into(),
            );
            return;
        };
        let expected = self.reread.map_or(self.next, ChangesetId::next);
        match self.add_to_batch(changeset, replica).await {
            Ok(is_commit_due) => {
                self.record_gaps(expected, changeset.id);
                self.recent.retain(|(id, _)| *id < changeset.id);
                self.recent.push((changeset.id, changeset.has_files));
                self.recent.drain(..self.recent.len().saturating_sub(RECHECKED_CHANGESETS));
                self.next = changeset.id.next();
                if is_commit_due {
                    self.commit(replicas).await;
                }
            }
            Err(error) => self.status.error = Some(error.into()),
        }
    }

    /// Applies `changeset` in memory. Returns whether the batch has to be committed now.
    async fn add_to_batch(
        &mut self,
        changeset: &Changeset,
        replica: &Replica,
    ) -> Result<bool, FollowError> {
        if let Some(last) = self.reread.take().filter(|last| changeset.id > last.next()) {
            return Err(FollowError::Feed(format!(
                "the feed no longer has {last}, so others before {0} may be gone too; begin again with --seed, or go on with --from {0}",
                changeset.id
            )));
        }
        let completions = match &self.source_endpoint {
            Some(endpoint) => endpoint.completions(&self.matcher, changeset).await?,
            None => Vec::new(),
        };
        let cursor = &replica.state.metadata.cursors[self.cursor_index];
        let mut known = match self.batch.take() {
            Some(batch) => batch.known,
            None => replica.known_triples(self.cursor_index)?,
        };
        self.matcher.apply(&mut known, changeset, completions, cursor.compares_by_value);
        self.uncommitted_changesets += u64::from(cursor.applied != Some(changeset.id));
        // An output feed gets each changeset by itself.
        let is_commit_due = known.entries_in_memory() > MAX_BATCH_ENTRIES
            || replica.has_output_feed() && known.has_changes();
        self.batch = Some(Batch { known, last_changeset: changeset.id });
        Ok(is_commit_due)
    }

    /// Saves the batch with its cursor, and sends it to the target. If that fails, the replica is
    /// closed, because its target must get this change before any other.
    pub async fn commit(&mut self, replicas: &mut [Option<Replica>]) {
        let Some(batch) = self.batch.take() else { return };
        let Some(replica) = &mut replicas[self.replica_index] else { return };
        let commit = async {
            let writer = &mut replica.state.writer;
            let (mut added, mut removed) = (writer.stage(), writer.stage());
            batch.known.stage_changes(&mut added, &mut removed)?;
            let change = writer.apply_change(added, removed)?;
            let cursor = &mut replica.state.metadata.cursors[self.cursor_index];
            cursor.gaps.clone_from(&self.gaps);
            cursor.recent.clone_from(&self.recent);
            let pending = PendingChange {
                change,
                cursor_index: self.cursor_index,
                sends_all_matches: false,
                applied: Some(batch.last_changeset),
            };
            replica.commit(pending).await
        };
        match commit.await {
            Ok(sent) => {
                let status = &mut self.status;
                status.changesets += std::mem::take(&mut self.uncommitted_changesets);
                status.sent.inserted += sent.inserted;
                status.sent.deleted += sent.deleted;
                status.set_position(&replica.state.metadata.cursors[self.cursor_index]);
            }
            Err(error) => {
                self.status.error = Some(error.into());
                replicas[self.replica_index] = None;
            }
        }
    }
}
