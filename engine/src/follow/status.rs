//! The status that `quadrat follow` reports for each replica: how far it has followed a feed, and
//! how many triples changed.

use super::cursor::Cursor;
use super::error::FollowError;
use super::feed::{ChangesetId, Gap};
use super::subscription::{FeedInterests, Subscription};
use std::sync::Arc;

/// How many triples were inserted into a target and deleted from it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TripleCounts {
    pub inserted: u64,
    pub deleted: u64,
}

/// The status of one target, the store that holds a replica, in one feed.
#[derive(Debug, Default)]
pub struct ReplicaStatus {
    /// The target's location, as it is shown to the user.
    pub target: String,
    /// The feed's address. Empty if the replica could not be opened.
    pub feed: String,
    /// How many new changesets this pass applied.
    pub changesets: u64,
    pub sent: TripleCounts,
    /// The last changeset that the target has.
    pub applied: Option<ChangesetId>,
    /// The first changeset that the target lacks. `None` if it has not begun to follow the feed.
    pub next: Option<ChangesetId>,
    /// The feed's newest changeset. `None` if the feed was not reached.
    pub newest: Option<ChangesetId>,
    /// The changeset numbers that the feed skipped, whose changes the target may lack.
    pub gaps: Vec<Gap>,
    /// The error that stopped the target. All targets of a feed that fails share one.
    pub error: Option<Arc<FollowError>>,
}

impl ReplicaStatus {
    pub(super) fn new(subscription: &Subscription, interests: &FeedInterests) -> Self {
        Self {
            target: subscription.target.to_string(),
            feed: interests.feed.name.clone(),
            ..Self::default()
        }
    }

    /// Takes `applied`, `next` and `gaps` from the saved cursor.
    pub(super) fn set_position(&mut self, cursor: &Cursor) {
        self.gaps = cursor.gaps.iter().copied().filter(|gap| gap.skips_numbers()).collect();
        self.applied = cursor.applied;
        self.next = Some(cursor.applied.map_or(cursor.began, ChangesetId::next));
    }
}
