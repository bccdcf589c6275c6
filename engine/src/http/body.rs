//! Reads bodies with their size bounded, each one and all of them together.

use super::{Failure, Kind};
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// A body needs a place in a tier to grow past that tier's size. Each takes its places in this
/// order and the last tier waits for nothing, so they cannot block each other for good.
const TIERS: [(usize, usize); 2] = [(256 << 10, 24), (4 << 20, 2)];

pub(super) struct Room([Semaphore; 2]);

impl Default for Room {
    fn default() -> Self {
        Self(TIERS.map(|(_, places)| Semaphore::new(places)))
    }
}

/// As much of a body as came.
pub(super) struct Body<'a> {
    pub bytes: Vec<u8>,
    /// Why it is not all.
    pub broken: Option<Failure>,
    places: Vec<SemaphorePermit<'a>>,
}

pub(super) fn timed_out(limit: Duration) -> Failure {
    Failure::new(Kind::Timeout, format!("timed out: no whole answer within {limit:?}"))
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
        let mut body = Body { bytes: Vec::new(), broken: None, places: Vec::new() };
        body.broken = loop {
            let chunk = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(_))) if Instant::now() > deadline => break Some(timed_out(timeout)),
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break None,
                Ok(Err(error)) => {
                    break Some(Failure::from_network(&error, &super::host_name(response.url())));
                }
                Err(_) => break Some(timed_out(timeout)),
            };
            let size = body.bytes.len() + chunk.len();
            if size > max_bytes {
                let message = format!("the answer is larger than {} KiB", max_bytes >> 10);
                break Some(Failure::new(Kind::TooLarge, message));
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
