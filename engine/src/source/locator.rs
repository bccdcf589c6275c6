//! Finds what a path or an IRI stands for: a file, a file built into the program, or a URL.

use super::documents::NamedBy;
use super::failure::{Failure, FailureKind};
use include_dir::{Dir, include_dir};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use std::path::{Component, Path, PathBuf};
use url::Url;

/// The folders that IndeGx's container has at `/`.
const MOUNTS: [&str; 6] = ["rules", "input", "output", "config", "catalog", "catalogs"];
/// What comes before the branch in the URLs of IndeGx's files.
const INDEGX_URLS: [&str; 2] =
    ["raw.githubusercontent.com/wimmics/indegx/", "github.com/wimmics/indegx/raw/"];

/// What is built in. It stands in for the folders of these names where the root has none.
static EMBEDDED: &[(&str, Dir<'_>)] = &[
    ("rules/index", include_dir!("$CARGO_MANIFEST_DIR/rules/index")),
    ("rules/summary", include_dir!("$CARGO_MANIFEST_DIR/rules/summary")),
    ("rules/features", include_dir!("$CARGO_MANIFEST_DIR/rules/features")),
    ("rules/quality", include_dir!("$CARGO_MANIFEST_DIR/rules/quality")),
    ("rules/vocabulary-usage", include_dir!("$CARGO_MANIFEST_DIR/rules/vocabulary-usage")),
    ("catalog/demo", include_dir!("$CARGO_MANIFEST_DIR/catalog/demo")),
    ("input/demo", include_dir!("$CARGO_MANIFEST_DIR/input/demo")),
    ("input/vocabularies", include_dir!("$CARGO_MANIFEST_DIR/input/vocabularies")),
];

/// Where something can be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    File(PathBuf),
    Embedded(&'static [u8]),
    Web(Url),
}

/// Maps names to places. By default, its root is the current directory.
#[derive(Clone, Debug, Default)]
pub struct Locator {
    root: PathBuf,
    /// URL prefixes and their folders, the longest first.
    maps: Vec<(String, PathBuf)>,
}

/// `folder/rest`, unless `rest` would lead out of the folder.
fn inside(folder: &Path, rest: &str) -> Option<PathBuf> {
    let rest = rest.split(['#', '?']).next()?.trim_start_matches('/');
    let rest = PathBuf::from(&*percent_decode_str(rest).decode_utf8().ok()?);
    let stays = rest.components().all(|part| matches!(part, Component::Normal(_)));
    stays.then(|| if rest.as_os_str().is_empty() { folder.to_owned() } else { folder.join(rest) })
}

/// `path` without its first `/`, if it lies in one of the [`MOUNTS`].
fn mounted(path: &Path) -> Option<&Path> {
    let relative = path.strip_prefix("/").ok()?;
    (MOUNTS.iter().any(|mount| relative.starts_with(mount))).then_some(relative)
}

impl Locator {
    pub fn new(root: PathBuf, mut maps: Vec<(String, PathBuf)>) -> Self {
        maps.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Self { root, maps }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The names of the rule sets that are built in.
    pub fn shipped_rules() -> impl Iterator<Item = &'static str> {
        EMBEDDED.iter().filter_map(|(folder, _)| folder.strip_prefix("rules/"))
    }

    /// Whether `text` is an IRI that can be read, and not a path.
    pub fn is_iri(text: &str) -> bool {
        let scheme = text.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        matches!(scheme.as_deref(), Some("file" | "http" | "https")) || text.contains("://")
    }

    /// The IRI of what a user names by an IRI, or by a path from the current directory.
    pub fn iri_of_name(name: &str) -> String {
        if Self::is_iri(name) { name.into() } else { Self::iri_of_path(Path::new(name)) }
    }

    /// The `file:` IRI of a path, which may be relative to the current directory.
    pub fn iri_of_path(path: &Path) -> String {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // Parsing removes the `..` segments, and mending encodes what only URLs allow.
        let url = Url::from_file_path(&path).ok().and_then(|url| Url::parse(url.as_str()).ok());
        let url = url.map_or_else(|| path.display().to_string(), String::from);
        crate::rdf::terms::repair_iri(&url).map_or(url, |iri| iri.into_string())
    }

    /// Where a path that a config or a rule gives really is.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.root.join(mounted(path).unwrap_or(path))
    }

    /// Where `iri` can be read. Only the user can name a file.
    pub fn place(&self, iri: &str, named_by: NamedBy) -> Result<Place, Failure> {
        let mapped = (self.maps.iter())
            .find_map(|(prefix, folder)| inside(folder, iri.strip_prefix(prefix)?));
        if let Some(path) = mapped {
            return Ok(Place::File(path));
        }
        let url = Url::parse(iri)
            .map_err(|e| Failure::new(FailureKind::File, format!("not a URL: {e}")))?;
        match (url.scheme(), named_by) {
            ("file", NamedBy::User) => match url.to_file_path() {
                Ok(path) => Ok(self.file(path)),
                Err(()) => {
                    Err(Failure::new(FailureKind::File, "a file's IRI starts with `file:///`"))
                }
            },
            ("file", NamedBy::Server) => Err(Failure::new(
                FailureKind::Blocked,
                "a `file:` address that comes from a server or its data is not read",
            )),
            (_, NamedBy::User) => Ok(self.in_checkout(&url).map_or(Place::Web(url), Place::File)),
            (_, NamedBy::Server) => Ok(Place::Web(url)),
        }
    }

    /// Whether `iri` is a file that is there, on disk or built in.
    pub fn has_file(&self, iri: &str) -> bool {
        match self.place(iri, NamedBy::User) {
            Ok(Place::File(path)) => path.is_file(),
            Ok(Place::Embedded(_)) => true,
            _ => false,
        }
    }

    fn file(&self, path: PathBuf) -> Place {
        let Some(relative) = mounted(&path) else {
            return Place::File(path);
        };
        let embedded = EMBEDDED.iter().find_map(|(folder, files)| {
            // A folder of one file, when it is loaded whole, is that file.
            let rest = relative.strip_prefix(folder).ok()?;
            let file = files.get_file(rest).or(files
                .files()
                .exactly_one()
                .ok()
                .filter(|_| rest.as_os_str().is_empty()))?;
            (!self.root.join(folder).exists()).then_some(file.contents())
        });
        let twin = [("catalog", "catalogs"), ("catalogs", "catalog")].into_iter().find_map(
            |(one, other)| Some(self.root.join(other).join(relative.strip_prefix(one).ok()?)),
        );
        let under_root = self.root.join(relative);
        let found = [Some(under_root.clone()), twin, Some(path.clone())];
        match (found.into_iter().flatten().find(|path| path.exists()), embedded) {
            (None, Some(bytes)) => Place::Embedded(bytes),
            (found, _) => Place::File(found.unwrap_or(under_root)),
        }
    }

    fn in_checkout(&self, url: &Url) -> Option<PathBuf> {
        let address = format!("{}{}", url.host_str()?, url.path());
        let lower = address.to_ascii_lowercase();
        let prefix = INDEGX_URLS.iter().find(|prefix| lower.starts_with(*prefix))?;
        let rest = &address[prefix.len()..];
        let (_branch, file) = rest.strip_prefix("refs/heads/").unwrap_or(rest).split_once('/')?;
        inside(&self.root, file).filter(|path| path.is_file())
    }
}
