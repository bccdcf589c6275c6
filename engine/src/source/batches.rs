//! Splits a list into batches for requests, and halves a batch that a server refuses. The lists are
//! the values of a query, the triples of an update, or documents for a search server.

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

    /// The two halves of a list that has been refused as one batch.
    pub fn halves_of(items: &'a [T]) -> Self {
        Self::new(items, half(items))
    }

    /// Puts back a batch that was too large. Its items and all later ones go in batches of half its
    /// size.
    pub fn shrink(&mut self, refused: &'a [T]) {
        self.size = self.size.min(half(refused));
        self.pending.push_front(refused);
    }

    /// Puts back a batch as two halves, to find the item that is refused. Later batches keep their
    /// size.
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
    /// Calls `ask` for all `values`, and joins the results. A batch is halved for as long as the
    /// server says that the request is too long.
    pub async fn ask<V, T>(
        &self,
        values: &[V],
        ask: impl AsyncFn(&[V]) -> Result<Vec<T>, Failure>,
    ) -> Result<Vec<T>, Failure> {
        let mut batches = Batches::new(values, self.0.load(Relaxed));
        let mut results = Vec::new();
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

    /// The batches that are accepted when the server refuses any batch of several items that has `3`.
    fn accepted_batches<'a>(
        items: &'a [u8],
        put_back: fn(&mut Batches<'a, u8>, &'a [u8]),
    ) -> Vec<&'a [u8]> {
        let mut batches = Batches::new(items, 4);
        let mut accepted = Vec::new();
        while let Some(batch) = batches.next() {
            match batch.len() > 1 && batch.contains(&3) {
                true => put_back(&mut batches, batch),
                false => accepted.push(batch),
            }
        }
        accepted
    }

    #[test]
    fn shrinking_lasts_and_bisecting_does_not() {
        let items = [1, 2, 3, 4, 5, 6];
        assert_eq!(
            accepted_batches(&items, Batches::shrink),
            [&[1, 2][..], &[3], &[4], &[5], &[6]]
        );
        assert_eq!(accepted_batches(&items, Batches::bisect), [&[1, 2][..], &[3], &[4], &[5, 6]]);
    }
}
