//! `quadrat follow`.

use super::arguments::positive;
use super::exit::Exit;
use super::graphs::StoreFlags;
use super::terminal;
use crate::follow::{self, Follower, Options, Seed, Standing, Start};
use crate::source::Locator;
use clap::Args;
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
pub(super) struct FollowFlags {
    /// The subscribers and their interests, as iRap reads them
    #[arg(value_name = "INTEREST.ttl")]
    file: String,
    /// Catch up and end, in place of going on for ever
    #[arg(long)]
    pub once: bool,
    /// Only say how far behind each target is
    #[arg(long, conflicts_with_all = ["seed", "from", "output_feed"])]
    status: bool,
    /// The pause before the feeds are looked at again
    #[arg(long, value_name = "SECONDS", default_value_t = 300.0, value_parser = positive)]
    poll: f64,
    /// First fill the replica from a dump, a store or an endpoint [default: the sourceEndpoint]
    #[arg(long, value_name = "SOURCE", num_args = 0..=1, default_missing_value = "")]
    seed: Option<String>,
    /// The changeset to begin with [default: that in lastDownloadDate.dat, or the feed's first]
    #[arg(long, value_name = "ID|newest", value_parser = start)]
    from: Option<Start>,
    /// Only the feeds that have this in their changesetBaseURI
    #[arg(long, value_name = "TEXT")]
    feed: Option<String>,
    /// Also write the replica's changes to this folder, as a feed that can be followed
    #[arg(short, long, value_name = "DIR")]
    output_feed: Option<PathBuf>,
    /// Go on without the triples that a target endpoint refuses, and name each
    #[arg(long)]
    skip_refused: bool,
    /// Take the changesets that a feed has skipped for never published
    #[arg(long, conflicts_with = "status")]
    accept_gaps: bool,
    #[command(flatten)]
    store: StoreFlags,
}

fn start(text: &str) -> Result<Start, String> {
    if text.trim().eq_ignore_ascii_case("newest") {
        Ok(Start::Newest)
    } else {
        text.parse().map(Start::At)
    }
}

fn describe(standing: &Standing) -> String {
    let Standing { target, feed, changesets, sent, applied, next, newest, .. } = standing;
    let mut parts = Vec::from_iter(applied.map(|id| format!("at {id}")));
    parts.extend(match (*next, *newest) {
        (None, _) => Some("not begun".into()),
        (Some(next), Some(newest)) if next <= newest => {
            Some(format!("{} behind {newest}", next.distance_to(newest)))
        }
        (Some(next), Some(newest)) if *applied != Some(newest) => {
            Some(format!("waiting for {next}, which is past the feed's newest, {newest}"))
        }
        (_, newest) => newest.filter(|_| standing.gaps.is_empty()).map(|_| "up to date".into()),
    });
    parts.extend(standing.gaps.first().map(|first| match standing.gaps.len() - 1 {
        0 => format!("in doubt: the feed has a gap of {first}"),
        more => format!("in doubt: the feed has a gap of {first}, and {more} more"),
    }));
    let work = match changesets + sent.inserted + sent.deleted {
        0 => String::new(),
        _ => format!(
            "; {changesets} changeset(s), {} triple(s) added and {} removed",
            sent.inserted, sent.deleted
        ),
    };
    format!("{target} from {feed}: {}{work}", parts.join(", "))
}

/// Each time with new connections, so that no host stays given up and no answer is remembered.
async fn pass(flags: &FollowFlags) -> Result<(), Exit> {
    let bench = flags.store.open()?;
    let mut subscriptions =
        follow::subscriptions(&Locator::iri_of_name(&flags.file), &bench.sources).await?;
    if let Some(folder) = &flags.output_feed {
        let several = |_| {
            Exit::Usage(
                "the file has several targets; give each its folder with qd:outputFeed".into(),
            )
        };
        let folder = std::path::absolute(folder).unwrap_or(folder.clone());
        subscriptions.iter_mut().exactly_one().map_err(several)?.output =
            Some(folder.components().collect());
    }
    let options = Options {
        store: bench.store,
        folder: Path::new(&flags.file).with_file_name(""),
        seed: flags
            .seed
            .clone()
            .map(|own| if own.is_empty() { Seed::SourceEndpoint } else { Seed::From(own) }),
        from: flags.from,
        skips_refused: flags.skip_refused,
        accepts_gaps: flags.accept_gaps,
        only: flags.feed.clone(),
    };
    let follower = Follower { sources: bench.sources, options, progress: terminal::doing };
    let standings = match flags.status {
        true => follower.standings(&subscriptions).await?,
        false => follower.catch_up(&subscriptions).await?,
    };
    for standing in standings
        .iter()
        .filter(|own| own.error.is_none() || own.applied.or(own.next.and(own.newest)).is_some())
    {
        terminal::line(&describe(standing));
    }
    let errors =
        standings.iter().filter_map(|own| Some((&own.target, own.error.as_ref()?))).collect_vec();
    let message =
        errors.iter().map(|(target, error)| format!("{target} stopped: {error}")).join("\n  and ");
    match errors.iter().map(|(_, error)| error.is_usage()).max() {
        None if standings.iter().any(|standing| !standing.gaps.is_empty()) => Err(Exit::Failed(
            "a replica may lack changes, which are applied if they come; if they were never published, say so with --accept-gaps".into(),
        )),
        None => Ok(()),
        Some(true) => Err(Exit::Usage(message)),
        Some(false) => Err(Exit::Failed(message)),
    }
}

pub(super) async fn run(flags: FollowFlags) -> Result<(), Exit> {
    let mut is_first = true;
    loop {
        match pass(&flags).await {
            outcome if flags.once || flags.status => return outcome.inspect(|()| terminal::done()),
            Err(wrong @ Exit::Usage(_)) if is_first => return Err(wrong),
            Err(Exit::Failed(message) | Exit::Usage(message)) => {
                terminal::to_stderr(&format!("error: {message}; trying again in {} s", flags.poll));
            }
            Ok(()) => {}
        }
        is_first = false;
        terminal::waiting(&format!("waiting {} s for the next changesets", flags.poll));
        tokio::time::sleep(Duration::from_secs_f64(flags.poll)).await;
    }
}
