//! The interests that `quadrat follow` has read from a file, grouped by target and then by feed.
//!
//! An *interest* is a graph pattern that selects triples from a feed of changesets. A *target* is
//! the store that receives those triples.

use super::feed::FeedAddress;
use super::join::Join;
use super::location::Location;
use itertools::Itertools;
use std::path::PathBuf;

/// All that an interest file wants in one target.
pub struct Subscription {
    pub(super) target: Location,
    /// The stores (`piStoreBaseURI`) that get a copy of the partial matches, which are the triples
    /// that match a triple pattern but are in no solution yet.
    pub(super) partial_match_stores: Vec<Location>,
    /// The folder in which the replica's changes are published as a feed.
    pub output_feed: Option<PathBuf>,
    pub(super) feeds: Vec<FeedInterests>,
}

/// The interests of one target in one feed.
pub(super) struct FeedInterests {
    pub feed: FeedAddress,
    /// The URL of the SPARQL endpoint of the dataset that the feed describes.
    pub source_endpoint: Option<String>,
    /// `LIVE_ON_SOURCE`: partial matches are not stored, but queried from `source_endpoint`.
    pub is_live_on_source: bool,
    /// For each interest its `bgp` and, if it has an `ogp`, the join of both.
    pub joins: Vec<Join>,
}

impl FeedInterests {
    /// The joins as sorted SPARQL texts, in which form a cursor records them.
    pub fn join_texts(&self) -> Vec<String> {
        self.joins.iter().map(ToString::to_string).sorted().collect()
    }

    /// Whether both read the same feed in the same way, so that they can share a cursor.
    fn can_merge_with(&self, other: &Self) -> bool {
        self.feed == other.feed
            && self.is_live_on_source == other.is_live_on_source
            && (!self.is_live_on_source || self.source_endpoint == other.source_endpoint)
    }
}

impl Subscription {
    /// A subscription to no feed.
    pub(super) fn empty(target: Location) -> Self {
        Self { target, partial_match_stores: Vec::new(), output_feed: None, feeds: Vec::new() }
    }

    /// Adds another subscription with the same target to this one.
    pub(super) fn merge(&mut self, other: Self) {
        let stores = self.partial_match_stores.drain(..).chain(other.partial_match_stores);
        self.partial_match_stores = stores.unique().collect();
        self.output_feed = self.output_feed.take().or(other.output_feed);
        for new in other.feeds {
            match self.feeds.iter_mut().find(|existing| existing.can_merge_with(&new)) {
                Some(existing) => {
                    existing.joins = existing.joins.drain(..).chain(new.joins).unique().collect();
                    existing.source_endpoint =
                        existing.source_endpoint.take().or(new.source_endpoint);
                }
                None => self.feeds.push(new),
            }
        }
    }
}
