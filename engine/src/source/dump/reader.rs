//! Reads the files (dumps) of one dataset into a working store.
//!
//! A catalog often gives the same data in several syntaxes or compressions. Such files are
//! *alternatives*: they are tried best first, until one has no syntax error.

use super::duplicates;
use super::early::EarlyParsing;
use crate::http::Caller;
use crate::rdf::read::{
    ReadError, Reader, Tolerance, count_with_noun, stem, strip_unsupported_archive_extension,
    syntax_of_name,
};
use crate::source::address::{Address, NamedBy};
use crate::source::content::{Arrival, Content, StagedDocument};
use crate::source::documents::FetchOptions;
use crate::source::failure::{Failure, FailureKind};
use crate::source::sources::Sources;
use crate::store::working::NumberedQuads;
use crate::store::working::StagedQuads;
use crate::system::{Array, run_on_cpu_pool};
use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use tokio::sync::watch;

/// Unless `maxDumpSize` is set, a download may take this part of the free disk space. The rest is
/// for its copy in the journal, and for the working store.
const DISK_BYTES_PER_DOWNLOADED_BYTE: u64 = 4;
/// A download may expand to this many times its size, or to [`ALWAYS_ALLOWED_BYTES`] if that is
/// more. Real N-Triples expand up to about 100 times, and a decompression bomb 1,000 times or more.
const MAX_EXPANSION: u64 = 250;
const ALWAYS_ALLOWED_BYTES: u64 = 512 << 20;
/// A smaller download is not worth parsing early.
const MIN_EARLY_BYTES: u64 = 1 << 20;
/// A download is parsed early only if the disk has this many times its size free, so that its quads
/// leave room for the download and the journal.
const DISK_BYTES_PER_EARLY_BYTE: u64 = 16;

/// A file that a catalog gives for a dataset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub address: Address,
    /// The syntax that the catalog states.
    pub syntax: Option<RdfFormat>,
    /// Whether the catalog, the user or the file's name says that it is RDF, in whatever syntax. If it is not, and turns out not to be RDF, it is
    /// skipped without a problem being reported.
    pub is_declared_rdf: bool,
    /// The reason for not even fetching the file, if there is one.
    pub skip_reason: Option<String>,
}

/// Which of a dataset's files were read, skipped or lost.
#[derive(Clone, Debug, Default)]
pub struct DumpReport {
    /// The addresses of the files whose quads were taken.
    pub loaded: Vec<String>,
    /// A message for each file or part that was skipped without losing data.
    pub skipped: Vec<String>,
    /// The failures by which data was lost.
    pub problems: Vec<Failure>,
    /// None of the files is RDF, and none was declared to be.
    pub has_no_rdf: bool,
}

/// Reads the files of one dataset.
pub(in crate::source) struct DumpReader<'a> {
    pub sources: &'a Sources,
    pub caller: &'a Caller,
    pub dumps: &'a [Dump],
    /// Whether the files come from a catalog. They then share the `maxDumpSize` limit, and may
    /// duplicate one another.
    pub is_from_catalog: bool,
}

/// A file that is on disk.
pub(in crate::source) struct Fetched {
    pub content: Content,
    /// The parsing that began during its download, if any did.
    early: Option<EarlyParsing>,
}

/// The download of the best file in each group of alternatives.
pub(in crate::source) type Downloads = Vec<Result<Fetched, Failure>>;

/// The reason why a file gave no quads.
enum DumpError {
    /// The file was not declared to be RDF, and is not or was not fetched, so no data is lost.
    NotRdf(Failure),
    Failed(Failure),
}

