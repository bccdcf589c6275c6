//! The command-line options of `quadrat follow`, which keeps replicas up to date from feeds of
//! changesets.

use super::feed::ChangesetId;
use std::fmt;
use std::path::PathBuf;

/// `--seed`: where a replica gets its initial triples.
pub enum Seed {
    /// The `sourceEndpoint` of each interest.
    SourceEndpoint,
    /// The path or URL of a dump, a store or an endpoint.
    From(String),
}

/// `--from`: the first changeset to apply.
#[derive(Clone, Copy, Debug)]
pub enum StartPosition {
    At(ChangesetId),
    Newest,
}

impl fmt::Display for StartPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(id) => id.fmt(f),
            Self::Newest => f.write_str("newest"),
        }
    }
}

/// The options that apply to all replicas of an interest file.
pub struct FollowOptions {
    /// The embedded store that holds the saved state of the targets that are endpoints.
    pub state_store: PathBuf,
    /// The folder of the interest file.
    pub interest_folder: PathBuf,
    pub seed: Option<Seed>,
    pub from: Option<StartPosition>,
    /// `--feed`: follow only the feeds whose address contains this text.
    pub feed_filter: Option<String>,
    /// `--skip-refused`: continue without the triples that a target endpoint refuses.
    pub skips_refused: bool,
    /// `--accept-gaps`: assume that the changesets which a feed has skipped were never published.
    pub accepts_gaps: bool,
}
