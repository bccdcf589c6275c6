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
const MARK_DIGITS: usize = 15;
const NUMBER_DIGITS: usize = 10;

/// The start of every label. It starts with a letter, as RDF/XML requires of a label.
static MARK: LazyLock<String> = LazyLock::new(|| format!("a{:014x}", fastrand::u64(..) >> 8));

/// The number of an anonymous node in its document. `None` if `label` is any other label.
pub fn anonymous_number(label: &[u8]) -> Option<u64> {
    let digits = label.strip_prefix(MARK.as_bytes())?.last_chunk::<NUMBER_DIGITS>()?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The number that `node` has for a label, if it could be the random one that Oxigraph's parsers
/// give an anonymous node. That is all but never below 2⁶⁴.
pub fn random_number(node: BlankNodeRef<'_>) -> Option<u128> {
    node.unique_id().filter(|&id| id >= 1 << 64)
}

/// Gives out the labels for one document.
pub(super) struct AnonymousNodes {
    label: [u8; LABEL_DIGITS],
    count: u64,
}

fn write_hex(number: u64, digits: &mut [u8]) {
    for (place, digit) in digits.iter_mut().rev().enumerate() {
        *digit = b"0123456789abcdef"[(number >> (4 * place)) as usize % 16];
    }
}

impl AnonymousNodes {
    pub fn new() -> Self {
        static DOCUMENTS: AtomicU32 = AtomicU32::new(0);
        let mut label = [0; LABEL_DIGITS];
        label[..MARK_DIGITS].copy_from_slice(MARK.as_bytes());
        let document = DOCUMENTS.fetch_add(1, Relaxed).into();
        write_hex(document, &mut label[MARK_DIGITS..LABEL_DIGITS - NUMBER_DIGITS]);
        Self { label, count: 0 }
    }

    pub fn next_label(&mut self) -> &[u8] {
        write_hex(self.count, &mut self.label[LABEL_DIGITS - NUMBER_DIGITS..]);
        self.count += 1;
        &self.label
    }

    pub fn next_node(&mut self) -> BlankNode {
        BlankNode::new_unchecked(String::from_utf8_lossy(self.next_label()))
    }
}
