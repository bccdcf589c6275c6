//! Tells which program's store a folder holds.

use super::disk;
use std::path::Path;

/// Why a Jena store is refused. Files written for older tools name one where quadrat has its own.
pub const JENA_IS_UNREADABLE: &str = "it holds a Jena TDB store, which cannot be read; use what tdbdump writes of it, and another folder";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    /// quadrat's own.
    Embedded,
    Oxigraph,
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
