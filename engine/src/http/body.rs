//! Reads response bodies for the HTTP client, into memory or into a file. It limits the size of
//! each body, and the number of large bodies that are in memory at once.

use super::error::{HttpError, HttpErrorKind};
use super::message::{DownloadStart, DownloadTarget};
use super::settings::host_name;
use std::io::Write;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};
use url::Url;

/// Size tiers, as pairs of a size in bytes and the number of bodies that may exceed it at once. A
/// body takes its permits in this order, and one that holds the last waits for nothing more, so
/// bodies cannot deadlock.
const SIZE_TIERS: [(usize, usize); 2] = [(256 << 10, 24), (4 << 20, 2)];

/// The size limit of a download whose request sets none.
const MAX_DOWNLOAD_BYTES: u64 = 512 << 30;

/// Limits how many large bodies are in memory at once, with a semaphore for each of the [`SIZE_TIERS`].
pub(super) struct BodyLimiter([Semaphore; 2]);

impl Default for BodyLimiter {
    fn default() -> Self {
        Self(SIZE_TIERS.map(|(_, permits)| Semaphore::new(permits)))
    }
}

/// A response body, or as much of it as arrived.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub bytes: Vec<u8>,
    /// The reason why `bytes` is incomplete, if it is.
    pub broken: Option<HttpError>,
    /// A permit for each size tier that the body has exceeded.
    permits: Vec<SemaphorePermit<'a>>,
}

/// The error for a response that was not complete within `limit`.
pub(super) fn timed_out(limit: Duration) -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, format!("timed out: no whole answer within {limit:?}"))
}

impl DownloadTarget {
    /// Writes the body of `response`, which `url` gave, to the file. Fails if no bytes arrive for `timeout`, if the
    /// body exceeds `max_bytes`, or if the download exceeds its time budget.
    pub(super) async fn download(
        &self,
        url: &Url,
        response: &mut reqwest::Response,
        timeout: Duration,
        max_bytes: Option<usize>,
    ) -> Result<(), HttpError> {
        let max_bytes = max_bytes.map_or(MAX_DOWNLOAD_BYTES, |bytes| bytes as u64);
        let started = Instant::now();
        let too_large = || {
            HttpError::new(
                HttpErrorKind::TooLarge,
                format!("it is larger than {} MiB", max_bytes >> 20),
            )
        };
        if response.content_length().is_some_and(|length| length > max_bytes) {
            return Err(too_large());
        }
        let write_error = |error| {
            HttpError::new(HttpErrorKind::File, format!("cannot keep the download: {error}"))
        };
        let mut file =
            std::io::BufWriter::new(std::fs::File::create(&self.path).map_err(write_error)?);
        if let Some(starts) = &self.starts {
            let media_type = response.headers().get("content-type");
            starts.send_replace(Some(DownloadStart {
                path: self.path.clone(),
                url: url.clone(),
                media_type: media_type
                    .and_then(|value| value.to_str().ok())
                    .map(|text| text.trim().into()),
                length: response.content_length(),
            }));
        }
        let host = host_name(response.url());
        let mut size = 0;
        loop {
            let chunk = tokio::time::timeout(timeout, response.chunk()).await;
            let chunk = chunk.map_err(|_| {
                HttpError::new(
                    HttpErrorKind::Timeout,
                    format!("timed out: nothing came for {timeout:?}"),
                )
            })?;
            let Some(chunk) = chunk.map_err(|error| HttpError::from_network(&error, &host))? else {
                return file.flush().map_err(write_error);
            };
            let mib_before = size >> 20;
            size += chunk.len() as u64;
            if size > max_bytes {
                return Err(too_large());
            } else if let Some(budget) = self.budget.filter(|&budget| started.elapsed() > budget) {
                let message = format!("its download takes more than {budget:?} (`endpointBudget`)");
                return Err(HttpError::new(HttpErrorKind::Budget, message));
            } else if size >> 20 > mib_before {
                // Many downloads at once could fill the disk, though each keeps to its limit.
                if self.is_copied
                    && fs4::available_space(&self.path).is_ok_and(|free| free < 2 * size)
                {
                    return Err(HttpError::new(
                        HttpErrorKind::TooLarge,
                        "the disk has too little room for it",
                    ));
                }
                (self.progress)(&format!("{} MiB from {host}", size >> 20));
            }
            file.write_all(&chunk).map_err(write_error)?;
        }
    }
}

impl BodyLimiter {
    /// Reads the body of `response` into memory, up to `max_bytes` and until `deadline`. Time spent
    /// waiting for a permit extends the deadline. `timeout` is only for the error message.
    pub async fn read(
        &self,
        response: &mut reqwest::Response,
        max_bytes: usize,
        mut deadline: Instant,
        timeout: Duration,
    ) -> Body<'_> {
        let mut body = Body::default();
        body.broken = loop {
            let chunk = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(_))) if Instant::now() > deadline => break Some(timed_out(timeout)),
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break None,
                Ok(Err(error)) => {
                    break Some(HttpError::from_network(&error, &host_name(response.url())));
                }
                Err(_) => break Some(timed_out(timeout)),
            };
            let size = body.bytes.len() + chunk.len();
            if size > max_bytes {
                body.bytes.extend_from_slice(&chunk[..max_bytes - body.bytes.len()]);
                let message = format!("the answer is larger than {} KiB", max_bytes >> 10);
                break Some(HttpError::new(HttpErrorKind::TooLarge, message));
            }
            while SIZE_TIERS.get(body.permits.len()).is_some_and(|&(tier_size, _)| size > tier_size)
            {
                let wait_start = Instant::now();
                let permit = self.0[body.permits.len()].acquire().await;
                body.permits.push(permit.expect("never closed"));
                deadline += wait_start.elapsed();
            }
            body.bytes.extend_from_slice(&chunk);
        };
        body
    }
}
