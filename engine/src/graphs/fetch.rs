//! Gets an input of `load` onto the disk, by downloading it if it is on the web, and computes its
//! checksums. The checksums go into the provenance, and show whether a file has changed.

use super::error::GraphError;
use super::inputs::Input;
use super::progress::Progress;
use crate::http::{Caller, DownloadTarget, Request, Response};
use crate::source::{DocumentLocation, Failure, NamedBy, RDF_ACCEPT, Sources, announced_syntax};
use crate::store::disk::Origin;
use itertools::Itertools;
use md5::Md5;
use oxigraph::io::RdfFormat;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// An input that is on the disk, complete and ready to be parsed.
pub(super) struct FetchedFile {
    /// The input's URL, checksums and `ETag`.
    pub origin: Origin,
    pub path: PathBuf,
    /// The IRI that relative IRIs are resolved against.
    pub base: String,
    pub syntax: Option<RdfFormat>,
    /// Deletes the file on drop, if it is a temporary copy.
    _download: Option<TempPath>,
}

/// The checksum of the file at `path`, in hexadecimal.
fn checksum<D: Digest>(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 18, File::open(path)?), D::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(format!("{:02x}", hash.finalize().iter().format("")))
}

/// The checksums of the file at `path`, as the content of `url`.
pub(super) fn origin_of(url: &str, path: &Path) -> io::Result<Origin> {
    std::thread::scope(|scope| {
        let md5 = scope.spawn(|| checksum::<Md5>(path));
        let sha256 = checksum::<Sha256>(path)?;
        Ok(Origin {
            url: url.into(),
            sha256,
            md5: md5.join().expect("hashing does not panic")?,
            etag: None,
        })
    })
}

/// Gets `input` onto the disk, in the folder `scratch` if it has to be downloaded or copied. `None`
/// if the server says that the version with `known_etag` is still current.
pub(super) async fn fetch(
    input: &Input,
    known_etag: Option<&str>,
    scratch: &Path,
    sources: &Sources,
    progress: Progress,
) -> Result<Option<FetchedFile>, GraphError> {
    let mut base = input.url.clone();
    let mut syntax = input.syntax;
    let mut etag = None;
    let scheme = input.url.split(':').next().unwrap_or_default().to_lowercase();
    if !["http", "https", "file"].contains(&scheme.as_str()) {
        return Err(GraphError::Download(format!(
            "{}: {scheme}:// addresses are not supported; use the server's https address, or download the file first",
            input.url
        )));
    }
    let known_etag = known_etag.filter(|_| input.sha256.is_none());
    let place = match &input.local_copy {
        Some(path) => DocumentLocation::File(path.clone()),
        None => sources.locator.locate(&input.url, input.named_by)?,
    };
    let mut download = NamedTempFile::new_in(scratch)?;
    let mut path = download.path().to_owned();
    match place {
        DocumentLocation::File(local_path) if local_path.is_file() => path = local_path,
        // A pipe can be read only once.
        DocumentLocation::File(local_path) => {
            let copied =
                File::open(&local_path).and_then(|mut file| io::copy(&mut file, &mut download));
            copied.map_err(|error| {
                GraphError::Download(format!("cannot read {}: {error}", local_path.display()))
            })?;
        }
        DocumentLocation::Embedded(bytes) => download.write_all(bytes)?,
        DocumentLocation::Web(url) => {
            if input.named_by == NamedBy::User {
                sources.client.trust(&url);
            }
            let request = Request {
                download_to: Some(DownloadTarget {
                    starts: None,
                    is_copied: false,
                    path: path.clone(),
                    progress,
                    budget: None,
                }),
                headers: known_etag.map(|tag| ("if-none-match", tag.into())).into_iter().collect(),
                ..Request::get(url, RDF_ACCEPT)
            };
            let validate = |response: &Response| {
                if response.status == 304 && known_etag.is_some() {
                    return Ok(None);
                }
                response.complete_body()?;
                let syntax = announced_syntax(response.header("content-type"));
                Ok(Some((response.url.clone(), syntax, response.header("etag").map(String::from))))
            };
            let outcome =
                sources.client.send::<_, Failure>(&request, &Caller::default(), validate).await;
            let outcome = outcome.map_err(|failure| {
                GraphError::Download(format!("cannot download {}: {failure}", input.url))
            })?;
            let Some((mut final_url, announced, new_etag)) = outcome else { return Ok(None) };
            crate::http::take_secret_parameters(&mut final_url);
            base = final_url.into();
            syntax = syntax.or(announced);
            etag = new_etag;
        }
    }
    progress(&format!("checking {}", input.url));
    let origin = tokio::task::block_in_place(|| origin_of(&input.url, &path)).map_err(|error| {
        GraphError::Download(format!("cannot read {}: {error}", path.display()))
    })?;
    if input.sha256.as_ref().is_some_and(|recorded| *recorded != origin.sha256) {
        return Err(GraphError::Download(format!(
            "{} is not what was loaded, by its checksum; leave out --dumps to copy the graph by queries",
            input.url
        )));
    }
    let download = (path == download.path()).then(|| download.into_temp_path());
    Ok(Some(FetchedFile {
        origin: Origin { etag, ..origin },
        path,
        base,
        syntax,
        _download: download,
    }))
}
