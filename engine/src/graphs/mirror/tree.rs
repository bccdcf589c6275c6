//! Writes the tree of files of `mirror --files`, in csv2rdf4lod's layout. Each graph has a folder
//! under that of its endpoint, and each data file `X` has the graph's name beside it in
//! `X.sd_name`.

use crate::graphs::error::GraphError;
use crate::graphs::inputs::SD_NAME;
use crate::graphs::load::LoadOutcome;
use crate::graphs::names::without_http;
use crate::system::{fingerprint, md5_hex, write_atomically};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

/// The most nested folders for one IRI.
const MAX_DEPTH: usize = 12;
/// The most characters in a folder's name.
const MAX_NAME_LENGTH: usize = 100;
/// The starts of the names of the files in a graph's folder. No folder may be named so.
const RESERVED_PREFIXES: [&str; 2] = ["spo.", "input_"];

/// The folder that graphs are mirrored to.
pub struct FileTree {
    root: PathBuf,
    /// Whether one invalid triple fails a graph.
    is_strict: bool,
}

/// The relative path for `iri`. Each folder is a plain name, so the path cannot lead out of the
/// tree.
fn path_for_iri(iri: &str) -> PathBuf {
    let folder_name = |part: &str| {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || "._-~+,=@%".contains(c);
        let name: String = part
            .replace('#', "__hash__")
            .chars()
            .map(|c| if is_kept(c) { c } else { '_' })
            .take(MAX_NAME_LENGTH)
            .collect();
        let is_special = name.starts_with('.')
            || RESERVED_PREFIXES.iter().any(|prefix| name.to_lowercase().starts_with(prefix));
        if is_special { format!("_{name}") } else { name }
    };
    without_http(iri)
        .split('/')
        .filter(|part| !part.is_empty())
        .take(MAX_DEPTH)
        .map(folder_name)
        .collect()
}

/// The `.sd_name` file for the data file `file`.
fn name_file(file: &Path) -> PathBuf {
    PathBuf::from(format!("{}.{SD_NAME}", file.display()))
}

/// The `.sd_name` files in `folder`.
fn name_files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| {
        file.is_file() && file.extension().is_some_and(|extension| extension == SD_NAME)
    })
}

/// Writes a data file by `fill`, and then its `.sd_name` file. So a data file counts only once it
/// is complete.
fn write_with_name_file(
    file: &Path,
    graph: &NamedNode,
    fill: impl FnOnce(&mut io::BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    write_atomically(file, fill)?;
    write_atomically(&name_file(file), |out| writeln!(out, "{}", graph.as_str()))
}

impl FileTree {
    pub fn new(root: PathBuf, is_strict: bool) -> Self {
        Self { root, is_strict }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// The folder for `graph`. `separator` is the folder between the endpoint's path and the
    /// graph's. If another graph already has that folder, a subfolder named by a hash is used.
    fn folder(&self, endpoint: &str, separator: &str, graph: &NamedNode) -> PathBuf {
        let default_folder = self
            .root
            .join(path_for_iri(endpoint))
            .join(separator)
            .join(path_for_iri(graph.as_str()));
        let hashed_folder =
            default_folder.join(format!("__{:016x}", fingerprint(&[graph.as_str()]) as u64));
        let names_another_graph =
            |name: PathBuf| fs::read_to_string(name).is_ok_and(|iri| iri.trim() != graph.as_str());
        if hashed_folder.exists() || name_files_in(&default_folder).any(names_another_graph) {
            hashed_folder
        } else {
            default_folder
        }
    }

    /// Saves a graph that was copied by `query`. `file` has `count` lines of N-Triples, of which
    /// the invalid ones start with `!` and go to a file of rejects.
    pub(super) fn put_triples(
        &self,
        endpoint: &str,
        graph: &NamedNode,
        query: &str,
        file: &Path,
        count: u64,
    ) -> Result<LoadOutcome, GraphError> {
        let folder = self.folder(endpoint, "__sd_name__", graph);
        let lines = || io::Result::Ok(BufReader::new(File::open(file)?).lines());
        let bad: Vec<_> = lines()?.filter_ok(|line| line.starts_with('!')).try_collect()?;
        if let Some(first) = bad.first().filter(|_| self.is_strict) {
            return Err(GraphError::Mirror(format!(
                "{} triple(s) are not valid RDF, such as {}",
                bad.len(),
                &first[2..]
            )));
        }
        let mut good = lines()?.filter_ok(|line| !line.starts_with('!'));
        write_with_name_file(&folder.join("spo.nt"), graph, |out| {
            good.try_for_each(|line| writeln!(out, "{}", line?))
        })?;
        fs::write(folder.join("spo.rq"), format!("{query}\n"))?;
        let rejects = folder.join("spo.rejects");
        let _ = fs::remove_file(&rejects);
        let rejects = (!bad.is_empty())
            .then(|| fs::write(&rejects, bad.join("\n") + "\n").map(|()| rejects))
            .transpose()?;
        Ok(LoadOutcome {
            triples: count - bad.len() as u64,
            rejected: bad.len() as u64,
            rejects_file: rejects,
            ..LoadOutcome::default()
        })
    }

    /// Saves the dumps of `graph`, and deletes its earlier ones. Each dump is its URL, its
    /// extension if that is known, and the file with its content.
    pub(super) fn put_dumps<'a>(
        &self,
        endpoint: &str,
        graph: &NamedNode,
        dumps: impl Iterator<Item = (&'a str, Option<&'static str>, &'a Path)>,
    ) -> Result<LoadOutcome, GraphError> {
        let folder = self.folder(endpoint, "__PIVOT__", graph);
        let mut stale = name_files_in(&folder).collect_vec();
        let mut files = 0;
        for (url, extension, content) in dumps {
            let file = folder
                .join(format!("input_{}", md5_hex(url)))
                .with_extension(extension.unwrap_or_default());
            write_with_name_file(&file, graph, |out| {
                io::copy(&mut File::open(content)?, out).map(drop)
            })?;
            files += 1;
            stale.retain(|name| *name != name_file(&file));
        }
        for name in stale {
            fs::remove_file(&name)?;
            let _ = fs::remove_file(name.with_extension(""));
        }
        Ok(LoadOutcome { saved_dumps: files, ..LoadOutcome::default() })
    }
}
