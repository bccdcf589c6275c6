//! Reads a fetched file, or each RDF file in a zip archive, into a load's segments.

use super::Progress;
use super::fetch::Fetched;
use crate::source::{Fetch, NamedBy, Sources};
use crate::store::disk::{Staging, terms_of};
use crate::store::stream::{Contexts, Reading, Sink};
use crate::store::terms::{fingerprint, scoped_blank_node};
use crate::store::{ReadError, is_rdf_name, syntax_of_name};
use itertools::Itertools;
use oxigraph::model::{NamedNodeRef, Quad, TermRef};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::sync::Arc;

const PROGRESS_STRIDE: u64 = 100_000;

/// Takes the quads of one load.
pub(super) struct Intake<'a> {
    /// Where triples go that name no graph.
    pub graph: NamedNodeRef<'a>,
    pub staging: &'a mut Staging,
    pub rejects: BufWriter<&'a File>,
    pub progress: Progress,
    /// It may replace triples.
    pub is_wary: bool,
    /// Of the file that is being read.
    pub tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    pub accepted: u64,
    pub rejected: u64,
    pub first_reason: Option<String>,
    name: String,
    scope: u128,
}

impl Sink for Intake<'_> {
    fn begin(&mut self) {
        self.tally.scope = self.tally.scope.wrapping_add(1);
    }

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let terms = terms_of(&quad, self.graph);
        let scoped = terms.map(|term| match term {
            TermRef::BlankNode(node) => Some(scoped_blank_node(self.tally.scope, node.as_str())),
            _ => None,
        });
        self.tally.accepted += 1;
        if self.tally.accepted.is_multiple_of(PROGRESS_STRIDE) {
            (self.progress)(&format!("{} triples of {}", self.tally.accepted, self.tally.name));
        }
        self.staging.push(std::array::from_fn(|i| scoped[i].as_ref().map_or(terms[i], Into::into)))
    }

    fn reject(&mut self, text: &[u8], why: &str) -> io::Result<()> {
        let why = why.replace(char::is_control, " ");
        self.tally.rejected += 1;
        // What is not RDF at all need not be read to its end.
        if self.tally.accepted == 0 && self.tally.rejected > 100_000 {
            return Err(io::Error::other(format!("it is not RDF ({why})")));
        }
        writeln!(self.rejects, "# {}, {why}", self.tally.name)?;
        self.tally.first_reason.get_or_insert(why);
        self.rejects.write_all(&[text, b"\n"].concat())
    }
}

impl Intake<'_> {
    /// Fails if the file is cut, is not RDF, or is mostly bad. `scope` sets its blank nodes apart.
    pub fn read(
        &mut self,
        file: &Fetched,
        scope: &str,
        is_strict: bool,
        contexts: Contexts,
    ) -> Result<Tally, String> {
        let scope = fingerprint(&[scope, &file.origin.url, &file.origin.sha256]);
        self.tally = Tally { name: file.origin.url.clone(), scope, ..Tally::default() };
        let reading = Reading {
            syntax: file.syntax,
            base: &file.base,
            is_strict,
            is_wary: self.is_wary,
            contexts,
        };
        read_any(file, reading, self).map_err(|error| error.to_string())?;
        self.rejects.flush().map_err(|error| error.to_string())?;
        let tally = std::mem::take(&mut self.tally);
        match &tally.first_reason {
            Some(first) if tally.rejected >= tally.accepted => Err(format!(
                "{} of its {} statements are bad, so it is hardly RDF of the expected syntax. The first: {first}",
                tally.rejected,
                tally.rejected + tally.accepted
            )),
            _ => Ok(tally),
        }
    }
}

/// Reads a file, or each RDF file in it if it is a zip archive.
pub(super) fn read_any(
    fetched: &Fetched,
    mut reading: Reading<'_>,
    sink: &mut dyn Sink,
) -> Result<(), ReadError> {
    let (mut file, mut start) = (File::open(&fetched.path)?, Vec::new());
    Read::by_ref(&mut file).take(4).read_to_end(&mut start)?;
    file.rewind()?;
    if start != b"PK\x03\x04" {
        return reading.read(file, sink);
    }
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file)).map_err(io::Error::other)?;
    let is_file = |name: &String| {
        !name.ends_with('/')
            && !name.split('/').any(|own| own.starts_with("._") || own == "__MACOSX")
    };
    let names = (0..archive.len())
        .map(|i| Ok::<_, zip::result::ZipError>((i, member_name(&archive.by_index_raw(i)?))));
    let mut members: Vec<_> =
        names.filter_ok(|(_, name)| is_file(name)).try_collect().map_err(io::Error::other)?;
    if members.len() > 1 {
        for (_, name) in members.extract_if(.., |(_, name)| !is_rdf_name(name)) {
            tracing::warn!(
                "{name:?} in {} is not named as RDF, and is left out",
                fetched.origin.url
            );
        }
    }
    let stated = reading.syntax;
    for (index, name) in members {
        reading.syntax = syntax_of_name(&name).or(stated);
        let read = reading.read(archive.by_index(index).map_err(io::Error::other)?, sink);
        read.map_err(|error| io::Error::other(format!("{name:?}: {error}")))?;
    }
    Ok(())
}

fn member_name<R: Read>(member: &zip::read::ZipFile<'_, R>) -> String {
    String::from_utf8_lossy(member.name_raw()).into()
}

/// JSON-LD contexts, each fetched once. It has to be called where blocking is allowed.
pub(super) fn contexts(sources: &Arc<Sources>) -> Contexts {
    let (sources, runtime) = (sources.clone(), tokio::runtime::Handle::current());
    Arc::new(move |url| {
        let fetch =
            Fetch { accept: "application/ld+json, application/json", ..Fetch::by(NamedBy::Server) };
        let text = runtime.block_on(sources.content(url, fetch)).and_then(|content| content.text());
        text.map(String::into_bytes)
            .map_err(|failure| format!("{failure}; --map {url}=FILE reads a copy"))
    })
}
