//! Fetches and parses one changeset of a feed for `quadrat follow`. A changeset has up to four
//! gzipped N-Triples files, of which only the triples that match a replica's triple patterns are
//! kept.

use super::client::Feed;
use super::id::ChangesetId;
use crate::follow::error::FollowError;
use crate::follow::pattern::{PatternSet, Triple};
use crate::rdf::read::{QuadSink, Reader, SyntaxFault, Tally};
use flate2::bufread::MultiGzDecoder;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Quad, Term};
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

/// The kinds of a changeset's files, in the order in which they take effect.
pub(super) const FILE_KINDS: [&str; 4] = ["clear", "removed", "added", "reinserted"];
/// The pauses before a damaged file is fetched again. The publisher may still be writing it.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const GZIP_MAGIC: &[u8] = b"\x1F\x8B";

/// The changes in one changeset. `cleared` takes effect first, then `removed`, then `added`.
pub struct Changeset {
    pub id: ChangesetId,
    /// For each of the four kinds of file, whether the feed has that file.
    pub has_files: [bool; 4],
    /// The subjects that lose all their triples.
    pub cleared: Vec<Term>,
    pub removed: Vec<Triple>,
    /// The triples of the files `added` and `reinserted`.
    pub added: Vec<Triple>,
}

/// Collects the triples of one file of a changeset, and counts its bad lines.
struct ParsedFile {
    patterns: Arc<PatternSet>,
    /// The file is of the kind `clear`. Only its subjects matter, so `patterns` do not apply.
    is_clear: bool,
    triples: Vec<Triple>,
    good_lines: usize,
    bad_lines: usize,
    /// The fault of the first line that even a lenient parser rejects. Such a line may stand for a
    /// triple that a replica has.
    first_unparsable: Option<String>,
    /// The fault of the first bad line.
    first_fault: String,
}

impl QuadSink for ParsedFile {
    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        let triple = [quad.subject.into(), quad.predicate.into(), quad.object];
        self.good_lines += 1;
        if self.is_clear || self.patterns.matches(&triple) {
            self.triples.push(triple);
        }
        Ok(())
    }

    fn reject(&mut self, line: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        // In a `clear` file, all that follows the subject is a placeholder, and may be invalid.
        let subject = line.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let repaired = [subject, b" <urn:p> <urn:o> ."].concat();
        match RdfParser::from_format(RdfFormat::NTriples).for_slice(&repaired).next() {
            Some(Ok(quad)) if self.is_clear => return self.accept(quad),
            _ if self.bad_lines == 0 => self.first_fault = fault.to_string(),
            _ => {}
        }
        // A triple with an invalid term was also skipped when it was added, so no replica has it.
        let mut lenient_parser =
            RdfParser::from_format(RdfFormat::NTriples).lenient().for_slice(line);
        if !lenient_parser.all(|triple| triple.is_ok()) {
            self.first_unparsable.get_or_insert_with(|| fault.to_string());
        }
        self.bad_lines += 1;
        Ok(())
    }
}

impl ParsedFile {
    /// Parses N-Triples, gzipped or not. The error says how the file as a whole is damaged.
    fn parse(bytes: &[u8], patterns: Arc<PatternSet>, is_clear: bool) -> Result<Self, String> {
        let mut file = Self {
            patterns,
            is_clear,
            triples: Vec::new(),
            good_lines: 0,
            bad_lines: 0,
            first_unparsable: None,
            first_fault: String::new(),
        };
        let reader =
            Reader { syntax: Some(RdfFormat::NTriples), keeps_tag_case: true, ..Reader::new("") };
        // gzip's checksum shows that the file is complete, even if no line break ends it.
        if bytes.starts_with(GZIP_MAGIC) {
            let text = MultiGzDecoder::new(bytes).chain(&b"\n"[..]);
            reader
                .read(text, &mut file, &mut Tally::default())
                .map_err(|error| format!("it is cut or damaged ({error})"))?;
            return Ok(file);
        }
        // The HTTP client has decompressed the file if the server declared gzip as its encoding.
        reader.read(bytes, &mut file, &mut Tally::default()).map_err(|error| error.to_string())?;
        let is_xml_or_json = bytes.starts_with(b"<?") || bytes.starts_with(b"{");
        if bytes.is_empty() {
            Err("it is empty".into())
        } else if file.good_lines <= file.bad_lines || is_xml_or_json {
            Err("it is neither gzip nor N-Triples".into())
        } else {
            Ok(file)
        }
    }
}

impl Feed {
    /// The matching triples in a changeset's file of one `kind`. `None` if there is no such file.
    ///
    /// Bad lines are skipped with a warning. An unparsable line is an error if the file removes
    /// triples, or if it has no good line.
    async fn fetch_triples(
        &self,
        id: ChangesetId,
        kind: &'static str,
        patterns: &Arc<PatternSet>,
    ) -> Result<Option<Vec<Triple>>, FollowError> {
        let path = id.file_path(kind);
        let is_clear = kind == "clear";
        let removes_triples = is_clear || kind == "removed";
        let mut pauses = RETRY_PAUSES.into_iter();
        let mut last_error = None;
        loop {
            let Some(bytes) = self.fetch(&path).await? else {
                return last_error.map_or(Ok(None), Err);
            };
            let patterns = patterns.clone();
            let parsing =
                tokio::task::spawn_blocking(move || ParsedFile::parse(&bytes, patterns, is_clear));
            match (parsing.await.unwrap_or_else(|error| Err(error.to_string())), pauses.next()) {
                (Ok(ParsedFile { first_unparsable: Some(fault), good_lines, .. }), _)
                    if removes_triples || good_lines == 0 =>
                {
                    let reason = format!(
                        "what it changes is not known ({fault}); have the file repaired, or go on without its changeset by --from {}",
                        id.next()
                    );
                    return Err(self.error_at(&path, reason));
                }
                (Ok(ParsedFile { triples, bad_lines, first_fault, .. }), _) => {
                    if bad_lines > 0 {
                        let reason =
                            format!("skipped {bad_lines} bad line(s); the first is {first_fault}");
                        tracing::warn!("{}", self.error_at(&path, reason));
                    }
                    return Ok(Some(triples));
                }
                (Err(reason), None) => return Err(self.error_at(&path, reason)),
                (Err(reason), Some(pause)) => {
                    last_error = Some(self.error_at(&path, reason));
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    /// The changeset `id`, reduced to the triples that match `patterns`. `None` if the feed has
    /// none of its files.
    pub(super) async fn fetch_changeset(
        self,
        id: ChangesetId,
        patterns: Arc<PatternSet>,
    ) -> Result<Option<Changeset>, FollowError> {
        let files = futures::future::try_join_all(
            FILE_KINDS.map(|kind| self.fetch_triples(id, kind, &patterns)),
        )
        .await?;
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
