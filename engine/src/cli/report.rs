//! `quadrat report`: writes a static website from indexes, which `quadrat run` writes, and from a
//! status file, which is the availability history that `quadrat catalog status` writes.

use super::exit::CommandError;
use super::flags::LimitFlags;
use super::settings::CommandSettings;
use super::terminal;
use crate::catalog::status::Status;
use crate::profile::{IndexProfile, OutputFile};
use crate::web::{Report, SiteError, write_site};
use clap::Args;
use std::path::{Path, PathBuf};

pub(super) const DEFAULT_TITLE: &str = "Knowledge graphs";

#[derive(Args)]
pub(super) struct ReportFlags {
    /// An index from `run` or a status file from `catalog status`, by path or URL
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
    /// The folder to write the website to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The title at the top of each page
    #[arg(long, default_value = DEFAULT_TITLE)]
    title: String,
}

pub(super) async fn run(flags: ReportFlags) -> Result<(), CommandError> {
    let sources = CommandSettings::without_config()?.open_sources(&LimitFlags::default())?;
    let mut indexes = Vec::new();
    let mut statuses = Vec::new();
    terminal::start_progress_bar(flags.files.len(), "files read");
    for file in &flags.files {
        match OutputFile::read(file, &sources).await? {
            OutputFile::Index(index) => indexes.push(index),
            OutputFile::Status(status) => statuses.push(status),
        }
        terminal::advance_progress_bar(file);
    }
    if statuses.len() > 1 {
        return Err(CommandError::Usage(
            "a report takes one status file, which holds all its history".into(),
        ));
    }
    let mut combined = IndexProfile::default();
    for index in &indexes {
        let profile = index.profile()?;
        if let Some(url) = profile.profiles.keys().find(|url| combined.profiles.contains_key(*url))
        {
            return Err(CommandError::Usage(format!(
                "{url} is in two of the indexes; give one, made by a run with all its --rules"
            )));
        }
        combined.started = combined.started.max(profile.started);
        combined.profiles.extend(profile.profiles);
        combined.skipped.extend(profile.skipped);
        combined.problems.extend(profile.problems);
    }
    write_report(&flags.title, &combined, &statuses.pop().unwrap_or_default(), &flags.output)
}

/// Writes the website to `folder`, and prints the path of its front page.
pub(super) fn write_report(
    title: &str,
    profile: &IndexProfile<'_>,
    status: &Status,
    folder: &Path,
) -> Result<(), CommandError> {
    let front_page =
        tokio::task::block_in_place(|| write_site(&Report::new(title, profile, status), folder));
    let front_page = front_page.map_err(|error| match error {
        SiteError::NotAReportPage(_) => CommandError::Usage(error.to_string()),
        SiteError::Write(..) => CommandError::Failed(error.to_string()),
    })?;
    terminal::print_result(&format!("Report:  {}", front_page.display()));
    Ok(())
}
