//! Writes a report's files to a folder, in which it touches no file but its own.

use super::overview::Overview;
use super::terms::Search;
use super::{Report, endpoint};
use crate::system::{PendingFile, lock};
use askama::Template;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// What each of our pages has near its start.
const MARK: &str = r#"<meta name="generator" content="quadrat">"#;
pub const ASSETS: [(&str, &str); 4] = [
    ("quadrat/report.css", include_str!("assets/report.css")),
    ("quadrat/overview.js", include_str!("assets/overview.js")),
    ("quadrat/search.js", include_str!("assets/search.js")),
    ("quadrat/icon.svg", include_str!("assets/icon.svg")),
];

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error("{0} is not a page of a report, and was left as it is; write to another folder")]
    Foreign(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

fn is_ours(page: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(page).and_then(|file| file.take(512).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(MARK)
}

impl Report<'_> {
    /// The paths and texts of all but the assets. The overview comes last.
    pub fn files(&self) -> impl Iterator<Item = (String, askama::Result<String>)> {
        let pages = self
            .subjects
            .iter()
            .map(|own| (format!("endpoints/{}", own.page), endpoint::render(self, own)));
        let (search, overview) = (Search { report: self }, Overview { report: self });
        let rest = [
            ("quadrat/terms.js", Ok(search.data())),
            ("terms.html", search.render()),
            ("index.html", overview.render()),
        ];
        pages.chain(rest.map(|(name, text)| (name.into(), text)))
    }
}

/// Gives the path of the overview. No file is replaced until all are written.
pub fn write_site(report: &Report<'_>, folder: &Path) -> Result<PathBuf, SiteError> {
    let [overview, search, pages] =
        ["index.html", "terms.html", "endpoints"].map(|own| folder.join(own));
    if let Some(page) = [&overview, &search].into_iter().find(|own| own.exists() && !is_ours(own)) {
        return Err(SiteError::Foreign(page.clone()));
    }
    let busy = || io::Error::other("another run is writing it");
    let _lock = (lock(&folder.join("quadrat/.lock")).and_then(|lock| lock.ok_or_else(busy)))
        .map_err(|error| SiteError::Write(folder.into(), error))?;
    let mut drafts = Vec::new();
    let mut add = |path: PathBuf, text: askama::Result<String>| {
        let draft =
            text.map_err(io::Error::other).and_then(|text| PendingFile::unsynced(&path, &text));
        drafts.push((draft.map_err(|error| SiteError::Write(path.clone(), error))?, path));
        Ok(())
    };
    for (name, text) in
        ASSETS.map(|(name, text)| (name.into(), Ok(text.into()))).into_iter().chain(report.files())
    {
        add(folder.join::<String>(name), text)?;
    }

    let mut written = HashSet::new();
    for (draft, path) in drafts {
        draft.publish().map_err(|error| SiteError::Write(path.clone(), error))?;
        written.insert(path);
    }
    for page in fs::read_dir(&pages).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !written.contains(&page) && is_ours(&page) {
            fs::remove_file(&page).map_err(|error| SiteError::Write(page, error))?;
        }
    }
    Ok(overview)
}
