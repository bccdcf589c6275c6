//! Finds the documents in a compressed file, a zip or tar archive, or a folder.

use super::error::{ReadError, SyntaxFault};
use super::limits::Metered;
use super::names::{STORE_MANIFEST, is_dump_name, is_vague_name, syntax_of_name};
use super::syntax::looks_like_rdf;
use super::tally::Tally;
use super::text::{decoded, decompressed, start_of};
use super::{Output, Parse, Reader, SAMPLE, Sink, Tolerance};
use crate::rdf::terms::repair_iri;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use url::Url;

/// Archives may lie this deep in archives and folders.
const MAX_DEPTH: usize = 3;
const ZIP: &[u8] = b"PK\x03\x04";
const TAR_BLOCK: u64 = 512;

fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar") && start.contains(&0)
}

/// Whether a file that starts so is an archive or is compressed.
pub fn is_archive(start: &[u8]) -> bool {
    start.starts_with(ZIP)
        || is_tar(start)
        || niffler::sniff(Box::new(start)).is_ok_and(|(_, format)| format != niffler::Format::No)
}

/// The files under `folder` at any depth, in order, but for hidden ones, those of stores, and
/// those in the folder `ignored`.
pub fn files_in(folder: &Path, ignored: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let ignored = ignored.and_then(|folder| folder.canonicalize().ok());
    let is_apart = |folder: &Path| {
        folder.join(STORE_MANIFEST).is_file()
            || ignored.is_some() && folder.canonicalize().ok() == ignored
    };
    let is_seen = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().to_string_lossy().starts_with('.')
                || entry.file_type().is_dir() && is_apart(entry.path()))
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let files = entries.into_iter().filter_entry(is_seen).filter_map(|entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        // A link that leads nowhere is a file that cannot be read.
        Err(error) => Some(match error.path() {
            Some(path) if path.is_symlink() && !path.exists() => Ok(path.into()),
            _ => Err(io::Error::other(error)),
        }),
    });
    files.collect()
}

/// One file on the way from what was named to a document.
pub(super) struct Walk<'a> {
    reader: &'a Reader,
    /// The bytes that were unpacked at each depth.
    unpacked: Rc<[Cell<u64>; MAX_DEPTH + 1]>,
    depth: usize,
    /// Its name in its archive or folder.
    member: Option<String>,
    base: String,
    /// Its name does not say that it is RDF, so it is read only if its content does.
    is_doubtful: bool,
}

