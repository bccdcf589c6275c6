//! Utilities that any module may use: atomic file replacement, file locks, stable hashes, the
//! thread pool for CPU-bound work, memory accounting, and suggestions for misspelt names.

mod atomic;
mod hash;
mod memory;
mod scratch;
mod sorted_records;
mod sorted_runs;
mod suggestion;
mod threads;

pub use atomic::{PendingFile, try_lock_file, write_atomically};
pub use hash::{fingerprint, md5_hex, slug};
pub use memory::{MeteredAllocator, bytes_held_by_this_thread};
pub use scratch::{Array, ArrayWriter, Scratch, release_pages};
pub use sorted_records::{Record, RecordSorter, SortedRecords};
pub use sorted_runs::SortedRuns;
pub use suggestion::{closest_match, unknown_key_warning};
pub use threads::{
    cores, new_runtime, on_threads, run_on_cpu_pool, run_on_cpu_pool_mut, with_priority,
};
