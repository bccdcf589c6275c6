//! How a term is held in the rows of Oxigraph's evaluator.
//!
//! A term that a query computes gets an id, and so stays in memory until the query ends. A large
//! query could compute too many for that. It holds the later ones in the rows that have them, which
//! makes every row slower to copy, so that other queries do without.

use oxigraph::model::Term;
use std::convert::Infallible;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ViewTerm<Id, T> {
    Id(Id),
    Held(T),
}

impl<Id: Hash, T: Hash> Hash for ViewTerm<Id, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Id(id) => id.hash(state),
            Self::Held(term) => term.hash(state),
        }
    }
}

/// A computed term that has no id.
pub(super) trait HeldTerm: Clone + Eq + Hash + 'static {
    /// Makes one. `None` if every term gets an id.
    const NEW: Option<fn(Term) -> Self>;

    fn into_term(self) -> Term;
}

/// The [`HeldTerm`] of a query that may be large.
pub(super) type InRows = Rc<Term>;
/// The [`HeldTerm`] of any other query.
pub(super) type Never = Infallible;

impl HeldTerm for InRows {
    const NEW: Option<fn(Term) -> Self> = Some(Rc::new);

    fn into_term(self) -> Term {
        Rc::unwrap_or_clone(self)
    }
}

impl HeldTerm for Never {
    const NEW: Option<fn(Term) -> Self> = None;

    fn into_term(self) -> Term {
        match self {}
    }
}
