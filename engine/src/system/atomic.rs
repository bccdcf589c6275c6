//! Replaces files atomically, by writing a temporary file beside the target and renaming it, and
//! locks files against other processes.

use same_file::Handle;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// The new content of a file, in a temporary file that has not been renamed over the target yet.
/// Dropping the value deletes the temporary file.
#[derive(Debug)]
pub struct PendingFile {
    temporary: PathBuf,
    target: PathBuf,
    /// The locked temporary file. The lock keeps other processes from taking the same name.
    locked_file: Option<File>,
}

impl PendingFile {
    /// Writes the temporary file with `fill` and syncs it to disk, creating the folder if needed.
    /// `target` is not touched.
    pub fn write(
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        Self::create(target, |file| {
            fill(file)?;
            file.flush()?;
            file.get_ref().sync_all()
        })
    }

    /// Like [`write`](Self::write), but neither syncs the file nor keeps it open and locked. This
    /// is for writing many files in a folder that the caller has locked.
    pub fn write_unsynced(target: &Path, text: &str) -> io::Result<Self> {
        let mut pending = Self::create(target, |file| {
            file.write_all(text.as_bytes()).and_then(|()| file.flush())
        })?;
        pending.locked_file = None;
        Ok(pending)
    }

    /// Creates the temporary file, with the target's permissions, and calls `fill` on it.
    fn create(
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        // If the target is a symbolic link, replace the file that it points to.
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        // If the parent exists but is a file, opening the temporary file gives the clearer error.
        if let Some(folder) = target.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder)?;
        }
        let (temporary, file) = claim_temporary_file(&target)?;
        let pending = Self { temporary, target, locked_file: Some(file.try_clone()?) };
        let mut file = BufWriter::with_capacity(1 << 16, file);
        if let Ok(old) = fs::metadata(&pending.target) {
            file.get_ref().set_permissions(old.permissions())?;
        }
        fill(&mut file)?;
        Ok(pending)
    }

    /// Renames the temporary file over the target.
    pub fn commit(mut self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.target)?;
        // Another process may have taken the temporary name by now, so `drop` must not delete it.
        self.temporary.clear();
        Ok(())
    }
}

/// Opens an empty, locked temporary file beside `target`: `.NAME.part`, `.NAME.2.part` and so on.
/// Taking the first name that no other process has locked reuses what a killed process left behind.
fn claim_temporary_file(target: &Path) -> io::Result<(PathBuf, File)> {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let mut suffix = String::new();
    for number in 2_u32.. {
        let path = target.with_file_name(format!(".{name}{suffix}.part"));
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        // The previous holder may have renamed the file between our opening and locking it.
        if !is_taken && Handle::from_path(&path).ok() == Some(Handle::from_file(file.try_clone()?)?)
        {
            file.set_len(0)?;
            return Ok((path, file));
        }
        suffix = format!(".{number}");
    }
    unreachable!("a process cannot open so many files")
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Replaces `target` with what `fill` writes. After an error or a crash the old file is intact.
pub fn write_atomically(
    target: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    PendingFile::write(target, fill)?.commit()
}

/// Locks the file at `path`, creating it if needed, until the returned file is dropped. Returns
/// `None` if another process holds the lock.
pub fn try_lock_file(path: &Path) -> io::Result<Option<File>> {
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
    fn two_writers_of_one_file_do_not_mix_their_content() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let pending = |text: &'static str| {
            PendingFile::write(&path, |file| file.write_all(text.as_bytes())).unwrap()
        };
        let (first, second) = (pending("the first, which is longer"), pending("the second"));
        second.commit().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "the second");
        first.commit().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "the first, which is longer");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
