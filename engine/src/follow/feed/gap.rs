//! Changesets, and files of changesets, that a feed lacked when `quadrat follow` applied later
//! ones. They are looked for again at each poll, because a publisher may add them late.

use super::changeset::FILE_KINDS;
use super::client::Feed;
use super::id::ChangesetId;
use crate::follow::error::FollowError;
use crate::follow::pattern::PatternSet;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::iter::successors;
use std::sync::Arc;

/// How many of a gap's skipped numbers are looked for at each poll.
const MAX_PROBED_NUMBERS: usize = 1000;
/// How many of a gap's hours are looked into at each poll.
const MAX_PROBED_HOURS: usize = 24;

/// A range of missing changesets, which includes `from` and excludes `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub from: ChangesetId,
    pub to: ChangesetId,
}

impl Gap {
    /// The gaps between the id that was `expected` and the one that was `found`: one up to the
    /// start of the hour of `found`, and one within that hour. Empty gaps are omitted.
    pub fn between(expected: ChangesetId, found: ChangesetId) -> Vec<Self> {
        let hour_start = found.with_number(0).max(expected);
        let gaps = [Self { from: expected, to: hour_start }, Self { from: hour_start, to: found }];
        gaps.into_iter().filter(|gap| gap.from < gap.to).collect()
    }

    /// Whether numbers within an hour are skipped, so that changesets are likely to be missing.
    /// Other gaps are the end of an hour or hours without changes, where mostly nothing is missing.
    pub fn skips_numbers(self) -> bool {
        self.to.number > 0
    }

    /// The ids at which a late changeset is looked for: each skipped number, or else `from` and the
    /// first id of each later hour.
    fn ids_to_probe(self) -> impl Iterator<Item = ChangesetId> {
        let (step, limit): (fn(ChangesetId) -> ChangesetId, _) = match self.skips_numbers() {
            true => (ChangesetId::next, MAX_PROBED_NUMBERS),
            false => (ChangesetId::next_hour, MAX_PROBED_HOURS),
        };
        successors(Some(self.from), move |&id| Some(step(id)))
            .take_while(move |&id| id < self.to)
            .take(limit)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.to.with_number(self.to.number.saturating_sub(1));
        write!(f, "{} from {} on", self.from.distance_to(last), self.from)
    }
}

/// A changeset that has been applied, and which of its four files it then had.
pub type AppliedFiles = (ChangesetId, [bool; 4]);

impl Feed {
    /// The first of the `applied` changesets that has gained a file since it was applied.
    pub async fn first_with_new_file(
        &self,
        applied: &[AppliedFiles],
    ) -> Result<Option<ChangesetId>, FollowError> {
        for (id, has_files) in applied {
            let absent = FILE_KINDS.iter().zip(has_files).filter(|(_, has_file)| !**has_file);
            let files = absent.map(async |(kind, _)| self.fetch(&id.file_path(kind)).await);
            if futures::future::try_join_all(files).await?.iter().any(Option::is_some) {
                return Ok(Some(*id));
            }
        }
        Ok(None)
    }

    /// The first changeset in `gaps` that the feed has now.
    pub async fn first_late(&self, gaps: &[Gap]) -> Result<Option<ChangesetId>, FollowError> {
        for id in gaps.iter().flat_map(|gap| gap.ids_to_probe()) {
            if self.clone().fetch_changeset(id, Arc::new(PatternSet::default())).await?.is_some() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
