//! Turns a file's bytes into UTF-8 text, whatever its compression and byte order mark. It serves
//! the RDF reader, and callers that read other text files, such as CSV and JSON.

use super::error::ReadError;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// `input` without its byte order mark, and transcoded to UTF-8 if the mark says UTF-16.
pub(super) fn decoded(input: impl Read) -> impl Read {
    (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true)).build(input)
}

/// `input` decompressed, if its first bytes show a compression format.
pub(super) fn decompressed<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input = BufReader::new(input);
    // niffler fails on fewer bytes than it needs to recognise a format.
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
pub(super) fn read_start(input: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(length).read_to_end(&mut start)?;
    Ok(start)
}

/// Reads all of `input` as text, compressed or not, with or without a byte order mark. Fails if the
/// text exceeds `max_bytes` or is not valid UTF-8.
pub fn read_text(input: impl Read, max_bytes: u64) -> Result<String, ReadError> {
    let bytes = read_start(&mut decoded(decompressed(input)?), max_bytes.saturating_add(1))?;
    if bytes.len() as u64 > max_bytes {
        return Err(ReadError::TooLarge(max_bytes));
    }
    String::from_utf8(bytes).map_err(|_| ReadError::Encoding)
}

/// Like [`read_text`], for the file at `path`.
pub fn read_text_file(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    read_text(File::open(path)?, max_bytes)
}
