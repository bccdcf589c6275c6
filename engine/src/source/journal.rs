//! Keeps every remote answer on disk. It serves repeated queries, `--resume` and `--replay`.
//!
//! The file starts with [`HEADER`]. Each record is a line of JSON, an [`Entry`], and then the
//! body as one zstd frame. A record that a crash tore is dropped, with all after it.

use super::failure::{Failure, FailureKind};
use super::record::{Note, Recorded};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tempfile::NamedTempFile;
use tokio::sync::SetOnce;

const HEADER: &str = "quadrat journal 1\n";

/// How a journal is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalMode {
    /// It starts empty.
    Fresh,
    /// Recorded answers are used, and what failed is asked again.
    Resume,
    /// Only what is recorded is used. Nothing is sent or written.
    Replay,
}

/// A journal that cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a journal in a format that this version of quadrat reads")]
    Format,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    /// The length of the frame that follows.
    bytes: usize,
    #[serde(flatten)]
    note: Note,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    /// The failure is the server's answer, and would be the same another time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    finding: bool,
}

/// What is known under one key. It is locked while its request is under way.
#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    /// Where the entry's line starts, and the length of line and frame.
    Answered(u64, usize),
    Failed(Box<Failure>),
}

struct Log {
    file: File,
    end: u64,
}

/// Reads the log from a place, and holds its lock for one read at a time.
struct LogReader<'a> {
    log: &'a Mutex<Log>,
    at: u64,
}

impl Read for LogReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut log = lock(self.log);
        log.file.seek(SeekFrom::Start(self.at))?;
        let length = log.file.read(buffer)?;
        self.at += length as u64;
        Ok(length)
    }
}

/// The journal of one run.
pub struct Journal {
    mode: JournalMode,
    log: Mutex<Log>,
    slots: Mutex<HashMap<u128, Arc<tokio::sync::Mutex<Slot>>>>,
    /// The longest answer of each endpoint in each earlier attempt.
    most_rows: HashMap<String, HashMap<u32, usize>>,
    pub(super) attempt: u32,
    write_error: SetOnce<String>,
    /// The folder for downloads that are under way or being read.
    scratch: PathBuf,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    pub fn open(path: &Path, mode: JournalMode) -> Result<Self, JournalError> {
        let (writes, fresh) = (mode != JournalMode::Replay, mode == JournalMode::Fresh);
        let mut options = OpenOptions::new();
        options.read(true).write(writes).create(writes).truncate(fresh);
        let scratch = path.with_file_name("downloads");
        // A run that was killed may have left some.
        let _ = std::fs::remove_dir_all(&scratch);
        Ok(Self { scratch, ..Self::in_file(options.open(path)?, mode)? })
    }

    /// A journal that lasts only as long as this value. As a replay, it allows no request.
    pub fn temporary(mode: JournalMode) -> Result<Self, JournalError> {
        Ok(Self { mode, ..Self::in_file(tempfile::tempfile()?, JournalMode::Fresh)? })
    }

