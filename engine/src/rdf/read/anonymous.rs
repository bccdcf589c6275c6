//! Labels the *anonymous* blank nodes of Turtle and TriG: those of `[ ]` and of collections.
//!
//! They are numbered in the order in which the document's quads first use them. A label is a 128-bit
//! number in three parts: a random mark of this process, which no file can know, the number of the
//! document in this process, and the node's number. A sink that keeps labels thus never confuses
//! two nodes, and one that wants the same labels on every reading asks for [`anonymous_number`].

use oxigraph::model::{BlankNode, BlankNodeRef};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The number of hexadecimal digits in a label.
pub(super) const LABEL_DIGITS: usize = 32;
const NUMBER_DIGITS: usize = 10;
const DOCUMENT_DIGITS: usize = 7;
const MARK_DIGITS: usize = LABEL_DIGITS - DOCUMENT_DIGITS - NUMBER_DIGITS;

/// The start of every label. It starts with a letter, as RDF/XML requires of a label.
static MARK: LazyLock<u128> = LazyLock::new(|| {
    u128::from(fastrand::u64(..) >> 8 | 0xa << 56) << (4 * (LABEL_DIGITS - MARK_DIGITS))
});

fn hex(number: u128) -> [u8; LABEL_DIGITS] {
    std::array::from_fn(|at| b"0123456789abcdef"[(number >> (124 - 4 * at)) as usize % 16])
}

/// The number of an anonymous node in its document. `None` if `label` is any other label.
pub fn anonymous_number(label: &[u8]) -> Option<u64> {
    static MARK_TEXT: LazyLock<[u8; LABEL_DIGITS]> = LazyLock::new(|| hex(*MARK));
    let digits = label.strip_prefix(&MARK_TEXT[..MARK_DIGITS])?.last_chunk::<NUMBER_DIGITS>()?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The number that `node` has for a label, if it could be the random one that Oxigraph's parsers
/// give an anonymous node. That is all but never below 2⁶⁴.
pub fn random_number(node: BlankNodeRef<'_>) -> Option<u128> {
    node.unique_id().filter(|&id| id >= 1 << 64)
}

/// Gives out the labels for one document.
pub(super) struct AnonymousNodes {
    /// The label of the node with the number 0.
    first: u128,
    count: u64,
}

impl AnonymousNodes {
    pub fn new() -> Self {
        static DOCUMENTS: AtomicU32 = AtomicU32::new(0);
        let document = DOCUMENTS.fetch_add(1, Relaxed) % (1 << (4 * DOCUMENT_DIGITS));
        Self { first: *MARK | u128::from(document) << (4 * NUMBER_DIGITS), count: 0 }
    }

    /// The number of a new node.
    pub fn add(&mut self) -> u64 {
        self.count += 1;
        self.count - 1
    }

    pub fn node(&self, number: u64) -> BlankNode {
        BlankNode::new_from_unique_id(self.first + u128::from(number))
    }

    /// The label of [`node`](Self::node), made more quickly.
    pub fn label(&self, number: u64) -> [u8; LABEL_DIGITS] {
        hex(self.first + u128::from(number))
    }
}
