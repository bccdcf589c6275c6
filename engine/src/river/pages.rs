//! Downloads the web pages whose text `quadrat river` adds to its documents (`indexTextFrom`), and
//! keeps the texts in a temporary file until the documents are built.

use super::iri_hash::{IriHash, iri_hash};
use crate::http::{Caller, Request, Response};
use crate::source::{Failure, FailureKind, Sources};
use foldhash::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};
use url::Url;

const MAX_PAGE_BYTES: usize = 16 << 20;

/// The texts of pages, by their addresses.
pub(super) struct PageTexts {
    file: Mutex<File>,
    /// The offset and the length of each page's text in `file`.
    extents: HashMap<IriHash, (u64, u64)>,
}

/// Downloads a page, and decodes it as UTF-8 or else as Windows-1252. The address comes from the
/// data, so it cannot lead to a file, or to a private host that the user did not name.
pub(super) async fn fetch_page(address: &str, sources: &Sources) -> Result<String, Failure> {
    let url =
        Url::parse(address).map_err(|_| Failure::new(FailureKind::Blocked, "it is not a URL"))?;
    let request =
        Request { max_bytes: Some(MAX_PAGE_BYTES), ..Request::get(url, "text/*, */*;q=0.5") };
    let decode = |response: &Response| {
        let bytes = response.complete_body()?;
        Ok(match encoding_rs::UTF_8.decode(bytes) {
            (text, _, had_errors) if !had_errors => text.into(),
            _ => encoding_rs::WINDOWS_1252.decode(bytes).0.into(),
        })
    };
    sources.client.send(&request, &Caller::default(), decode).await
}

impl PageTexts {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?.into(), extents: HashMap::default() })
    }

    pub fn insert(&mut self, address: &str, text: &str) -> io::Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.extents.insert(iri_hash(address), (file.seek(SeekFrom::End(0))?, text.len() as u64));
        file.write_all(text.as_bytes())
    }

    /// The text of the page at `address`. `None` if the page is empty or was not downloaded.
    pub fn get(&self, address: &str) -> io::Result<Option<String>> {
        let Some(&(start, length)) =
            self.extents.get(&iri_hash(address)).filter(|&&(_, length)| length > 0)
        else {
            return Ok(None);
        };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))?;
        io::read_to_string(Read::by_ref(&mut *file).take(length)).map(Some)
    }
}
