//! Publishes a replica's changes as a feed, for `quadrat follow --output-feed`: a folder of
//! numbered changesets in DBpedia Live's layout, which other replicas can follow.

use super::feed::{ChangesetId, FIRST_PUBLISHED, FirstPublished, LAST_PUBLISHED};
use super::pattern::Triple;
use crate::rdf::read::read_text_file;
use crate::rdf::write::write_compressed;
use crate::system::write_atomically;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

/// Lines of N-Triples, without line breaks.
pub(super) type Lines<'a> = &'a mut dyn Iterator<Item = String>;

pub(super) fn ntriples_line([s, p, o]: Triple) -> String {
    format!("{s} {p} {o} .")
}

/// Whether a changeset has been published in `folder`.
pub(super) fn is_feed(folder: &Path) -> bool {
    folder.join(LAST_PUBLISHED).exists()
}

/// The first changeset and the token of the feed in `folder`. `None` if the file that names them is
/// missing or damaged.
pub(super) fn read_first_published(folder: &Path) -> Option<FirstPublished> {
    read_text_file(&folder.join(FIRST_PUBLISHED), 1 << 10).ok()?.parse().ok()
}

pub(super) fn write_first_published(folder: &Path, first: &FirstPublished) -> io::Result<()> {
    write_atomically(&folder.join(FIRST_PUBLISHED), |out| writeln!(out, "{first}"))
}

/// Writes the files of the changeset `id`, and only then announces it as the newest, so that a
/// reader never sees a part of it. Publishing a changeset twice does no harm.
pub(super) fn publish(
    folder: &Path,
    id: ChangesetId,
    removed: Lines<'_>,
    added: Lines<'_>,
) -> io::Result<()> {
    // Returns whether it wrote the file.
    let write_file = |kind: &str, lines: Lines<'_>, even_if_empty: bool| {
        let path = folder.join(id.file_path(kind));
        let mut lines = lines.peekable();
        if lines.peek().is_none() && !even_if_empty {
            // A run that was killed may have left such a file.
            let _ = std::fs::remove_file(path);
            return Ok(false);
        }
        let write_lines = |out: &mut dyn Write| lines.try_for_each(|line| writeln!(out, "{line}"));
        write_atomically(&path, |file| write_compressed(&path, file, write_lines)).map(|()| true)
    };
    // A changeset needs at least one file, or readers would take it for a gap.
    let has_removed_file = write_file("removed", removed, false)?;
    write_file("added", added, !has_removed_file)?;
    write_atomically(&folder.join(LAST_PUBLISHED), |out| writeln!(out, "{id}"))
}

/// Applies all changesets of a feed that quadrat wrote. Returns the newest changeset's id, and the
/// lines that a follower of the feed has after that changeset.
pub(super) fn replay(folder: &Path) -> io::Result<(ChangesetId, HashSet<String>)> {
    let newest: ChangesetId =
        std::fs::read_to_string(folder.join(LAST_PUBLISHED))?.parse().map_err(io::Error::other)?;
    let mut lines = HashSet::new();
    // The files are at YYYY/MM/DD/HH/NNNNNN.KIND.nt.gz.
    for entry in walkdir::WalkDir::new(folder).min_depth(5).sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
        let Some((id, kind)) = name.split_once('.') else { continue };
        if !id.parse().is_ok_and(|id: ChangesetId| id <= newest) {
            continue;
        }
        for line in BufReader::new(flate2::read::GzDecoder::new(File::open(&path)?)).lines() {
            if kind.starts_with("added") {
                lines.insert(line?);
            } else {
                lines.remove(&line?);
            }
        }
    }
    Ok((newest, lines))
}
