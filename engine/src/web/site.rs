//! Writes the files of a report to a folder, for `quadrat report` and `quadrat run --report`. It
//! replaces or removes only the pages that quadrat wrote.

use super::endpoint;
use super::overview::OverviewPage;
use super::report::Report;
use super::search::SearchPage;
use crate::system::{PendingFile, try_lock_file};
use askama::Template;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Each page of a report has this tag near its start.
const GENERATOR_TAG: &str = r#"<meta name="generator" content="quadrat">"#;
/// The path and the content of each file that is the same in all reports.
pub const ASSETS: [(&str, &str); 4] = [
    ("quadrat/report.css", include_str!("assets/report.css")),
    ("quadrat/overview.js", include_str!("assets/overview.js")),
    ("quadrat/search.js", include_str!("assets/search.js")),
    ("quadrat/icon.svg", include_str!("assets/icon.svg")),
];

/// The reason why a report was not written.
#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    /// Writing would replace this file, which quadrat did not write.
    #[error("{0} is not a page of a report, and was left as it is; write to another folder")]
    NotAReportPage(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

fn is_report_page(page: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(page).and_then(|file| file.take(512).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(GENERATOR_TAG)
}

impl Report<'_> {
    /// The path and the rendered text of each file apart from the [`ASSETS`]. The overview comes
    /// last.
    pub fn files(&self) -> impl Iterator<Item = (String, askama::Result<String>)> {
        let pages = self
            .entries
            .iter()
            .map(|entry| (format!("endpoints/{}", entry.page), endpoint::render(self, entry)));
        let search = SearchPage { site: &self.site, report: self };
        let overview = OverviewPage { site: &self.site, report: self };
        let rest = [
            ("quadrat/terms.js", Ok(search.data_script())),
            ("terms.html", search.render()),
            ("index.html", overview.render()),
        ];
        pages.chain(rest.map(|(name, text)| (name.into(), text)))
    }
}

/// Writes `report` to `folder`, and removes the pages of endpoints that it no longer has. No file
/// is replaced until all are written. Returns the path of the overview.
pub fn write_site(report: &Report<'_>, folder: &Path) -> Result<PathBuf, SiteError> {
    let [overview, search, pages] =
        ["index.html", "terms.html", "endpoints"].map(|name| folder.join(name));
    if let Some(page) =
        [&overview, &search].into_iter().find(|page| page.exists() && !is_report_page(page))
    {
        return Err(SiteError::NotAReportPage(page.clone()));
    }
    let busy = || io::Error::other("another run is writing it");
    let _lock = (try_lock_file(&folder.join("quadrat/.lock"))
        .and_then(|lock| lock.ok_or_else(busy)))
    .map_err(|error| SiteError::Write(folder.into(), error))?;
    let mut pending_files = Vec::new();
    let mut add = |path: PathBuf, text: askama::Result<String>| {
        let pending = text
            .map_err(io::Error::other)
            .and_then(|text| PendingFile::write_unsynced(&path, &text));
        pending_files.push((pending.map_err(|error| SiteError::Write(path.clone(), error))?, path));
        Ok(())
    };
    for (name, text) in
        ASSETS.map(|(name, text)| (name.into(), Ok(text.into()))).into_iter().chain(report.files())
    {
        add(folder.join::<String>(name), text)?;
    }

    let mut written = HashSet::new();
    for (pending, path) in pending_files {
        pending.commit().map_err(|error| SiteError::Write(path.clone(), error))?;
        written.insert(path);
    }
    for page in fs::read_dir(&pages).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !written.contains(&page) && is_report_page(&page) {
            fs::remove_file(&page).map_err(|error| SiteError::Write(page, error))?;
        }
    }
    Ok(overview)
}
