//! Reads and writes Oxigraph's RocksDB stores, for exchanging data with Oxigraph. In a build
//! without the `rocksdb` feature, both functions fail.

pub use implementation::{read, save};

/// Whether this build can open Oxigraph's stores.
pub const AVAILABLE: bool = cfg!(feature = "rocksdb");

/// The message for a user whose build cannot open them.
pub const UNAVAILABLE: &str = "this build of quadrat cannot open Oxigraph's stores; \
    build it with `--features rocksdb-pkg-config` or `--features rocksdb`";

#[cfg(feature = "rocksdb")]
mod implementation {
    use crate::rdf::Quads;
    use itertools::Itertools;
    use std::io;
    use std::path::Path;

    /// Every quad of the store in `folder`.
    pub fn read(folder: &Path) -> io::Result<Quads> {
        let store = oxigraph::store::Store::open_read_only(folder)?;
        Ok(store.iter().collect::<Result<_, _>>()?)
    }

    /// Makes a store in the empty `folder` from `batches`.
    pub fn save(folder: &Path, batches: impl Iterator<Item = io::Result<Quads>>) -> io::Result<()> {
        let disk = oxigraph::store::Store::open(folder)?;
        let mut loader = disk.bulk_loader();
        batches
            .process_results(|batches| loader.load_quads(batches.flat_map(Quads::into_quads)))??;
        Ok(loader.commit()?)
    }
}

#[cfg(not(feature = "rocksdb"))]
mod implementation {
    use crate::rdf::Quads;
    use std::io;
    use std::path::Path;

    /// Fails: this build has no RocksDB.
    pub fn read(_: &Path) -> io::Result<Quads> {
        Err(io::Error::other(super::UNAVAILABLE))
    }

    /// Fails: this build has no RocksDB.
    pub fn save(_: &Path, _: impl Iterator<Item = io::Result<Quads>>) -> io::Result<()> {
        Err(io::Error::other(super::UNAVAILABLE))
    }
}
