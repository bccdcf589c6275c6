//! Prepares a replica before `quadrat follow` reads one of its feeds.
//!
//! A replica continues at its *cursor*, its saved position in the feed. It begins afresh if it is
//! new, if `--seed` or `--from` has changed, or if the feed has restarted. Its matches are computed
//! again if its *interests*, the graph patterns that select its triples, have changed.

use super::apply::InterestMatcher;
use super::cursor::{Cursor, needs_restart_error};
use super::error::FollowError;
use super::feed::{ChangesetId, Feed, FirstPublished};
use super::known::{MatchStatus, StatusGraphs};
use super::location::display_path;
use super::options::{FollowOptions, Seed, StartPosition};
use super::pattern::Pattern;
use super::rebuild::{add_existing_triples, replace_known_triples};
use super::replica::Replica;
use super::seed::{Candidates, seed_endpoint_url};
use super::state::PendingChange;
use super::status::TripleCounts;
use super::subscription::FeedInterests;
use crate::graphs::Progress;
use crate::rdf::read::read_text_file;
use crate::source::Sources;
use crate::system::fingerprint;
use std::sync::Arc;

/// The file in which iRap, whose interest files `follow` reads, keeps its cursor.
const IRAP_CURSOR: &str = "lastDownloadDate.dat";

/// The triples from which a replica is rebuilt, besides those that are already in its target.
enum InitialTriples<'a> {
    /// The triples of this dump, store or endpoint.
    Seed(&'a str),
    /// The triples that the replica's state already has for this feed.
    Known,
    /// None, because the feed's first changeset contains the entire dataset.
    Empty,
}

/// Prepares a replica to follow the one feed of `interests`.
pub(super) struct Starter<'a> {
    pub options: &'a FollowOptions,
    pub sources: &'a Arc<Sources>,
    pub progress: Progress,
    pub interests: &'a FeedInterests,
    /// The matcher for `interests`.
    pub matcher: &'a InterestMatcher,
}

