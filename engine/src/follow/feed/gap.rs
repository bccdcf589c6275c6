//! Changesets and files that a feed lacked when later ones were applied.

use super::Feed;
use super::changeset::{KINDS, Sieve};
use super::id::ChangesetId;
use crate::follow::error::FollowError;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::iter::successors;
use std::sync::Arc;

/// So many of a gap's changesets are looked for at each poll.
const MAX_NUMBERS: usize = 1000;
const MAX_HOURS: usize = 24;

/// The ids from `from` on that come before `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub from: ChangesetId,
    pub to: ChangesetId,
}

impl Gap {
    /// What lies between the id that was expected and the one that came.
    pub fn between(expected: ChangesetId, found: ChangesetId) -> Vec<Self> {
        let hour = found.numbered(0).max(expected);
        let gaps = [Self { from: expected, to: hour }, Self { from: hour, to: found }];
        gaps.into_iter().filter(|gap| gap.from < gap.to).collect()
    }

    /// Whether numbers are skipped. The end of an hour, and an hour with no change, look like a
    /// gap as well, but are mostly none.
    pub fn skips_numbers(self) -> bool {
        self.to.number > 0
    }

    fn ids(self) -> impl Iterator<Item = ChangesetId> {
        let (step, most): (fn(ChangesetId) -> ChangesetId, _) = match self.skips_numbers() {
            true => (ChangesetId::next, MAX_NUMBERS),
            false => (ChangesetId::next_hour, MAX_HOURS),
        };
        successors(Some(self.from), move |&id| Some(step(id)))
            .take_while(move |&id| id < self.to)
            .take(most)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} from {} on",
            self.from.distance_to(self.to.numbered(self.to.number.saturating_sub(1))),
            self.from
        )
    }
}

/// A changeset that has been applied, and which of its four files it then had.
pub type Seen = (ChangesetId, [bool; 4]);

impl Feed {
    /// The first changeset among `seen` that has got another file since.
    pub async fn first_grown(&self, seen: &[Seen]) -> Result<Option<ChangesetId>, FollowError> {
        for (id, has_files) in seen {
            let absent = KINDS.iter().zip(has_files).filter(|(_, has_file)| !**has_file);
            let files = absent.map(async |(kind, _)| self.get(&id.file(kind)).await);
            if futures::future::try_join_all(files).await?.iter().any(Option::is_some) {
                return Ok(Some(*id));
            }
        }
        Ok(None)
    }

    /// The first changeset in `gaps` that has come since.
    pub async fn first_late(&self, gaps: &[Gap]) -> Result<Option<ChangesetId>, FollowError> {
        for id in gaps.iter().flat_map(|gap| gap.ids()) {
            if self.clone().changeset(id, Arc::new(Sieve::default())).await?.is_some() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
