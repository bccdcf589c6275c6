//! The errors of the HTTP client, and the trait through which it classifies its callers' errors.

use std::error::Error;
use std::fmt::Display;

/// The class of an [`HttpError`], which decides whether the request is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HttpErrorKind {
    /// The host name does not resolve.
    Dns,
    /// No connection could be made.
    Refused,
    /// The TLS handshake or its set-up failed.
    Tls,
    /// The URL has a private address that the user did not name, or a scheme other than HTTP(S).
    Blocked,
    /// An error status that no other kind covers.
    HttpStatus,
    Timeout,
    /// The host asked us to wait, too often or for too long.
    Throttled,
    /// The request or the response exceeds a size limit.
    TooLarge,
    /// The connection broke before the response was complete.
    Truncated,
    /// The URL is not one that HTTP can fetch.
    Malformed,
    /// A download has exceeded its total time budget.
    Budget,
    /// The file to upload cannot be read, or the download cannot be written.
    File,
}

/// The reason why a request got no usable response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    pub kind: HttpErrorKind,
    pub message: String,
    /// The status of the response, if there was one.
    pub status: Option<u16>,
}

/// The error type of a caller that validates responses. The client inspects it to decide whether to
/// retry.
pub trait RequestError: From<HttpError> + Display {
    /// `None` if the error is about the content of the response, and not about HTTP.
    fn http_kind(&self) -> Option<HttpErrorKind>;

    /// The HTTP status of the response, if there was one.
    fn status(&self) -> Option<u16>;

    /// The error's message, from which the client redacts secrets.
    fn message_mut(&mut self) -> &mut String;

    /// Whether the error is transient: the same request may well succeed a moment later.
    fn is_transient(&self) -> bool {
        match self.http_kind() {
            Some(HttpErrorKind::Truncated) => true,
            Some(HttpErrorKind::HttpStatus) => {
                matches!(self.status(), Some(500 | 502 | 503 | 520..=523))
            }
            _ => false,
        }
    }

    /// Whether the request never reached a server.
    fn never_reached_server(&self) -> bool {
        matches!(
            self.http_kind(),
            Some(HttpErrorKind::Dns | HttpErrorKind::Refused | HttpErrorKind::Tls)
        )
    }
}

impl HttpError {
    pub(super) fn new(kind: HttpErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None }
    }

    pub(super) fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Classifies and describes an error of reqwest. The message omits the URL, which may contain a
    /// whole SPARQL query.
    pub(super) fn from_network(error: &reqwest::Error, host: &str) -> Self {
        let mut cause: &(dyn Error + 'static) = error;
        loop {
            if let Some(http_error) = cause.downcast_ref::<Self>() {
                return http_error.clone();
            }
            if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
                return Self::new(HttpErrorKind::Tls, format!("TLS with {host} failed: {tls}"));
            }
            // `io::Error::source` skips the error that it wraps.
            let wrapped = (cause.downcast_ref::<std::io::Error>()).and_then(|io| io.get_ref());
            match wrapped.map(|inner| inner as &dyn Error).or(cause.source()) {
                Some(deeper) => cause = deeper,
                None => break,
            }
        }
        if error.is_dns() {
            Self::new(HttpErrorKind::Dns, format!("DNS has no address for {host}: {cause}"))
        } else if error.is_connect() {
            Self::new(HttpErrorKind::Refused, format!("cannot connect to {host}: {cause}"))
        } else if error.is_builder() {
            Self::new(HttpErrorKind::Malformed, "the URL is not one that HTTP can fetch")
        } else {
            Self::new(
                HttpErrorKind::Truncated,
                format!("the answer from {host} broke off: {cause}"),
            )
        }
    }
}
