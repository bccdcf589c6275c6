//! The responses that a journal keeps.

use super::journal::Journal;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek};
use tempfile::TempPath;

/// What is kept of a response besides its body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Note {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// Where a redirect led.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The endpoint that answered, and with how many rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<(String, usize)>,
    /// How many times the run had been resumed. A server's row cap may differ each time.
    #[serde(skip_serializing_if = "is_first")]
    pub attempt: u32,
    /// The server said that it may have more rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maybe_more: bool,
    /// It took so long that the server may have ended it without a word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_cut: bool,
}

fn is_first(attempt: &u32) -> bool {
    *attempt == 0
}

#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub note: Note,
    pub body: Vec<u8>,
}

/// A response whose body is in a file.
pub(super) struct Download {
    pub note: Note,
    pub file: TempPath,
}

/// A response that a journal can keep.
pub(super) trait Recorded: Sized {
    fn note(&self) -> &Note;

    /// The body as a zstd frame, and the frame's length.
    fn frame(&self, journal: &Journal) -> io::Result<(impl Read, u64)>;

    fn from_frame(note: Note, frame: impl Read, journal: &Journal) -> io::Result<Self>;
}

impl Recorded for Record {
    fn note(&self) -> &Note {
        &self.note
    }

    fn frame(&self, _: &Journal) -> io::Result<(impl Read, u64)> {
        thread_local! {
            static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
        }
        let frame = COMPRESSOR.with_borrow_mut(|compressor| {
            compressor.set_compression_level(1)?;
            compressor.include_checksum(true)?;
            compressor.compress(&self.body)
        })?;
        let length = frame.len() as u64;
        Ok((io::Cursor::new(frame), length))
    }

    fn from_frame(note: Note, frame: impl Read, _: &Journal) -> io::Result<Self> {
        Ok(Self { note, body: zstd::decode_all(frame)? })
    }
}

impl Recorded for Download {
    fn note(&self) -> &Note {
        &self.note
    }

    fn frame(&self, journal: &Journal) -> io::Result<(impl Read, u64)> {
        tokio::task::block_in_place(|| {
            let mut encoder = zstd::Encoder::new(journal.scratch_file()?.into_file(), 1)?;
            encoder.include_checksum(true)?;
            io::copy(&mut File::open(&self.file)?, &mut encoder)?;
            let mut frame = encoder.finish()?;
            let length = frame.stream_position()?;
            frame.rewind()?;
            Ok((frame, length))
        })
    }

    fn from_frame(note: Note, frame: impl Read, journal: &Journal) -> io::Result<Self> {
        let file = journal.scratch_file()?;
        tokio::task::block_in_place(|| zstd::stream::copy_decode(frame, file.as_file()))?;
        Ok(Self { note, file: file.into_temp_path() })
    }
}
