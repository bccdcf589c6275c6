//! Reads a feed of changesets for `quadrat follow`, from the web or from a folder.
//!
//! A feed has the layout of DBpedia Live: a folder `YYYY/MM/DD/HH` for each hour, in which the
//! changesets are numbered from 0, and a file that names the newest changeset.

mod changeset;
mod client;
mod gap;
mod id;
mod walk;

pub use changeset::Changeset;
pub use client::{FIRST_PUBLISHED, Feed, FeedAddress, LAST_PUBLISHED};
pub use gap::{AppliedFiles, Gap};
pub use id::{ChangesetId, FirstPublished};
