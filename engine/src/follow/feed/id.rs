//! The name of a changeset.

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// `YYYY-MM-DD-HH-NNNNNN`. The hour is a label from the publisher's clock, in no time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChangesetId {
    hour: DateTime,
    pub(super) number: u32,
}

impl ChangesetId {
    /// The first in the folder `[year, month, day, hour]`.
    pub(super) fn first_in([year, month, day, hour]: [u32; 4]) -> Option<Self> {
        let small = |part: u32| i8::try_from(part).ok();
        let year = year.try_into().ok().filter(|year| (1000..9999).contains(year))?;
        let hour = DateTime::new(year, small(month)?, small(day)?, small(hour)?, 0, 0, 0).ok()?;
        Some(Self { hour, number: 0 })
    }

    pub(super) fn folder(self) -> [u32; 4] {
        let hour = self.hour;
        [hour.year(), hour.month().into(), hour.day().into(), hour.hour().into()].map(|n| n as u32)
    }

    pub fn numbered(self, number: u32) -> Self {
        Self { number, ..self }
    }

    pub fn next(self) -> Self {
        self.numbered(self.number + 1)
    }

    pub(super) fn next_hour(self) -> Self {
        Self { hour: self.hour.saturating_add(SignedDuration::from_hours(1)), number: 0 }
    }

    /// Under the feed's root, without a suffix.
    pub fn path(self) -> String {
        self.to_string().replace('-', "/")
    }

    /// The path of its file of one `kind`, such as `added`.
    pub fn file(self, kind: &str) -> String {
        format!("{}.{kind}.nt.gz", self.path())
    }

    /// How much is left from this one to `newest`, in words. Only within an hour can it be counted.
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

    /// Its path will do as well.
    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().split(['-', '/']).collect_vec();
        let shown = text.trim().chars().take(60).collect::<String>();
        if matches!(parts[..], [_, _, _, _, stamp, _] if stamp.len() == 20) {
            return Err(format!(
                "{shown:?} has a time stamp in it; changesets with such names cannot be counted up to, and are not supported"
            ));
        }
        let id = || {
            let numbers = parts.iter().map(|part| part.parse().ok().filter(|&n| n < 1 << 30));
            let [year, month, day, hour, number] = numbers.collect_array()?;
            Some(Self::first_in([year?, month?, day?, hour?])?.numbered(number?))
        };
        id().ok_or_else(|| {
            format!("{shown:?} is not a changeset's id, such as 2015-01-31-13-000042")
        })
    }
}

/// The first changeset of a feed that quadrat wrote, and what tells that feed from any other.
#[derive(Clone, Debug)]
pub struct Beginning {
    pub first: ChangesetId,
    pub token: String,
}

impl fmt::Display for Beginning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.first, self.token)
    }
}

impl FromStr for Beginning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, token) = text.trim().split_once('\n').unwrap_or((text, ""));
        Ok(Self { first: first.parse()?, token: token.trim().into() })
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
