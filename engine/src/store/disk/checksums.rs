//! Finds damage in the files of the store on disk.
//!
//! A file's *body* is followed by the CRC-32 of each of its blocks, as little-endian 32-bit numbers.
//! A block is checked when it is first read, so a query pays only for what it reads.
//!
//! Reading a store has no error path, since it is as frequent as reading memory. Damage therefore
//! unwinds with an `io::Error` as its payload, which [`catch_damage`] turns into that error.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const BLOCK_BYTES: usize = 16 << 10;

/// The result of `read`, or the error of a damaged store that it has met.
pub fn catch_damage<T>(read: impl FnOnce() -> T) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
}

/// Writes a body to a file, and then its checksums.
pub(super) struct ChecksumWriter {
    out: BufWriter<File>,
    /// The block that is being filled.
    block: Vec<u8>,
    /// A copy of the first block, whose start is written again at the end.
    first_block: Vec<u8>,
    checksums: Vec<u8>,
}

impl ChecksumWriter {
    /// Starts the body with space for a header of `header_bytes`.
    pub fn create(path: &Path, header_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            out: BufWriter::with_capacity(1 << 20, File::create(path)?),
            block: vec![0; header_bytes],
            first_block: Vec::new(),
            checksums: Vec::new(),
        })
    }

    #[inline]
    pub fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some((rest_of_block, later)) =
            bytes.split_at_checked(BLOCK_BYTES - self.block.len())
        {
            self.block.extend_from_slice(rest_of_block);
            self.write_block()?;
            bytes = later;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    fn write_block(&mut self) -> io::Result<()> {
        self.checksums.extend(crc32fast::hash(&self.block).to_le_bytes());
        self.out.write_all(&self.block)?;
        if self.first_block.is_empty() {
            self.first_block.clone_from(&self.block);
        }
        self.block.clear();
        Ok(())
    }

    /// Completes the file, but does not sync it.
    pub fn finish(mut self, header: &[u8]) -> io::Result<()> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        self.first_block[..header.len()].copy_from_slice(header);
        self.checksums[..4].copy_from_slice(&crc32fast::hash(&self.first_block).to_le_bytes());
        self.out.write_all(&self.checksums)?;
        self.out.rewind()?;
        self.out.write_all(header)?;
        self.out.flush()
    }
}

/// Remembers which blocks of one file have been found intact.
#[derive(Default)]
pub(super) struct Checksums {
    body_bytes: usize,
    /// Empty for a file that has no checksums, which is taken on trust.
    is_checked: Vec<AtomicBool>,
}

impl Checksums {
    pub fn new(body_bytes: usize) -> Self {
        Self { body_bytes, is_checked: bytemuck::zeroed_vec(body_bytes.div_ceil(BLOCK_BYTES)) }
    }

    /// The length of a file whose body has this length.
    pub fn file_bytes(body_bytes: usize) -> usize {
        body_bytes + 4 * body_bytes.div_ceil(BLOCK_BYTES)
    }

    /// Whether the blocks of `file` that hold the bytes in `range` are as they were written.
    #[inline]
    pub fn are_intact(&self, file: &[u8], range: Range<usize>) -> bool {
        let is_intact = |block: usize| {
            self.is_checked
                .get(block)
                .is_none_or(|is_checked| is_checked.load(Relaxed) || self.check(file, block))
        };
        (range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES)).all(is_intact)
    }

    #[cold]
    fn check(&self, file: &[u8], block: usize) -> bool {
        let (body, checksums) = file.split_at(self.body_bytes);
        let bytes = &body[block * BLOCK_BYTES..body.len().min((block + 1) * BLOCK_BYTES)];
        let is_intact = checksums[4 * block..][..4] == crc32fast::hash(bytes).to_le_bytes();
        self.is_checked[block].store(is_intact, Relaxed);
        is_intact
    }
}
