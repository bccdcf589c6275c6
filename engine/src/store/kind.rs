//! Recognises which program's store a folder holds, from the files in it.

use super::disk;
use std::path::Path;

/// The message for refusing a Jena store. Settings files that were written for older tools name one
/// where quadrat expects its own store.
pub const JENA_IS_UNREADABLE: &str = "it holds a Jena TDB store, which cannot be read; use what tdbdump writes of it, and another folder";

/// The format of a store on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    /// quadrat's own store.
    Embedded,
    /// Oxigraph's RocksDB database.
    Oxigraph,
    /// Apache Jena's TDB or TDB2.
    Jena,
}

impl StoreKind {
    /// `None` for a file, for a folder of RDF files, and for a path that does not exist.
    pub fn of(path: &Path) -> Option<Self> {
        let has = |file: &str| path.join(file).exists();
        if disk::is_store(path) {
            Some(Self::Embedded)
        } else if has("CURRENT") {
            Some(Self::Oxigraph)
        } else {
            ["nodes.dat", "SPO.dat", "tdb.lock", "Data-0001"]
                .into_iter()
                .any(has)
                .then_some(Self::Jena)
        }
    }
}
