//! Writes a replica's changes as a feed.

use super::Triple;
use super::feed::{ChangesetId, FIRST_PUBLISHED, LAST_PUBLISHED};
use crate::store::query::packed;
use crate::store::write_atomically;
use std::io::{self, Write};
use std::path::Path;

pub(super) fn is_feed(folder: &Path) -> bool {
    folder.join(LAST_PUBLISHED).exists()
}

/// The id comes after the files, so a reader never sees a part of them. Doing so twice does no harm.
pub(super) fn publish(
    folder: &Path,
    id: ChangesetId,
    removed: &mut dyn Iterator<Item = Triple>,
    added: &mut dyn Iterator<Item = Triple>,
) -> io::Result<()> {
    let write = |kind: &str, triples: &mut dyn Iterator<Item = Triple>, may_be_empty: bool| {
        let (path, mut triples) =
            (folder.join(format!("{}.{kind}.nt.gz", id.path())), triples.peekable());
        if triples.peek().is_none() && !may_be_empty {
            return Ok(false);
        }
        let lines =
            |out: &mut dyn Write| triples.try_for_each(|[s, p, o]| writeln!(out, "{s} {p} {o} ."));
        write_atomically(&path, |file| packed(&path, file, lines)).map(|()| true)
    };
    // A changeset with no file would be a gap.
    let has_removed = write("removed", removed, false)?;
    write("added", added, !has_removed)?;
    let name = |file: &str| write_atomically(&folder.join(file), |out| writeln!(out, "{id}"));
    if !is_feed(folder) {
        name(FIRST_PUBLISHED)?;
    }
    name(LAST_PUBLISHED)
}
