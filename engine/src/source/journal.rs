//! Keeps every remote answer on disk. It serves repeated queries, `--resume` and `--replay`.
//!
//! The file starts with [`HEADER`]. Each record is a line of JSON, an [`Entry`], and then the
//! body as one zstd frame. A record that a crash tore is dropped, with all after it.

use crate::http::{Failure, Kind};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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

/// What is kept of a response besides its body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Note {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// The endpoint that answered, and with how many rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<(String, usize)>,
    /// How many times the run had been resumed. A server's row cap may differ each time.
    #[serde(skip_serializing_if = "is_first")]
    pub attempt: u32,
    /// The server said that it may have more rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maybe_more: bool,
}

fn is_first(attempt: &u32) -> bool {
    *attempt == 0
}

#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub note: Note,
    pub body: Vec<u8>,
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

/// The journal of one run.
pub struct Journal {
    mode: JournalMode,
    log: Mutex<Log>,
    slots: Mutex<HashMap<u128, Arc<tokio::sync::Mutex<Slot>>>>,
    /// The longest answer of each endpoint in each earlier attempt.
    most_rows: HashMap<String, HashMap<u32, usize>>,
    pub(super) attempt: u32,
    write_error: SetOnce<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    pub fn open(path: &Path, mode: JournalMode) -> Result<Self, JournalError> {
        let (writes, fresh) = (mode != JournalMode::Replay, mode == JournalMode::Fresh);
        let mut options = OpenOptions::new();
        options.read(true).write(writes).create(writes).truncate(fresh);
        Self::in_file(options.open(path)?, mode)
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
        })
    }

    /// Waits until a record cannot be written, and gives the reason. The run must then stop.
    pub async fn write_error(&self) -> &str {
        self.write_error.wait().await
    }

    pub fn failed_to_write(&self) -> Option<&str> {
        self.write_error.get().map(String::as_str)
    }

    pub(super) fn most_rows(&self, endpoint: &str) -> HashMap<u32, usize> {
        self.most_rows.get(endpoint).cloned().unwrap_or_default()
    }

    /// The outcome under `key`. If there is none yet, that of `fetch`, which is recorded.
    /// However many ask at once, one request is made, and a failed one is not made again.
    pub(super) async fn once(
        &self,
        key: u128,
        fetch: impl Future<Output = Result<Record, Failure>>,
        is_finding: impl FnOnce(&Failure) -> bool,
    ) -> Result<Record, Failure> {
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
            return Err(Failure::new(Kind::NotRecorded, message));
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

    fn read(&self, at: u64, size: usize) -> io::Result<Record> {
        let mut bytes = vec![0; size];
        {
            let mut log = lock(&self.log);
            log.file.seek(SeekFrom::Start(at))?;
            log.file.read_exact(&mut bytes)?;
        }
        let line = bytes.iter().position(|&byte| byte == b'\n').unwrap_or_default();
        let entry: Entry = serde_json::from_slice(&bytes[..line])?;
        Ok(Record { note: entry.note, body: zstd::decode_all(&bytes[line + 1..])? })
    }

    fn append(
        &self,
        key: u128,
        outcome: &Result<Record, Failure>,
        finding: bool,
    ) -> io::Result<(u64, usize)> {
        let (note, frame) = match outcome {
            Ok(record) => (record.note.clone(), compress(&record.body)?),
            Err(_) => Default::default(),
        };
        let mut bytes = serde_json::to_vec(&Entry {
            key: format!("{key:032x}"),
            bytes: frame.len(),
            note,
            failure: outcome.as_ref().err().cloned(),
            finding,
        })?;
        bytes.push(b'\n');
        bytes.extend(frame);
        let mut log = lock(&self.log);
        let at = log.end;
        log.file.seek(SeekFrom::Start(at))?;
        log.file.write_all(&bytes)?;
        log.end += bytes.len() as u64;
        Ok((at, bytes.len()))
    }
}

fn compress(body: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(1)?;
        compressor.include_checksum(true)?;
        compressor.compress(body)
    })
}
