//! Keeps replicas of parts of datasets up to date from their changesets.

mod apply;
mod ask;
mod error;
mod feed;
mod interest;
mod known;
mod matching;
mod output;
mod pattern;
mod replica;
mod seed;
mod start;
mod state;
mod target;
mod tracker;
mod updates;
mod values;

pub use error::FollowError;
pub use feed::{ChangesetId, Gap};
pub use interest::{Subscription, subscriptions};
pub use replica::Sent;

use crate::graphs::Progress;
use crate::source::Sources;
use apply::Wants;
use feed::{Address, Feed, Sieve};
use interest::Track;
use itertools::Itertools;
use oxigraph::model::Term;
use replica::Replica;
use state::Note;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tracker::Tracker;

type Triple = [Term; 3];

/// Changesets that come within this time of a commit share the next one.
const COMMIT_PAUSE: Duration = Duration::from_secs(1);

pub enum Seed {
    /// Each interest's own.
    SourceEndpoint,
    From(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    At(ChangesetId),
    Newest,
}

impl std::fmt::Display for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::At(id) => id.fmt(f),
            Self::Newest => f.write_str("newest"),
        }
    }
}

pub struct Options {
    /// Holds the state of the targets that are endpoints.
    pub store: PathBuf,
    /// That of the interest file.
    pub folder: PathBuf,
    pub seed: Option<Seed>,
    pub from: Option<Start>,
    /// Only the feeds whose address has this in it.
    pub only: Option<String>,
    /// Go on without the triples that an endpoint will not take.
    pub skips_refused: bool,
    /// Take the changesets that a feed lacks for never published.
    pub accepts_gaps: bool,
}

/// Where one target stands in one feed.
#[derive(Debug, Default)]
pub struct Standing {
    pub target: String,
    pub feed: String,
    pub changesets: u64,
    pub sent: Sent,
    pub applied: Option<ChangesetId>,
    /// The first changeset that the target lacks, if it has begun.
    pub next: Option<ChangesetId>,
    pub newest: Option<ChangesetId>,
    /// The numbers that the feed skipped, whose changes the target may lack.
    pub gaps: Vec<Gap>,
    pub error: Option<Arc<FollowError>>,
}

/// Catches up once. Endpoints' answers are remembered in `sources`, so each time needs new ones.
pub struct Follower {
    pub sources: Arc<Sources>,
    pub options: Options,
    pub progress: Progress,
}

/// `path` as it would be typed in the current directory.
fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .ok()
        .filter(|own| own.iter().next().is_some())
        .unwrap_or(path)
        .display()
        .to_string()
}

impl Standing {
    fn new(subscription: &Subscription, track: &Track) -> Self {
        Self {
            target: subscription.target.to_string(),
            feed: track.feed.name.clone(),
            ..Self::default()
        }
    }

    fn note(&mut self, note: &Note, mark: usize) {
        let mark = &note.marks[mark];
        self.gaps = mark.gaps.iter().copied().filter(|gap| gap.skips_numbers()).collect();
        (self.applied, self.next) =
            (mark.applied, Some(mark.applied.map_or(mark.began, ChangesetId::next)));
    }
}

impl Follower {
    fn wants(&self, track: &Track) -> bool {
        self.options
            .only
            .as_ref()
            .is_none_or(|only| track.feed.name.contains(only.trim_end_matches('/')))
    }