    fn in_file(mut file: File, mode: JournalMode) -> Result<Self, JournalError> {
        if file.metadata()?.len() < HEADER.len() as u64 && mode != JournalMode::Replay {
            file.write_all(HEADER.as_bytes())?;
            file.rewind()?;
        }
        let length = file.metadata()?.len();
        let mut reader = BufReader::new(&file);
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        if line != HEADER.as_bytes() {
            return Err(JournalError::Format);
        }
        let mut end = line.len() as u64;
        let (mut slots, mut most_rows, mut attempt) =
            (HashMap::new(), HashMap::<_, HashMap<_, _>>::new(), 0);
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            let entry = (serde_json::from_slice::<Entry>(&line).ok()).filter(|entry| {
                line.ends_with(b"\n") && entry.bytes as u64 <= length - end - line.len() as u64
            });
            let Some(entry) = entry else { break };
            let Ok(key) = u128::from_str_radix(&entry.key, 16) else {
                break;
            };
            reader.seek_relative(entry.bytes as i64)?;
            let size = line.len() + entry.bytes;
            let slot = match entry.failure {
                None => Slot::Answered(end, size),
                Some(failure) if entry.finding || mode == JournalMode::Replay => {
                    Slot::Failed(failure.into())
                }
                Some(_) => Slot::Empty,
            };
            slots.insert(key, Arc::new(slot.into()));
            if let Some((endpoint, rows)) = entry.note.rows {
                let most: &mut usize =
                    most_rows.entry(endpoint).or_default().entry(entry.note.attempt).or_default();
                attempt = attempt.max(entry.note.attempt + 1);
                *most = rows.max(*most);
            }
            end += size as u64;
        }
        if mode != JournalMode::Replay {
            file.set_len(end)?;
        }
        Ok(Self {
            mode,
            log: Mutex::new(Log { file, end }),
            slots: Mutex::new(slots),
            most_rows,
            attempt,
            write_error: SetOnce::new(),
            scratch: std::env::temp_dir(),
        })
    }

    /// Waits until a record cannot be written, and gives the reason. The run must then stop.
    pub async fn write_error(&self) -> &str {
        self.write_error.wait().await
    }

    pub fn failed_to_write(&self) -> Option<&str> {
        self.write_error.get().map(String::as_str)
    }

    pub(super) fn scratch_file(&self) -> io::Result<NamedTempFile> {
        std::fs::create_dir_all(&self.scratch)?;
        NamedTempFile::new_in(&self.scratch)
    }

    pub(super) fn most_rows(&self, endpoint: &str) -> HashMap<u32, usize> {
        self.most_rows.get(endpoint).cloned().unwrap_or_default()
    }

    /// The outcome under `key`. If there is none yet, that of `fetch`, which is recorded.
    /// However many ask at once, one request is made, and a failed one is not made again.
    pub(super) async fn once<R: Recorded>(
        &self,
        key: u128,
        fetch: impl Future<Output = Result<R, Failure>>,
        is_finding: impl FnOnce(&Failure) -> bool,
    ) -> Result<R, Failure> {
        let slot = lock(&self.slots).entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        match &*slot {
            Slot::Failed(failure) => return Err((**failure).clone()),
            Slot::Answered(at, size) => match self.read(*at, *size) {
                Ok(record) => return Ok(record),
                Err(error) => tracing::warn!("a record in the journal is damaged: {error}"),
            },
            Slot::Empty => {}
        }
        if self.mode == JournalMode::Replay {
            let message = "the recorded run did not ask this, and a replay sends nothing";
            return Err(Failure::new(FailureKind::NotRecorded, message));
        }
        let outcome = Box::pin(fetch).await;
        let finding = outcome.as_ref().err().is_some_and(is_finding);
        match (self.append(key, &outcome, finding), &outcome) {
            (Err(error), _) => drop(self.write_error.set(error.to_string())),
            (Ok(_), Err(failure)) => *slot = Slot::Failed(failure.clone().into()),
            (Ok((at, size)), Ok(_)) => *slot = Slot::Answered(at, size),
        }
        outcome
    }

    fn read<R: Recorded>(&self, at: u64, size: usize) -> io::Result<R> {
        let record = LogReader { log: &self.log, at }.take(size as u64);
        let (mut record, mut line) = (BufReader::new(record), Vec::new());
        record.read_until(b'\n', &mut line)?;
        R::from_frame(serde_json::from_slice::<Entry>(&line)?.note, record, self)
    }

    fn append(
        &self,
        key: u128,
        outcome: &Result<impl Recorded, Failure>,
        finding: bool,
    ) -> io::Result<(u64, usize)> {
        let record = outcome.as_ref().ok();
        let frame = record.map(|record| record.frame(self)).transpose()?;
        let bytes = frame.as_ref().map_or(0, |(_, length)| *length as usize);
        let mut line = serde_json::to_vec(&Entry {
            key: format!("{key:032x}"),
            bytes,
            note: record.map(Recorded::note).cloned().unwrap_or_default(),
            failure: outcome.as_ref().err().cloned(),
            finding,
        })?;
        line.push(b'\n');
        let mut log = lock(&self.log);
        let at = log.end;
        log.file.seek(SeekFrom::Start(at))?;
        log.file.write_all(&line)?;
        if let Some((mut frame, _)) = frame {
            io::copy(&mut frame, &mut log.file)?;
        }
        log.end += (line.len() + bytes) as u64;
        Ok((at, line.len() + bytes))
    }
}
