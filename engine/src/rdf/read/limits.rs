//! The RDF reader's limits on size, memory and nesting. They keep a small hostile file, such as a
//! decompression bomb, from exhausting the memory or the stack.

use super::error::{ReadError, SyntaxFault};
use crate::system::bytes_held_by_this_thread;
use std::cell::Cell;
use std::io::{self, BufRead, Read};

/// The size limit for one line, statement or JSON string.
pub(super) const MAX_STATEMENT_BYTES: u64 = 256 << 20;
/// The deepest nesting of JSON that is read. The JSON-LD parser recurses for each level.
const MAX_JSON_DEPTH: usize = 256;
/// A parser may hold this many times the size of the longest statement in memory.
const STATEMENT_COPIES: u64 = 6;
/// An input may have one statement for each this many bytes of its size limit.
pub(super) const BYTES_PER_STATEMENT: u64 = 16;

/// A reader that adds the bytes it reads to `count`, and fails once that exceeds `limit`.
pub(super) struct ByteLimited<'a, R> {
    pub input: R,
    pub count: &'a Cell<u64>,
    pub limit: u64,
}

impl<R: Read> Read for ByteLimited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.count.set(self.count.get() + length as u64);
        match self.count.get() > self.limit {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(length),
        }
    }
}

/// A reader that fails once the parser that reads from it holds too much memory for one statement,
/// as happens with deep nesting.
pub(super) struct MemoryLimited<'a, R> {
    pub input: R,
    /// The memory that the thread held after the last statement.
    pub baseline: &'a Cell<isize>,
    /// The size limit of the input. A small one lowers the memory limit too.
    pub max_bytes: u64,
}

impl<R> MemoryLimited<'_, R> {
    fn check(&self) -> io::Result<()> {
        let limit =
            self.max_bytes.clamp(MAX_STATEMENT_BYTES / 32, MAX_STATEMENT_BYTES) * STATEMENT_COPIES;
        let held = bytes_held_by_this_thread().wrapping_sub(self.baseline.get());
        if u64::try_from(held).is_ok_and(|held| held > limit) {
            let reason = format!(
                "a statement is nested so deep that it takes more than {} MiB to read",
                limit >> 20
            );
            return Err(io::Error::other(reason));
        }
        Ok(())
    }
}

impl<R: Read> Read for MemoryLimited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check()?;
        self.input.read(buffer)
    }
}

impl<R: BufRead> BufRead for MemoryLimited<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.check()?;
        self.input.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.input.consume(length);
    }
}

/// Fails if the JSON in `input` is nested too deep, or has too long a string.
pub(super) fn check_json_limits(mut input: impl BufRead) -> Result<(), ReadError> {
    let mut depth = 0_usize;
    // Inside a string, its length so far.
    let mut string_length = None;
    let mut is_escaped = false;
    loop {
        let block = input.fill_buf()?;
        for &byte in block {
            match (&mut string_length, byte) {
                (Some(_), b'"') if !is_escaped => string_length = None,
                (Some(length), _) => {
                    *length += 1;
                    is_escaped = byte == b'\\' && !is_escaped;
                }
                (None, b'"') => string_length = Some(0),
                (None, b'{' | b'[') if depth == MAX_JSON_DEPTH => {
                    let message = format!("it is nested more than {MAX_JSON_DEPTH} deep");
                    return Err(ReadError::Syntax(SyntaxFault::new(message, None)));
                }
                (None, b'{' | b'[') => depth += 1,
                (None, b'}' | b']') => depth = depth.saturating_sub(1),
                (None, _) => {}
            }
        }
        match block.len() {
            _ if string_length > Some(MAX_STATEMENT_BYTES) => {
                return Err(too_long_error("a string"));
            }
            0 => return Ok(()),
            length => input.consume(length),
        }
    }
}

/// The error for a line, statement or string, named by `what`, that exceeds
/// [`MAX_STATEMENT_BYTES`].
pub(super) fn too_long_error(what: &str) -> ReadError {
    ReadError::Syntax(SyntaxFault::new(
        format!("{what} is longer than {} MiB", MAX_STATEMENT_BYTES >> 20),
        None,
    ))
}
