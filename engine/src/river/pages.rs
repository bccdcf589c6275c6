//! The pages that `indexTextFrom` names, which wait on disk for their documents.

use super::harvest::{Key, key};
use crate::http::{Caller, Request, Response};
use crate::source::{Failure, FailureKind, Sources};
use foldhash::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};
use url::Url;

const MAX_BYTES: usize = 16 << 20;

pub(super) struct Texts {
    file: Mutex<File>,
    extents: HashMap<Key, (u64, u64)>,
}

/// The data chose `address`, so it cannot lead to a file or to a private host that the user did not name.
pub(super) async fn fetch(address: &str, sources: &Sources) -> Result<String, Failure> {
    let url =
        Url::parse(address).map_err(|_| Failure::new(FailureKind::Blocked, "it is not a URL"))?;
    let request = Request { max_bytes: Some(MAX_BYTES), ..Request::get(url, "text/*, */*;q=0.5") };
    let judge = |response: &Response| {
        let bytes = response.whole()?;
        Ok(match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) => text.into(),
            _ => encoding_rs::WINDOWS_1252.decode(bytes).0.into(),
        })
    };
    sources.client.send(&request, &Caller::default(), judge).await
}

impl Texts {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?.into(), extents: HashMap::default() })
    }

    pub fn put(&mut self, address: &str, text: &str) -> io::Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.extents.insert(key(address), (file.seek(SeekFrom::End(0))?, text.len() as u64));
        file.write_all(text.as_bytes())
    }

    pub fn get(&self, address: &str) -> io::Result<Option<String>> {
        let Some(&(start, length)) = self.extents.get(&key(address)).filter(|own| own.1 > 0) else {
            return Ok(None);
        };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))?;
        io::read_to_string(Read::by_ref(&mut *file).take(length)).map(Some)
    }
}
