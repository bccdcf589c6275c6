//! Lists the files of a folder, for the RDF reader and for commands that take a folder of inputs.

use super::names::STORE_MANIFEST;
use std::io;
use std::path::{Path, PathBuf};

/// The files under `folder` at any depth, sorted by name. Skips hidden files and folders, folders
/// that are quadrat stores, and the folder `ignored`.
pub fn files_in(folder: &Path, ignored: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let ignored = ignored.and_then(|folder| folder.canonicalize().ok());
    let is_skipped_folder = |folder: &Path| {
        folder.join(STORE_MANIFEST).is_file()
            || ignored.is_some() && folder.canonicalize().ok() == ignored
    };
    let is_included = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().to_string_lossy().starts_with('.')
                || entry.file_type().is_dir() && is_skipped_folder(entry.path()))
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let files = entries.into_iter().filter_entry(is_included).filter_map(|entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        // A dangling symbolic link is listed, so that it is reported as a file that cannot be read.
        Err(error) => Some(match error.path() {
            Some(path) if path.is_symlink() && !path.exists() => Ok(path.into()),
            _ => Err(io::Error::other(error)),
        }),
    });
    files.collect()
}
