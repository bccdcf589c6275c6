//! Gets an input onto the disk, whole, with its checksums.

use super::Progress;
use super::error::GraphError;
use super::inputs::Input;
use crate::http::{Caller, Request, Response, Spool};
use crate::source::{Failure, NamedBy, Place, RDF_ACCEPT, Sources, announced_syntax};
use crate::store::disk::Origin;
use itertools::Itertools;
use md5::Md5;
use oxigraph::io::RdfFormat;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

pub(super) struct Fetched {
    pub origin: Origin,
    pub path: PathBuf,
    /// What relative IRIs are resolved against.
    pub base: String,
    pub syntax: Option<RdfFormat>,
    _download: Option<TempPath>,
}

fn digest<D: Digest>(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 18, File::open(path)?), D::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(format!("{:02x}", hash.finalize().iter().format("")))
}

/// `url` as a source whose content is the file `path`.
pub(super) fn origin_of(url: &str, path: &Path) -> io::Result<Origin> {
    std::thread::scope(|scope| {
        let md5 = scope.spawn(|| digest::<Md5>(path));
        let sha256 = digest::<Sha256>(path)?;
        Ok(Origin {
            url: url.into(),
            sha256,
            md5: md5.join().expect("hashing does not panic")?,
            etag: None,
        })
    })
}

/// `None` if the server says that it still has the version with the `known` tag.
pub(super) async fn fetch(
    input: &Input,
    known: Option<&str>,
    scratch: &Path,
    sources: &Sources,
    progress: Progress,
) -> Result<Option<Fetched>, GraphError> {
    let (mut base, mut syntax, mut etag) = (input.url.clone(), input.syntax, None);
    let scheme = input.url.split(':').next().unwrap_or_default().to_lowercase();
    if !["http", "https", "file"].contains(&scheme.as_str()) {
        return Err(GraphError::Download(format!(
            "{}: {scheme}:// addresses are not supported; use the server's https address, or download the file first",
            input.url
        )));
    }
    let known = known.filter(|_| input.sha256.is_none());
    let place = match &input.copy {
        Some(path) => Place::File(path.clone()),
        None => sources.locator.place(&input.url, input.named_by)?,
    };
    let mut download = NamedTempFile::new_in(scratch)?;
    let mut path = download.path().to_owned();
    match place {
        Place::File(own) if own.is_file() => path = own,
        // A pipe can be read only once.
        Place::File(own) => {
            let copied = File::open(&own).and_then(|mut file| io::copy(&mut file, &mut download));
            copied.map_err(|error| {
                GraphError::Download(format!("cannot read {}: {error}", own.display()))
            })?;
        }
        Place::Embedded(bytes) => download.write_all(bytes)?,
        Place::Web(url) => {
            if input.named_by == NamedBy::User {
                sources.client.trust(&url);
            }
            let request = Request {
                spool: Some(Spool { path: path.clone(), progress, budget: None }),
                headers: known.map(|tag| ("if-none-match", tag.into())).into_iter().collect(),
                ..Request::get(url, RDF_ACCEPT)
            };
            let judge = |response: &Response| {
                if response.status == 304 && known.is_some() {
                    return Ok(None);
                }
                response.whole()?;
                let syntax = announced_syntax(response.header("content-type"));
                Ok(Some((response.url.clone(), syntax, response.header("etag").map(String::from))))
            };
            let sent = sources.client.send::<_, Failure>(&request, &Caller::default(), judge).await;
            let sent = sent.map_err(|failure| {
                GraphError::Download(format!("cannot download {}: {failure}", input.url))
            })?;
            let Some((mut last, announced, tag)) = sent else { return Ok(None) };
            crate::http::take_keys(&mut last);
            (base, syntax, etag) = (last.into(), syntax.or(announced), tag);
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
    Ok(Some(Fetched { origin: Origin { etag, ..origin }, path, base, syntax, _download: download }))
}
