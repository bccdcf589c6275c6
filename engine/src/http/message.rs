//! A request and its response.

use super::error::{HttpError, HttpErrorKind};
use reqwest::Method;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use url::Url;

/// What to send.
#[derive(Clone, Debug)]
pub struct Request {
    pub url: Url,
    /// A parameter for the URL, which is added again if a redirect loses it.
    pub parameter: Option<(&'static str, String)>,
    /// A media type and a body to POST. Without them the request is a GET.
    pub body: Option<(&'static str, String)>,
    /// A file to send as the body, in place of its text.
    pub upload: Option<PathBuf>,
    /// In place of those two.
    pub method: Option<Method>,
    pub accept: &'static str,
    /// Further headers, which go only where credentials may.
    pub headers: Vec<(&'static str, String)>,
    pub spool: Option<Spool>,
    /// In place of the settings' own.
    pub timeout: Option<Duration>,
    pub max_bytes: Option<usize>,
    pub retries: Retries,
}

/// A file for a good response's body, which may then take longer than the time-out while bytes come.
#[derive(Clone, Debug)]
pub struct Spool {
    pub path: PathBuf,
    /// Hears how much has come.
    pub progress: fn(&str),
    /// The time that the whole body may take.
    pub budget: Option<Duration>,
}

/// How to retry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retries {
    /// If set, this many retries follow any passing fault, and a refused connection too.
    pub times: Option<u32>,
    /// If set, the wait before each, which otherwise starts short and doubles.
    pub delay: Option<Duration>,
}

impl Request {
    /// The media type of a form that holds `text`. Tomcat takes one with no charset for ISO-8859-1,
    /// and some servers refuse any parameter, so the charset is named only where it matters.
    pub fn form_type(text: &str) -> &'static str {
        match text.is_ascii() {
            true => "application/x-www-form-urlencoded",
            false => "application/x-www-form-urlencoded; charset=UTF-8",
        }
    }

    pub fn get(url: Url, accept: &'static str) -> Self {
        Self {
            url,
            parameter: None,
            body: None,
            method: None,
            upload: None,
            accept,
            headers: Vec::new(),
            spool: None,
            timeout: None,
            max_bytes: None,
            retries: Retries::default(),
        }
    }
}

/// What came back, with any status but a redirect's.
#[derive(Debug)]
pub struct Response {
    /// Where it came from.
    pub url: Url,
    /// Whether every redirect on the way said that the move is for good.
    pub moved_for_good: bool,
    pub status: u16,
    /// From the sending of the request to the end of the body.
    pub latency: Duration,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why `body` is not the whole body.
    pub broken: Option<HttpError>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    /// The body of a document that came whole.
    pub fn whole(&self) -> Result<&[u8], HttpError> {
        match (self.status, &self.broken) {
            (200 | 203, None) => Ok(&self.body),
            (200 | 203, Some(broken)) => Err(broken.clone()),
            _ => Err(self.status_failure("")),
        }
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = self.header(RETRY_AFTER.as_str())?;
        if let Ok(seconds) = value.parse::<f64>() {
            return Duration::try_from_secs_f64(seconds.min(1e9)).ok();
        }
        // The server's own clock is the one that its date is meant by.
        let now = self.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
        let wait = (httpdate::parse_http_date(value).ok()?)
            .duration_since(now.unwrap_or_else(SystemTime::now));
        Some(wait.unwrap_or_default())
    }

    /// The failure that an error status stands for when nothing more is known.
    pub fn status_failure(&self, detail: &str) -> HttpError {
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
