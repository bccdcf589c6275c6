//! [`Failure`], the error of a source that gave no complete result, and its kinds. Failures are
//! recorded in the journal, and their kinds appear in an index and its summary.

use crate::http::{HttpError, HttpErrorKind, RequestError};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The kinds of failure. `docs/endpoints.md` says how each is handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The host's name has no address.
    Dns,
    /// No connection could be made.
    Refused,
    /// The TLS handshake failed, or the certificate is not trusted.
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
    /// The source was offline at its latest status check, and was not queried.
    Skipped,
    /// A replay needs an answer that the journal lacks.
    NotRecorded,
    /// A file is missing, cannot be read or has a syntax error.
    File,
    /// A check found that figures, or a source's answers, disagree.
    Inconsistent,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The failure kind for each kind of HTTP error.
const HTTP_KINDS: [(HttpErrorKind, FailureKind); 12] = [
    (HttpErrorKind::Dns, FailureKind::Dns),
    (HttpErrorKind::Refused, FailureKind::Refused),
    (HttpErrorKind::Tls, FailureKind::Tls),
    (HttpErrorKind::Blocked, FailureKind::Blocked),
    (HttpErrorKind::HttpStatus, FailureKind::HttpStatus),
    (HttpErrorKind::Timeout, FailureKind::Timeout),
    (HttpErrorKind::Throttled, FailureKind::Throttled),
    (HttpErrorKind::TooLarge, FailureKind::TooLarge),
    (HttpErrorKind::Truncated, FailureKind::Cut),
    (HttpErrorKind::Malformed, FailureKind::Malformed),
    (HttpErrorKind::Budget, FailureKind::Budget),
    (HttpErrorKind::File, FailureKind::File),
];

/// The reason why a source gave no complete result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The HTTP status of the response that showed the failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None }
    }

    /// Puts `place`, where the failure happened, before the message.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {self}"), ..self }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Whether a smaller piece of the same work may succeed.
    pub fn is_too_heavy(&self) -> bool {
        matches!(self.kind, FailureKind::Timeout | FailureKind::TooLarge | FailureKind::Incomplete)
    }

    /// Whether a file is missing or is not RDF, so that trying again is no use.
    pub fn is_bad_file(&self) -> bool {
        matches!(self.kind, FailureKind::File | FailureKind::Html)
    }
}

impl From<HttpError> for Failure {
    fn from(HttpError { kind, message, status }: HttpError) -> Self {
        let (_, kind) = *HTTP_KINDS.iter().find(|(http, _)| *http == kind).expect("all are listed");
        Self { kind, message, status }
    }
}

impl RequestError for Failure {
    fn http_kind(&self) -> Option<HttpErrorKind> {
        HTTP_KINDS.iter().find(|(_, kind)| *kind == self.kind).map(|(http, _)| *http)
    }

    fn status(&self) -> Option<u16> {
        self.status
    }

    fn message_mut(&mut self) -> &mut String {
        &mut self.message
    }
}

/// The failure for a result that has more rows than the `maxRows` setting allows.
pub fn too_many_rows(limit: usize) -> Failure {
    Failure::new(
        FailureKind::TooLarge,
        format!("the result has more than {limit} rows (`maxRows`)"),
    )
}
