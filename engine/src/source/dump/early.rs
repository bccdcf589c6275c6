//! Parses a dump *early*: while it is being downloaded.
//!
//! The download goes to its file as always, and never waits for the parser, which follows that file
//! as it grows. The quads are used only if the download succeeds and the parser has met no error.
//! In any other case they are dropped, and the complete file is parsed in the usual way.

use crate::rdf::read::{ReadError, Reader, Tally, is_zip};
use crate::source::content::{Arrival, StagedDocument};
use crate::store::working::StagedQuads;
use crate::system::Scratch;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;

/// How long the parser waits when it has caught up with the download.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A file that is still being written.
struct GrowingFile<R> {
    file: R,
    /// The reading fails once this is gone.
    owner: Weak<OwnedSemaphorePermit>,
}

impl<R: Read> Read for GrowingFile<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.owner.strong_count() > 0 {
            match self.file.read(buffer)? {
                0 if !buffer.is_empty() => std::thread::sleep(POLL_INTERVAL),
                length => return Ok(length),
            }
        }
        Err(io::Error::other("the download was given up"))
    }
}

/// The parsing of one attempt at a download. Dropping it stops the parser.
pub(super) struct EarlyParsing {
    task: JoinHandle<Result<StagedDocument, ReadError>>,
    /// The size that the server stated.
    pub length: u64,
    /// The permit for the parser's memory, and then for that of its quads.
    _permit: Arc<OwnedSemaphorePermit>,
}

impl EarlyParsing {
    pub fn start(
        arrival: Arrival,
        reader: Reader,
        scratch: &Scratch,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        let permit = Arc::new(permit);
        let owner = Arc::downgrade(&permit);
        let mut quads = StagedQuads::new(arrival.content.iri(), scratch);
        let length = arrival.length;
        let parse = move || {
            let file = GrowingFile { file: arrival.content.bytes()?, owner };
            let mut input = BufReader::new(file.take(length));
            if is_zip(input.fill_buf()?) {
                return Err(io::Error::other("a zip archive is read from its end").into());
            }
            let mut tally = Tally::default();
            reader.read(input, &mut quads, &mut tally)?;
            quads.finish()?;
            Ok(StagedDocument { quads, tally, error: None })
        };
        Self { task: tokio::task::spawn_blocking(parse), length, _permit: permit }
    }

    /// What was parsed, if `reader` would give the same for the file, which is complete by now.
    pub async fn finish(self, reader: &Reader) -> Option<StagedDocument> {
        let result = self.task.await;
        let result = result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        result.ok().filter(|document| document.tally.is_within(reader.max_bytes))
    }
}
