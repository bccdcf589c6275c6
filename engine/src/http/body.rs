//! Reads bodies with their size bounded, each one and all of them together.

use super::error::{HttpError, HttpErrorKind};
use super::message::Spool;
use std::io::Write;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// A body needs a place in a tier to grow past that tier's size. Each takes its places in this
/// order and the last tier waits for nothing, so they cannot block each other for good.
const TIERS: [(usize, usize); 2] = [(256 << 10, 24), (4 << 20, 2)];

const MAX_SPOOLED: u64 = 512 << 30;

pub(super) struct Room([Semaphore; 2]);

impl Default for Room {
    fn default() -> Self {
        Self(TIERS.map(|(_, places)| Semaphore::new(places)))
    }
}

/// As much of a body as came.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub bytes: Vec<u8>,
    /// Why it is not all.
    pub broken: Option<HttpError>,
    places: Vec<SemaphorePermit<'a>>,
}

pub(super) fn timed_out(limit: Duration) -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, format!("timed out: no whole answer within {limit:?}"))
}

impl Spool {
    /// Fails if nothing comes for `timeout`.
    pub(super) async fn fill(
        &self,
        response: &mut reqwest::Response,
        timeout: Duration,
        max_bytes: Option<usize>,
    ) -> Result<(), HttpError> {
        let (max_bytes, started) =
            (max_bytes.map_or(MAX_SPOOLED, |bytes| bytes as u64), Instant::now());
        let too_large = || {
            HttpError::new(
                HttpErrorKind::TooLarge,
                format!("it is larger than {} MiB", max_bytes >> 20),
            )
        };
        if response.content_length().is_some_and(|length| length > max_bytes) {
            return Err(too_large());
        }
        let unwritable = |error| {
            HttpError::new(HttpErrorKind::File, format!("cannot keep the download: {error}"))
        };
        let mut file =
            std::io::BufWriter::new(std::fs::File::create(&self.path).map_err(unwritable)?);
        let (host, mut size) = (super::host_name(response.url()), 0);
        loop {
            let chunk = tokio::time::timeout(timeout, response.chunk()).await;
            let chunk = chunk.map_err(|_| {
                HttpError::new(
                    HttpErrorKind::Timeout,
                    format!("timed out: nothing came for {timeout:?}"),
                )
            })?;
            let Some(chunk) = chunk.map_err(|error| HttpError::from_network(&error, &host))? else {
                return file.flush().map_err(unwritable);
            };
            let before = size >> 20;
            size += chunk.len() as u64;
            if size > max_bytes {
                return Err(too_large());
            } else if let Some(budget) = self.budget.filter(|&budget| started.elapsed() > budget) {
                let message = format!("its download takes more than {budget:?} (`endpointBudget`)");
                return Err(HttpError::new(HttpErrorKind::Budget, message));
            } else if size >> 20 > before {
                (self.progress)(&format!("{} MiB from {host}", size >> 20));
            }
            file.write_all(&chunk).map_err(unwritable)?;
        }
    }
}

impl Room {
    /// Reads until `deadline`, which moves by the time spent waiting for room.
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
                    break Some(HttpError::from_network(&error, &super::host_name(response.url())));
                }
                Err(_) => break Some(timed_out(timeout)),
            };
            let size = body.bytes.len() + chunk.len();
            if size > max_bytes {
                body.bytes.extend_from_slice(&chunk[..max_bytes - body.bytes.len()]);
                let message = format!("the answer is larger than {} KiB", max_bytes >> 10);
                break Some(HttpError::new(HttpErrorKind::TooLarge, message));
            }
            while TIERS.get(body.places.len()).is_some_and(|&(from, _)| size > from) {
                let waiting = Instant::now();
                let place = self.0[body.places.len()].acquire().await;
                body.places.push(place.expect("never closed"));
                deadline += waiting.elapsed();
            }
            body.bytes.extend_from_slice(&chunk);
        };
        body
    }
}
