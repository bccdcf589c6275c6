//! Sends the documents and deletions of `quadrat river` to a search server through its bulk API,
//! and checks the result of each item.

use super::bulk_items::BulkItem;
use super::server::{SearchServer, describe_error};
use crate::http::Method;
use crate::source::{Batches, Failure, FailureKind};
use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

/// A batch is full when it reaches this size, however few items it has.
const MAX_REQUEST_BYTES: usize = 8 << 20;
/// How often an item is sent again if the server is overloaded, after pauses that double.
const MAX_RETRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct BulkResponse {
    /// For each item, a map from the name of its action, such as `index`, to its response.
    items: Vec<BTreeMap<String, ItemResponse>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ItemResponse {
    #[serde(rename = "_seq_no")]
    sequence_number: Option<u64>,
    status: u16,
    error: Value,
}

/// The final result of one item.
pub(super) enum ItemResult {
    Written {
        sequence_number: Option<u64>,
    },
    Deleted,
    /// The document was to be deleted, but was already gone or had been written again.
    NotDeleted,
    /// The server refused the item, for this reason.
    Refused(String),
}

/// Groups items into batches, each for one request.
pub(super) struct Batcher {
    max_items: usize,
    items: Vec<BulkItem>,
    bytes: usize,
}

impl Batcher {
    pub fn new(max_items: usize) -> Self {
        Self { max_items, items: Vec::new(), bytes: 0 }
    }

    /// Adds an item, and returns the batch if it is now full.
    pub fn push(&mut self, item: BulkItem) -> Option<Vec<BulkItem>> {
        self.bytes += item.lines.len();
        self.items.push(item);
        let is_full = self.items.len() >= self.max_items || self.bytes >= MAX_REQUEST_BYTES;
        if is_full { self.flush() } else { None }
    }

    /// Returns the current batch, unless it is empty, and starts a new one.
    pub fn flush(&mut self) -> Option<Vec<BulkItem>> {
        self.bytes = 0;
        Some(std::mem::take(&mut self.items)).filter(|items| !items.is_empty())
    }
}

impl SearchServer {
    /// Sends one request. Returns the name of the action and the server's response for each of
    /// `items`.
    async fn post_bulk(&self, items: &[BulkItem]) -> Result<Vec<(String, ItemResponse)>, Failure> {
        let lines = items.iter().map(|item| &item.lines[..]).collect::<Vec<_>>().concat();
        let body = ("application/x-ndjson", String::from_utf8_lossy(&lines).into());
        let responses =
            self.request::<BulkResponse>(Method::POST, &["_bulk"], "", Some(body)).await?.items;
        if responses.len() != items.len() {
            let message =
                format!("{} answered for {} of {} items", self.url, responses.len(), items.len());
            return Err(Failure::new(FailureKind::Malformed, message));
        }
        Ok(responses
            .into_iter()
            .map(|mut response| response.pop_first().unwrap_or_default())
            .collect())
    }

    /// Sends `items`, and returns each one's id and result. A request that is too large (413) is
    /// split, and items for which the server is overloaded (429, 503) are sent again.
    async fn send_batch(
        &self,
        mut items: Vec<BulkItem>,
    ) -> Result<Vec<(String, ItemResult)>, Failure> {
        let mut results = Vec::new();
        for retry in 0.. {
            let mut batches = Batches::new(&items, usize::MAX);
            let mut to_retry = Vec::new();
            while let Some(batch) = batches.next() {
                let responses = match (self.post_bulk(batch).await, batch) {
                    (Err(failure), [item]) if failure.status == Some(413) => {
                        results.push((item.id.clone(), ItemResult::Refused(failure.message)));
                        continue;
                    }
                    (Err(failure), _) if failure.status == Some(413) => {
                        batches.bisect(batch);
                        continue;
                    }
                    (responses, _) => responses?,
                };
                for (item, (action, response)) in batch.iter().zip(responses) {
                    let is_delete = action == "delete";
                    let result = match response.status {
                        429 | 503 if retry < MAX_RETRIES => {
                            to_retry.push(item.clone());
                            continue;
                        }
                        200..300 if is_delete => ItemResult::Deleted,
                        404 | 409 if is_delete => ItemResult::NotDeleted,
                        200..300 => {
                            ItemResult::Written { sequence_number: response.sequence_number }
                        }
                        status => ItemResult::Refused(format!(
                            "status {status}, {}",
                            describe_error(&response.error)
                        )),
                    };
                    results.push((item.id.clone(), result));
                }
            }
            if to_retry.is_empty() {
                break;
            }
            let pause = FIRST_PAUSE * (1 << retry);
            tokio::time::sleep(pause.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
            items = to_retry;
        }
        Ok(results)
    }

    /// Sends `batches` concurrently, and calls `on_result` with the id and the result of each item.
    /// After a request fails no more are started, but those under way are completed.
    pub(super) async fn bulk(
        &self,
        batches: impl Stream<Item = Vec<BulkItem>>,
        mut on_result: impl FnMut(String, ItemResult),
    ) -> Result<(), Failure> {
        let first_failure = std::cell::OnceCell::new();
        let batches = batches.take_while(|_| std::future::ready(first_failure.get().is_none()));
        let mut requests = std::pin::pin!(
            batches
                .map(|items| self.send_batch(items))
                .buffer_unordered(self.max_concurrent_requests())
        );
        while let Some(request) = requests.next().await {
            match request {
                Ok(results) => results.into_iter().for_each(|(id, result)| on_result(id, result)),
                Err(failure) => _ = first_failure.set(failure),
            }
        }
        first_failure.get().cloned().map_or(Ok(()), Err)
    }
}
