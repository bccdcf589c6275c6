//! The handling of `--format` and `--output` that `query` and `dump` share.

use super::exit::CommandError;
use super::terminal;
use crate::rdf::read::extension;
use crate::rdf::write::{SYNTAXES, syntax_named, write_compressed};
use crate::system::write_atomically;
use clap::builder::{PossibleValue, PossibleValuesParser};
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use std::io::{self, Write};
use std::path::Path;

/// Returns a parser for `--format` that accepts `other_formats`, and each RDF syntax by its name or
/// its file extension.
pub(super) fn format_parser(other_formats: &[&'static str]) -> PossibleValuesParser {
    let syntaxes = SYNTAXES.map(|[name, extension]| PossibleValue::new(name).alias(extension));
    other_formats.iter().map(|&name| name.into()).chain(syntaxes).collect_vec().into()
}

/// Returns the file that `--output` names, or `None` for standard output.
pub(super) fn output_file(flag: Option<&Path>) -> Option<&Path> {
    flag.filter(|path| path.as_os_str() != "-")
}

/// Returns the value of `--format`, or else the output file's extension, in lower case.
pub(super) fn format_name(flag: Option<String>, file: Option<&Path>) -> Option<String> {
    Some(flag.or_else(|| extension(&file?.to_string_lossy()))?.to_lowercase())
}

pub(super) fn rdf_syntax(name: &str) -> Result<RdfFormat, CommandError> {
    let names = SYNTAXES.map(|[name, _]| name).join(", ");
    syntax_named(name).ok_or_else(|| {
        CommandError::Usage(format!(
            "triples cannot be written as {name:?}; --format takes {names}"
        ))
    })
}

/// Calls `write` with `file`, or with standard output if there is no `file`, and returns the number
/// of rows or triples that `write` reports. A file is replaced atomically, and is compressed if its
/// extension says so. A closed pipe is not an error, and counts as 0.
pub(super) fn write_output(
    file: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<u64>,
) -> Result<u64, CommandError> {
    let Some(path) = file else {
        terminal::finish_progress();
        // An empty path has no extension, so nothing is compressed.
        return match write_compressed("".as_ref(), io::BufWriter::new(io::stdout().lock()), write) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
            written => written.map_err(|error| CommandError::Failed(error.to_string())),
        };
    };
    let mut count = 0;
    let written = write_atomically(path, |file| {
        count = write_compressed(path, file, write)?;
        Ok(())
    });
    written.map_err(|error| {
        CommandError::Failed(format!("{} was not written: {error}", path.display()))
    })?;
    Ok(count)
}
