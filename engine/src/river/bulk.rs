//! Sends items by the bulk API, and checks each.

use super::lines::Item;
use super::server::{Server, reason};
use crate::http::Method;
use crate::source::{Batches, Failure, FailureKind};
use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

/// A request also ends when it is this long.
const MAX_BYTES: usize = 8 << 20;
/// How often an item that the server has no room for is sent again, after pauses that double.
const RETRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Answer {
    /// Each under the name of its action.
    items: Vec<BTreeMap<String, Reply>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    #[serde(rename = "_seq_no")]
    sequence: Option<u64>,
    status: u16,
    error: Value,
}

/// What became of an item.
pub(super) enum Fate {
    /// With this sequence number.
    Written(Option<u64>),
    Deleted,
    /// It was to be deleted, and was gone or had been written again.
    Left,
    Refused(String),
}

/// Cuts items into requests.
pub(super) struct Batcher {
    size: usize,
    items: Vec<Item>,
    bytes: usize,
}

impl Batcher {
    pub fn new(size: usize) -> Self {
        Self { size, items: Vec::new(), bytes: 0 }
    }

    /// Gives a batch that is full.
    pub fn push(&mut self, item: Item) -> Option<Vec<Item>> {
        self.bytes += item.lines.len();
        self.items.push(item);
        (self.items.len() >= self.size || self.bytes >= MAX_BYTES).then(|| self.rest()).flatten()
    }

    pub fn rest(&mut self) -> Option<Vec<Item>> {
        self.bytes = 0;
        Some(std::mem::take(&mut self.items)).filter(|items| !items.is_empty())
    }
}

impl Server {
    /// The server's reply to each of `items`, with the name of its action.
    async fn post(&self, items: &[Item]) -> Result<Vec<(String, Reply)>, Failure> {
        let lines = items.iter().map(|item| &item.lines[..]).collect::<Vec<_>>().concat();
        let body = ("application/x-ndjson", String::from_utf8_lossy(&lines).into());
        let replies = self.send::<Answer>(Method::POST, &["_bulk"], "", Some(body)).await?.items;
        if replies.len() != items.len() {
            let message =
                format!("{} answered for {} of {} items", self.url, replies.len(), items.len());
            return Err(Failure::new(FailureKind::Malformed, message));
        }
        Ok(replies.into_iter().map(|mut reply| reply.pop_first().unwrap_or_default()).collect())
    }

    async fn batch(&self, mut items: Vec<Item>) -> Result<Vec<(String, Fate)>, Failure> {
        let mut fates = Vec::new();
        for tries in 0.. {
            let (mut batches, mut again) = (Batches::new(&items, usize::MAX), Vec::new());
            while let Some(batch) = batches.next() {
                let replies = match (self.post(batch).await, batch) {
                    (Err(failure), [item]) if failure.status == Some(413) => {
                        fates.push((item.id.clone(), Fate::Refused(failure.message)));
                        continue;
                    }
                    (Err(failure), _) if failure.status == Some(413) => {
                        batches.bisect(batch);
                        continue;
                    }
                    (replies, _) => replies?,
                };
                for (item, (action, reply)) in batch.iter().zip(replies) {
                    let fate = match (action == "delete", reply.status) {
                        (_, 429 | 503) if tries < RETRIES => {
                            again.push(item.clone());
                            continue;
                        }
                        (true, 200..300) => Fate::Deleted,
                        (true, 404 | 409) => Fate::Left,
                        (false, 200..300) => Fate::Written(reply.sequence),
                        (_, status) => {
                            Fate::Refused(format!("status {status}, {}", reason(&reply.error)))
                        }
                    };
                    fates.push((item.id.clone(), fate));
                }
            }
            if again.is_empty() {
                break;
            }
            let pause = FIRST_PAUSE * (1 << tries);
            tokio::time::sleep(pause.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
            items = again;
        }
        Ok(fates)
    }

    /// Tells of each item's fate by its id. After a request fails, those under way are still seen through.
    pub(super) async fn bulk(
        &self,
        batches: impl Stream<Item = Vec<Item>>,
        mut note: impl FnMut(String, Fate),
    ) -> Result<(), Failure> {
        let failure = std::cell::OnceCell::new();
        let batches = batches.take_while(|_| std::future::ready(failure.get().is_none()));
        let mut answers = std::pin::pin!(
            batches.map(|items| self.batch(items)).buffer_unordered(self.in_flight())
        );
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(fates) => fates.into_iter().for_each(|(id, fate)| note(id, fate)),
                Err(own) => _ = failure.set(own),
            }
        }
        failure.get().cloned().map_or(Ok(()), Err)
    }
}
