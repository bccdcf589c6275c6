//! The main loop of `quadrat follow`: opens each replica, reads each feed of changesets once, and
//! hands every changeset to the replicas that subscribe to that feed.

use super::apply::InterestMatcher;
use super::consumer::FeedConsumer;
use super::cursor::{assign_cursors, needs_restart_error};
use super::error::FollowError;
use super::feed::{Feed, FeedAddress};
use super::options::{FollowOptions, Seed};
use super::pattern::PatternSet;
use super::replica::Replica;
use super::start::Starter;
use super::state::{ReplicaMetadata, state_folder};
use super::status::ReplicaStatus;
use super::subscription::{FeedInterests, Subscription};
use crate::graphs::Progress;
use crate::source::Sources;
use itertools::Itertools;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The shortest time between timed commits. Changesets that arrive within it share a commit.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

/// Makes one pass over the feeds. `sources` caches the responses of endpoints, so each pass needs a
/// new `Follower` with new `sources`.
pub struct Follower {
    pub sources: Arc<Sources>,
    pub options: FollowOptions,
    pub progress: Progress,
}

impl Follower {
    /// Whether `--feed`, if it was given, selects the feed of `interests`.
    fn is_selected(&self, interests: &FeedInterests) -> bool {
        self.options
            .feed_filter
            .as_ref()
            .is_none_or(|text| interests.feed.name.contains(text.trim_end_matches('/')))
    }

