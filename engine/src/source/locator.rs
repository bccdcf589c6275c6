//! Finds what a path or an IRI stands for: a file on disk, a file built into the program, or a URL.
//!
//! Rules and configs that were written for IndeGx, the indexer whose rules quadrat runs, name files
//! by their paths in its container (`/rules/…`) or by their URLs on GitHub. Both are looked up
//! under a root folder.

use super::address::NamedBy;
use super::failure::{Failure, FailureKind};
use include_dir::{Dir, include_dir};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use std::path::{Component, Path, PathBuf};
use url::Url;

/// The folders that IndeGx's container has at `/`.
const MOUNTS: [&str; 6] = ["rules", "input", "output", "config", "catalog", "catalogs"];
/// The part before the branch in the GitHub URLs of IndeGx's files.
const INDEGX_URLS: [&str; 2] =
    ["raw.githubusercontent.com/wimmics/indegx/", "github.com/wimmics/indegx/raw/"];

/// The folders that are built into the program. Each is used if the root has no folder of its name.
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

/// Where a document can be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DocumentLocation {
    File(PathBuf),
    /// The content of a file that is built into the program.
    Embedded(&'static [u8]),
    Web(Url),
}

/// Maps paths and IRIs to the places where they are read. The default root is the current
/// directory.
#[derive(Clone, Debug, Default)]
pub struct Locator {
    root: PathBuf,
    /// The URL prefixes of `--map` and the folders that stand in for them, longest prefix first.
    maps: Vec<(String, PathBuf)>,
}

/// `folder` joined with the URL path `rest`. `None` if that would lead out of the folder.
fn join_within(folder: &Path, rest: &str) -> Option<PathBuf> {
    let rest = rest.split(['#', '?']).next()?.trim_start_matches('/');
    let rest = PathBuf::from(&*percent_decode_str(rest).decode_utf8().ok()?);
    let stays_within = rest.components().all(|part| matches!(part, Component::Normal(_)));
    stays_within
        .then(|| if rest.as_os_str().is_empty() { folder.to_owned() } else { folder.join(rest) })
}

/// `path` without its first `/`, if it lies in one of the [`MOUNTS`].
fn strip_mount_root(path: &Path) -> Option<&Path> {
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
    pub fn built_in_rule_sets() -> impl Iterator<Item = &'static str> {
        EMBEDDED.iter().filter_map(|(folder, _)| folder.strip_prefix("rules/"))
    }

    /// Whether `text` is an IRI that can be read, and not a path.
    pub fn is_iri(text: &str) -> bool {
        let scheme = text.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        matches!(scheme.as_deref(), Some("file" | "http" | "https")) || text.contains("://")
    }

    /// The IRI for a name that a user gives: an IRI, or a path from the current directory.
    pub fn iri_of_name(name: &str) -> String {
        if Self::is_iri(name) { name.into() } else { Self::iri_of_path(Path::new(name)) }
    }

    /// The `file:` IRI of a path, which may be relative to the current directory.
    pub fn iri_of_path(path: &Path) -> String {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // Parsing removes the `..` segments, and the repair encodes what URLs allow but IRIs do not.
        let url = Url::from_file_path(&path).ok().and_then(|url| Url::parse(url.as_str()).ok());
        let url = url.map_or_else(|| path.display().to_string(), String::from);
        crate::rdf::terms::repair_iri(&url).map_or(url, |iri| iri.into_string())
    }

    /// Resolves a path from a config or a rule against the root.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.root.join(strip_mount_root(path).unwrap_or(path))
    }

    /// Where `iri` can be read. Fails for a `file:` IRI that the user did not name.
    pub fn locate(&self, iri: &str, named_by: NamedBy) -> Result<DocumentLocation, Failure> {
        let mapped = (self.maps.iter())
            .find_map(|(prefix, folder)| join_within(folder, iri.strip_prefix(prefix)?));
        if let Some(path) = mapped {
            return Ok(DocumentLocation::File(path));
        }
        let url = Url::parse(iri)
            .map_err(|error| Failure::new(FailureKind::File, format!("not a URL: {error}")))?;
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
            (_, NamedBy::User) => Ok(self
                .in_checkout(&url)
                .map_or(DocumentLocation::Web(url), DocumentLocation::File)),
            (_, NamedBy::Server) => Ok(DocumentLocation::Web(url)),
        }
    }

    /// Whether `iri` names an existing file, on disk or built in.
    pub fn has_file(&self, iri: &str) -> bool {
        match self.locate(iri, NamedBy::User) {
            Ok(DocumentLocation::File(path)) => path.is_file(),
            Ok(DocumentLocation::Embedded(_)) => true,
            _ => false,
        }
    }

    /// Looks for a path in one of the [`MOUNTS`] under the root, then as it is, and then among the
    /// built-in files. `catalog` and `catalogs` stand in for each other.
    fn file(&self, path: PathBuf) -> DocumentLocation {
        let Some(relative) = strip_mount_root(&path) else {
            return DocumentLocation::File(path);
        };
        let embedded = EMBEDDED.iter().find_map(|(folder, files)| {
            // The path of a folder that has only one file stands for that file.
            let rest = relative.strip_prefix(folder).ok()?;
            let file = files.get_file(rest).or(files
                .files()
                .exactly_one()
                .ok()
                .filter(|_| rest.as_os_str().is_empty()))?;
            (!self.root.join(folder).exists()).then_some(file.contents())
        });
        let in_alias_folder =
            [("catalog", "catalogs"), ("catalogs", "catalog")].into_iter().find_map(
                |(one, other)| Some(self.root.join(other).join(relative.strip_prefix(one).ok()?)),
            );
        let under_root = self.root.join(relative);
        let candidates = [Some(under_root.clone()), in_alias_folder, Some(path.clone())];
        match (candidates.into_iter().flatten().find(|path| path.exists()), embedded) {
            (None, Some(bytes)) => DocumentLocation::Embedded(bytes),
            (found, _) => DocumentLocation::File(found.unwrap_or(under_root)),
        }
    }

    /// The local copy of a file of IndeGx's repository on GitHub, if the root has it.
    fn in_checkout(&self, url: &Url) -> Option<PathBuf> {
        let address = format!("{}{}", url.host_str()?, url.path());
        let lower = address.to_ascii_lowercase();
        let prefix = INDEGX_URLS.iter().find(|prefix| lower.starts_with(*prefix))?;
        let rest = &address[prefix.len()..];
        let (_branch, file) = rest.strip_prefix("refs/heads/").unwrap_or(rest).split_once('/')?;
        join_within(&self.root, file).filter(|path| path.is_file())
    }
}
