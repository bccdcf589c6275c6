//! The sort orders of the indexes of both stores. An order is named by its positions: subject,
//! predicate, object and graph. A quad's four ids are packed into one integer key in that order, so
//! the matches of a pattern lie in one range of keys.

use crate::rdf::{Id, IdQuad};

/// Each order, as positions in an [`IdQuad`]. The constants below index this table. Where the graph
/// comes last, the copies of a triple are adjacent, which makes the union of all graphs cheap.
/// Segment files store their indexes in this sequence, so it must not change.
pub(super) const ORDERS: [[usize; 4]; 5] =
    [[3, 0, 1, 2], [3, 1, 2, 0], [0, 1, 2, 3], [1, 2, 0, 3], [2, 0, 1, 3]];
pub(super) const GSPO: usize = 0;
pub(super) const GPOS: usize = 1;
pub(super) const SPOG: usize = 2;
pub(super) const POSG: usize = 3;
pub(super) const OSPG: usize = 4;

/// A quad's four 32-bit ids, with the first position of its order in the highest bits.
pub type Key = u128;

#[inline]
pub(super) fn to_key(quad: IdQuad, order: usize) -> Key {
    ORDERS[order].iter().fold(0, |key, &position| key << 32 | Key::from(quad[position]))
}

#[inline]
pub fn from_key(key: Key, order: usize) -> IdQuad {
    let [a, b, c, d] = [96, 64, 32, 0].map(|shift| (key >> shift) as Id);
    match order {
        GSPO => [b, c, d, a],
        GPOS => [d, b, c, a],
        SPOG => [a, b, c, d],
        POSG => [c, a, b, d],
        _ => [b, c, a, d],
    }
}

/// The best order for a pattern, given which of subject, predicate, object and graph it binds.
pub(super) fn order_for(is_bound: [bool; 4]) -> usize {
    match is_bound {
        [true, _, _, true] | [false, false, false, true] => GSPO,
        [false, true, _, true] => GPOS,
        [_, false, true, _] => OSPG,
        [false, true, _, false] => POSG,
        _ => SPOG,
    }
}

/// The lowest and the highest key that a match of `pattern` can have in `order`. Keys in between
/// still have to be checked with [`matches_pattern`].
#[inline]
pub(super) fn bounds(pattern: [Option<Id>; 4], order: usize) -> (Key, Key) {
    let (mut low, mut high) = ([Id::MIN; 4], [Id::MAX; 4]);
    for &position in &ORDERS[order] {
        let Some(id) = pattern[position] else { break };
        (low[position], high[position]) = (id, id);
    }
    (to_key(low, order), to_key(high, order))
}

/// Whether `quad` has the ids that `pattern` binds.
#[inline]
pub(super) fn matches_pattern(quad: &IdQuad, pattern: &[Option<Id>; 4]) -> bool {
    (0..4).all(|i| pattern[i].is_none_or(|id| id == quad[i]))
}
