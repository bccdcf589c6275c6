//! Utilities that any module may use: atomic file replacement, file locks, stable hashes, the
//! thread pool for CPU-bound work, memory accounting, and suggestions for misspelt names.

mod atomic;
mod hash;
mod memory;
mod suggestion;
mod threads;

pub use atomic::{PendingFile, lock, write_atomically};
pub use hash::{fingerprint, md5_hex, slug};
pub use memory::{MeteredAllocator, held_by_this_thread};
pub use suggestion::{nearest, unknown_key};
pub use threads::{change, compute, cores, in_line, new_runtime};