    fn selected_feeds<'a>(&self, subscription: &'a Subscription) -> Vec<&'a FeedInterests> {
        subscription.feeds.iter().filter(|interests| self.is_selected(interests)).collect()
    }

    /// Refuses a `--feed` that selects nothing, and a `--seed SOURCE` whose triples could belong to
    /// two feeds of one target. A seed cannot tell which feed a triple belongs to, and a triple
    /// stays in the target while any feed has it.
    fn validate_options(&self, subscriptions: &[Subscription]) -> Result<(), FollowError> {
        if subscriptions.iter().all(|subscription| self.selected_feeds(subscription).is_empty()) {
            return Err(FollowError::Settings(
                "--feed: no interest has such a changesetBaseURI".into(),
            ));
        }
        if !matches!(self.options.seed, Some(Seed::From(_))) {
            return Ok(());
        }
        for subscription in subscriptions {
            for [a, b] in self.selected_feeds(subscription).into_iter().array_combinations() {
                if a.feed.name != b.feed.name && have_overlapping_patterns(a, b) {
                    return Err(FollowError::Settings(format!(
                        "a triple of the seed could belong to {} or to {}; seed each by itself, with --feed",
                        a.feed.name, b.feed.name
                    )));
                }
            }
        }
        Ok(())
    }

    /// The status of each target in each feed, for `--status`. Changes nothing, and works while
    /// another process follows the feeds.
    pub async fn statuses(
        &self,
        subscriptions: &[Subscription],
    ) -> Result<Vec<ReplicaStatus>, FollowError> {
        self.validate_options(subscriptions)?;
        let mut statuses = Vec::new();
        for subscription in subscriptions {
            let metadata = ReplicaMetadata::read(&state_folder(
                &subscription.target,
                &self.options.state_store,
            ))?;
            let cursor_indexes = assign_cursors(&subscription.feeds, &metadata.cursors);
            for (interests, cursor_index) in subscription.feeds.iter().zip(cursor_indexes) {
                if !self.is_selected(interests) {
                    continue;
                }
                let cursor = cursor_index.map(|index| &metadata.cursors[index]);
                let mut status = ReplicaStatus::new(subscription, interests);
                if let Some(cursor) = cursor {
                    status.set_position(cursor);
                }
                match Feed::new(interests.feed.clone(), self.sources.clone()).newest().await {
                    Ok(newest) => status.newest = Some(newest),
                    Err(error) => status.error = Some(error.into()),
                }
                let patterns = InterestMatcher::new(interests).patterns;
                if cursor.is_some_and(|cursor| !cursor.covers(interests, &patterns)) {
                    status.error = Some(needs_restart_error(interests).into());
                }
                statuses.push(status);
            }
        }
        Ok(statuses)
    }

    /// Brings each target up to the newest changeset of each of its feeds. A feed or a target that
    /// fails does not stop the others: its error is in the statuses that are returned.
    pub async fn catch_up(
        &self,
        subscriptions: &[Subscription],
    ) -> Result<Vec<ReplicaStatus>, FollowError> {
        self.validate_options(subscriptions)?;
        // A replica becomes `None` when a commit to it fails.
        let mut replicas: Vec<Option<Replica>> = Vec::new();
        let mut consumers = Vec::new();
        let mut statuses = Vec::new();
        for subscription in subscriptions {
            if self.selected_feeds(subscription).is_empty() {
                continue;
            }
            match self.open_replica(subscription, replicas.len(), &mut statuses).await {
                Ok((replica, replica_consumers)) => {
                    replicas.push(Some(replica));
                    consumers.extend(replica_consumers);
                }
                Err(error) => statuses.push(ReplicaStatus {
                    target: subscription.target.to_string(),
                    error: Some(error.into()),
                    ..ReplicaStatus::default()
                }),
            }
        }
        let feeds = consumers.iter().map(|consumer| consumer.feed.clone()).unique().collect_vec();
        for feed in feeds {
            let mut feed_consumers =
                consumers.extract_if(.., |consumer| consumer.feed == feed).collect_vec();
            let feed_error =
                self.read_feed(feed, &mut feed_consumers, &mut replicas).await.err().map(Arc::new);
            for mut consumer in feed_consumers {
                consumer.commit(&mut replicas).await;
                let save_error = if self.options.accepts_gaps {
                    consumer.accept_gaps(&mut replicas).err().map(Arc::new)
                } else {
                    None
                };
                let mut status = consumer.status;
                status.error = status.error.or(feed_error.clone()).or(save_error);
                statuses.push(status);
            }
        }
        Ok(statuses)
    }

    /// Opens the replica of `subscription`, with a consumer for each of its selected feeds. A feed
    /// that the replica cannot begin to follow gets a status in `failed` instead.
    async fn open_replica(
        &self,
        subscription: &Subscription,
        replica_index: usize,
        failed: &mut Vec<ReplicaStatus>,
    ) -> Result<(Replica, Vec<FeedConsumer>), FollowError> {
        let mut replica = Replica::open(subscription, &self.options, &self.sources).await?;
        let cursor_indexes = assign_cursors(&subscription.feeds, &replica.state.metadata.cursors);
        for (index, cursor) in replica.state.metadata.cursors.iter().enumerate() {
            if !cursor_indexes.contains(&Some(index)) {
                tracing::warn!(
                    "{} keeps the triples of {}, which the file no longer names",
                    subscription.target,
                    cursor.feed
                );
            }
        }
        let mut consumers = Vec::new();
        for (interests, cursor_index) in subscription.feeds.iter().zip(cursor_indexes) {
            if !self.is_selected(interests) {
                continue;
            }
            let matcher = InterestMatcher::new(interests);
            let status = ReplicaStatus::new(subscription, interests);
            let starter = Starter {
                options: &self.options,
                sources: &self.sources,
                progress: self.progress,
                interests,
                matcher: &matcher,
            };
            match starter.prepare(&mut replica, cursor_index).await {
                Ok((cursor_index, sent)) => consumers.push(FeedConsumer::new(
                    interests,
                    matcher,
                    replica_index,
                    cursor_index,
                    &replica.state.metadata.cursors[cursor_index],
                    ReplicaStatus { sent, ..status },
                    &self.sources,
                )),
                Err(error) if replica.state.is_clean() => {
                    failed.push(ReplicaStatus { error: Some(error.into()), ..status })
                }
                Err(error) => return Err(error),
            }
        }
        if !consumers.is_empty() {
            replica.fill_new_destinations(&all_patterns(&consumers)).await?;
        }
        Ok((replica, consumers))
    }

    /// Reads one feed for all its `consumers`, and downloads each file once. The caller has to
    /// commit the last batch of each consumer.
    async fn read_feed(
        &self,
        address: FeedAddress,
        consumers: &mut [FeedConsumer],
        replicas: &mut [Option<Replica>],
    ) -> Result<(), FollowError> {
        let feed = Feed::new(address, self.sources.clone());
        let newest = feed.newest().await?;
        for consumer in &mut *consumers {
            consumer.status.newest = Some(newest);
            consumer.rewind_to_late_changeset(&feed).await?;
        }
        let Some(from) = consumers.iter().map(|consumer| consumer.next).min() else {
            return Ok(());
        };
        let mut changesets = feed.changesets(from, newest, all_patterns(consumers));
        let mut commit_at = Instant::now() + COMMIT_INTERVAL;
        while consumers.iter().any(|consumer| consumer.status.error.is_none()) {
            if let Ok(next) = tokio::time::timeout_at(commit_at.into(), changesets.recv()).await {
                let Some(changeset) = next.transpose()? else { break };
                (self.progress)(&format!(
                    "{} of {}, {} behind",
                    changeset.id,
                    feed.address.name,
                    changeset.id.distance_to(newest)
                ));
                for consumer in &mut *consumers {
                    consumer.apply(&changeset, replicas).await;
                }
            }
            if Instant::now() >= commit_at {
                let started = Instant::now();
                for consumer in &mut *consumers {
                    consumer.commit(replicas).await;
                }
                commit_at = Instant::now() + COMMIT_INTERVAL.max(started.elapsed());
            }
        }
        Ok(())
    }
}

/// Whether one triple can match both a triple pattern of `a` and one of `b`.
fn have_overlapping_patterns(a: &FeedInterests, b: &FeedInterests) -> bool {
    let [a, b] = [a, b].map(|interests| interests.joins.iter().flat_map(|join| &join.patterns));
    a.cartesian_product(b).any(|(a, b)| a.overlaps(b))
}

/// The triple patterns that any of `consumers` is interested in.
fn all_patterns(consumers: &[FeedConsumer]) -> PatternSet {
    consumers.iter().flat_map(|consumer| consumer.matcher.patterns.iter()).collect()
}
