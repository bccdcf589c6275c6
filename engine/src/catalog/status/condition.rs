//! The finer kinds of online and offline.

use crate::source::{FailureKind, Probe};
use serde::{Serialize, Serializer};
use std::fmt;

/// What one check found.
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
    /// Offline, in a file of IndeGx's, which gives no reason.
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
        TABLE.iter().map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub(super) fn letter(self) -> char {
        TABLE[self as usize].2
    }

    /// What follows "it" in a sentence.
    pub fn meaning(self) -> &'static str {
        TABLE[self as usize].3
    }

    /// Whether a SPARQL answer came.
    pub fn is_online(self) -> bool {
        self <= Self::Moved
    }

    pub fn status(self) -> &'static str {
        if self.is_online() { "online" } else { "offline" }
    }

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
