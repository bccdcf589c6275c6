//! The files of a dataset: which of them are read, and what they hold together.

mod repeats;

use super::content::Content;
use super::documents::Fetch;
use super::failure::{Failure, FailureKind};
use super::{Address, Sources};
use crate::http::Caller;
use crate::rdf::read::{
    Document, ReadError, Reader, Tolerance, counted, in_unread_archive, stem, syntax_of_name,
};
use crate::store::Store;
use crate::system::compute;
use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::io::RdfFormat;

/// A file that a catalog gives for a dataset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub address: Address,
    /// What the catalog says that it is in.
    pub syntax: Option<RdfFormat>,
    /// It is said to be RDF. Any other is left out with no fault if it turns out not to be.
    pub is_rdf: bool,
    /// Why it is not even fetched, if it is not.
    pub unread: Option<String>,
}

/// What came of reading a dataset's files.
#[derive(Clone, Debug, Default)]
pub struct DumpReport {
    /// The addresses of the files whose quads were taken.
    pub taken: Vec<String>,
    /// What was left out at no loss, and why.
    pub left_out: Vec<String>,
    /// What was lost.
    pub problems: Vec<Failure>,
    /// None of the files is RDF, and none was said to be.
    pub has_no_rdf: bool,
}

/// Reads the files of one dataset.
pub(super) struct DumpReader<'a> {
    pub sources: &'a Sources,
    pub caller: &'a Caller,
    pub dumps: &'a [Dump],
    /// They come from a catalog: they share `maxDumpSize`, and may repeat one another.
    pub is_listed: bool,
}

/// The first file of each group of alternatives.
pub(super) type Downloads = Vec<Result<Content, Failure>>;

/// Why a file gave no quads.
enum Refusal {
    NotRdf(Failure),
    Failed(Failure),
}

impl Dump {
    /// Lower is better: a syntax that names graphs, then one that is quick to read and in which a
    /// fault spoils little, then the smaller download.
    fn rank(&self) -> (bool, usize, bool) {
        use RdfFormat::{NQuads, NTriples, TriG, Turtle};
        let path = self.address.url.split(['?', '#']).next().unwrap_or_default();
        let syntax = syntax_of_name(path).or(self.syntax);
        let place =
            [NQuads, TriG, NTriples, Turtle].iter().position(|&known| Some(known) == syntax);
        let is_plain = path.rsplit('.').next().and_then(RdfFormat::from_extension).is_some();
        (self.unread.is_some(), place.unwrap_or(if self.is_rdf { 4 } else { 5 }), is_plain)
    }
}

