//! Lists of values that go into queries, in pieces that a server takes.

use crate::http::Failure;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Remembers how many values one server takes in a query.
pub struct Batches(AtomicUsize);

impl Default for Batches {
    fn default() -> Self {
        Self(usize::MAX.into())
    }
}

impl Batches {
    /// What `ask` gives for all `values`: at once, or in halves for as long as a request is too long.
    pub async fn ask<V, T>(
        &self,
        mut values: &[V],
        ask: impl AsyncFn(&[V]) -> Result<Vec<T>, Failure>,
    ) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        while !values.is_empty() {
            let (batch, later) = values.split_at(values.len().min(self.0.load(Relaxed)));
            match ask(batch).await {
                Err(failure)
                    if batch.len() > 1 && matches!(failure.status, Some(413 | 414 | 431)) =>
                {
                    self.0.fetch_min(batch.len() / 2, Relaxed);
                }
                answer => {
                    all.extend(answer?);
                    values = later;
                }
            }
        }
        Ok(all)
    }
}
