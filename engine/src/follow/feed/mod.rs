//! A feed of changesets in DBpedia Live's layout, on the web or in a folder.

mod changeset;
mod gap;
mod id;
mod walk;

pub use changeset::{Changeset, Sieve};
pub use gap::{Gap, Seen};
pub use id::{Beginning, ChangesetId};

use super::error::FollowError;
use crate::http::{Caller, Request, Response};
use crate::rdf::read::read_text;
use crate::source::{Failure, Place, Sources};
use itertools::Itertools;
use regex::Regex;
use std::io::ErrorKind;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub(super) const LAST_PUBLISHED: &str = "lastPublishedFile.txt";
/// Names the oldest changeset of a feed that quadrat wrote.
pub(super) const FIRST_PUBLISHED: &str = "firstPublishedFile.txt";
/// For one file of a changeset, packed.
const MAX_BYTES: usize = 1 << 30;
const MAX_TEXT: u64 = 64 << 20;

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)href=["']?(?:[^"'>?]*/)?([0-9]+)(?:/?["'>]|\.[a-z]+\.nt\.gz)"#)
        .expect("a valid expression")
});

/// Where a feed is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// As the user knows it, with no login.
    pub name: String,
    pub root: Place,
    pub last_published: String,
}

impl Address {
    /// The same from any directory.
    pub fn key(&self) -> String {
        match &self.root {
            Place::File(folder) => folder.display().to_string(),
            _ => self.name.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Feed {
    pub address: Address,
    sources: Arc<Sources>,
    caller: Arc<Caller>,
}

impl Feed {
    pub fn new(address: Address, sources: Arc<Sources>) -> Self {
        Self { address, sources, caller: Arc::default() }
    }

    fn failed(&self, path: &str, why: impl std::fmt::Display) -> FollowError {
        FollowError::Feed(format!("{}/{path}: {why}", self.address.name.trim_end_matches('/')))
    }

    /// The file at `path`. `None` only if the feed says that there is none.
    async fn get(&self, path: &str) -> Result<Option<Vec<u8>>, FollowError> {
        let root = match &self.address.root {
            Place::Web(root) => root,
            Place::Embedded(_) => return Ok(None),
            Place::File(root) => {
                return match tokio::fs::read(root.join(path)).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                    read => read.map(Some).map_err(|error| self.failed(path, error)),
                };
            }
        };
        let mut url = root.clone();
        url.set_path(&format!("{}/{path}", root.path().trim_end_matches('/')));
        self.sources.client.trust(&url);
        self.sources.client.share_login(root, &url);
        let request = Request {
            max_bytes: Some(MAX_BYTES),
            // A cache must not answer for a file that has come since, or that changes.
            headers: vec![("cache-control", "no-cache".into())],
            ..Request::get(url, "*/*")
        };
        let judge = |response: &Response| match response.status {
            404 => Ok::<_, Failure>(None),
            _ => Ok(Some(response.whole()?.to_vec())),
        };
        let sent = self.sources.client.send(&request, &self.caller, judge).await;
        sent.map_err(|failure| self.failed(path, failure))
    }

    async fn parsed<T: FromStr<Err = String>>(&self, path: &str) -> Result<Option<T>, FollowError> {
        let Some(bytes) = self.get(path).await? else { return Ok(None) };
        let text = read_text(&bytes[..], MAX_TEXT).map_err(|error| self.failed(path, error))?;
        text.parse().map(Some).map_err(|why| self.failed(path, why))
    }

    /// `None` unless quadrat wrote it.
    pub async fn beginning(&self) -> Result<Option<Beginning>, FollowError> {
        self.parsed(FIRST_PUBLISHED).await
    }

    pub async fn newest(&self) -> Result<ChangesetId, FollowError> {
        let path = &self.address.last_published;
        (self.parsed(path).await?).ok_or_else(|| self.failed(path, "there is no such file"))
    }

    /// The numbers that the names in a folder start with, sorted. `None` if it shows none.
    async fn list(&self, folder: &[u32]) -> Option<Vec<u32>> {
        let path: String = folder.iter().map(|part| format!("{part:02}/")).collect();
        let numbers = match &self.address.root {
            Place::File(root) => {
                let names = root.join(path).read_dir().ok()?.map_ok(|entry| entry.file_name());
                let names: Vec<_> = names.try_collect().ok()?;
                names
                    .iter()
                    .filter_map(|name| name.to_str()?.split('.').next()?.parse().ok())
                    .collect_vec()
            }
            _ => {
                let page = read_text(&self.get(&path).await.ok()??[..], MAX_TEXT).ok()?;
                LINK.captures_iter(&page).filter_map(|link| link[1].parse().ok()).collect()
            }
        };
        (!numbers.is_empty()).then(|| numbers.into_iter().sorted().dedup().collect())
    }
}
