//! One replica's way through one feed: applies changesets in memory, and commits them in batches.

use super::Standing;
use super::apply::Wants;
use super::ask::Endpoint;
use super::error::FollowError;
use super::feed::{Address, Changeset, ChangesetId, Feed, Gap, Seen};
use super::interest::Track;
use super::known::Known;
use super::replica::Replica;
use super::state::Owed;
use crate::source::Sources;
use std::sync::Arc;

/// So many of the latest ends of hours are looked at again, in case a changeset comes late.
const WATCHED_HOURS: usize = 24;
/// The same for the latest changesets, in case one of their files comes late.
const WATCHED_CHANGESETS: usize = 16;
/// Changed triples and their terms that are held in memory between commits.
const MAX_WEIGHT: usize = 500_000;

pub(super) struct Tracker {
    pub address: Address,
    pub wants: Wants,
    pub standing: Standing,
    /// The first changeset that it takes.
    pub next: ChangesetId,
    /// The one that it has had before, until the first has come.
    repeats: Option<ChangesetId>,
    source: Option<Endpoint>,
    /// Its replica's place among all.
    replica: usize,
    mark: usize,
    /// What the changesets since the last commit have made, and the last of them.
    batch: Option<(Known, ChangesetId)>,
    uncommitted: u64,
    /// What the feed has lacked, up to the batch's end.
    gaps: Vec<Gap>,
    seen: Vec<Seen>,
    /// It has had a changeset, or was told with which to begin.
    expects_next: bool,
}

impl Tracker {
    pub fn new(
        track: &Track,
        wants: Wants,
        (replica, place): (&Replica, usize),
        mark: usize,
        mut standing: Standing,
        sources: &Arc<Sources>,
    ) -> Self {
        standing.note(&replica.state.note, mark);
        let saved = &replica.state.note.marks[mark];
        Self {
            address: track.feed.clone(),
            source: track
                .source
                .as_ref()
                .filter(|_| track.is_live)
                .map(|url| Endpoint::open(url, sources)),
            next: saved.first(),
            repeats: saved.applied,
            replica: place,
            batch: None,
            uncommitted: 0,
            seen: saved.seen.clone(),
            gaps: saved.gaps.clone(),
            expects_next: saved.applied.is_some() || saved.start[1].is_some(),
            wants,
            standing,
            mark,
        }
    }

    /// Goes back to the first changeset that has come late, if one has. All after it are then
    /// applied again, in their order.
    pub async fn rewind(&mut self, feed: &Feed) -> Result<(), FollowError> {
        // The last one is read again in any case.
        let earlier = self.seen.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let late = [feed.first_late(&self.gaps).await?, feed.first_grown(earlier).await?];
        if let Some(late) = late.into_iter().flatten().min() {
            tracing::warn!(
                "{late} of {} came late, so the feed is read again from there",
                feed.address.name
            );
            self.gaps.iter_mut().for_each(|gap| gap.to = gap.to.min(late));
            self.gaps.retain(|gap| gap.from < gap.to);
            (self.next, self.repeats) = (late, None);
        }
        Ok(())
    }

    /// Takes what the feed has lacked so far for never published.
    pub fn accept_gaps(&mut self, replicas: &mut [Option<Replica>]) -> Result<(), FollowError> {
        let Some(replica) = &mut replicas[self.replica] else { return Ok(()) };
        replica.state.note.marks[self.mark].gaps.retain(|gap| !gap.skips_numbers());
        self.standing.note(&replica.state.note, self.mark);
        replica.state.save()
    }

    fn note_gaps(&mut self, expected: ChangesetId, found: ChangesetId) {
        if std::mem::replace(&mut self.expects_next, true) {
            self.gaps.extend(Gap::between(expected, found));
        }
        let mut ends = self.gaps.iter().rev().filter(|gap| !gap.skips_numbers());
        if let Some(&stale) = ends.nth(WATCHED_HOURS) {
            self.gaps.retain(|&gap| gap != stale);
        }
    }

    /// After a failure it takes no more.
    pub async fn apply(&mut self, changeset: &Changeset, replicas: &mut [Option<Replica>]) {
        if self.standing.error.is_some() || changeset.id < self.next {
            return;
        }
        let Some(replica) = &replicas[self.replica] else {
            self.standing.error = Some(
                FollowError::Target("it has to wait for the change that failed".into()).into(),
            );
            return;
        };
        let expected = self.repeats.map_or(self.next, ChangesetId::next);
        match self.take(changeset, replica).await {
            Ok(is_due) => {
                self.note_gaps(expected, changeset.id);
                self.seen.retain(|(id, _)| *id < changeset.id);
                self.seen.push((changeset.id, changeset.has_files));
                self.seen.drain(..self.seen.len().saturating_sub(WATCHED_CHANGESETS));
                self.next = changeset.id.next();
                if is_due {
                    self.commit(replicas).await;
                }
            }
            Err(error) => self.standing.error = Some(error.into()),
        }
    }

    /// Tells whether a commit is due.
    async fn take(
        &mut self,
        changeset: &Changeset,
        replica: &Replica,
    ) -> Result<bool, FollowError> {
        if let Some(last) = self.repeats.take().filter(|last| changeset.id > last.next()) {
            return Err(FollowError::Feed(format!(
                "the feed no longer has {last}, so others before {0} may be gone too; begin again with --seed, or go on with --from {0}",
                changeset.id
            )));
        }
        let told = match &self.source {
            Some(source) => source.completions(&self.wants, changeset).await?,
            None => Vec::new(),
        };
        let (mark, batch) = (&replica.state.note.marks[self.mark], self.batch.take());
        let mut known = batch.map_or_else(|| replica.known(self.mark), |batch| Ok(batch.0))?;
        self.wants.apply(&mut known, changeset, told, mark.by_value);
        self.uncommitted += u64::from(mark.applied != Some(changeset.id));
        // An output feed gets each changeset by itself.
        let is_due = known.weight() > MAX_WEIGHT || replica.has_output() && known.has_changes();
        self.batch = Some((known, changeset.id));
        Ok(is_due)
    }

    /// A replica that fails is closed, since it owes its target a change.
    pub async fn commit(&mut self, replicas: &mut [Option<Replica>]) {
        let (Some((known, last)), Some(replica)) = (self.batch.take(), &mut replicas[self.replica])
        else {
            return;
        };
        let commit = async {
            let writer = &mut replica.state.writer;
            let (mut added, mut removed) = (writer.stage(), writer.stage());
            known.stage(&mut added, &mut removed)?;
            let change = writer.change(added, removed)?;
            replica.state.note.marks[self.mark].gaps.clone_from(&self.gaps);
            replica.state.note.marks[self.mark].seen.clone_from(&self.seen);
            replica
                .commit(Owed { change, mark: self.mark, is_whole: false, applied: Some(last) })
                .await
        };
        match commit.await {
            Ok(sent) => {
                let standing = &mut self.standing;
                standing.changesets += std::mem::take(&mut self.uncommitted);
                standing.sent.inserted += sent.inserted;
                standing.sent.deleted += sent.deleted;
                standing.note(&replica.state.note, self.mark);
            }
            Err(error) => {
                (self.standing.error, replicas[self.replica]) = (Some(error.into()), None)
            }
        }
    }
}