/// The part of a file's URL that its alternatives have too.
#[derive(PartialEq, Eq, Hash)]
enum GroupName<'a> {
    /// The URL without its scheme and its extensions for syntax and compression.
    Stem(&'a str),
    /// The URL up to its query, for a file that has no such extension or is not declared RDF.
    Path(&'a str),
}

impl Dump {
    /// The sort key among alternatives; lower is better. A file that may be fetched comes first.
    /// Then a syntax that names graphs is preferred, then one that is quick to read and in which a
    /// fault spoils little, and then a compressed file.
    fn rank(&self) -> (bool, usize, bool) {
        use RdfFormat::{NQuads, NTriples, TriG, Turtle};
        let path = self.address.url.split(['?', '#']).next().unwrap_or_default();
        let syntax = syntax_of_name(path).or(self.syntax);
        let syntax_rank = [NQuads, TriG, NTriples, Turtle]
            .iter()
            .position(|&preferred| Some(preferred) == syntax);
        let is_uncompressed = path.rsplit('.').next().and_then(RdfFormat::from_extension).is_some();
        (
            self.skip_reason.is_some(),
            syntax_rank.unwrap_or(if self.is_declared_rdf { 4 } else { 5 }),
            is_uncompressed,
        )
    }
}

impl DumpReader<'_> {
    /// Groups the files whose addresses differ only in syntax and compression, the best first.
    fn alternatives(&self) -> Vec<Vec<&Dump>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for dump in self.dumps {
            let url = &dump.address.url;
            let (path, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
            // `d.nt.7z` cannot be read, and is no loss beside `d.nt.gz`.
            let in_archive = strip_unsupported_archive_extension(path);
            let shared_stem =
                stem(in_archive.unwrap_or(path)).or(in_archive).filter(|_| dump.is_declared_rdf);
            let name = match shared_stem {
                Some(stem) => {
                    GroupName::Stem(stem.split_once("://").map_or(stem, |(_, rest)| rest))
                }
                None => GroupName::Path(path),
            };
            groups.entry((name, query)).or_default().push(dump);
        }
        groups.values_mut().for_each(|group| group.sort_by_key(|dump| dump.rank()));
        groups.into_values().collect()
    }

    /// Finds or downloads a file. Its parsing may start meanwhile.
    async fn fetch(&self, dump: &Dump) -> Result<Fetched, Failure> {
        if let Some(reason) = &dump.skip_reason {
            return Err(Failure::new(FailureKind::File, reason)
                .at(format!("cannot read {}", dump.address.url)));
        }
        let (arrivals, mut arrived) = watch::channel(None);
        let fetch = FetchOptions {
            caller: Some(self.caller),
            max_bytes: match self.size_limit() {
                None if !self.is_from_catalog && dump.address.named_by != NamedBy::User => None,
                None => Some(self.free_bytes() / DISK_BYTES_PER_DOWNLOADED_BYTE),
                limit => limit,
            },
            dump_arrivals: Some(&arrivals),
            ..FetchOptions::by(dump.address.named_by)
        };
        let is_limited_by_disk = fetch.max_bytes.is_some() && self.size_limit().is_none();
        let limited = |mut content: Content, size: u64| {
            if is_limited_by_disk {
                content.max_bytes =
                    (size * MAX_EXPANSION).max(ALWAYS_ALLOWED_BYTES).min(self.free_bytes());
            }
            content
        };
        let mut download = Box::pin(self.sources.fetch_document(&dump.address.url, fetch));
        let (mut waiting, mut early) = (None::<Arrival>, None);
        let result = loop {
            let permits = self.sources.early_parsing.clone();
            tokio::select! {
                biased;
                result = &mut download => break result,
                _ = arrived.changed() => {
                    early = None;
                    waiting = arrived.borrow_and_update().clone().filter(|arrival| self.is_worth_parsing_early(arrival));
                }
                Ok(permit) = permits.acquire_owned(), if waiting.is_some() => {
                    early = waiting.take().map(|Arrival { content, length }| {
                        let content = limited(content, length);
                        let reader = self.reader(dump, &content, 0);
                        let scratch = self.sources.journal.scratch();
                        EarlyParsing::start(Arrival { content, length }, reader, &scratch, permit)
                    });
                }
            }
        };
        let content = result.map_err(|failure| {
            let failure = failure.at(format!("cannot download {}", dump.address.url));
            self.explain_too_large(failure, "a quarter of the free disk space")
        })?;
        let Some(size) = content.downloaded_bytes() else {
            return Ok(Fetched { content, early: None });
        };
        let is_last_attempt = !arrived.borrow().has_changed();
        let early = early.filter(|early| is_last_attempt && early.length == size);
        Ok(Fetched { content: limited(content, size), early })
    }

    fn is_worth_parsing_early(&self, &Arrival { length, .. }: &Arrival) -> bool {
        length >= MIN_EARLY_BYTES && length <= self.free_bytes() / DISK_BYTES_PER_EARLY_BYTE
    }

    /// The `maxDumpSize` that these files share, if there is one.
    fn size_limit(&self) -> Option<u64> {
        self.sources.settings.max_dump_bytes.filter(|_| self.is_from_catalog)
    }

    /// The free space on the disk that takes the downloads and the working store.
    fn free_bytes(&self) -> u64 {
        self.sources.journal.scratch().free_bytes().unwrap_or(ALWAYS_ALLOWED_BYTES)
    }

    /// If `failure` is about a limit of ours on size, and not a server's refusal, adds where that
    /// limit comes from: `maxDumpSize`, or else `default_limit`.
    fn explain_too_large(&self, mut failure: Failure, default_limit: &str) -> Failure {
        if self.is_from_catalog && failure.kind == FailureKind::TooLarge && failure.status.is_none()
        {
            failure.message += &match self.size_limit() {
                Some(_) => " (`maxDumpSize`)".into(),
                None => format!(" (the limit is {default_limit}, unless `maxDumpSize` is set)"),
            };
        }
        failure
    }

    /// Downloads the best file of each group of alternatives, all at once.
    pub async fn download(&self) -> Downloads {
        join_all(self.alternatives().iter().map(|group| self.fetch(group[0]))).await
    }

    /// The options for reading one file. `used_bytes` is how much of the size limit the dataset's
    /// other files have taken.
    fn reader(&self, dump: &Dump, content: &Content, used_bytes: u64) -> Reader {
        let default_reader = content.reader(Tolerance::Lenient);
        Reader {
            syntax: default_reader.syntax.or(dump.syntax),
            may_not_be_rdf: !dump.is_declared_rdf,
            max_bytes: default_reader
                .max_bytes
                .saturating_sub(self.size_limit().map_or(0, |_| used_bytes)),
            ..default_reader
        }
    }

    /// Parses one file. `used_bytes` is as for [`Self::reader`].
    async fn parse(
        &self,
        dump: &Dump,
        fetched: Result<Fetched, Failure>,
        used_bytes: u64,
    ) -> Result<StagedDocument, DumpError> {
        let is_optional = dump.skip_reason.is_some() && !dump.is_declared_rdf;
        let Fetched { content, early } =
            fetched.map_err(if is_optional { DumpError::NotRdf } else { DumpError::Failed })?;
        let reader = self.reader(dump, &content, used_bytes);
        let mut document = if let Some(early) = early
            && let Some(document) = early.finish(&reader).await
        {
            document
        } else {
            let staged = StagedQuads::new(content.iri(), &self.sources.journal.scratch());
            content.stage(reader, staged).await
        };
        let empty = || ReadError::NotRdf("it has no triples".into());
        let error = document.error.take().or(document.tally.check_mostly_valid().err());
        match error.or((self.is_from_catalog && document.quads.count() == 0).then(empty)) {
            None => Ok(document),
            Some(ReadError::TooLarge(_)) => Err(DumpError::Failed(self.explain_too_large(
                content.failure(&ReadError::TooLarge(content.max_bytes)),
                &format!("{MAX_EXPANSION} times its download, or the free disk space"),
            ))),
            Some(error @ (ReadError::NotRdf(_) | ReadError::WebPage))
                if !dump.is_declared_rdf && document.tally.faults.is_empty() =>
            {
                Err(DumpError::NotRdf(content.failure(&error)))
            }
            Some(error) => Err(DumpError::Failed(content.failure(&error))),
        }
    }

    /// The URL and the quads of the first file in `group` that has no fault, or else of the one
    /// with the most quads. `first` is the download of the group's first file. `None` if no file
    /// can be read.
    async fn read_best_alternative<'d>(
        &self,
        group: &[&'d Dump],
        first: Result<Fetched, Failure>,
        used_bytes: u64,
        report: &mut DumpReport,
    ) -> Option<(&'d str, StagedDocument)> {
        let mut first = Some(first);
        let mut best = None::<(&str, StagedDocument)>;
        let mut failures = Vec::new();
        for dump in group {
            let url = &*dump.address.url;
            if let Some((taken, _)) =
                best.as_ref().filter(|(_, document)| document.tally.faults.is_empty())
            {
                report.skipped.push(format!("{url} was not read, since its name is that of {taken} in another syntax or compression"));
                continue;
            }
            let fetched = match first.take() {
                Some(fetched) => fetched,
                None => self.fetch(dump).await,
            };
            match self.parse(dump, fetched, used_bytes).await {
                Ok(document) => {
                    let quality = |document: &StagedDocument| {
                        (document.tally.faults.is_empty(), document.quads.count())
                    };
                    let worse = match best
                        .as_ref()
                        .is_none_or(|(_, best)| quality(&document) > quality(best))
                    {
                        true => best.replace((url, document)).map(|(url, _)| url),
                        false => Some(url),
                    };
                    report.skipped.extend(worse.map(|url| {
                        format!("{url} has faults, and the same data in another syntax was taken")
                    }));
                }
                Err(DumpError::NotRdf(failure)) => report.skipped.push(failure.message),
                Err(DumpError::Failed(failure)) => failures.push(failure),
            }
        }
        match &best {
            Some((taken, _)) => report.skipped.extend(
                failures.iter().map(|failure| format!("{failure}; {taken} was taken in its place")),
            ),
            None => report.problems.extend(failures),
        }
        best
    }

    /// Parses `downloads`, and merges their quads. Fails only if no file can be read.
    pub async fn read(&self, downloads: Downloads) -> (Result<NumberedQuads, Failure>, DumpReport) {
        let mut report = DumpReport::default();
        let mut files = Vec::new();
        let mut used_bytes = 0;
        for (group, first) in self.alternatives().iter().zip(downloads) {
            let Some((url, document)) =
                self.read_best_alternative(group, first, used_bytes, &mut report).await
            else {
                continue;
            };
            used_bytes += document.tally.bytes;
            report.skipped.extend(
                document.tally.describe_non_rdf_files().map(|files| format!("{url}: {files}")),
            );
            report.problems.extend(
                document
                    .tally
                    .describe_faults()
                    .map(|damage| Failure::new(FailureKind::File, damage).at(url)),
            );
            files.push((url.to_owned(), document));
        }
        if files.is_empty() {
            report.has_no_rdf = report.problems.is_empty();
            let mut problems = std::mem::take(&mut report.problems).into_iter();
            let mut failure = problems
                .next()
                .unwrap_or_else(|| Failure::new(FailureKind::File, report.skipped.join("; ")));
            if problems.len() > 0 {
                failure.message += &format!(
                    "; {} failed too",
                    count_with_noun(problems.len() as u64, "other file")
                );
            }
            return (Err(failure), report);
        }
        let is_from_catalog = self.is_from_catalog;
        let scratch = self.sources.journal.scratch();
        run_on_cpu_pool(move || {
            let (urls, staged): (Vec<_>, Vec<_>) =
                files.into_iter().map(|(url, document)| (url, document.quads)).unzip();
            let documents = staged.iter().map(|quads| quads.document_starts.clone()).collect_vec();
            let quads = NumberedQuads::new(staged, &scratch).and_then(|mut quads| {
                if is_from_catalog {
                    report.skipped.extend(duplicates::remove(&mut quads, &urls, &documents)?);
                }
                let is_taken = |&(_, file): &(_, &Array<_>)| !is_from_catalog || !file.is_empty();
                report.loaded = urls
                    .into_iter()
                    .zip(&quads.files)
                    .filter(is_taken)
                    .map(|(url, _)| url)
                    .collect();
                Ok(quads)
            });
            (quads.map_err(|error| Failure::new(FailureKind::File, error.to_string())), report)
        })
        .await
    }
}
