//! Reads the four files of a changeset, and keeps what may be of interest.

use super::Feed;
use super::id::ChangesetId;
use crate::follow::Triple;
use crate::follow::error::FollowError;
use crate::follow::pattern::Pattern;
use crate::rdf::read::{Reader, Sink, SyntaxFault, Tally};
use flate2::bufread::MultiGzDecoder;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Quad, Term};
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

/// In the order in which they take effect.
pub(super) const KINDS: [&str; 4] = ["clear", "removed", "added", "reinserted"];
/// The pauses before a damaged file is fetched again. It may be half written.
const RETRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];

pub struct Changeset {
    pub id: ChangesetId,
    /// Which of its four files the feed has.
    pub has_files: [bool; 4],
    /// The subjects that lose all their triples.
    pub cleared: Vec<Term>,
    pub removed: Vec<Triple>,
    pub added: Vec<Triple>,
}

/// Tells the triples that fit a pattern from the rest.
#[derive(Default)]
pub struct Sieve(pub Vec<Pattern>);

impl Sieve {
    pub fn fits(&self, triple: &Triple) -> bool {
        self.0.iter().any(|pattern| pattern.fits(triple))
    }
}

struct File {
    sieve: Arc<Sieve>,
    is_clear: bool,
    triples: Vec<Triple>,
    good_lines: usize,
    bad_lines: usize,
    /// The first fault of a line that may stand for a triple which a replica has.
    unreadable: Option<String>,
    first_reason: String,
}

impl Sink for File {
    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let triple = [quad.subject.into(), quad.predicate.into(), quad.object];
        self.good_lines += 1;
        if self.is_clear || self.sieve.fits(&triple) {
            self.triples.push(triple);
        }
        Ok(())
    }

    fn reject(&mut self, line: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        // What follows the subject of a line that clears it is a placeholder.
        let subject = line.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let mended = [subject, b" <urn:p> <urn:o> ."].concat();
        match RdfParser::from_format(RdfFormat::NTriples).for_slice(&mended).next() {
            Some(Ok(quad)) if self.is_clear => return self.accept(quad),
            _ if self.bad_lines == 0 => self.first_reason = fault.to_string(),
            _ => {}
        }
        // A triple with an invalid term was left out when it was added, too.
        let mut leniently = RdfParser::from_format(RdfFormat::NTriples).lenient().for_slice(line);
        if !leniently.all(|triple| triple.is_ok()) {
            self.unreadable.get_or_insert_with(|| fault.to_string());
        }
        self.bad_lines += 1;
        Ok(())
    }
}

impl File {
    fn read(bytes: &[u8], sieve: Arc<Sieve>, is_clear: bool) -> Result<Self, String> {
        let mut file = Self {
            sieve,
            is_clear,
            triples: Vec::new(),
            good_lines: 0,
            bad_lines: 0,
            unreadable: None,
            first_reason: String::new(),
        };
        let reader =
            Reader { syntax: Some(RdfFormat::NTriples), keeps_tag_case: true, ..Reader::new("") };
        // The checksum shows that it is whole, whatever its last line is like.
        if bytes.starts_with(b"\x1F\x8B") {
            let text = MultiGzDecoder::new(bytes).chain(&b"\n"[..]);
            reader
                .read(text, &mut file, &mut Tally::default())
                .map_err(|error| format!("it is cut or damaged ({error})"))?;
            return Ok(file);
        }
        // A server that calls gzip its transfer's encoding has the client unpack it.
        reader.read(bytes, &mut file, &mut Tally::default()).map_err(|error| error.to_string())?;
        match file.good_lines {
            _ if bytes.is_empty() => Err("it is empty".into()),
            good if good <= file.bad_lines
                || bytes.starts_with(b"<?")
                || bytes.starts_with(b"{") =>
            {
                Err("it is neither gzip nor N-Triples".into())
            }
            _ => Ok(file),
        }
    }
}

impl Feed {
    async fn file(
        &self,
        id: ChangesetId,
        kind: &'static str,
        sieve: &Arc<Sieve>,
    ) -> Result<Option<Vec<Triple>>, FollowError> {
        let (path, mut pauses) = (id.file(kind), RETRIES.into_iter());
        let mut damage = None;
        loop {
            let Some(bytes) = self.get(&path).await? else { return damage.map_or(Ok(None), Err) };
            let sieve = sieve.clone();
            let read =
                tokio::task::spawn_blocking(move || File::read(&bytes, sieve, kind == KINDS[0]));
            match (read.await.unwrap_or_else(|error| Err(error.to_string())), pauses.next()) {
                (Ok(File { unreadable: Some(fault), good_lines, .. }), _)
                    if KINDS[..2].contains(&kind) || good_lines == 0 =>
                {
                    let why = format!(
                        "what it changes is not known ({fault}); have the file mended, or go on without its changeset by --from {}",
                        id.next()
                    );
                    return Err(self.failed(&path, why));
                }
                (Ok(File { triples, bad_lines, first_reason, .. }), _) => {
                    if bad_lines > 0 {
                        let why =
                            format!("skipped {bad_lines} bad line(s); the first is {first_reason}");
                        tracing::warn!("{}", self.failed(&path, why));
                    }
                    return Ok(Some(triples));
                }
                (Err(why), None) => return Err(self.failed(&path, why)),
                (Err(why), Some(pause)) => {
                    damage = Some(self.failed(&path, why));
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    /// `None` if it has none of its files.
    pub(super) async fn changeset(
        self,
        id: ChangesetId,
        sieve: Arc<Sieve>,
    ) -> Result<Option<Changeset>, FollowError> {
        let files =
            futures::future::try_join_all(KINDS.map(|kind| self.file(id, kind, &sieve))).await?;
        if files.iter().all(Option::is_none) {
            return Ok(None);
        }
        let has_files = std::array::from_fn(|kind| files[kind].is_some());
        let mut files = files.into_iter().map(Option::unwrap_or_default);
        let cleared = files.next().into_iter().flatten().map(|[subject, ..]| subject).collect();
        let removed = files.next().unwrap_or_default();
        Ok(Some(Changeset { id, has_files, cleared, removed, added: files.flatten().collect() }))
    }
}
