//! Keeps the documents that `LOAD` has read, because a rule loads the same one for every source
//! that is indexed.

use crate::rdf::Quads;
use crate::source::Failure;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::OnceCell;

/// As many of a document's quads as could be read, and the reason if those are not all.
pub(super) type LoadedDocument = (Quads, Option<Failure>);

/// Parsed documents, by IRI.
#[derive(Default)]
pub struct DocumentCache(Mutex<HashMap<String, Arc<OnceCell<LoadedDocument>>>>);

impl DocumentCache {
    /// The cell for the document `iri`. Tasks that want it at the same time share one read.
    pub(super) fn cell(&self, iri: &str) -> Arc<OnceCell<LoadedDocument>> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cells.entry(iri.into()).or_default().clone()
    }

    pub(super) fn remove(&self, iri: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(iri);
    }
}
