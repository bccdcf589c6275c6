//! Compresses an output file in the format that its extension names: gzip, bzip2, xz or zstd.

use crate::rdf::read::COMPRESSION_EXTENSIONS;
use bzip2::write::BzEncoder;
use flate2::write::GzEncoder;
use liblzma::write::XzEncoder;
use std::io::{self, Write};
use std::path::Path;

/// Calls `fill` with a buffered writer to `out`, which compresses if `name` has the extension of a
/// compression format. Returns the result of `fill`.
pub fn write_compressed<T>(
    name: &Path,
    out: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    fn encode<W: Write, T, U>(
        encoder: W,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
        finish: impl FnOnce(W) -> io::Result<U>,
    ) -> io::Result<T> {
        let mut buffered = io::BufWriter::new(encoder);
        let value = fill(&mut buffered)?;
        finish(buffered.into_inner().map_err(io::IntoInnerError::into_error)?)?;
        Ok(value)
    }
    let extension = name.extension().unwrap_or_default().to_ascii_lowercase();
    match COMPRESSION_EXTENSIONS.into_iter().find(|known| extension == *known) {
        Some("gz") => encode(GzEncoder::new(out, Default::default()), fill, GzEncoder::finish),
        Some("bz2") => encode(BzEncoder::new(out, Default::default()), fill, BzEncoder::finish),
        Some("xz") => encode(XzEncoder::new(out, 6), fill, XzEncoder::finish),
        Some(_) => encode(zstd::Encoder::new(out, 0)?, fill, zstd::Encoder::finish),
        None => encode(out, fill, |mut out| out.flush()),
    }
}
