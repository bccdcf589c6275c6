//! The responses that the journal, the file of recorded responses, can keep: one with its body in
//! memory, and one with its body in a file. Each is stored as metadata and a zstd frame.

use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use tempfile::{NamedTempFile, TempPath};

/// The folder for downloads that are under way or being read. It is created when first needed.
pub(super) struct ScratchFolder(pub PathBuf);

impl ScratchFolder {
    pub fn new_file(&self) -> io::Result<NamedTempFile> {
        std::fs::create_dir_all(&self.0)?;
        NamedTempFile::new_in(&self.0)
    }
}

/// The parts of a response that are recorded besides its body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ResponseMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// The URL that a redirect led to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The URL of the endpoint that answered, and the number of rows in the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<(String, usize)>,
    /// How many times the run had been resumed. A server's row cap may differ each time.
    #[serde(skip_serializing_if = "is_first_attempt")]
    pub attempt: u32,
    /// The server said that it may have more rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maybe_more: bool,
    /// The response took so long that the server may have silently truncated it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_cut: bool,
}

fn is_first_attempt(attempt: &u32) -> bool {
    *attempt == 0
}

/// A response whose body is in memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub metadata: ResponseMetadata,
    pub body: Vec<u8>,
}

/// A response whose body is in a file.
pub(super) struct Download {
    pub metadata: ResponseMetadata,
    pub file: TempPath,
}

/// A response that a journal can keep.
pub(super) trait Recorded: Sized {
    fn metadata(&self) -> &ResponseMetadata;

    /// The body as a zstd frame, and the frame's length.
    fn frame(&self, scratch: &ScratchFolder) -> io::Result<(impl Read, u64)>;

    /// Rebuilds the response from its metadata and its compressed body.
    fn from_frame(
        metadata: ResponseMetadata,
        frame: impl Read,
        scratch: &ScratchFolder,
    ) -> io::Result<Self>;
}

impl Recorded for Record {
    fn metadata(&self) -> &ResponseMetadata {
        &self.metadata
    }

    fn frame(&self, _: &ScratchFolder) -> io::Result<(impl Read, u64)> {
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

    fn from_frame(
        metadata: ResponseMetadata,
        frame: impl Read,
        _: &ScratchFolder,
    ) -> io::Result<Self> {
        Ok(Self { metadata, body: zstd::decode_all(frame)? })
    }
}

impl Recorded for Download {
    fn metadata(&self) -> &ResponseMetadata {
        &self.metadata
    }

    fn frame(&self, scratch: &ScratchFolder) -> io::Result<(impl Read, u64)> {
        tokio::task::block_in_place(|| {
            let mut encoder = zstd::Encoder::new(scratch.new_file()?.into_file(), 1)?;
            encoder.include_checksum(true)?;
            io::copy(&mut File::open(&self.file)?, &mut encoder)?;
            let mut frame = encoder.finish()?;
            let length = frame.stream_position()?;
            frame.rewind()?;
            Ok((frame, length))
        })
    }

    fn from_frame(
        metadata: ResponseMetadata,
        frame: impl Read,
        scratch: &ScratchFolder,
    ) -> io::Result<Self> {
        let file = scratch.new_file()?;
        tokio::task::block_in_place(|| zstd::stream::copy_decode(frame, file.as_file()))?;
        Ok(Self { metadata, file: file.into_temp_path() })
    }
}