    /// One dump cannot tell which feed a triple belongs to, and a triple stays while any feed has it.
    fn check(&self, subscriptions: &[Subscription]) -> Result<(), FollowError> {
        let tracks = |own: &'_ Subscription| {
            own.tracks
                .iter()
                .filter(|track| self.wants(track))
                .map(|track| {
                    (
                        track.feed.name.clone(),
                        track.joins.iter().flat_map(|join| join.patterns.clone()).collect_vec(),
                    )
                })
                .collect_vec()
        };
        if subscriptions.iter().all(|own| tracks(own).is_empty()) {
            return Err(FollowError::Settings(
                "--feed: no interest has such a changesetBaseURI".into(),
            ));
        }
        for [a, b] in
            subscriptions.iter().flat_map(|own| tracks(own).into_iter().array_combinations())
        {
            if matches!(self.options.seed, Some(Seed::From(_)))
                && a.0 != b.0
                && a.1.iter().cartesian_product(&b.1).any(|(a, b)| a.overlaps(b))
            {
                return Err(FollowError::Settings(format!(
                    "a triple of the seed could belong to {} or to {}; seed each by itself, with --feed",
                    a.0, b.0
                )));
            }
        }
        Ok(())
    }

    /// Changes nothing, and works while another process follows.
    pub async fn standings(
        &self,
        subscriptions: &[Subscription],
    ) -> Result<Vec<Standing>, FollowError> {
        self.check(subscriptions)?;
        let mut all = Vec::new();
        for subscription in subscriptions {
            let note = Note::read(&state::home(&subscription.target, &self.options.store).1)?;
            let marks = start::marks_of(&subscription.tracks, &note.marks);
            for (track, mark) in
                subscription.tracks.iter().zip(marks).filter(|own| self.wants(own.0))
            {
                let mut standing = Standing::new(subscription, track);
                mark.inspect(|&mark| standing.note(&note, mark));
                match Feed::new(track.feed.clone(), self.sources.clone()).newest().await {
                    Ok(newest) => standing.newest = Some(newest),
                    Err(error) => standing.error = Some(error.into()),
                }
                let wants = Wants::new(track.joins.clone(), track.is_live);
                if mark.is_some_and(|mark| !start::suffices(&note.marks[mark], track, &wants)) {
                    standing.error = Some(start::too_wide(track).into());
                }
                all.push(standing);
            }
        }
        Ok(all)
    }

    /// Brings each target up to the newest changeset. What fails holds up only what it has to.
    pub async fn catch_up(
        &self,
        subscriptions: &[Subscription],
    ) -> Result<Vec<Standing>, FollowError> {
        self.check(subscriptions)?;
        let (mut replicas, mut trackers, mut standings) = (Vec::new(), Vec::new(), Vec::new());
        for subscription in
            subscriptions.iter().filter(|own| own.tracks.iter().any(|track| self.wants(track)))
        {
            match self.open(subscription, replicas.len(), &mut standings).await {
                Ok((replica, own)) => {
                    replicas.push(Some(replica));
                    trackers.extend(own);
                }
                Err(error) => standings.push(Standing {
                    target: subscription.target.to_string(),
                    error: Some(error.into()),
                    ..Standing::default()
                }),
            }
        }
        for address in trackers.iter().map(|own| own.address.clone()).unique().collect_vec() {
            let mut readers = trackers.extract_if(.., |own| own.address == address).collect_vec();
            let outcome = self.follow(address, &mut readers, &mut replicas).await.map_err(Arc::new);
            for mut reader in readers {
                reader.commit(&mut replicas).await;
                let accepted = if self.options.accepts_gaps {
                    reader.accept_gaps(&mut replicas)
                } else {
                    Ok(())
                };
                reader.standing.error =
                    reader.standing.error.or(outcome.clone().and(accepted.map_err(Arc::new)).err());
                standings.push(reader.standing);
            }
        }
        Ok(standings)
    }

    /// A track that cannot begin goes to `failed`.
    async fn open(
        &self,
        subscription: &Subscription,
        place: usize,
        failed: &mut Vec<Standing>,
    ) -> Result<(Replica, Vec<Tracker>), FollowError> {
        let mut replica = Replica::open(subscription, &self.options, &self.sources).await?;
        let marks = start::marks_of(&subscription.tracks, &replica.state.note.marks);
        for (_, mark) in
            replica.state.note.marks.iter().enumerate().filter(|own| !marks.contains(&Some(own.0)))
        {
            tracing::warn!(
                "{} keeps the triples of {}, which the file no longer names",
                subscription.target,
                mark.feed
            );
        }
        let mut trackers = Vec::new();
        for (track, mark) in subscription.tracks.iter().zip(marks).filter(|own| self.wants(own.0)) {
            let (wants, standing) = (
                Wants::new(track.joins.clone(), track.is_live),
                Standing::new(subscription, track),
            );
            match self.prepare(&mut replica, track, &wants, mark).await {
                Ok((mark, sent)) => trackers.push(Tracker::new(
                    track,
                    wants,
                    (&replica, place),
                    mark,
                    Standing { sent, ..standing },
                    &self.sources,
                )),
                Err(error) if replica.state.is_clean() => {
                    failed.push(Standing { error: Some(error.into()), ..standing })
                }
                Err(error) => return Err(error),
            }
        }
        if !trackers.is_empty() {
            replica.fill_newcomers(&sieve_of(&trackers)).await?;
        }
        Ok((replica, trackers))
    }

    /// Reads one feed for all its `readers`, each file once.
    async fn follow(
        &self,
        address: Address,
        readers: &mut [Tracker],
        replicas: &mut [Option<Replica>],
    ) -> Result<(), FollowError> {
        let feed = Feed::new(address, self.sources.clone());
        let newest = feed.newest().await?;
        for reader in &mut *readers {
            reader.standing.newest = Some(newest);
            reader.rewind(&feed).await?;
        }
        let Some(from) = readers.iter().map(|reader| reader.next).min() else { return Ok(()) };
        let (mut changesets, mut due) =
            (feed.changesets(from, newest, sieve_of(readers)), Instant::now() + COMMIT_PAUSE);
        while readers.iter().any(|reader| reader.standing.error.is_none()) {
            if let Ok(next) = tokio::time::timeout_at(due.into(), changesets.recv()).await {
                let Some(changeset) = next.transpose()? else { break };
                (self.progress)(&format!(
                    "{} of {}, {} behind",
                    changeset.id,
                    feed.address.name,
                    changeset.id.distance_to(newest)
                ));
                for reader in &mut *readers {
                    reader.apply(&changeset, replicas).await;
                }
            }
            if Instant::now() >= due {
                let started = Instant::now();
                for reader in &mut *readers {
                    reader.commit(replicas).await;
                }
                due = Instant::now() + COMMIT_PAUSE.max(started.elapsed());
            }
        }
        Ok(())
    }
}

fn sieve_of(trackers: &[Tracker]) -> Sieve {
    Sieve(trackers.iter().flat_map(|own| &own.wants.sieve.0).unique().cloned().collect())
}
