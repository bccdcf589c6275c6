//! Sends a list in batches, and halves a batch that a server refuses.

use super::failure::Failure;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The batches of a list that are still to be sent, in order.
pub struct Batches<'a, T> {
    pending: VecDeque<&'a [T]>,
    /// The most items in one batch.
    size: usize,
}

fn half<T>(batch: &[T]) -> usize {
    batch.len().div_ceil(2)
}

impl<'a, T> Batches<'a, T> {
    pub fn new(items: &'a [T], size: usize) -> Self {
        Self { pending: VecDeque::from_iter((!items.is_empty()).then_some(items)), size }
    }

    /// The two halves of a list that has been refused as a whole.
    pub fn halves_of(items: &'a [T]) -> Self {
        Self::new(items, half(items))
    }

    /// Takes back a batch that was too large. It and all later items go in batches of half its size.
    pub fn shrink(&mut self, refused: &'a [T]) {
        self.size = self.size.min(half(refused));
        self.pending.push_front(refused);
    }

    /// Takes back a batch as two halves, to find the item that is refused. Later batches keep their size.
    pub fn bisect(&mut self, refused: &'a [T]) {
        refused.chunks(half(refused)).rev().for_each(|half| self.pending.push_front(half));
    }
}

impl<'a, T> Iterator for Batches<'a, T> {
    type Item = &'a [T];

    fn next(&mut self) -> Option<&'a [T]> {
        let items = self.pending.pop_front()?;
        let (batch, rest) = items.split_at(self.size.min(items.len()));
        if !rest.is_empty() {
            self.pending.push_front(rest);
        }
        Some(batch)
    }
}

/// Remembers, from one query to the next, how many values a server takes in a query.
pub struct BatchLimit(AtomicUsize);

impl Default for BatchLimit {
    fn default() -> Self {
        Self(usize::MAX.into())
    }
}

impl BatchLimit {
    /// The results of `ask` for all `values`: at once, or in halves for as long as a request is too long.
    pub async fn ask<V, T>(
        &self,
        values: &[V],
        ask: impl AsyncFn(&[V]) -> Result<Vec<T>, Failure>,
    ) -> Result<Vec<T>, Failure> {
        let (mut batches, mut results) = (Batches::new(values, self.0.load(Relaxed)), Vec::new());
        while let Some(batch) = batches.next() {
            match ask(batch).await {
                Err(failure)
                    if batch.len() > 1 && matches!(failure.status, Some(413 | 414 | 431)) =>
                {
                    batches.shrink(batch);
                    self.0.fetch_min(batches.size, Relaxed);
                }
                answer => results.extend(answer?),
            }
        }
        Ok(results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The batches that are sent when the server refuses any batch of several items that has `3`.
    fn sent<'a>(items: &'a [u8], take_back: fn(&mut Batches<'a, u8>, &'a [u8])) -> Vec<&'a [u8]> {
        let (mut batches, mut taken) = (Batches::new(items, 4), Vec::new());
        while let Some(batch) = batches.next() {
            match batch.len() > 1 && batch.contains(&3) {
                true => take_back(&mut batches, batch),
                false => taken.push(batch),
            }
        }
        taken
    }

    #[test]
    fn shrinking_lasts_and_bisecting_does_not() {
        let items = [1, 2, 3, 4, 5, 6];
        assert_eq!(sent(&items, Batches::shrink), [&[1, 2][..], &[3], &[4], &[5], &[6]]);
        assert_eq!(sent(&items, Batches::bisect), [&[1, 2][..], &[3], &[4], &[5, 6]]);
    }
}
