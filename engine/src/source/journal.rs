//! The journal: a file that records every response from the web, under a hash of its request. It
//! answers repeated queries, and lets a run be resumed (`--resume`) or repeated without a network
//! (`--replay`).
//!
//! The file starts with [`HEADER`]. Each record is a line of JSON, an [`Entry`], and then the body
//! as one zstd frame. A record that a crash left incomplete is dropped, with all after it.

use super::failure::{Failure, FailureKind};
use super::record::{Recorded, ResponseMetadata, ScratchFolder};
use crate::system::Scratch;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tempfile::NamedTempFile;
use tokio::sync::SetOnce;

const HEADER: &str = "quadrat journal 1\n";

/// How a journal is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalMode {
    /// The journal starts empty.
    Fresh,
    /// Recorded responses are used, and failed requests are sent again.
    Resume,
    /// Only recorded responses are used. Nothing is sent or written.
    Replay,
}

/// The reason why a journal cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a journal in a format that this version of quadrat reads")]
    Format,
}

/// The line of JSON that starts a record.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// The hash of the request, in hexadecimal.
    key: String,
    /// The length of the frame that follows.
    bytes: usize,
    #[serde(flatten)]
    metadata: ResponseMetadata,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    /// The failure is the server's definite answer, so a resumed run does not ask again.
    #[serde(rename = "finding", default, skip_serializing_if = "std::ops::Not::not")]
    is_definite: bool,
}

/// The outcome of one request. Its mutex is held while the request is under way.
#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Answered(Extent),
    Failed(Box<Failure>),
}

/// Where a record is in the file.
#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    /// The length of the entry's line and the frame together.
    length: usize,
}

/// The journal's file, and the offset at which the next record goes.
struct Log {
    file: File,
    end: u64,
}

/// Reads the file from an offset, and holds its lock for only one read at a time.
struct LogReader<'a> {
    log: &'a Mutex<Log>,
    offset: u64,
}

impl Read for LogReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut log = lock(self.log);
        log.file.seek(SeekFrom::Start(self.offset))?;
        let length = log.file.read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}

/// The journal of one run.
pub struct Journal {
    mode: JournalMode,
    log: Mutex<Log>,
    /// The outcome of each request, by the request's hash.
    slots: Mutex<HashMap<u128, Arc<tokio::sync::Mutex<Slot>>>>,
    /// The most rows in one response, by endpoint and by earlier attempt.
    most_rows: HashMap<String, HashMap<u32, usize>>,
    /// The number of this attempt: 0 at first, and higher each time the run is resumed.
    pub(super) attempt: u32,
    /// The first error in writing a record.
    write_error: SetOnce<String>,
    scratch: ScratchFolder,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    /// Opens the journal at `path`. Downloads go to the folder `downloads` beside it.
    pub fn open(path: &Path, mode: JournalMode) -> Result<Self, JournalError> {
        let writes = mode != JournalMode::Replay;
        let mut options = OpenOptions::new();
        options.read(true).write(writes).create(writes).truncate(mode == JournalMode::Fresh);
        let scratch = path.with_file_name("downloads");
        // A run that was killed may have left downloads behind.
        let _ = std::fs::remove_dir_all(&scratch);
        Ok(Self { scratch: ScratchFolder(scratch), ..Self::from_file(options.open(path)?, mode)? })
    }

    /// A journal that lasts only as long as this value. As a replay, it allows no request.
    pub fn temporary(mode: JournalMode) -> Result<Self, JournalError> {
        Ok(Self { mode, ..Self::from_file(tempfile::tempfile()?, JournalMode::Fresh)? })
    }

