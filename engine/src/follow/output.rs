//! Writes a replica's changes as a feed.

use super::Triple;
use super::feed::{Beginning, ChangesetId, FIRST_PUBLISHED, LAST_PUBLISHED};
use crate::rdf::read::read_text_file;
use crate::rdf::write::write_compressed;
use crate::system::write_atomically;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

/// Lines of N-Triples.
pub(super) type Lines<'a> = &'a mut dyn Iterator<Item = String>;

pub(super) fn line([s, p, o]: Triple) -> String {
    format!("{s} {p} {o} .")
}

pub(super) fn is_feed(folder: &Path) -> bool {
    folder.join(LAST_PUBLISHED).exists()
}

pub(super) fn beginning(folder: &Path) -> Option<Beginning> {
    read_text_file(&folder.join(FIRST_PUBLISHED), 1 << 10).ok()?.parse().ok()
}

pub(super) fn begin(folder: &Path, beginning: &Beginning) -> io::Result<()> {
    write_atomically(&folder.join(FIRST_PUBLISHED), |out| writeln!(out, "{beginning}"))
}

/// The id comes after the files, so a reader never sees a part of them. Doing so twice does no harm.
pub(super) fn publish(
    folder: &Path,
    id: ChangesetId,
    removed: Lines<'_>,
    added: Lines<'_>,
) -> io::Result<()> {
    let write = |kind: &str, lines: Lines<'_>, may_be_empty: bool| {
        let (path, mut lines) = (folder.join(id.file(kind)), lines.peekable());
        if lines.peek().is_none() && !may_be_empty {
            // A run that was killed may have left one.
            let _ = std::fs::remove_file(path);
            return Ok(false);
        }
        let fill = |out: &mut dyn Write| lines.try_for_each(|line| writeln!(out, "{line}"));
        write_atomically(&path, |file| write_compressed(&path, file, fill)).map(|()| true)
    };
    // A changeset with no file would be a gap.
    let has_removed = write("removed", removed, false)?;
    write("added", added, !has_removed)?;
    write_atomically(&folder.join(LAST_PUBLISHED), |out| writeln!(out, "{id}"))
}

/// The newest changeset of a feed that was written here, and the lines that a reader has after it.
pub(super) fn replay(folder: &Path) -> io::Result<(ChangesetId, HashSet<String>)> {
    let newest: ChangesetId =
        std::fs::read_to_string(folder.join(LAST_PUBLISHED))?.parse().map_err(io::Error::other)?;
    let mut lines = HashSet::new();
    for entry in walkdir::WalkDir::new(folder).min_depth(5).sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
        let Some((_, kind)) = name
            .split_once('.')
            .filter(|own| own.0.parse().is_ok_and(|id: ChangesetId| id <= newest))
        else {
            continue;
        };
        for line in BufReader::new(flate2::read::GzDecoder::new(File::open(&path)?)).lines() {
            _ = if kind.starts_with("added") { lines.insert(line?) } else { lines.remove(&line?) };
        }
    }
    Ok((newest, lines))
}
