//! What can go wrong with a request, in plain words.

use std::error::Error;
use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HttpErrorKind {
    /// The host's name has no address.
    Dns,
    /// No connection could be made.
    Refused,
    Tls,
    /// The address is one that a server or its data may not send us to.
    Blocked,
    /// An error status that no other kind covers.
    HttpStatus,
    Timeout,
    /// The host asked us to wait, too often or for too long.
    Throttled,
    /// The request or the response is past a limit of size.
    TooLarge,
    /// The response broke off.
    Cut,
    /// The URL is not one that HTTP can fetch.
    Malformed,
    /// A download has used up the time that it was given in all.
    Budget,
    /// The file to upload cannot be read, or the download cannot be written.
    File,
}

/// Why a request got no usable response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    pub kind: HttpErrorKind,
    pub message: String,
    /// The status of the response, if there was one.
    pub status: Option<u16>,
}

/// The error type of a caller that judges responses. The client asks it whether to retry.
pub trait RequestError: From<HttpError> + Display {
    /// `None` if the error is about the content of the response, and not about HTTP.
    fn http_kind(&self) -> Option<HttpErrorKind>;

    fn status(&self) -> Option<u16>;

    /// The client takes its secrets out of the message.
    fn message_mut(&mut self) -> &mut String;

    /// Whether the same request may well succeed a moment later.
    fn may_pass(&self) -> bool {
        match self.http_kind() {
            Some(HttpErrorKind::Cut) => true,
            Some(HttpErrorKind::HttpStatus) => {
                matches!(self.status(), Some(500 | 502 | 503 | 520..=523))
            }
            _ => false,
        }
    }

    /// Whether the request never reached a server.
    fn is_unreached(&self) -> bool {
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

    /// Puts an error of the network into words. The URL stays out: it holds the query.
    pub(super) fn from_network(error: &reqwest::Error, host: &str) -> Self {
        let mut cause: &(dyn Error + 'static) = error;
        loop {
            if let Some(failure) = cause.downcast_ref::<Self>() {
                return failure.clone();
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
            Self::new(HttpErrorKind::Cut, format!("the answer from {host} broke off: {cause}"))
        }
    }
}
