//! The entry points of the RDF reader. They decompress the input, descend into zip and tar archives
//! and folders, and parse each RDF document that they find. A *member* is a file in an archive or a
//! folder.

use super::error::{ReadError, SyntaxFault};
use super::folder::files_in;
use super::limits::ByteLimited;
use super::names::{is_ambiguous_name, is_dump_name, syntax_of_name};
use super::parser::DocumentParser;
use super::reader::{Reader, Tolerance};
use super::sink::{Output, QuadSink};
use super::syntax::{self, SAMPLE_BYTES, looks_like_rdf};
use super::tally::Tally;
use super::text::{decoded, decompressed, read_start};
use crate::rdf::terms::repair_iri;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::rc::Rc;
use url::Url;

/// The deepest nesting of archives and folders that is read.
const MAX_DEPTH: usize = 3;
const TAR_BLOCK: u64 = 512;

/// Whether the file that begins with the bytes `start` is a zip archive.
pub fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04")
}

fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar") && start.contains(&0)
}

/// Whether the file that begins with the bytes `start` is an archive or is compressed.
pub fn is_archive(start: &[u8]) -> bool {
    is_zip(start)
        || is_tar(start)
        || niffler::sniff(Box::new(start)).is_ok_and(|(_, format)| format != niffler::Format::No)
}

impl Reader {
    /// Reads a file or an archive into `sink`. Fails if it is truncated or is not RDF, or at a
    /// fault that is not tolerated. `tally` has the counts up to that point.
    pub fn read(
        &self,
        mut input: impl Read,
        sink: &mut dyn QuadSink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        InputFile::new(self).run(sink, tally, |file, output| file.read_stream(&mut input, output))
    }

    /// Like [`read`](Self::read), for a file or a folder on disk.
    pub fn read_path(
        &self,
        path: &Path,
        sink: &mut dyn QuadSink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        InputFile::new(self).run(sink, tally, |file, output| file.read_path(path, output))
    }
}

/// One file that is being read: the input itself, or a member at some depth within it.
struct InputFile<'a> {
    reader: &'a Reader,
    /// The decompressed bytes read so far at each depth, over all members. The size limit applies
    /// to each depth.
    bytes_by_depth: Rc<[Cell<u64>; MAX_DEPTH + 1]>,
    /// The number of archives and folders around this file.
    depth: usize,
    /// This file's path within the input. `None` for the input itself.
    member: Option<String>,
    /// The base IRI.
    base: String,
    /// Whether nothing, such as its name, declares this file to be RDF. It is then read only if its
    /// content looks like RDF.
    may_not_be_rdf: bool,
}

impl<'a> InputFile<'a> {
    fn new(reader: &'a Reader) -> Self {
        let base = reader.base.clone();
        Self {
            reader,
            bytes_by_depth: Rc::default(),
            depth: 0,
            member: None,
            base,
            may_not_be_rdf: reader.may_not_be_rdf,
        }
    }

    /// Calls `read` on the outermost input, and makes its result more specific: an error after the
    /// size limit was passed is `TooLarge`, and an input with only other files is `NotRdf`.
    fn run(
        self,
        sink: &mut dyn QuadSink,
        tally: &mut Tally,
        read: impl FnOnce(&Self, &mut Output<'_>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let result = read(&self, &mut Output { sink, tally });
        tally.bytes = self.decompressed_size();
        match result {
            Err(_) if self.is_too_large() => Err(ReadError::TooLarge(self.reader.max_bytes)),
            Ok(()) if tally.non_rdf_files > 0 && tally.accepted == 0 && tally.faults.is_empty() => {
                Err(ReadError::NotRdf(format!(
                    "it has no RDF file, only such as {:?}",
                    tally.non_rdf_names[0]
                )))
            }
            result => result,
        }
    }

    /// The decompressed size of the input so far.
    fn decompressed_size(&self) -> u64 {
        self.bytes_by_depth.iter().map(Cell::get).max().unwrap_or_default()
    }

    fn is_too_large(&self) -> bool {
        self.decompressed_size() > self.reader.max_bytes
    }

    /// Reads the file or folder at `path`.
    fn read_path(&self, path: &Path, output: &mut Output<'_>) -> Result<(), ReadError> {
        if path.is_dir() {
            return self.read_folder(path, output);
        }
        let mut file = File::open(path)?;
        let start = read_start(&mut file, TAR_BLOCK)?;
        match is_zip(&start) && path.is_file() {
            true => self.read_zip(file, output),
            false => self.read_stream(&mut start.chain(file), output),
        }
    }

    /// Reads a possibly compressed stream, which is an archive or a document.
    fn read_stream(&self, input: &mut dyn Read, output: &mut Output<'_>) -> Result<(), ReadError> {
        let count = &self.bytes_by_depth[self.depth];
        let limit = self.reader.max_bytes;
        let mut bytes = ByteLimited { input: decompressed(input)?, count, limit };
        let start = read_start(&mut bytes, TAR_BLOCK)?;
        let mut bytes = start.chain(bytes);
        if is_zip(&start) {
            // A zip archive has its directory at the end, so it needs a seekable file.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut bytes, &mut copy)?;
            return self.read_zip(copy, output);
        } else if is_tar(&start) {
            return self.read_tar(&mut bytes, output);
        }
        let mut text = decoded(bytes);
        let sample = read_start(&mut text, SAMPLE_BYTES)?;
        let member = self.member.as_deref();
        if self.may_not_be_rdf && !looks_like_rdf(&sample) {
            let Some(member) = member else {
                // A web page has a more specific error.
                syntax::detect(&sample)?;
                return Err(ReadError::NotRdf("it is not RDF".into()));
            };
            output.tally.skip_non_rdf(member);
            return Ok(());
        }
        let declared =
            member.and_then(syntax_of_name).or(self.reader.syntax.filter(|_| !self.may_not_be_rdf));
        let parser = DocumentParser {
            memory_baseline: &Default::default(),
            reader: self.reader,
            base: &self.base,
            member,
            tag_cases: None,
            output,
        };
        parser.parse(declared, &sample, text)
    }

    /// Reads each file under `folder` that is named like RDF or an archive, with its `file:` URL as
    /// the base IRI.
    fn read_folder(&self, folder: &Path, output: &mut Output<'_>) -> Result<(), ReadError> {
        let paths = files_in(folder, self.reader.ignored_folder.as_deref())?;
        if paths.is_empty() {
            return Err(ReadError::NotRdf("the folder is empty".into()));
        }
        for path in paths {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            if !is_dump_name(&name) {
                output.tally.skip_non_rdf(&name);
                continue;
            }
            let url =
                std::path::absolute(&path).ok().and_then(|path| Url::from_file_path(path).ok());
            let mut file = self.member(&name)?;
            file.base = url
                .and_then(|url| repair_iri(url.as_str()))
                .map_or(file.base, |iri| iri.into_string());
            file.handle_result(file.read_path(&path, output), output)?;
        }
        Ok(())
    }

    fn read_zip(&self, file: impl Read + Seek, output: &mut Output<'_>) -> Result<(), ReadError> {
        let damaged =
            |error| io::Error::other(format!("the zip archive is cut or damaged ({error})"));
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            if member.is_file() && !is_metadata(&name) {
                members.push((index, name));
            }
        }
        for (index, name) in &members {
            let mut member = self.member(name)?;
            // If the archive is known to hold RDF, its only file is RDF, whatever its name.
            member.may_not_be_rdf &= members.len() > 1 || self.may_not_be_rdf;
            if member.may_not_be_rdf && !is_ambiguous_name(name) {
                output.tally.skip_non_rdf(name);
                continue;
            }
            let result = match archive.by_index(*index) {
                Ok(mut content) => member.read_stream(&mut content, output),
                Err(error) => Err(io::Error::other(error).into()),
            };
            member.handle_result(result, output)?;
        }
        Ok(())
    }

