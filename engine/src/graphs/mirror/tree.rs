//! A tree of files in which each has its graph's name beside it, in `X.sd_name`.

use crate::graphs::error::GraphError;
use crate::graphs::inputs::SD_NAME;
use crate::graphs::load::Outcome;
use crate::graphs::without_http;
use crate::system::{fingerprint, md5_hex, write_atomically};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

const MAX_PARTS: usize = 12;
const MAX_PART: usize = 100;
/// Files in a graph's folder, which no folder within it may be called.
const RESERVED: [&str; 2] = ["spo.", "input_"];

pub struct Tree {
    root: PathBuf,
    /// Refuse a graph for one bad triple.
    is_strict: bool,
}

/// The folders for `iri`. Each is a plain name, so the path cannot lead anywhere else.
fn folders(iri: &str) -> PathBuf {
    let plain = |part: &str| {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || "._-~+,=@%".contains(c);
        let name: String = part
            .replace('#', "__hash__")
            .chars()
            .map(|c| if is_kept(c) { c } else { '_' })
            .take(MAX_PART)
            .collect();
        let is_special = name.starts_with('.')
            || RESERVED.iter().any(|own| name.to_lowercase().starts_with(own));
        if is_special { format!("_{name}") } else { name }
    };
    without_http(iri)
        .split('/')
        .filter(|part| !part.is_empty())
        .take(MAX_PARTS)
        .map(plain)
        .collect()
}

fn name_file(file: &Path) -> PathBuf {
    PathBuf::from(format!("{}.{SD_NAME}", file.display()))
}

fn names_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.is_file() && file.extension().is_some_and(|own| own == SD_NAME))
}

/// The name comes last, so a file counts only once it is whole.
fn put(
    file: &Path,
    graph: &NamedNode,
    fill: impl FnOnce(&mut io::BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    write_atomically(file, fill)?;
    write_atomically(&name_file(file), |out| writeln!(out, "{}", graph.as_str()))
}

impl Tree {
    pub fn new(root: PathBuf, is_strict: bool) -> Self {
        Self { root, is_strict }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Where two graphs would have one folder, the later gets a longer name.
    fn folder(&self, endpoint: &str, pivot: &str, graph: &NamedNode) -> PathBuf {
        let usual = self.root.join(folders(endpoint)).join(pivot).join(folders(graph.as_str()));
        let longer = usual.join(format!("__{:016x}", fingerprint(&[graph.as_str()]) as u64));
        let is_another =
            |name: PathBuf| fs::read_to_string(name).is_ok_and(|own| own.trim() != graph.as_str());
        if longer.exists() || names_in(&usual).any(is_another) { longer } else { usual }
    }

    /// `file` has `count` lines of N-Triples, in which the bad ones are marked.
    pub(super) fn put_triples(
        &self,
        endpoint: &str,
        graph: &NamedNode,
        query: &str,
        file: &Path,
        count: u64,
    ) -> Result<Outcome, GraphError> {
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
        put(&folder.join("spo.nt"), graph, |out| {
            good.try_for_each(|line| writeln!(out, "{}", line?))
        })?;
        fs::write(folder.join("spo.rq"), format!("{query}\n"))?;
        let rejects = folder.join("spo.rejects");
        let _ = fs::remove_file(&rejects);
        let rejects = (!bad.is_empty())
            .then(|| fs::write(&rejects, bad.join("\n") + "\n").map(|()| rejects))
            .transpose()?;
        Ok(Outcome {
            triples: count - bad.len() as u64,
            rejected: bad.len() as u64,
            rejects,
            ..Outcome::default()
        })
    }

    /// Each dump is its URL, its extension if that is known, and its content.
    pub(super) fn put_dumps<'a>(
        &self,
        endpoint: &str,
        graph: &NamedNode,
        dumps: impl Iterator<Item = (&'a str, Option<&'static str>, &'a Path)>,
    ) -> Result<Outcome, GraphError> {
        let folder = self.folder(endpoint, "__PIVOT__", graph);
        let (mut stale, mut files) = (names_in(&folder).collect_vec(), 0);
        for (url, extension, content) in dumps {
            let file = folder
                .join(format!("input_{}", md5_hex(url)))
                .with_extension(extension.unwrap_or_default());
            put(&file, graph, |out| io::copy(&mut File::open(content)?, out).map(drop))?;
            files += 1;
            stale.retain(|name| *name != name_file(&file));
        }
        for name in stale {
            fs::remove_file(&name)?;
            let _ = fs::remove_file(name.with_extension(""));
        }
        Ok(Outcome { files, ..Outcome::default() })
    }
}
