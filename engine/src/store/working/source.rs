//! The interface through which a working store reads quads that are already numbered and sorted,
//! such as those of the store on disk.

use crate::rdf::Id;
use crate::rdf::encoding::TermHash;
use crate::store::orders::Key;
use crate::system::{Array, Scratch};
use std::io;

/// Terms with ids from 0 on, and the quads in those ids.
pub(in crate::store) trait SortedSource: Send + Sync + 'static {
    fn term_count(&self) -> Id;

    fn encoded(&self, id: Id) -> &[u8];

    fn id(&self, hash: TermHash) -> Option<Id>;

    /// The first byte of each term's encoding.
    fn kinds(&self, scratch: &Scratch) -> io::Result<Array<u8>>;

    /// The keys of the distinct quads, sorted in `order`.
    fn keys(&self, order: usize, scratch: &Scratch) -> io::Result<Array<Key>>;
}
