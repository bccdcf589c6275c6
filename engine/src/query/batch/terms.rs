//! The ids of the terms in one batch evaluation: those of the store, and after them those that the
//! query names or computes. Equal terms have equal ids.

use super::limits::Interruption;
use super::plan::UNBOUND;
use crate::query::budget::bytes_of_computed;
use crate::rdf::{Dictionary, Id, encoding};
use crate::store::working::WorkingStore;
use oxigraph::model::{Literal, Term};
use std::borrow::Cow;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

pub(super) struct Terms {
    pub store: WorkingStore,
    /// The ids of `false` and `true`.
    pub booleans: [Id; 2],
    computed: RwLock<ComputedTerms>,
}

#[derive(Default)]
struct ComputedTerms {
    terms: Dictionary,
    bytes: usize,
}

impl Terms {
    pub fn new(store: WorkingStore) -> Self {
        let terms = Self { store, booleans: [UNBOUND; 2], computed: RwLock::default() };
        let booleans = [false, true].map(|value| terms.intern(Literal::from(value).into()));
        Self { booleans, ..terms }
    }

    fn computed(&self) -> RwLockReadGuard<'_, ComputedTerms> {
        self.computed.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_stored(&self, id: Id) -> bool {
        id < self.store.terms().count()
    }

    /// The id of `term`, which is added if it is new.
    pub fn intern(&self, term: Term) -> Id {
        let first_computed = self.store.terms().count();
        if let Some(number) = self.computed().terms.get_index_of(&term) {
            return first_computed + number as Id;
        }
        self.store.terms().id(term.as_ref()).unwrap_or_else(|| {
            let mut computed = self.computed.write().unwrap_or_else(PoisonError::into_inner);
            computed.bytes += bytes_of_computed(&term);
            first_computed + computed.terms.insert_full(term).0 as Id
        })
    }

    /// Fails if the computed terms take more memory than two buffers, or than `budget_bytes`.
    pub fn check_size(&self, budget_bytes: usize) -> Result<(), Interruption> {
        let max_bytes = (2 * self.store.scratch().buffer_bytes).max(1 << 20).min(budget_bytes);
        if self.computed().bytes > max_bytes { Err(Interruption::TooManyTerms) } else { Ok(()) }
    }

    /// `None` for [`UNBOUND`].
    pub fn term(&self, id: Id) -> Option<Term> {
        let stored = self.store.terms();
        match id.checked_sub(stored.count()) {
            None => Some(stored.term(id)),
            Some(number) => self.computed().terms.get_index(number as usize).cloned(),
        }
    }

    /// The encoding of a term. It is empty for [`UNBOUND`].
    pub fn encoded(&self, id: Id) -> Cow<'_, [u8]> {
        if self.is_stored(id) {
            return self.store.terms().encoded(id).into();
        }
        let mut encoded = Vec::new();
        if let Some(term) = self.term(id) {
            encoding::encode(term.as_ref(), &mut encoded);
        }
        encoded.into()
    }
}
