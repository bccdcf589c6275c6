//! Identifies the changesets and the feeds that `quadrat follow` reads or writes. A *feed* is a
//! series of *changesets*, each of which lists added and removed triples.
//!
//! A [`ChangesetId`] names one changeset, and gives the paths of its files. [`FirstPublished`] says
//! where a feed that quadrat wrote begins, and tells that feed from any other.

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Some feeds put a time stamp of this many digits between the hour and the number. Such ids are
/// refused, because the next id cannot be derived from the previous one.
const TIME_STAMP_DIGITS: usize = 20;
/// Each part of a parsed id is below this, so that counting on from it cannot overflow a `u32`.
const PART_LIMIT: u32 = 1 << 30;

/// `YYYY-MM-DD-HH-NNNNNN`: an hour, and the changeset's number within that hour. The hour is a
/// label from the publisher's clock, in no time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChangesetId {
    hour: DateTime,
    pub(super) number: u32,
}

impl ChangesetId {
    /// The id with number 0 in the folder `[year, month, day, hour]`. `None` if that is no valid
    /// hour, or if the year is not from 1000 to 9998.
    pub(super) fn first_in([year, month, day, hour]: [u32; 4]) -> Option<Self> {
        let to_i8 = |part: u32| i8::try_from(part).ok();
        let year = year.try_into().ok().filter(|year| (1000..9999).contains(year))?;
        let hour = DateTime::new(year, to_i8(month)?, to_i8(day)?, to_i8(hour)?, 0, 0, 0).ok()?;
        Some(Self { hour, number: 0 })
    }

    /// The changeset's folder, as `[year, month, day, hour]`.
    pub(super) fn folder(self) -> [u32; 4] {
        let hour = self.hour;
        [hour.year(), hour.month().into(), hour.day().into(), hour.hour().into()].map(|n| n as u32)
    }

    /// The id with `number` in the same hour.
    pub fn with_number(self, number: u32) -> Self {
        Self { number, ..self }
    }

    /// The following id in the same hour.
    pub fn next(self) -> Self {
        self.with_number(self.number + 1)
    }

    /// The first id of the following hour.
    pub(super) fn next_hour(self) -> Self {
        Self { hour: self.hour.saturating_add(SignedDuration::from_hours(1)), number: 0 }
    }

    /// The path, below the feed's root, of this changeset's file of one `kind`, such as `added`.
    pub fn file_path(self, kind: &str) -> String {
        format!("{}.{kind}.nt.gz", self.to_string().replace('-', "/"))
    }

    /// The distance from this changeset to `newest`, in words. Changesets can be counted only
    /// within one hour, and the count includes both ends.
    pub fn distance_to(self, newest: Self) -> String {
        match newest.hour.duration_since(self.hour).as_hours() {
            0 => format!("{} changeset(s)", (newest.number + 1).saturating_sub(self.number)),
            hours @ ..48 => format!("{hours} hour(s)"),
            hours => format!("{} days", hours / 24),
        }
    }
}

impl fmt::Display for ChangesetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [year, month, day, hour] = self.folder();
        write!(f, "{year}-{month:02}-{day:02}-{hour:02}-{:06}", self.number)
    }
}

impl FromStr for ChangesetId {
    type Err = String;

    /// Accepts slashes in place of the dashes, as in a changeset's path.
    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().split(['-', '/']).collect_vec();
        let excerpt = text.trim().chars().take(60).collect::<String>();
        if matches!(parts[..], [_, _, _, _, stamp, _] if stamp.len() == TIME_STAMP_DIGITS) {
            return Err(format!(
                "{excerpt:?} has a time stamp in it; changesets with such names cannot be counted up to, and are not supported"
            ));
        }
        let id = || {
            let numbers = parts.iter().map(|part| part.parse().ok().filter(|&n| n < PART_LIMIT));
            let [year, month, day, hour, number] = numbers.collect_array()?;
            Some(Self::first_in([year?, month?, day?, hour?])?.with_number(number?))
        };
        id().ok_or_else(|| {
            format!("{excerpt:?} is not a changeset's id, such as 2015-01-31-13-000042")
        })
    }
}

/// The content of `firstPublishedFile.txt`, which only feeds that quadrat wrote have.
#[derive(Clone, Debug)]
pub struct FirstPublished {
    /// The feed's first changeset.
    pub id: ChangesetId,
    /// A random text that tells this feed from any other, including an earlier one in its place.
    pub token: String,
}

impl fmt::Display for FirstPublished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.id, self.token)
    }
}

impl FromStr for FirstPublished {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, token) = text.trim().split_once('\n').unwrap_or((text, ""));
        Ok(Self { id: id.parse()?, token: token.trim().into() })
    }
}

impl TryFrom<String> for ChangesetId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ChangesetId> for String {
    fn from(id: ChangesetId) -> Self {
        id.to_string()
    }
}
