//! The request that a caller gives to the HTTP client, and the response that it gets back.

use super::error::{HttpError, HttpErrorKind};
use reqwest::Method;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use tokio::sync::watch;
use url::Url;

/// An HTTP request, with its limits and its retry policy.
#[derive(Clone, Debug)]
pub struct Request {
    pub url: Url,
    /// A name and value to add to the URL's query string. They are added again if a redirect drops
    /// them.
    pub parameter: Option<(&'static str, String)>,
    /// The media type and the text of the request body.
    pub body: Option<(&'static str, String)>,
    /// A file to send in place of the text in `body`, which still has to give the media type.
    pub upload: Option<PathBuf>,
    /// The HTTP method. The default is POST if there is a `body`, and GET otherwise.
    pub method: Option<Method>,
    /// The value of the `Accept` header.
    pub accept: &'static str,
    /// Further headers. Like credentials, they are not sent on after a redirect to another server.
    pub headers: Vec<(&'static str, String)>,
    /// If set, the body of a successful response is written to a file, and not kept in memory.
    pub download_to: Option<DownloadTarget>,
    /// Overrides the client's time-out.
    pub timeout: Option<Duration>,
    /// Overrides the limit on the size of the response body.
    pub max_bytes: Option<usize>,
    pub retries: Retries,
}

/// The file that a response body is downloaded to. A download may outlast the request's time-out,
/// as long as bytes keep arriving.
#[derive(Clone, Debug)]
pub struct DownloadTarget {
    pub path: PathBuf,
    /// Called after each MiB with a progress message.
    pub progress: fn(&str),
    /// The time limit for the complete download.
    pub budget: Option<Duration>,
    /// The file will be copied, so the download fails unless the disk keeps room for that.
    pub is_copied: bool,
    /// Is told each time that the file starts to be written. A retry starts it again.
    pub starts: Option<watch::Sender<Option<DownloadStart>>>,
}

/// What is known of a response when its download starts.
#[derive(Clone, Debug)]
pub struct DownloadStart {
    pub path: PathBuf,
    /// The URL that answered, after any redirects.
    pub url: Url,
    pub media_type: Option<String>,
    /// The size that the file will have, if the server states it.
    pub length: Option<u64>,
}

/// A request's overrides of the client's retry policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retries {
    /// The number of retries after a transient error or a refused connection.
    pub times: Option<u32>,
    /// A fixed wait before each retry, in place of the exponential backoff.
    pub delay: Option<Duration>,
}

impl Request {
    /// The `Content-Type` for a form that contains `text`. Tomcat reads a form without a charset as
    /// ISO-8859-1, and some servers refuse any parameter, so the charset is named only if `text` is
    /// not ASCII.
    pub fn form_content_type(text: &str) -> &'static str {
        match text.is_ascii() {
            true => "application/x-www-form-urlencoded",
            false => "application/x-www-form-urlencoded; charset=UTF-8",
        }
    }

    /// A GET request with the client's default limits.
    pub fn get(url: Url, accept: &'static str) -> Self {
        Self {
            url,
            parameter: None,
            body: None,
            method: None,
            upload: None,
            accept,
            headers: Vec::new(),
            download_to: None,
            timeout: None,
            max_bytes: None,
            retries: Retries::default(),
        }
    }
}

/// An HTTP response, which may have an error status. Redirects have already been followed.
#[derive(Debug)]
pub struct Response {
    /// The URL that answered, after any redirects.
    pub url: Url,
    /// Whether every redirect on the way was permanent (301 or 308). True if there was none.
    pub moved_permanently: bool,
    pub status: u16,
    /// The time from sending the request to the end of the body.
    pub latency: Duration,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The reason why `body` is incomplete, if it is.
    pub body_error: Option<HttpError>,
}

impl Response {
    /// The trimmed value of a header. `None` if the header is missing or is not ASCII text.
    pub fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    /// The body, if the status is 200 or 203 and the body is complete. Otherwise the error.
    pub fn complete_body(&self) -> Result<&[u8], HttpError> {
        match (self.status, &self.body_error) {
            (200 | 203, None) => Ok(&self.body),
            (200 | 203, Some(error)) => Err(error.clone()),
            _ => Err(self.status_error("")),
        }
    }

    /// The wait that the `Retry-After` header asks for, in seconds or as a date.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = self.header(RETRY_AFTER.as_str())?;
        if let Ok(seconds) = value.parse::<f64>() {
            return Duration::try_from_secs_f64(seconds.min(1e9)).ok();
        }
        // The date refers to the server's clock, which may differ from ours.
        let now = self.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
        let wait = (httpdate::parse_http_date(value).ok()?)
            .duration_since(now.unwrap_or_else(SystemTime::now));
        Some(wait.unwrap_or_default())
    }

    /// Classifies the response's error status. A non-empty `detail` is appended to the message.
    pub fn status_error(&self, detail: &str) -> HttpError {
        let kind = match self.status {
            429 => HttpErrorKind::Throttled,
            503 if self.retry_after().is_some() => HttpErrorKind::Throttled,
            408 | 504 | 524 => HttpErrorKind::Timeout,
            413 | 414 | 431 => HttpErrorKind::TooLarge,
            _ => HttpErrorKind::HttpStatus,
        };
        let reason = reqwest::StatusCode::from_u16(self.status).ok();
        let reason = reason.and_then(|status| status.canonical_reason()).unwrap_or("unknown");
        let colon = if detail.is_empty() { "" } else { ": " };
        let message = format!("HTTP status {} ({reason}){colon}{detail}", self.status);
        HttpError::new(kind, message).with_status(self.status)
    }
}
