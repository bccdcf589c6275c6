//! Finds the changesets between two ids, over gaps and empty hours, and fetches them ahead.

use super::Feed;
use super::changeset::{Changeset, Sieve};
use super::id::ChangesetId;
use crate::follow::error::FollowError;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{Receiver, Sender, channel};

/// Changesets that are fetched at once, and as many again wait to be applied.
const AHEAD: usize = 4;
/// So many absent numbers in a row end an hour, unless a higher one is known.
const GAP: u32 = 20;
/// Where folders cannot be listed, a changeset is also looked for this far past an hour's last.
const LEAPS: [u32; 8] = [25, 32, 50, 64, 100, 128, 256, 1024];
/// The pauses before the newest changeset is looked for again. Its id comes before its files.
const RETRIES: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];

/// The folders of a feed, as far as it lets them be listed.
struct Folders<'a> {
    feed: &'a Feed,
    newest: ChangesetId,
    lists: HashMap<Vec<u32>, Option<Vec<u32>>>,
}

impl<'a> Folders<'a> {
    fn new(feed: &'a Feed, newest: ChangesetId) -> Self {
        Self { feed, newest, lists: HashMap::new() }
    }

    /// A list that should show the way to the newest changeset and does not is out of date.
    async fn list(&mut self, folder: &[u32]) -> Option<Vec<u32>> {
        if !self.lists.contains_key(folder) {
            let newest = self.newest.folder();
            let needed = newest.strip_prefix(folder).and_then(<[u32]>::first);
            let list = self.feed.list(folder).await;
            let list = list.filter(|list| needed.is_none_or(|needed| list.contains(needed)));
            self.lists.insert(folder.into(), list);
        }
        self.lists[folder].clone()
    }

    /// The first hour from `from` on that has a folder. `None` if the lists do not tell.
    async fn first_from(&mut self, from: [u32; 4]) -> Option<ChangesetId> {
        let mut pending = vec![Vec::new()];
        while let Some(folder) = pending.pop() {
            if let Ok(hour) = <[u32; 4]>::try_from(&folder[..]) {
                return ChangesetId::first_in(hour);
            }
            let inner = self
                .list(&folder)
                .await?
                .into_iter()
                .rev()
                .map(|name| [&folder[..], &[name]].concat());
            pending.extend(inner.filter(|inner| inner[..] >= from[..inner.len()]));
        }
        None
    }

    /// The highest number that the folder of an hour shows.
    async fn last_in(&mut self, hour: ChangesetId) -> Option<u32> {
        self.list(&[]).await?;
        self.feed.list(&hour.folder()).await?.pop()
    }
}

impl Feed {
    /// The start of its first hour, if its folders can be listed.
    pub async fn oldest(&self, newest: ChangesetId) -> Option<ChangesetId> {
        Folders::new(self, newest).first_from([1000, 0, 0, 0]).await
    }

    /// The changesets from `from` to `newest`, in order. An error is the last item.
    pub fn changesets(
        &self,
        from: ChangesetId,
        newest: ChangesetId,
        sieve: Sieve,
    ) -> Receiver<Result<Changeset, FollowError>> {
        let ((sender, receiver), feed) = (channel(AHEAD), self.clone());
        tokio::spawn(async move {
            if let Err(error) = feed.walk(from, newest, &Arc::new(sieve), &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        receiver
    }

    async fn walk(
        &self,
        mut from: ChangesetId,
        newest: ChangesetId,
        sieve: &Arc<Sieve>,
        out: &Sender<Result<Changeset, FollowError>>,
    ) -> Result<(), FollowError> {
        let mut folders = Folders::new(self, newest);
        while from.folder() < newest.folder() && !out.is_closed() {
            let listed = folders.last_in(from).await;
            let mut end = self
                .hour(from, listed, if listed.is_some() { GAP / 2 } else { GAP }, sieve, out)
                .await?;
            while listed.is_none()
                && let Some(last) = self.far_past(end).await?
            {
                end =
                    self.hour(end, Some(last), GAP, sieve, out).await?.max(end.numbered(last + 1));
            }
            let next = from.next_hour();
            from = folders.first_from(next.folder()).await.unwrap_or(next).min(newest.numbered(0));
        }
        if from > newest || out.is_closed() {
            return Ok(());
        }
        let mut next = self.hour(from, Some(newest.number), 0, sieve, out).await?;
        for pause in RETRIES {
            if next <= newest {
                tokio::time::sleep(pause).await;
                next = self.hour(next, Some(newest.number), 0, sieve, out).await?;
            }
        }
        if next <= newest && !out.is_closed() {
            tracing::warn!(
                "{} has no file of its newest changeset yet, such as {}",
                self.address.name,
                newest.file("added")
            );
        }
        Ok(())
    }

    /// The number of a changeset that lies beyond a long gap from `end` on, if a few tries find one.
    async fn far_past(&self, end: ChangesetId) -> Result<Option<u32>, FollowError> {
        let numbers = LEAPS.map(|leap| end.number + leap);
        let has = async |number| self.get(&end.numbered(number).file("added")).await;
        let files = futures::future::try_join_all(numbers.map(has)).await?;
        Ok(files.iter().position(Option::is_some).map(|at| numbers[at]))
    }

    /// Sends the changesets of one hour: up to `last`, and on until a `gap`. Gives the id after the
    /// last one sent.
    async fn hour(
        &self,
        from: ChangesetId,
        last: Option<u32>,
        gap: u32,
        sieve: &Arc<Sieve>,
        out: &Sender<Result<Changeset, FollowError>>,
    ) -> Result<ChangesetId, FollowError> {
        let (mut fetching, mut asked, mut next) = (VecDeque::new(), from.number, from);
        loop {
            let end = last.map_or(0, |last| last + 1).max(next.number + gap);
            while fetching.len() < AHEAD && asked < end {
                fetching.push_back(tokio::spawn(
                    self.clone().changeset(from.numbered(asked), sieve.clone()),
                ));
                asked += 1;
            }
            let Some(fetched) = fetching.pop_front().filter(|_| !out.is_closed()) else {
                return Ok(next);
            };
            let fetched =
                fetched.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let Some(changeset) = fetched? else { continue };
            next = changeset.id.next();
            let _ = out.send(Ok(changeset)).await;
        }
    }
}
