//! Parses parts of a document on other threads, while the reader's own thread reads and
//! decompresses the parts after them.

use crate::system::cores;
use std::io;
use std::sync::mpsc;

/// A document is cut into parts of about this many bytes.
pub(super) const PART_BYTES: usize = 1 << 20;

/// The most parts of [`PART_BYTES`] that are read before the first of them is passed on.
pub(super) fn max_parts_ahead() -> usize {
    4 * cores()
}

/// The result of parsing one part, which may still be under way.
pub(super) struct Parsing<T>(mpsc::Receiver<T>);

impl<T: Send + 'static> Parsing<T> {
    /// Starts `parse` on another thread, or runs it on this one if the part `is_alone`.
    pub fn start(is_alone: bool, parse: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let parse = move || _ = sender.send(parse());
        if is_alone {
            parse();
        } else {
            rayon::spawn(parse);
        }
        Self(receiver)
    }

    pub fn wait(self) -> io::Result<T> {
        self.0.recv().map_err(io::Error::other)
    }
}
