//! Keeps a small download from taking all memory or the whole stack.

use super::error::{ReadError, SyntaxFault};
use super::{MAX_LINE, too_long};
use crate::system::held_by_this_thread;
use std::cell::Cell;
use std::io::{self, BufRead, Read};

/// The JSON-LD parser calls itself for each level.
const MAX_JSON_DEPTH: usize = 256;
/// A parser may hold the longest statement so many times.
const COPIES: u64 = 6;
/// Of the size that a file may have, each statement takes at least this much.
pub(super) const BYTES_PER_STATEMENT: u64 = 16;

/// Counts the bytes that are read, and fails past a limit.
pub(super) struct Metered<'a, R> {
    pub input: R,
    pub count: &'a Cell<u64>,
    pub limit: u64,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.count.set(self.count.get() + length as u64);
        match self.count.get() > self.limit {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(length),
        }
    }
}

/// Input that fails once its parser holds too much memory for one statement, as deep nesting makes
/// it do. `base` is what the thread held after the last statement.
pub(super) struct Guarded<'a, R> {
    pub input: R,
    pub base: &'a Cell<isize>,
    /// What the file may unpack to.
    pub max_bytes: u64,
}

impl<R: Read> Read for Guarded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = self.max_bytes.clamp(MAX_LINE / 32, MAX_LINE) * COPIES;
        let held = held_by_this_thread().wrapping_sub(self.base.get());
        if u64::try_from(held).is_ok_and(|held| held > limit) {
            let why = format!(
                "a statement is nested so deep that it takes more than {} MiB to read",
                limit >> 20
            );
            return Err(io::Error::other(why));
        }
        self.input.read(buffer)
    }
}

/// Fails if the JSON in `input` is nested too deep, or has too long a string.
pub(super) fn check_json(mut input: impl BufRead) -> Result<(), ReadError> {
    let (mut depth, mut string, mut is_escaped) = (0_usize, None, false);
    loop {
        let block = input.fill_buf()?;
        for &byte in block {
            match (&mut string, byte) {
                (Some(_), b'"') if !is_escaped => string = None,
                (Some(length), _) => {
                    (*length, is_escaped) = (*length + 1, byte == b'\\' && !is_escaped)
                }
                (None, b'"') => string = Some(0),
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
            _ if string > Some(MAX_LINE) => return Err(too_long("a string")),
            0 => return Ok(()),
            length => input.consume(length),
        }
    }
}
