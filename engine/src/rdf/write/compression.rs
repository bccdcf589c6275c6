//! Compresses output as the name of its file says.

use crate::rdf::read::COMPRESSION_EXTENSIONS;
use std::io::{self, Write};
use std::path::Path;

/// Has `fill` write to `out`, packed as the extension of `name` says.
pub fn write_compressed<T>(
    name: &Path,
    out: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    fn through<W: Write, T, U>(
        encoder: W,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
        finish: impl FnOnce(W) -> io::Result<U>,
    ) -> io::Result<T> {
        let mut buffered = io::BufWriter::new(encoder);
        let value = fill(&mut buffered)?;
        finish(buffered.into_inner().map_err(io::IntoInnerError::into_error)?).map(|_| value)
    }
    let extension = name.extension().unwrap_or_default().to_ascii_lowercase();
    match COMPRESSION_EXTENSIONS.into_iter().find(|own| extension == *own) {
        Some("gz") => {
            through(flate2::write::GzEncoder::new(out, Default::default()), fill, |own| {
                own.finish()
            })
        }
        Some("bz2") => {
            through(bzip2::write::BzEncoder::new(out, Default::default()), fill, |own| own.finish())
        }
        Some("xz") => through(liblzma::write::XzEncoder::new(out, 6), fill, |own| own.finish()),
        Some(_) => through(zstd::Encoder::new(out, 0)?, fill, |own| own.finish()),
        None => through(out, fill, |mut own| own.flush()),
    }
}
