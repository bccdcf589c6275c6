//! The cursor that `quadrat follow` saves for each feed of a replica: the last changeset that was
//! applied, and the interests (graph patterns) for which triples were kept.

use super::error::FollowError;
use super::feed::{AppliedFiles, ChangesetId, Gap};
use super::pattern::{PatternSet, StoredPattern};
use super::subscription::FeedInterests;
use serde::{Deserialize, Serialize};

/// How far one replica has followed one feed, and for which interests.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cursor {
    /// The feed's URL or absolute path.
    pub feed: String,
    /// `LIVE_ON_SOURCE`: only the triples of full matches were kept, and no partial matches.
    #[serde(rename = "isLive")]
    pub is_live_on_source: bool,
    /// The interests, as sorted SPARQL texts.
    pub joins: Vec<String>,
    /// The triple patterns of `joins`.
    #[serde(rename = "shapes")]
    pub patterns: Vec<StoredPattern>,
    /// Fingerprints of the `--seed` and of the `--from` with which the replica began, if they were
    /// given.
    #[serde(rename = "start")]
    pub start_flags: [Option<String>; 2],
    /// The changeset at which the replica began.
    pub began: ChangesetId,
    /// If quadrat wrote the feed, the feed's random token, which changes when the feed restarts.
    #[serde(rename = "token")]
    pub feed_token: Option<String>,
    /// The last changeset that the target has.
    pub applied: Option<ChangesetId>,
    /// Some known literals came from a server, which may have changed their lexical forms, so the
    /// feed's literals are compared with them by value.
    #[serde(rename = "byValue")]
    pub compares_by_value: bool,
    /// Other graphs of an embedded target that an earlier release treated as part of the replica.
    #[serde(rename = "foundIn")]
    pub legacy_graphs: Vec<String>,
    /// The changesets before `applied` that the feed lacked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// The latest changesets that were applied, and which files each had.
    #[serde(rename = "seen", default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<AppliedFiles>,
}

impl Cursor {
    /// The changeset at which the next pass starts. The last one that was applied is read again,
    /// because the files of a changeset are published one by one.
    pub fn first_to_read(&self) -> ChangesetId {
        self.applied.unwrap_or(self.began)
    }

    pub fn began_with_from_flag(&self) -> bool {
        let [_seed, from] = &self.start_flags;
        from.is_some()
    }

    /// Whether every triple that `interests` need was kept under this cursor. `patterns` are the
    /// triple patterns of `interests`.
    pub fn covers(&self, interests: &FeedInterests, patterns: &PatternSet) -> bool {
        if self.is_live_on_source {
            interests.is_live_on_source
                && interests.join_texts().iter().all(|join| self.joins.contains(join))
        } else {
            patterns
                .iter()
                .all(|needed| self.patterns.iter().any(|kept| kept.subsumes(&needed.to_stored())))
        }
    }
}

/// The error for interests that their cursor does not [cover](Cursor::covers).
pub(super) fn needs_restart_error(interests: &FeedInterests) -> FollowError {
    FollowError::Settings(format!(
        "the interests in {} now need triples that have not been kept; begin again with --seed, or with --from",
        interests.feed.name
    ))
}

/// For each of `feeds`, the index of its saved cursor, or `None` if it is new. A feed gets a cursor
/// with its address, or else a leftover cursor with the same interests, as the feed may have moved.
pub(super) fn assign_cursors(feeds: &[FeedInterests], cursors: &[Cursor]) -> Vec<Option<usize>> {
    let criteria_best_first: [fn(&FeedInterests, &Cursor) -> bool; 4] = [
        |interests, cursor| {
            interests.feed.key() == cursor.feed
                && interests.is_live_on_source == cursor.is_live_on_source
                && interests.join_texts() == cursor.joins
        },
        |interests, cursor| {
            interests.feed.key() == cursor.feed
                && interests.is_live_on_source == cursor.is_live_on_source
        },
        |interests, cursor| interests.feed.key() == cursor.feed,
        |interests, cursor| interests.join_texts() == cursor.joins,
    ];
    let mut assigned = vec![None; feeds.len()];
    for belong_together in criteria_best_first {
        for (feed_index, interests) in feeds.iter().enumerate() {
            let unassigned = (0..cursors.len())
                .find(|&i| !assigned.contains(&Some(i)) && belong_together(interests, &cursors[i]));
            assigned[feed_index] = assigned[feed_index].or(unassigned);
        }
    }
    assigned
}
