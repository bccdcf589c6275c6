//! Fetches the files of a feed of changesets for `quadrat follow`, from the web or from a folder,
//! and lists the feed's folders.

use super::id::{ChangesetId, FirstPublished};
use crate::follow::error::FollowError;
use crate::http::{Caller, Request, Response};
use crate::rdf::read::read_text;
use crate::source::{DocumentLocation, Failure, Sources};
use itertools::Itertools;
use regex::Regex;
use std::io::ErrorKind;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

/// The default name of the file that names a feed's newest changeset.
pub const LAST_PUBLISHED: &str = "lastPublishedFile.txt";
/// The file that names the oldest changeset of a feed that quadrat wrote.
pub const FIRST_PUBLISHED: &str = "firstPublishedFile.txt";
/// The limit for one downloaded file of a changeset, while it is compressed.
const MAX_FILE_BYTES: usize = 1 << 30;
/// The limit for a folder listing, and for a file that names a changeset.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// A link in an HTML folder listing to a numbered folder or to a changeset's file. Captures the
/// number.
static NUMBERED_LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)href=["']?(?:[^"'>?]*/)?([0-9]+)(?:/?["'>]|\.[a-z]+\.nt\.gz)"#)
        .expect("a valid expression")
});

/// The location of a feed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FeedAddress {
    /// The address as it is shown to the user, without credentials.
    pub name: String,
    /// The feed's URL or folder.
    pub root: DocumentLocation,
    /// The path, below `root`, of the file that names the newest changeset.
    pub last_published: String,
}

impl FeedAddress {
    /// The address in a form that does not depend on the current directory.
    pub fn key(&self) -> String {
        match &self.root {
            DocumentLocation::File(folder) => folder.display().to_string(),
            _ => self.name.clone(),
        }
    }
}

/// A client for one feed.
#[derive(Clone)]
pub struct Feed {
    pub address: FeedAddress,
    sources: Arc<Sources>,
    caller: Arc<Caller>,
}

impl Feed {
    pub fn new(address: FeedAddress, sources: Arc<Sources>) -> Self {
        Self { address, sources, caller: Arc::default() }
    }

    /// An error about the feed's file at `path`.
    pub(super) fn error_at(&self, path: &str, reason: impl std::fmt::Display) -> FollowError {
        FollowError::Feed(format!("{}/{path}: {reason}", self.address.name.trim_end_matches('/')))
    }

    /// The content of the file at `path`. `None` only if the feed says that there is no such file.
    pub(super) async fn fetch(&self, path: &str) -> Result<Option<Vec<u8>>, FollowError> {
        let root = match &self.address.root {
            DocumentLocation::Web(root) => root,
            DocumentLocation::Embedded(_) => return Ok(None),
            DocumentLocation::File(root) => {
                return match tokio::fs::read(root.join(path)).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                    read => read.map(Some).map_err(|error| self.error_at(path, error)),
                };
            }
        };
        let mut url = root.clone();
        url.set_path(&format!("{}/{path}", root.path().trim_end_matches('/')));
        self.sources.client.trust(&url);
        self.sources.client.share_login(root, &url);
        let request = Request {
            max_bytes: Some(MAX_FILE_BYTES),
            // A cache must not answer for a file that has appeared since, or that changes.
            headers: vec![("cache-control", "no-cache".into())],
            ..Request::get(url, "*/*")
        };
        let read_response = |response: &Response| match response.status {
            404 => Ok::<_, Failure>(None),
            _ => Ok(Some(response.complete_body()?.to_vec())),
        };
        let result = self.sources.client.send(&request, &self.caller, read_response).await;
        result.map_err(|failure| self.error_at(path, failure))
    }

    /// Fetches and parses a text file. `None` if there is no such file.
    async fn fetch_and_parse<T: FromStr<Err = String>>(
        &self,
        path: &str,
    ) -> Result<Option<T>, FollowError> {
        let Some(bytes) = self.fetch(path).await? else { return Ok(None) };
        let text =
            read_text(&bytes[..], MAX_TEXT_BYTES).map_err(|error| self.error_at(path, error))?;
        text.parse().map(Some).map_err(|reason| self.error_at(path, reason))
    }

    /// The feed's first changeset and its token. `None` unless quadrat wrote the feed.
    pub async fn first_published(&self) -> Result<Option<FirstPublished>, FollowError> {
        self.fetch_and_parse(FIRST_PUBLISHED).await
    }

    /// The id of the changeset that the feed announces as its newest.
    pub async fn newest(&self) -> Result<ChangesetId, FollowError> {
        let path = &self.address.last_published;
        (self.fetch_and_parse(path).await?)
            .ok_or_else(|| self.error_at(path, "there is no such file"))
    }

    /// The sorted numbers with which the names in `folder` start. `folder` is a prefix of
    /// `[year, month, day, hour]`. `None` if the folder cannot be listed, or shows no number.
    pub(super) async fn list_folder(&self, folder: &[u32]) -> Option<Vec<u32>> {
        let path: String = folder.iter().map(|part| format!("{part:02}/")).collect();
        let numbers = match &self.address.root {
            DocumentLocation::File(root) => {
                let names = root.join(path).read_dir().ok()?.map_ok(|entry| entry.file_name());
                let names: Vec<_> = names.try_collect().ok()?;
                names
                    .iter()
                    .filter_map(|name| name.to_str()?.split('.').next()?.parse().ok())
                    .collect_vec()
            }
            _ => {
                let page = read_text(&self.fetch(&path).await.ok()??[..], MAX_TEXT_BYTES).ok()?;
                NUMBERED_LINK.captures_iter(&page).filter_map(|link| link[1].parse().ok()).collect()
            }
        };
        (!numbers.is_empty()).then(|| numbers.into_iter().sorted().dedup().collect())
    }
}
