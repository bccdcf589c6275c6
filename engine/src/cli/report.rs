//! `quadrat report`, and the reading of indexes that it shares with `quadrat diff`.

use super::arguments::{Limits, Places, ReportFlags};
use super::settings::{Setup, flag_iri};
use super::{Exit, terminal};
use crate::catalog::status::Status;
use crate::index::Summary;
use crate::profile::Digest;
use crate::rdf::prefixes::expand;
use crate::rdf::read::Tolerance;
use crate::source::Sources;
use crate::store::Store;
use crate::system::compute;
use crate::web::{Report, SiteError, write_site};
use std::path::Path;
use std::sync::Arc;

pub(super) const DEFAULT_TITLE: &str = "Knowledge graphs";

/// An index, and the summary that lay beside it.
pub(super) struct IndexFile {
    name: String,
    store: Store,
    summary: Option<Summary>,
}

pub(super) enum Input {
    Index(Box<IndexFile>),
    Status(Status),
}

impl IndexFile {
    pub fn digest(&self) -> Result<Digest<'_>, Exit> {
        let digest = Digest::new(&self.store, self.summary.as_ref());
        match digest.profiles.is_empty() {
            true => Err(Exit::Wrong(format!(
                "{} tells of no endpoint; expected what `quadrat run` or `quadrat catalog status` wrote",
                self.name
            ))),
            false => Ok(digest),
        }
    }
}

pub(super) fn sources() -> Result<Arc<Sources>, Exit> {
    let setup = Setup {
        copies: false,
        config: Default::default(),
        locator: Places::default().locator(Vec::new())?,
        warnings: Vec::new(),
    };
    setup.connect(setup.http(&Limits::default()))
}

async fn summary_beside(iri: &str, sources: &Sources) -> Result<Option<Summary>, Exit> {
    let beside = Summary::path_beside(Path::new(iri));
    let content = sources.input(&beside.to_string_lossy()).await;
    match content.and_then(|content| Ok((content.text()?, content.name()))) {
        Ok((text, name)) => {
            Summary::parse(&text).map(Some).map_err(|why| Exit::Wrong(format!("{name} {why}")))
        }
        Err(failure) if failure.is_absence() => Ok(None),
        Err(failure) => Err(Exit::reading(failure)),
    }
}

pub(super) async fn read(file: &str, sources: &Sources) -> Result<Input, Exit> {
    let content = sources.input(&flag_iri(file)).await.map_err(Exit::reading)?;
    // What is missing from a file that was read in part would pass for missing from the data.
    let (document, name) =
        (content.read(content.reader(Tolerance::Statements)).await, content.name());
    if let Some(error) = document.error.as_ref().filter(|error| !error.is_of_syntax()) {
        return Err(Exit::reading(content.failure(error)));
    }
    let quads = document.whole().map_err(|fault| {
        Exit::Wrong(format!("{name} is not an index or a status file: {fault}"))
    })?;
    let server_status = expand("schema:serverStatus").into();
    if !quads.has_named_graph()
        && quads.triples().any(|[_, property, _]| *property == server_status)
    {
        let status = Status::of_store(&quads.into());
        return Ok(Input::Status(status.map_err(|why| Exit::Wrong(format!("{name} {why}")))?));
    }
    let summary = summary_beside(content.iri(), sources).await?;
    let store = compute(|| quads.into()).await;
    Ok(Input::Index(IndexFile { name, store, summary }.into()))
}

pub(super) async fn run(flags: ReportFlags) -> Result<(), Exit> {
    let (sources, mut indexes, mut statuses) = (sources()?, Vec::new(), Vec::new());
    terminal::count_to(flags.files.len(), "files read");
    for file in &flags.files {
        match read(file, &sources).await? {
            Input::Index(index) => indexes.push(index),
            Input::Status(status) => statuses.push(status),
        }
        terminal::count(file);
    }
    if statuses.len() > 1 {
        return Err(Exit::Wrong(
            "a report takes one status file, which holds all its history".into(),
        ));
    }
    let mut all = Digest::default();
    for index in &indexes {
        let digest = index.digest()?;
        if let Some(url) = digest.profiles.keys().find(|url| all.profiles.contains_key(*url)) {
            return Err(Exit::Wrong(format!(
                "{url} is in two of the indexes; give one, made by a run with all its --rules"
            )));
        }
        all.started = all.started.max(digest.started);
        all.profiles.extend(digest.profiles);
        all.skipped.extend(digest.skipped);
        all.problems.extend(digest.problems);
    }
    write(&flags.title, &all, &statuses.pop().unwrap_or_default(), &flags.output)
}

/// Writes the report, and says where it is.
pub(super) fn write(
    title: &str,
    digest: &Digest<'_>,
    status: &Status,
    folder: &Path,
) -> Result<(), Exit> {
    let overview =
        tokio::task::block_in_place(|| write_site(&Report::new(title, digest, status), folder));
    let overview = overview.map_err(|error| match error {
        SiteError::Foreign(_) => Exit::Wrong(error.to_string()),
        SiteError::Write(..) => Exit::Failed(error.to_string()),
    })?;
    terminal::to_stdout(&format!("Report:  {}", overview.display()));
    Ok(())
}