impl DumpReader<'_> {
    /// Files whose addresses differ only in syntax and compression, the best first.
    fn alternatives(&self) -> Vec<Vec<&Dump>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for dump in self.dumps {
            let url = &dump.address.url;
            let (path, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
            let content = in_unread_archive(path);
            let name =
                stem(content.unwrap_or(path)).or(content).filter(|_| dump.is_rdf).ok_or(path);
            let name = name.map(|name| name.split_once("://").map_or(name, |(_, rest)| rest));
            groups.entry((name, query)).or_default().push(dump);
        }
        groups.values_mut().for_each(|group| group.sort_by_key(|dump| dump.rank()));
        groups.into_values().collect()
    }

    async fn fetch(&self, dump: &Dump) -> Result<Content, Failure> {
        if let Some(why) = &dump.unread {
            return Err(Failure::new(FailureKind::File, why)
                .at(format!("cannot read {}", dump.address.url)));
        }
        let fetch = Fetch {
            caller: Some(self.caller),
            max_bytes: self.is_listed.then_some(self.sources.settings.max_dump_bytes),
            is_dump: true,
            ..Fetch::by(dump.address.named_by)
        };
        let content = self.sources.content(&dump.address.url, fetch).await;
        content.map_err(|failure| {
            self.with_limit(failure.at(format!("cannot download {}", dump.address.url)))
        })
    }

    /// Names the setting that `failure` ran into, if it did.
    fn with_limit(&self, mut failure: Failure) -> Failure {
        if self.is_listed && failure.kind == FailureKind::TooLarge && failure.status.is_none() {
            failure.message += " (`maxDumpSize`)";
        }
        failure
    }

    pub async fn download(&self) -> Downloads {
        join_all(self.alternatives().iter().map(|group| self.fetch(group[0]))).await
    }

    /// `used` is how much of the limit the dataset's other files have taken.
    async fn parse(
        &self,
        dump: &Dump,
        content: Result<Content, Failure>,
        used: u64,
    ) -> Result<Document, Refusal> {
        let is_optional = dump.unread.is_some() && !dump.is_rdf;
        let content =
            content.map_err(if is_optional { Refusal::NotRdf } else { Refusal::Failed })?;
        let usual = content.reader(Tolerance::Lenient);
        let reader = Reader {
            syntax: usual.syntax.or(dump.syntax),
            is_doubtful: !dump.is_rdf,
            max_bytes: usual.max_bytes.saturating_sub(used),
            ..usual
        };
        let mut document = content.read(reader).await;
        let empty = || ReadError::NotRdf("it has no triples".into());
        let error = document.error.take().or(document.tally.check().err());
        match error.or((self.is_listed && document.quads.is_empty()).then(empty)) {
            None => Ok(document),
            Some(ReadError::TooLarge(_)) => Err(Refusal::Failed(
                self.with_limit(content.failure(&ReadError::TooLarge(content.max_bytes))),
            )),
            Some(error @ (ReadError::NotRdf(_) | ReadError::WebPage))
                if !dump.is_rdf && document.tally.faults.is_empty() =>
            {
                Err(Refusal::NotRdf(content.failure(&error)))
            }
            Some(error) => Err(Refusal::Failed(content.failure(&error))),
        }
    }

    /// The first file of `group` that is whole, or else the one that gives the most.
    async fn best_of<'d>(
        &self,
        group: &[&'d Dump],
        first: Result<Content, Failure>,
        used: u64,
        report: &mut DumpReport,
    ) -> Option<(&'d str, Document)> {
        let (mut first, mut best, mut failures) =
            (Some(first), None::<(&str, Document)>, Vec::new());
        for dump in group {
            let url = &*dump.address.url;
            if let Some((taken, _)) =
                best.as_ref().filter(|(_, document)| document.tally.faults.is_empty())
            {
                report.left_out.push(format!("{url} was not read, since its name is that of {taken} in another syntax or compression"));
                continue;
            }
            let content = match first.take() {
                Some(content) => content,
                None => self.fetch(dump).await,
            };
            match self.parse(dump, content, used).await {
                Ok(document) => {
                    let rank = |document: &Document| {
                        (document.tally.faults.is_empty(), document.quads.len())
                    };
                    let worse =
                        match best.as_ref().is_none_or(|(_, best)| rank(&document) > rank(best)) {
                            true => best.replace((url, document)).map(|(url, _)| url),
                            false => Some(url),
                        };
                    report.left_out.extend(worse.map(|url| {
                        format!("{url} has faults, and the same data in another syntax was taken")
                    }));
                }
                Err(Refusal::NotRdf(failure)) => report.left_out.push(failure.message),
                Err(Refusal::Failed(failure)) => failures.push(failure),
            }
        }
        match &best {
            Some((taken, _)) => report.left_out.extend(
                failures.iter().map(|failure| format!("{failure}; {taken} was taken in its place")),
            ),
            None => report.problems.extend(failures),
        }
        best
    }

    /// The quads of all the files, unless none of them can be read.
    pub async fn read(&self, downloads: Downloads) -> (Result<Store, Failure>, DumpReport) {
        let (mut report, mut files, mut used) = (DumpReport::default(), Vec::new(), 0);
        for (group, first) in self.alternatives().iter().zip(downloads) {
            let Some((url, document)) = self.best_of(group, first, used, &mut report).await else {
                continue;
            };
            used += document.tally.bytes;
            report
                .left_out
                .extend(document.tally.passed_over().map(|files| format!("{url}: {files}")));
            report.problems.extend(
                document
                    .tally
                    .damage()
                    .map(|damage| Failure::new(FailureKind::File, damage).at(url)),
            );
            files.push((url.to_owned(), document));
        }
        if files.is_empty() {
            report.has_no_rdf = report.problems.is_empty();
            let mut problems = std::mem::take(&mut report.problems).into_iter();
            let mut failure = problems
                .next()
                .unwrap_or_else(|| Failure::new(FailureKind::File, report.left_out.join("; ")));
            if problems.len() > 0 {
                failure.message +=
                    &format!("; {} failed too", counted(problems.len() as u64, "other file"));
            }
            return (Err(failure), report);
        }
        let is_listed = self.is_listed;
        compute(move || {
            if is_listed {
                report.left_out.extend(repeats::remove(&mut files));
            }
            let (urls, documents): (_, Vec<_>) = files.into_iter().unzip();
            let mut largest_first = documents
                .into_iter()
                .map(|document| document.quads)
                .sorted_by_key(|quads| quads.len())
                .rev();
            let mut store = Store::from(largest_first.next().unwrap_or_default());
            largest_first.for_each(|quads| store.insert(quads));
            (Ok(store), DumpReport { taken: urls, ..report })
        })
        .await
    }
}
