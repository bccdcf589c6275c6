//! Finds the changesets of a feed between two ids, and prefetches them for `quadrat follow`.
//!
//! A feed has a folder for each hour, in which the changesets are numbered. Nothing says which
//! number is an hour's last, and numbers or entire hours may be missing. Folder listings are used
//! where the server has them, and otherwise numbers are probed.

use super::changeset::Changeset;
use super::client::Feed;
use super::id::ChangesetId;
use crate::follow::error::FollowError;
use crate::follow::pattern::PatternSet;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{Receiver, Sender, channel};

/// How many changesets are fetched at once. As many again may wait to be applied.
const PREFETCH: usize = 4;
/// An hour ends after this many missing numbers in a row, unless a higher number is known.
const MAX_MISSING: u32 = 20;
/// Where folders cannot be listed, changesets are also looked for this far past an hour's apparent
/// end.
const PROBE_OFFSETS: [u32; 8] = [25, 32, 50, 64, 100, 128, 256, 1024];
/// The pauses before the newest changeset is looked for again. A feed may announce its id before
/// its files are there.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];

/// The cached listings of a feed's folders. A folder is a prefix of `[year, month, day, hour]`.
struct FolderListings<'a> {
    feed: &'a Feed,
    newest: ChangesetId,
    cache: HashMap<Vec<u32>, Option<Vec<u32>>>,
}

impl<'a> FolderListings<'a> {
    fn new(feed: &'a Feed, newest: ChangesetId) -> Self {
        Self { feed, newest, cache: HashMap::new() }
    }

    /// The numbers in `folder`. `None` if it cannot be listed, or if the listing is out of date
    /// because it lacks the subfolder that leads to the newest changeset.
    async fn list(&mut self, folder: &[u32]) -> Option<Vec<u32>> {
        if !self.cache.contains_key(folder) {
            let newest = self.newest.folder();
            let needed = newest.strip_prefix(folder).and_then(<[u32]>::first);
            let list = self.feed.list_folder(folder).await;
            let list = list.filter(|list| needed.is_none_or(|needed| list.contains(needed)));
            self.cache.insert(folder.into(), list);
        }
        self.cache[folder].clone()
    }

    /// The first id of the first hour from `from` on that has a folder. `None` if the listings do
    /// not tell.
    async fn first_hour_from(&mut self, from: [u32; 4]) -> Option<ChangesetId> {
        let mut pending = vec![Vec::new()];
        while let Some(folder) = pending.pop() {
            if let Ok(hour) = <[u32; 4]>::try_from(&folder[..]) {
                return ChangesetId::first_in(hour);
            }
            let names = self.list(&folder).await?;
            let subfolders = names.into_iter().rev().map(|name| [&folder[..], &[name]].concat());
            pending.extend(subfolders.filter(|subfolder| subfolder[..] >= from[..subfolder.len()]));
        }
        None
    }

    /// The highest changeset number that the listing of an hour shows. `None` without a listing.
    async fn last_number_in(&mut self, hour: ChangesetId) -> Option<u32> {
        // If the root cannot be listed, no request is spent on the hour's folder.
        self.list(&[]).await?;
        self.feed.list_folder(&hour.folder()).await?.pop()
    }
}

impl Feed {
    /// The first id of the feed's first hour. `None` if the feed's folders cannot be listed.
    pub async fn oldest(&self, newest: ChangesetId) -> Option<ChangesetId> {
        FolderListings::new(self, newest).first_hour_from([1000, 0, 0, 0]).await
    }

    /// The changesets from `from` to `newest` in order, reduced to the triples that match
    /// `patterns`. A background task fetches them. An error is the last item.
    pub fn changesets(
        &self,
        from: ChangesetId,
        newest: ChangesetId,
        patterns: PatternSet,
    ) -> Receiver<Result<Changeset, FollowError>> {
        let (sender, receiver) = channel(PREFETCH);
        let feed = self.clone();
        tokio::spawn(async move {
            if let Err(error) = feed.send_range(from, newest, &Arc::new(patterns), &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        receiver
    }

    /// Sends the changesets from `from` to `newest`, hour by hour, until the receiver is dropped.
    async fn send_range(
        &self,
        mut from: ChangesetId,
        newest: ChangesetId,
        patterns: &Arc<PatternSet>,
        sender: &Sender<Result<Changeset, FollowError>>,
    ) -> Result<(), FollowError> {
        let mut listings = FolderListings::new(self, newest);
        while from.folder() < newest.folder() && !sender.is_closed() {
            let last_listed = listings.last_number_in(from).await;
            let max_missing = if last_listed.is_some() { MAX_MISSING / 2 } else { MAX_MISSING };
            let mut end = self.send_hour(from, last_listed, max_missing, patterns, sender).await?;
            while last_listed.is_none()
                && let Some(last) = self.probe_past(end).await?
            {
                let after_sent =
                    self.send_hour(end, Some(last), MAX_MISSING, patterns, sender).await?;
                end = after_sent.max(end.with_number(last + 1));
            }
            let next = from.next_hour();
            from = listings
                .first_hour_from(next.folder())
                .await
                .unwrap_or(next)
                .min(newest.with_number(0));
        }
        if from > newest || sender.is_closed() {
            return Ok(());
        }
        let mut next = self.send_hour(from, Some(newest.number), 0, patterns, sender).await?;
        for pause in RETRY_PAUSES {
            if next <= newest {
                tokio::time::sleep(pause).await;
                next = self.send_hour(next, Some(newest.number), 0, patterns, sender).await?;
            }
        }
        if next <= newest && !sender.is_closed() {
            tracing::warn!(
                "{} has no file of its newest changeset yet, such as {}",
                self.address.name,
                newest.file_path("added")
            );
        }
        Ok(())
    }

    /// The number of a changeset that lies far past `end` in the same hour, if a few probes find
    /// one.
    async fn probe_past(&self, end: ChangesetId) -> Result<Option<u32>, FollowError> {
        let numbers = PROBE_OFFSETS.map(|offset| end.number + offset);
        let fetch = async |number| self.fetch(&end.with_number(number).file_path("added")).await;
        let files = futures::future::try_join_all(numbers.map(fetch)).await?;
        Ok(files.iter().position(Option::is_some).map(|index| numbers[index]))
    }

    /// Sends the changesets of one hour: from `from` up to the number `last`, and further until
    /// `max_missing` numbers in a row are missing. Returns the id after the last one that was sent,
    /// or `from` if none was.
    async fn send_hour(
        &self,
        from: ChangesetId,
        last: Option<u32>,
        max_missing: u32,
        patterns: &Arc<PatternSet>,
        sender: &Sender<Result<Changeset, FollowError>>,
    ) -> Result<ChangesetId, FollowError> {
        let mut fetching = VecDeque::new();
        let mut next_to_fetch = from.number;
        let mut next = from;
        loop {
            let end = last.map_or(0, |last| last + 1).max(next.number + max_missing);
            while fetching.len() < PREFETCH && next_to_fetch < end {
                fetching.push_back(tokio::spawn(
                    self.clone().fetch_changeset(from.with_number(next_to_fetch), patterns.clone()),
                ));
                next_to_fetch += 1;
            }
            let Some(fetched) = fetching.pop_front().filter(|_| !sender.is_closed()) else {
                return Ok(next);
            };
            let fetched =
                fetched.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let Some(changeset) = fetched? else { continue };
            next = changeset.id.next();
            let _ = sender.send(Ok(changeset)).await;
        }
    }
}
