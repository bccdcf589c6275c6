//! `quadrat report`.

use super::arguments::{Limits, Places, ReportFlags};
use super::exit::Exit;
use super::settings::Setup;
use super::terminal;
use crate::catalog::status::Status;
use crate::profile::{IndexProfile, OutputFile};
use crate::source::Sources;
use crate::web::{Report, SiteError, write_site};
use std::path::Path;
use std::sync::Arc;

pub(super) const DEFAULT_TITLE: &str = "Knowledge graphs";

pub(super) fn sources() -> Result<Arc<Sources>, Exit> {
    let setup = Setup {
        copies: false,
        config: Default::default(),
        locator: Places::default().locator(Vec::new())?,
        warnings: Vec::new(),
    };
    setup.connect(setup.http(&Limits::default()))
}

pub(super) async fn run(flags: ReportFlags) -> Result<(), Exit> {
    let (sources, mut indexes, mut statuses) = (sources()?, Vec::new(), Vec::new());
    terminal::count_to(flags.files.len(), "files read");
    for file in &flags.files {
        match OutputFile::read(file, &sources).await? {
            OutputFile::Index(index) => indexes.push(index),
            OutputFile::Status(status) => statuses.push(status),
        }
        terminal::count(file);
    }
    if statuses.len() > 1 {
        return Err(Exit::Usage(
            "a report takes one status file, which holds all its history".into(),
        ));
    }
    let mut all = IndexProfile::default();
    for index in &indexes {
        let digest = index.profile()?;
        if let Some(url) = digest.profiles.keys().find(|url| all.profiles.contains_key(*url)) {
            return Err(Exit::Usage(format!(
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
    digest: &IndexProfile<'_>,
    status: &Status,
    folder: &Path,
) -> Result<(), Exit> {
    let overview =
        tokio::task::block_in_place(|| write_site(&Report::new(title, digest, status), folder));
    let overview = overview.map_err(|error| match error {
        SiteError::Foreign(_) => Exit::Usage(error.to_string()),
        SiteError::Write(..) => Exit::Failed(error.to_string()),
    })?;
    terminal::to_stdout(&format!("Report:  {}", overview.display()));
    Ok(())
}
