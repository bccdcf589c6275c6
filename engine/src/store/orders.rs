//! The orders in which quads are kept sorted, so that any pattern is a range in one of them.

use crate::rdf::{Id, IdQuad};

/// As positions in an [`IdQuad`]. Where the graph comes last, the copies of a triple lie side by
/// side, which makes the union of all graphs cheap. Stores on disk have them in this order too.
pub(super) const ORDERS: [[usize; 4]; 5] =
    [[3, 0, 1, 2], [3, 1, 2, 0], [0, 1, 2, 3], [1, 2, 0, 3], [2, 0, 1, 3]];
pub(super) const GSPO: usize = 0;
pub(super) const GPOS: usize = 1;
pub(super) const SPOG: usize = 2;
pub(super) const POSG: usize = 3;
const OSPG: usize = 4;

pub(super) type Key = u128;

pub(super) fn key(quad: IdQuad, order: usize) -> Key {
    ORDERS[order].iter().fold(0, |key, &position| key << 32 | Key::from(quad[position]))
}

pub(super) fn quad(key: Key, order: usize) -> IdQuad {
    let mut quad = [0; 4];
    for (i, &position) in ORDERS[order].iter().enumerate() {
        quad[position] = (key >> (96 - 32 * i)) as Id;
    }
    quad
}

/// The order in which to look for a pattern that gives these positions.
pub(super) fn order_for(given: [bool; 4]) -> usize {
    match given {
        [true, _, _, true] | [false, false, false, true] => GSPO,
        [false, true, _, true] => GPOS,
        [_, false, true, _] => OSPG,
        [false, true, _, false] => POSG,
        _ => SPOG,
    }
}

/// The first and the last key that a match of `pattern` can have in `order`.
pub(super) fn bounds(pattern: [Option<Id>; 4], order: usize) -> (Key, Key) {
    let (mut low, mut high) = ([Id::MIN; 4], [Id::MAX; 4]);
    for &position in &ORDERS[order] {
        let Some(id) = pattern[position] else { break };
        (low[position], high[position]) = (id, id);
    }
    (key(low, order), key(high, order))
}

pub(super) fn fits(quad: &IdQuad, pattern: &[Option<Id>; 4]) -> bool {
    (0..4).all(|i| pattern[i].is_none_or(|id| id == quad[i]))
}
