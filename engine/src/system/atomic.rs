//! Files that are replaced whole or not at all.

use same_file::Handle;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A file's next content, complete on disk beside it. Dropping the draft deletes it.
#[derive(Debug)]
pub struct PendingFile {
    temporary: PathBuf,
    target: PathBuf,
    /// Keeps other processes from taking the same name.
    lock: Option<File>,
}

impl PendingFile {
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

    /// For one of many files in a locked folder: it does not wait for the disk, or stay open.
    pub fn unsynced(target: &Path, text: &str) -> io::Result<Self> {
        let mut draft =
            Self::fill(target, |file| file.write_all(text.as_bytes()).and_then(|()| file.flush()))?;
        draft.lock = None;
        Ok(draft)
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
        let (temporary, file) = claim_beside(&target)?;
        let draft = Self { temporary, target, lock: Some(file.try_clone()?) };
        let mut file = BufWriter::with_capacity(1 << 16, file);
        if let Ok(old) = fs::metadata(&draft.target) {
            file.get_ref().set_permissions(old.permissions())?;
        }
        fill(&mut file)?;
        Ok(draft)
    }

    /// Puts the draft in the target's place.
    pub fn publish(mut self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.target)?;
        // The name may be another's by now.
        self.temporary.clear();
        Ok(())
    }
}

/// An empty, locked file beside `target`. It has the first name that no other process is using, so
/// that the next attempt cleans up after one that was killed.
fn claim_beside(target: &Path) -> io::Result<(PathBuf, File)> {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let mut number = String::new();
    for next in 2_u32.. {
        let path = target.with_file_name(format!(".{name}{number}.part"));
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        // Its last holder may have published it between the opening and the locking.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            && Handle::from_path(&path).ok() == Some(Handle::from_file(file.try_clone()?)?)
        {
            file.set_len(0)?;
            return Ok((path, file));
        }
        number = format!(".{next}");
    }
    unreachable!("a process cannot open so many files")
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Replaces `target` by what `fill` writes. After a failure or a crash the old file is whole.
pub fn write_atomically(
    target: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    PendingFile::write(target, fill)?.publish()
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

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn two_writers_of_one_file_leave_one_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let draft = |text: &'static str| {
            PendingFile::write(&path, |file| file.write_all(text.as_bytes())).unwrap()
        };
        let (first, second) = (draft("the first, which is longer"), draft("the second"));
        second.publish().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "the second");
        first.publish().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "the first, which is longer");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
