//! Turns a file's bytes into text, whatever its compression and byte order mark.

use super::error::ReadError;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

pub(super) fn decoded(input: impl Read) -> impl Read {
    (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true)).build(input)
}

pub(super) fn decompressed<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input = BufReader::new(input);
    if input.fill_buf()?.len() < 5 {
        return Ok(Box::new(input));
    }
    // niffler would stop at the end of the first of several xz streams.
    if input.buffer().starts_with(b"\xFD7zXZ") {
        return Ok(Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input)));
    }
    Ok(niffler::get_reader(Box::new(input)).map_err(io::Error::other)?.0)
}

/// The first `length` bytes of `input`, or all if it is shorter.
pub(super) fn start_of(input: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(length).read_to_end(&mut start)?;
    Ok(start)
}

/// Reads a text file, compressed or not, with or without a byte order mark.
pub fn read_text(input: impl Read, max_bytes: u64) -> Result<String, ReadError> {
    let bytes = start_of(&mut decoded(decompressed(input)?), max_bytes.saturating_add(1))?;
    if bytes.len() as u64 > max_bytes {
        return Err(ReadError::TooLarge(max_bytes));
    }
    String::from_utf8(bytes).map_err(|_| ReadError::Encoding)
}

/// [`read_text`] of a file.
pub fn read_text_file(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    read_text(File::open(path)?, max_bytes)
}
