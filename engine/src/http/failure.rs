//! What can go wrong with a request, in plain words.

use serde::{Deserialize, Serialize};
use std::error::Error;
use std::fmt;

/// The kinds of failure. `docs/endpoints.md` says how each is handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The host's name has no address.
    Dns,
    /// No connection could be made.
    Refused,
    Tls,
    /// The address is one that a server or its data may not send us to.
    Blocked,
    /// An error status that says nothing about the query.
    HttpStatus,
    /// A web page came in place of an answer.
    Html,
    /// Our time limit or the server's ran out.
    Timeout,
    /// The host asked us to wait, too often or for too long.
    Throttled,
    /// The server does not understand or allow the query.
    Unsupported,
    /// The request, the answer or the work for it is past a limit, ours or the server's.
    TooLarge,
    /// The answer broke off.
    Cut,
    /// The answer is not what was asked for.
    Malformed,
    /// The answer is, or may be, only a part of the true one.
    Incomplete,
    /// Blank nodes could not be matched from one page or batch to the next.
    BlankNodes,
    /// A term in the answer cannot be written as RDF.
    BadTerm,
    /// The endpoint's time for the run is used up.
    Budget,
    /// It was offline at its latest status check, and was not asked.
    Skipped,
    /// A replay needs an answer that the journal lacks.
    NotRecorded,
    /// A file is missing, cannot be read or has a syntax error.
    File,
    /// A rule cannot be read or evaluated.
    BrokenRule,
    /// A rule's local evaluation passed its budget.
    Runaway,
    /// A rule's check found that figures disagree.
    Inconsistent,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why there is no whole answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// The HTTP status, if that is how the failure came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None }
    }

    /// With where it happened before its message.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {self}"), ..self }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Whether the same request may well succeed a moment later.
    pub fn may_pass(&self) -> bool {
        match self.kind {
            Kind::Cut => true,
            Kind::HttpStatus => matches!(self.status, Some(500 | 502 | 503 | 520..=523)),
            _ => false,
        }
    }

    /// Whether the request never reached a server.
    pub fn is_unreached(&self) -> bool {
        matches!(self.kind, Kind::Dns | Kind::Refused | Kind::Tls)
    }

    /// Whether a smaller piece of the same work may succeed.
    pub fn is_too_heavy(&self) -> bool {
        matches!(self.kind, Kind::Timeout | Kind::TooLarge | Kind::Incomplete)
    }

    /// Puts an error of the network into words. The URL stays out: it holds the query.
    pub(super) fn from_network(error: &reqwest::Error, host: &str) -> Self {
        let mut cause: &(dyn Error + 'static) = error;
        loop {
            if let Some(failure) = cause.downcast_ref::<Self>() {
                return failure.clone();
            }
            if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
                return Self::new(Kind::Tls, format!("TLS with {host} failed: {tls}"));
            }
            // `io::Error::source` skips the error that it wraps.
            let wrapped = (cause.downcast_ref::<std::io::Error>()).and_then(|io| io.get_ref());
            match wrapped.map(|inner| inner as &dyn Error).or(cause.source()) {
                Some(deeper) => cause = deeper,
                None => break,
            }
        }
        if error.is_dns() {
            Self::new(Kind::Dns, format!("DNS has no address for {host}: {cause}"))
        } else if error.is_connect() {
            Self::new(Kind::Refused, format!("cannot connect to {host}: {cause}"))
        } else if error.is_builder() {
            Self::new(Kind::Malformed, "the URL is not one that HTTP can fetch")
        } else {
            Self::new(Kind::Cut, format!("the answer from {host} broke off: {cause}"))
        }
    }
}