    fn read_tar(&self, input: &mut dyn Read, output: &mut Output<'_>) -> Result<(), ReadError> {
        let damaged =
            |error| io::Error::other(format!("the tar archive is cut or damaged ({error})"));
        let mut archive = tar::Archive::new(input);
        for entry in archive.entries()? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let name = name.trim_start_matches("./");
            let entry_type = entry.header().entry_type();
            if !(entry_type.is_file() || entry_type.is_gnu_sparse() || entry_type.is_contiguous())
                || is_metadata(name)
            {
                continue;
            }
            let member = self.member(name)?;
            if member.may_not_be_rdf && !is_ambiguous_name(name) {
                output.tally.skip_non_rdf(name);
                continue;
            }
            member.handle_result(member.read_stream(&mut entry, output), output)?;
        }
        // Two empty blocks end an archive, and one has been read. Reading on also checks any
        // checksum of its compression.
        match io::copy(archive.into_inner(), &mut io::sink()).map_err(damaged)? {
            0 => Err(damaged(io::Error::other("its end is missing")).into()),
            _ => Ok(()),
        }
    }

    /// The member `name` of this archive or folder. Fails if it is nested too deep.
    fn member(&self, name: &str) -> Result<Self, ReadError> {
        if self.depth == MAX_DEPTH {
            let message = format!("archives lie more than {MAX_DEPTH} deep in one another");
            return Err(io::Error::other(message).into());
        }
        Ok(Self {
            reader: self.reader,
            bytes_by_depth: self.bytes_by_depth.clone(),
            depth: self.depth + 1,
            member: Some(
                self.member.as_ref().map_or(name.into(), |outer| format!("{outer}/{name}")),
            ),
            base: self.base.clone(),
            may_not_be_rdf: !is_dump_name(name),
        })
    }

    /// Handles the `result` of reading this member. In lenient mode an error is counted as a bad
    /// file and reading goes on, unless the size limit was passed or the sink failed.
    fn handle_result(
        &self,
        result: Result<(), ReadError>,
        output: &mut Output<'_>,
    ) -> Result<(), ReadError> {
        let fault = match result {
            Ok(()) => return Ok(()),
            Err(error) if self.is_too_large() || matches!(error, ReadError::Sink(_)) => {
                return Err(error);
            }
            Err(error) => error.into_fault(),
        };
        let fault = SyntaxFault { member: fault.member.or(self.member.clone()), ..fault };
        if self.reader.tolerance != Tolerance::Lenient {
            return Err(ReadError::Syntax(fault));
        }
        output.sink.reject(b"", &fault).map_err(ReadError::Sink)?;
        output.tally.bad_files += 1;
        output.tally.record_fault(fault);
        Ok(())
    }
}

/// Whether the path `name` is hidden, like the files that macOS and version control add to
/// archives.
fn is_metadata(name: &str) -> bool {
    name.split('/')
        .any(|part| part == "__MACOSX" || part.starts_with('.') && !matches!(part, "." | ".."))
}