    /// Indexes the records in `file`, and cuts off any incomplete one unless this is a replay.
    fn from_file(mut file: File, mode: JournalMode) -> Result<Self, JournalError> {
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
        let mut slots = HashMap::new();
        let mut most_rows = HashMap::<_, HashMap<_, _>>::new();
        let mut attempt = 0;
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
                None => Slot::Answered(Extent { offset: end, length: size }),
                Some(failure) if entry.is_definite || mode == JournalMode::Replay => {
                    Slot::Failed(failure.into())
                }
                Some(_) => Slot::Empty,
            };
            slots.insert(key, Arc::new(slot.into()));
            if let Some((endpoint, rows)) = entry.metadata.rows {
                let most: &mut usize = most_rows
                    .entry(endpoint)
                    .or_default()
                    .entry(entry.metadata.attempt)
                    .or_default();
                attempt = attempt.max(entry.metadata.attempt + 1);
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
            scratch: ScratchFolder(std::env::temp_dir()),
        })
    }

    /// Waits until a record cannot be written, and gives the reason. The run must then stop.
    pub async fn write_error(&self) -> &str {
        self.write_error.wait().await
    }

    /// The reason why a record could not be written, if that has happened.
    pub fn failed_to_write(&self) -> Option<&str> {
        self.write_error.get().map(String::as_str)
    }

    /// The place for the temporary files of working stores.
    pub fn scratch(&self) -> Scratch {
        Scratch::new(&self.scratch.0)
    }

    /// A temporary file for a download.
    pub(super) fn scratch_file(&self) -> io::Result<NamedTempFile> {
        self.scratch.new_file()
    }

    /// The most rows that `endpoint` gave in one response, for each earlier attempt.
    pub(super) fn most_rows(&self, endpoint: &str) -> HashMap<u32, usize> {
        self.most_rows.get(endpoint).cloned().unwrap_or_default()
    }

    /// The outcome that is recorded under `key`. If there is none, runs `fetch` and records its
    /// outcome.
    ///
    /// Concurrent callers share one request, and a failed one is not sent again in this attempt. A
    /// failure that `is_definite` is not retried by a resumed run either.
    pub(super) async fn get_or_fetch<R: Recorded>(
        &self,
        key: u128,
        fetch: impl Future<Output = Result<R, Failure>>,
        is_definite: impl FnOnce(&Failure) -> bool,
    ) -> Result<R, Failure> {
        let slot = lock(&self.slots).entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        match &*slot {
            Slot::Failed(failure) => return Err((**failure).clone()),
            Slot::Answered(extent) => match self.read(*extent) {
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
        let is_definite = outcome.as_ref().err().is_some_and(is_definite);
        match (self.append(key, &outcome, is_definite), &outcome) {
            (Err(error), _) => drop(self.write_error.set(error.to_string())),
            (Ok(_), Err(failure)) => *slot = Slot::Failed(failure.clone().into()),
            (Ok(extent), Ok(_)) => *slot = Slot::Answered(extent),
        }
        outcome
    }

    fn read<R: Recorded>(&self, Extent { offset, length }: Extent) -> io::Result<R> {
        let mut record = BufReader::new(LogReader { log: &self.log, offset }.take(length as u64));
        let mut line = Vec::new();
        record.read_until(b'\n', &mut line)?;
        R::from_frame(serde_json::from_slice::<Entry>(&line)?.metadata, record, &self.scratch)
    }

    /// Writes a record at the end of the file.
    fn append(
        &self,
        key: u128,
        outcome: &Result<impl Recorded, Failure>,
        is_definite: bool,
    ) -> io::Result<Extent> {
        let record = outcome.as_ref().ok();
        let frame = record.map(|record| record.frame(&self.scratch)).transpose()?;
        let bytes = frame.as_ref().map_or(0, |(_, length)| *length as usize);
        let mut line = serde_json::to_vec(&Entry {
            key: format!("{key:032x}"),
            bytes,
            metadata: record.map(Recorded::metadata).cloned().unwrap_or_default(),
            failure: outcome.as_ref().err().cloned(),
            is_definite,
        })?;
        line.push(b'\n');
        let mut log = lock(&self.log);
        let offset = log.end;
        log.file.seek(SeekFrom::Start(offset))?;
        log.file.write_all(&line)?;
        if let Some((mut frame, _)) = frame {
            io::copy(&mut frame, &mut log.file)?;
        }
        log.end += (line.len() + bytes) as u64;
        Ok(Extent { offset, length: line.len() + bytes })
    }
}