impl<'a> Walk<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        let base = reader.base.clone();
        Self {
            reader,
            unpacked: Rc::default(),
            depth: 0,
            member: None,
            base,
            is_doubtful: reader.is_doubtful,
        }
    }

    pub fn run(
        self,
        sink: &mut dyn Sink,
        tally: &mut Tally,
        read: impl FnOnce(&Self, &mut Output<'_>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let outcome = read(&self, &mut Output { sink, tally });
        tally.bytes = self.bytes();
        match outcome {
            Err(_) if self.is_too_large() => Err(ReadError::TooLarge(self.reader.max_bytes)),
            Ok(()) if tally.other_files > 0 && tally.accepted == 0 && tally.faults.is_empty() => {
                Err(ReadError::NotRdf(format!(
                    "it has no RDF file, only such as {:?}",
                    tally.other_names[0]
                )))
            }
            outcome => outcome,
        }
    }

    fn bytes(&self) -> u64 {
        self.unpacked.iter().map(Cell::get).max().unwrap_or_default()
    }

    fn is_too_large(&self) -> bool {
        self.bytes() > self.reader.max_bytes
    }

    pub fn path(&self, path: &Path, output: &mut Output<'_>) -> Result<(), ReadError> {
        if path.is_dir() {
            return self.folder(path, output);
        }
        let mut file = File::open(path)?;
        let start = start_of(&mut file, TAR_BLOCK)?;
        match start.starts_with(ZIP) && path.is_file() {
            true => self.zip(file, output),
            false => self.stream(&mut start.chain(file), output),
        }
    }

    pub fn stream(&self, input: &mut dyn Read, output: &mut Output<'_>) -> Result<(), ReadError> {
        let (count, limit) = (&self.unpacked[self.depth], self.reader.max_bytes);
        let mut bytes = Metered { input: decompressed(input)?, count, limit };
        let start = start_of(&mut bytes, TAR_BLOCK)?;
        let mut bytes = start.chain(bytes);
        if start.starts_with(ZIP) {
            // A zip archive is read from its end.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut bytes, &mut copy)?;
            return self.zip(copy, output);
        } else if is_tar(&start) {
            return self.tar(&mut bytes, output);
        }
        let mut text = decoded(bytes);
        let sample = start_of(&mut text, SAMPLE)?;
        let member = self.member.as_deref();
        if self.is_doubtful && !looks_like_rdf(&sample) {
            let Some(member) = member else {
                super::syntax::of_content(&sample)?;
                return Err(ReadError::NotRdf("it is not RDF".into()));
            };
            output.tally.pass_over(member);
            return Ok(());
        }
        let stated =
            member.and_then(syntax_of_name).or(self.reader.syntax.filter(|_| !self.is_doubtful));
        let parse = Parse {
            held: &Default::default(),
            reader: self.reader,
            base: &self.base,
            member,
            tags: None,
            output,
        };
        parse.read(stated, &sample, text)
    }

    fn folder(&self, folder: &Path, output: &mut Output<'_>) -> Result<(), ReadError> {
        let paths = files_in(folder, self.reader.ignored.as_deref())?;
        if paths.is_empty() {
            return Err(ReadError::NotRdf("the folder is empty".into()));
        }
        for path in paths {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            if !is_dump_name(&name) {
                output.tally.pass_over(&name);
                continue;
            }
            let url =
                std::path::absolute(&path).ok().and_then(|path| Url::from_file_path(path).ok());
            let mut file = self.member(&name)?;
            file.base = url
                .and_then(|url| repair_iri(url.as_str()))
                .map_or(file.base, |iri| iri.into_string());
            file.settle(file.path(&path, output), output)?;
        }
        Ok(())
    }

    fn zip(&self, file: impl Read + Seek, output: &mut Output<'_>) -> Result<(), ReadError> {
        let damaged =
            |error| io::Error::other(format!("the zip archive is cut or damaged ({error})"));
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            members.extend((member.is_file() && !is_metadata(&name)).then_some((index, name)));
        }
        for (index, name) in &members {
            let mut member = self.member(name)?;
            // The only file of an archive is what the archive stands for, whatever its name.
            member.is_doubtful &= members.len() > 1 || self.is_doubtful;
            if member.is_doubtful && !is_vague_name(name) {
                output.tally.pass_over(name);
                continue;
            }
            let outcome = match archive.by_index(*index) {
                Ok(mut content) => member.stream(&mut content, output),
                Err(error) => Err(io::Error::other(error).into()),
            };
            member.settle(outcome, output)?;
        }
        Ok(())
    }

    fn tar(&self, input: &mut dyn Read, output: &mut Output<'_>) -> Result<(), ReadError> {
        let damaged =
            |error| io::Error::other(format!("the tar archive is cut or damaged ({error})"));
        let mut archive = tar::Archive::new(input);
        for entry in archive.entries()? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let (name, kind) = (name.trim_start_matches("./"), entry.header().entry_type());
            if !(kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous())
                || is_metadata(name)
            {
                continue;
            }
            let member = self.member(name)?;
            if member.is_doubtful && !is_vague_name(name) {
                output.tally.pass_over(name);
                continue;
            }
            member.settle(member.stream(&mut entry, output), output)?;
        }
        // Two empty blocks end an archive, and one has been read. Reading on also checks any
        // checksum of its compression.
        match io::copy(archive.into_inner(), &mut io::sink()).map_err(damaged)? {
            0 => Err(damaged(io::Error::other("its end is missing")).into()),
            _ => Ok(()),
        }
    }

    fn member(&self, name: &str) -> Result<Self, ReadError> {
        if self.depth == MAX_DEPTH {
            let message = format!("archives lie more than {MAX_DEPTH} deep in one another");
            return Err(io::Error::other(message).into());
        }
        Ok(Self {
            reader: self.reader,
            unpacked: self.unpacked.clone(),
            depth: self.depth + 1,
            member: Some(
                self.member.as_ref().map_or(name.into(), |outer| format!("{outer}/{name}")),
            ),
            base: self.base.clone(),
            is_doubtful: !is_dump_name(name),
        })
    }

    /// Counts this member as bad if `outcome` is a failure that can be tolerated.
    fn settle(
        &self,
        outcome: Result<(), ReadError>,
        output: &mut Output<'_>,
    ) -> Result<(), ReadError> {
        let fault = match outcome {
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
        output.tally.note(fault);
        Ok(())
    }
}

/// Whether `name` is hidden, as what macOS and version control add to an archive is.
fn is_metadata(name: &str) -> bool {
    name.split('/')
        .any(|part| part == "__MACOSX" || part.starts_with('.') && !matches!(part, "." | ".."))
}
