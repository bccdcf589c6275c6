//! `quadrat follow`: keeps replicas up to date, once or in a polling loop, and prints how far each
//! has got.
//!
//! A *feed* is a numbered series of changesets, which list added and removed triples. A *replica*
//! is a copy of the triples that match some graph patterns, and its *target* is the store or
//! endpoint that holds it. The *interest file* names the feeds, the patterns and the targets.

use super::exit::CommandError;
use super::flags::parse_positive;
use super::store::StoreFlags;
use super::terminal;
use crate::follow::{self, FollowOptions, Follower, ReplicaStatus, Seed, StartPosition};
use crate::source::Locator;
use clap::Args;
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
pub(super) struct FollowFlags {
    /// The interest file, in iRap's format, which says what to replicate and where to put it
    #[arg(value_name = "INTEREST.ttl")]
    file: String,
    /// Catch up and exit, instead of polling the feeds
    #[arg(long)]
    pub once: bool,
    /// Only show how far behind each target is
    #[arg(long, conflicts_with_all = ["seed", "from", "output_feed"])]
    status: bool,
    /// The pause between two polls of the feeds
    #[arg(long, value_name = "SECONDS", default_value_t = 300.0, value_parser = parse_positive)]
    poll: f64,
    /// Fill the replica with initial data from a dump, a store or an endpoint; without a value,
    /// from the interest's sourceEndpoint
    #[arg(long, value_name = "SOURCE", num_args = 0..=1, default_missing_value = "")]
    seed: Option<String>,
    /// The first changeset to apply [default: the one in lastDownloadDate.dat, or the feed's first]
    #[arg(long, value_name = "ID|newest", value_parser = parse_start)]
    from: Option<StartPosition>,
    /// Follow only the feeds whose changesetBaseURI contains this text
    #[arg(long, value_name = "TEXT")]
    feed: Option<String>,
    /// Also write the replica's changes to this folder, as a feed that can be followed
    #[arg(short, long, value_name = "DIR")]
    output_feed: Option<PathBuf>,
    /// Continue without the triples that a target endpoint refuses, and report each of them
    #[arg(long)]
    skip_refused: bool,
    /// Declare that the changesets which a feed has skipped were never published
    #[arg(long, conflicts_with = "status")]
    accept_gaps: bool,
    #[command(flatten)]
    store: StoreFlags,
}

fn parse_start(text: &str) -> Result<StartPosition, String> {
    if text.trim().eq_ignore_ascii_case("newest") {
        Ok(StartPosition::Newest)
    } else {
        text.parse().map(StartPosition::At)
    }
}

/// Describes one target's position in one feed, and the changes that this poll applied.
fn describe_position(position: &ReplicaStatus) -> String {
    let ReplicaStatus { target, feed, changesets, sent, applied, next, newest, gaps, .. } =
        position;
    let cursor = applied.map(|id| format!("at {id}"));
    let lag = match (*next, *newest) {
        (None, _) => Some("not begun".into()),
        (Some(next), Some(newest)) if next <= newest => {
            Some(format!("{} behind {newest}", next.distance_to(newest)))
        }
        (Some(next), Some(newest)) if *applied != Some(newest) => {
            Some(format!("waiting for {next}, which is past the feed's newest, {newest}"))
        }
        (_, Some(_)) if gaps.is_empty() => Some("up to date".into()),
        _ => None,
    };
    let doubt = gaps.first().map(|first| match gaps.len() - 1 {
        0 => format!("in doubt: the feed has a gap of {first}"),
        more => format!("in doubt: the feed has a gap of {first}, and {more} more"),
    });
    let changes = match changesets + sent.inserted + sent.deleted {
        0 => String::new(),
        _ => format!(
            "; {changesets} changeset(s), {} triple(s) added and {} removed",
            sent.inserted, sent.deleted
        ),
    };
    let state = [cursor, lag, doubt].into_iter().flatten().join(", ");
    format!("{target} from {feed}: {state}{changes}")
}

/// Reads the interest file, catches up with its feeds (unless `--status` is given), and prints each
/// target's position. Each poll has a new HTTP client, so that no host stays marked as unreachable
/// and no response is reused.
async fn poll_once(flags: &FollowFlags) -> Result<(), CommandError> {
    let store = flags.store.context()?;
    let mut subscriptions =
        follow::read_subscriptions(&Locator::iri_of_name(&flags.file), &store.sources).await?;
    if let Some(folder) = &flags.output_feed {
        let several_targets = |_| {
            CommandError::Usage(
                "the file has several targets; give each its folder with qd:outputFeed".into(),
            )
        };
        let folder = std::path::absolute(folder).unwrap_or(folder.clone());
        subscriptions.iter_mut().exactly_one().map_err(several_targets)?.output_feed =
            Some(folder.components().collect());
    }
    let options = FollowOptions {
        state_store: store.folder,
        interest_folder: Path::new(&flags.file).with_file_name(""),
        // `--seed` without a value is parsed as an empty string.
        seed: flags.seed.clone().map(|source| {
            if source.is_empty() { Seed::SourceEndpoint } else { Seed::From(source) }
        }),
        from: flags.from,
        skips_refused: flags.skip_refused,
        accepts_gaps: flags.accept_gaps,
        feed_filter: flags.feed.clone(),
    };
    let follower = Follower { sources: store.sources, options, progress: terminal::show_activity };
    let positions = match flags.status {
        true => follower.statuses(&subscriptions).await?,
        false => follower.catch_up(&subscriptions).await?,
    };
    for position in &positions {
        let is_known =
            position.applied.is_some() || (position.next.is_some() && position.newest.is_some());
        if position.error.is_none() || is_known {
            terminal::print_line(&describe_position(position));
        }
    }
    check_positions(&positions)
}

/// Fails if a target stopped with an error, or if a feed has a gap.
fn check_positions(positions: &[ReplicaStatus]) -> Result<(), CommandError> {
    let errors = positions
        .iter()
        .filter_map(|position| Some((&position.target, position.error.as_ref()?)))
        .collect_vec();
    let message =
        errors.iter().map(|(target, error)| format!("{target} stopped: {error}")).join("\n  and ");
    if errors.iter().any(|(_, error)| error.is_usage()) {
        Err(CommandError::Usage(message))
    } else if !errors.is_empty() {
        Err(CommandError::Failed(message))
    } else if positions.iter().any(|position| !position.gaps.is_empty()) {
        Err(CommandError::Failed(
            "a replica may lack changes, which are applied if they come; if they were never published, say so with --accept-gaps".into(),
        ))
    } else {
        Ok(())
    }
}

/// Polls once for `--once` or `--status`, and otherwise until interrupted. The loop reports errors
/// and continues, except for a usage error in the first poll.
pub(super) async fn run(flags: FollowFlags) -> Result<(), CommandError> {
    let mut is_first = true;
    loop {
        match poll_once(&flags).await {
            result if flags.once || flags.status => {
                return result.inspect(|()| terminal::finish_progress());
            }
            Err(error @ CommandError::Usage(_)) if is_first => return Err(error),
            Err(CommandError::Failed(message) | CommandError::Usage(message)) => {
                terminal::print_to_stderr(&format!(
                    "error: {message}; trying again in {} s",
                    flags.poll
                ));
            }
            Ok(()) => {}
        }
        is_first = false;
        terminal::set_progress_message(&format!(
            "waiting {} s for the next changesets",
            flags.poll
        ));
        tokio::time::sleep(Duration::from_secs_f64(flags.poll)).await;
    }
}