impl Starter<'_> {
    /// The path or URL that `--seed` stands for. `None` without that flag.
    fn seed(&self) -> Result<Option<String>, FollowError> {
        match (&self.options.seed, &self.interests.source_endpoint) {
            (None, _) => Ok(None),
            (Some(Seed::From(source)), _) | (Some(Seed::SourceEndpoint), Some(source)) => {
                Ok(Some(source.clone()))
            }
            (Some(Seed::SourceEndpoint), None) => Err(FollowError::Settings(format!(
                "--seed needs a SOURCE, since the interests in {} have no sourceEndpoint",
                self.interests.feed.name
            ))),
        }
    }

    /// Chooses the changeset at which a replica begins. Beginning too early does no lasting harm,
    /// so the newest is chosen only on request, or if the seed is the source's endpoint.
    async fn first_changeset(
        &self,
        feed: &Feed,
        seed: Option<&str>,
        first_published: Option<&FirstPublished>,
    ) -> Result<ChangesetId, FollowError> {
        let newest = match (self.options.from, first_published) {
            (Some(StartPosition::At(id)), _) => return Ok(id),
            (Some(StartPosition::Newest), _) => return feed.newest().await,
            (None, Some(first_published)) => return Ok(first_published.id),
            (None, None) => feed.newest().await?,
        };
        let irap_cursors = [IRAP_CURSOR.into(), self.options.interest_folder.join(IRAP_CURSOR)];
        if let Some(path) = irap_cursors.iter().find(|path| path.exists()) {
            return read_text_file(path, 1 << 20)
                .map_err(|error| error.to_string())
                .and_then(|text| text.parse())
                .map_err(|reason| {
                    FollowError::Settings(format!("{}: {reason}", display_path(path)))
                });
        }
        let source_endpoint = &self.interests.source_endpoint;
        if source_endpoint.is_some()
            && seed.and_then(|seed| seed_endpoint_url(seed, self.sources)) == *source_endpoint
        {
            return Ok(newest);
        }
        feed.oldest(newest).await.ok_or_else(|| FollowError::Settings(format!(
            "{} does not show where it begins; give the first changeset with --from or in {IRAP_CURSOR} (the newest is {newest})",
            self.interests.feed.name
        )))
    }

    /// Makes `replica` ready to follow the feed. `saved_index` is the index of the feed's cursor,
    /// if the replica has one. Returns the cursor's index, and what had to be sent to the target.
    pub async fn prepare(
        &self,
        replica: &mut Replica,
        saved_index: Option<usize>,
    ) -> Result<(usize, TripleCounts), FollowError> {
        let interests = self.interests;
        let seed = self.seed()?;
        let start_flags = [seed.clone(), self.options.from.map(|from| from.to_string())]
            .map(|flag| flag.map(|text| format!("{:016x}", fingerprint(&[&text]) as u64)));
        let has_start_flags = start_flags.iter().any(Option::is_some);
        let feed = Feed::new(interests.feed.clone(), self.sources.clone());
        let metadata = &mut replica.state.metadata;
        let saved = saved_index.map(|index| metadata.cursors[index].clone());
        let index = saved_index.unwrap_or(metadata.cursors.len());
        let initial = seed.as_deref().map_or(InitialTriples::Known, InitialTriples::Seed);
        let new_cursor = |began, feed_token| Cursor {
            feed: interests.feed.key(),
            is_live_on_source: interests.is_live_on_source,
            joins: interests.join_texts(),
            patterns: self.matcher.patterns.iter().map(Pattern::to_stored).collect(),
            start_flags: start_flags.clone(),
            began,
            feed_token,
            applied: None,
            gaps: Vec::new(),
            recent: Vec::new(),
            compares_by_value: interests.is_live_on_source
                || saved.as_ref().is_some_and(|saved| saved.compares_by_value),
            legacy_graphs: saved.iter().flat_map(|saved| saved.legacy_graphs.clone()).collect(),
        };
        let has_new_flag = |saved: &Cursor| {
            let mut flags = start_flags.iter().zip(&saved.start_flags);
            flags.any(|(now, before)| now.is_some() && now != before)
        };

        let Some(saved) = saved.as_ref().filter(|saved| !has_new_flag(saved)) else {
            // The replica is new to this feed, or the user has asked it to begin again.
            let is_unseeded = metadata.unseeded_feeds.contains(&interests.feed.key());
            if saved.is_none() && seed.is_some() && !is_unseeded {
                metadata.unseeded_feeds.push(interests.feed.key());
                replica.state.save()?;
            } else if !has_start_flags && is_unseeded {
                return Err(FollowError::Settings(
                    "its seed was not finished; give --seed again, or --from to do without".into(),
                ));
            }
            let first_published = feed.first_published().await.unwrap_or_default();
            let began =
                self.first_changeset(&feed, seed.as_deref(), first_published.as_ref()).await?;
            let cursor = new_cursor(began, first_published.map(|first| first.token));
            return self.rebuild(replica, index, cursor, initial).await;
        };

        if saved.feed != interests.feed.key() {
            tracing::warn!(
                "{} is taken for the new address of {}, and goes on at {}",
                interests.feed.name,
                saved.feed,
                saved.first_to_read()
            );
        }
        if let Some(saved_token) = &saved.feed_token
            && let Some(FirstPublished { id, token }) = feed.first_published().await?
            && token != *saved_token
        {
            tracing::warn!(
                "{} has begun again, and so does {}",
                interests.feed.name,
                replica.target.location
            );
            let cursor =
                Cursor { start_flags: saved.start_flags.clone(), ..new_cursor(id, Some(token)) };
            return self.rebuild(replica, index, cursor, InitialTriples::Empty).await;
        }
        let restarted = new_cursor(saved.began, saved.feed_token.clone());
        if !saved.covers(interests, &self.matcher.patterns) {
            if !has_start_flags {
                return Err(needs_restart_error(interests));
            }
            // The flags are those that the replica began with, so it begins at the same changeset.
            return self.rebuild(replica, index, restarted, initial).await;
        }
        let continued = Cursor {
            start_flags: saved.start_flags.clone(),
            applied: saved.applied,
            gaps: saved.gaps.clone(),
            recent: saved.recent.clone(),
            ..restarted
        };
        if saved.joins == continued.joins && saved.is_live_on_source == continued.is_live_on_source
        {
            replica.state.metadata.cursors[index] = continued;
            return Ok((index, TripleCounts::default()));
        }
        self.rebuild(replica, index, continued, InitialTriples::Known).await
    }

    /// Computes all matches from scratch, saves `cursor` at `cursor_index`, and sends the
    /// difference to the target. Returns the same as [`Self::prepare`].
    async fn rebuild(
        &self,
        replica: &mut Replica,
        cursor_index: usize,
        mut cursor: Cursor,
        initial: InitialTriples<'_>,
    ) -> Result<(usize, TripleCounts), FollowError> {
        let matcher = self.matcher;
        let known = replica.known_triples(cursor_index)?;
        let writer = &replica.state.writer;
        let mut candidates = Candidates::new(writer.stage(), StatusGraphs::new(cursor_index));
        match initial {
            InitialTriples::Seed(seed) => {
                candidates
                    .add_seed(seed, matcher, &writer.scratch(), self.sources, self.progress)
                    .await?
            }
            InitialTriples::Known => known
                .scan([None; 3])
                .map(|ids| ids.map(|id| known.term(id)))
                .filter(|triple| matcher.patterns.matches(triple))
                .try_for_each(|triple| candidates.add(&triple, MatchStatus::Partial))?,
            InitialTriples::Empty => {}
        }
        if cursor.applied.is_none() {
            let reads_partial_matches = matches!(initial, InitialTriples::Known);
            add_existing_triples(replica, matcher, &known, &mut candidates, reads_partial_matches)
                .await?;
        }
        (self.progress)(&format!("finding the matches for {}", replica.target.location));
        cursor.compares_by_value |= candidates.has_server_literals;
        let change = replace_known_triples(replica, matcher, &known, candidates)?;
        matcher.clear_caches();

        let metadata = &mut replica.state.metadata;
        let is_reseeded =
            cursor_index < metadata.cursors.len() && matches!(initial, InitialTriples::Seed(_));
        let applied = cursor.applied;
        metadata.unseeded_feeds.retain(|feed| *feed != cursor.feed);
        match metadata.cursors.get_mut(cursor_index) {
            Some(saved) => *saved = cursor,
            None => metadata.cursors.push(cursor),
        }
        let pending =
            PendingChange { change, cursor_index, sends_all_matches: is_reseeded, applied };
        Ok((cursor_index, replica.commit(pending).await?))
    }
}
