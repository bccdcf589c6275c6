//! Files that are replaced whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A file's next content, complete on disk beside it. Dropping the draft deletes it.
#[derive(Debug)]
pub struct Draft {
    temporary: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// Writes what `fill` gives, making the folder if need be. `target` is not touched.
    pub fn write(
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        Self::fill(target, |file| {
            fill(file)?;
            file.flush()?;
            file.get_ref().sync_all()
        })
    }

    /// For one of many files that can be made again: it does not wait for the disk.
    pub fn unsynced(target: &Path, text: &str) -> io::Result<Self> {
        Self::fill(target, |file| file.write_all(text.as_bytes()).and_then(|()| file.flush()))
    }

    fn fill(
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        // Through a symbolic link, it is the file behind it that has to change.
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        // Where a file is in the way, creating the draft says so more clearly.
        if let Some(folder) = target.parent().filter(|own| !own.exists()) {
            fs::create_dir_all(folder)?;
        }
        // A fixed name, so that the next attempt cleans up after one that was killed.
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let temporary = target.with_file_name(format!(".{name}.part"));
        let draft = Self { temporary, target };
        let mut file = BufWriter::with_capacity(1 << 16, File::create(&draft.temporary)?);
        if let Ok(old) = fs::metadata(&draft.target) {
            file.get_ref().set_permissions(old.permissions())?;
        }
        fill(&mut file)?;
        Ok(draft)
    }

    /// Puts the draft in the target's place.
    pub fn publish(self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Replaces `target` by what `fill` writes. After a failure or a crash the old file is whole.
pub fn write_atomically(
    target: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    Draft::write(target, fill)?.publish()
}

/// Locks `path`, which is made if need be, for as long as the result lives.
/// `None` if another process has it.
pub fn lock(path: &Path) -> io::Result<Option<File>> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
