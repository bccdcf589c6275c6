//! The conditions in which a check by `quadrat catalog status` can end: the ways of being online,
//! and the reasons for being offline.

use crate::source::{FailureKind, Probe};
use serde::{Serialize, Serializer};
use std::fmt;

/// The result of one check, with the online conditions first. `TABLE` gives the meaning of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Ok,
    Empty,
    Moved,
    Login,
    Throttled,
    Html,
    Tls,
    Timeout,
    Gone,
    Dns,
    Refused,
    Blocked,
    Error,
    /// Offline according to a file from the older indexer IndeGx, which gives no reason.
    Unknown,
}

/// In the order of the variants: the name, the letter in a history, and the meaning.
/// Names and letters are stored, and so never change.
const TABLE: [(Condition, &str, char, &str); 14] = [
    (Condition::Ok, "ok", 'o', "answers"),
    (Condition::Empty, "empty", 'e', "answers, but is empty"),
    (Condition::Moved, "moved", 'm', "answers at a new address"),
    (Condition::Login, "login", 'L', "needs a login"),
    (Condition::Throttled, "throttled", 'P', "asks us to wait"),
    (Condition::Html, "html", 'H', "answers with a web page"),
    (Condition::Tls, "tls", 'S', "has a TLS fault"),
    (Condition::Timeout, "timeout", 'T', "times out"),
    (Condition::Gone, "gone", 'G', "is gone"),
    (Condition::Dns, "dns", 'D', "has no address in DNS"),
    (Condition::Refused, "refused", 'R', "takes no connection"),
    (Condition::Blocked, "blocked", 'B', "is at a private address"),
    (Condition::Error, "error", 'X', "answers with an error"),
    (Condition::Unknown, "unknown", 'U', "gives no answer"),
];

impl Condition {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|&(condition, ..)| condition)
    }

    /// The condition's name in a status file and on the command line.
    pub fn name(self) -> &'static str {
        let (_, name, ..) = TABLE[self as usize];
        name
    }

    /// The letter that stands for the condition in a stored history.
    pub(super) fn letter(self) -> char {
        let (_, _, letter, _) = TABLE[self as usize];
        letter
    }

    /// A phrase that completes the sentence "The endpoint ...".
    pub fn meaning(self) -> &'static str {
        let (.., meaning) = TABLE[self as usize];
        meaning
    }

    /// Whether the check got a SPARQL result, or the start of a dump.
    pub fn is_online(self) -> bool {
        self <= Self::Moved
    }

    pub fn status(self) -> &'static str {
        if self.is_online() { "online" } else { "offline" }
    }

    /// Classifies the result of a probe.
    pub(super) fn of(probe: &Probe) -> Self {
        let Some(failure) = &probe.failure else {
            return match probe {
                Probe { is_empty: true, .. } => Self::Empty,
                Probe { moved_to: Some(_), .. } => Self::Moved,
                _ => Self::Ok,
            };
        };
        match (failure.kind, failure.status) {
            (FailureKind::Throttled, _) => Self::Throttled,
            (FailureKind::Timeout, _) => Self::Timeout,
            (_, Some(401 | 403 | 407)) => Self::Login,
            (_, Some(404 | 410)) => Self::Gone,
            (FailureKind::Html, _) => Self::Html,
            (FailureKind::Tls, _) => Self::Tls,
            (FailureKind::Dns, _) => Self::Dns,
            (FailureKind::Refused, _) => Self::Refused,
            (FailureKind::Blocked, _) => Self::Blocked,
            _ => Self::Error,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
