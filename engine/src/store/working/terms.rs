//! The terms of a working store: its own dictionary, or the terms of the source that it reads.

use super::dictionary::TermDictionary;
use super::source::SortedSource;
use crate::rdf::Id;
use crate::rdf::encoding::{self, BLANK_NODE, IRI, SIMPLE_LITERAL};
use crate::system::{Array, Scratch};
use oxigraph::model::{Term, TermRef};
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::OnceLock;

/// Numbered terms, whose ids count from 0.
pub struct StoredTerms {
    count: Id,
    storage: Storage,
}

enum Storage {
    Dictionary { terms: TermDictionary, iris: Range<Id>, blank_nodes: Range<Id> },
    Source { source: Box<dyn SortedSource>, kinds: OnceLock<Array<u8>>, scratch: Scratch },
}

impl StoredTerms {
    pub(super) fn of_dictionary(terms: TermDictionary) -> Self {
        let [iris, blank_nodes] = [IRI, BLANK_NODE].map(|kind| terms.ids_of_kind(kind));
        Self { count: terms.count(), storage: Storage::Dictionary { terms, iris, blank_nodes } }
    }

    pub(super) fn of_source(source: impl SortedSource, scratch: &Scratch) -> Self {
        let (count, scratch) = (source.term_count(), scratch.clone());
        let storage = Storage::Source { source: Box::new(source), kinds: OnceLock::new(), scratch };
        Self { count, storage }
    }

    pub(super) fn source(&self) -> Option<&dyn SortedSource> {
        let Storage::Source { source, .. } = &self.storage else { return None };
        Some(&**source)
    }

    /// The number of terms.
    #[inline]
    pub fn count(&self) -> Id {
        self.count
    }

    #[inline]
    pub fn encoded(&self, id: Id) -> &[u8] {
        match &self.storage {
            Storage::Dictionary { terms, .. } => terms.encoded(id),
            Storage::Source { source, .. } => source.encoded(id),
        }
    }

    pub fn term(&self, id: Id) -> Term {
        encoding::decode(self.encoded(id))
    }

    pub fn id(&self, term: TermRef<'_>) -> Option<Id> {
        match &self.storage {
            Storage::Dictionary { terms, .. } => terms.id(term),
            Storage::Source { source, .. } => source.id(encoding::hash_of(term)),
        }
    }

    /// [`IRI`], [`BLANK_NODE`], or the kind of some literal, without reading the term. Unwinds with an
    /// `io::Error` if a table of the kinds is needed and cannot be written.
    #[inline]
    pub fn kind(&self, id: Id) -> u8 {
        match &self.storage {
            Storage::Dictionary { iris, .. } if iris.contains(&id) => IRI,
            Storage::Dictionary { blank_nodes, .. } if blank_nodes.contains(&id) => BLANK_NODE,
            Storage::Dictionary { .. } => SIMPLE_LITERAL,
            Storage::Source { source, kinds, scratch } => {
                let read =
                    || source.kinds(scratch).unwrap_or_else(|error| resume_unwind(Box::new(error)));
                kinds.get_or_init(read)[id as usize]
            }
        }
    }
}
