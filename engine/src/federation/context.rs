//! The settings and the shared resources with which a rule's statement is executed.
//!
//! In a run's main phase, rules are executed once for each source of the catalog, which they name
//! as `$rawEndpointUrl`. That source is the indexed source. The phases before and after have none.

use super::document_cache::DocumentCache;
use super::third_parties::ThirdParties;
use crate::query::{Budget, CustomFunction};
use crate::source::{NamedBy, Source, Sources};
use oxigraph::model::NamedNode;
use oxsdatatypes::DateTime;
use std::sync::Arc;
use std::time::Duration;

/// The value of `$rawEndpointUrl` before and after the main phase. A `SERVICE` to this URL reads
/// the index that is being built, and sends no request.
pub const INDEX_ENDPOINT: &str = "http://corese:8080/sparql";

/// Everything that a statement is executed with, apart from the index.
#[derive(Clone)]
pub struct ExecutionContext {
    /// Opens endpoints and fetches documents.
    pub sources: Arc<Sources>,
    pub document_cache: Arc<DocumentCache>,
    pub third_parties: Arc<ThirdParties>,
    /// The value of `$rawEndpointUrl`.
    pub endpoint: NamedNode,
    /// The IRI of the indexed source, and the source itself.
    pub indexed_source: Option<(NamedNode, Arc<Source>)>,
    /// Who chose the IRI of the indexed source, which decides where it may lead.
    pub indexed_source_named_by: NamedBy,
    /// The value of `NOW()`.
    pub now: DateTime,
    /// The limits of each local evaluation.
    pub budget: Budget,
    /// The most solutions that an update may have, if that is less than its budget allows.
    pub max_solutions: Option<usize>,
    /// The timeout of each request, in place of the default.
    pub timeout: Option<Duration>,
    /// Rows to ask for in one request.
    pub page_size: Option<usize>,
    /// The rows of `VALUES` to send in one request at first, in place of the default.
    pub batch_size: Option<usize>,
    /// The statement is a test, so a server's refusal is an answer and is not retried.
    pub is_test: bool,
    /// Custom functions, besides the standard ones and those of the Corese engine.
    pub functions: Vec<(NamedNode, CustomFunction)>,
    /// Keeps the blank nodes that this execution makes distinct from those of any other.
    pub blank_node_scope: u128,
}

impl ExecutionContext {
    /// A context in which `$rawEndpointUrl` is the index itself.
    pub fn new(sources: Arc<Sources>, now: DateTime, budget: Budget) -> Self {
        Self {
            sources,
            document_cache: Arc::default(),
            third_parties: Arc::default(),
            endpoint: NamedNode::new_unchecked(INDEX_ENDPOINT),
            indexed_source: None,
            indexed_source_named_by: NamedBy::User,
            now,
            budget,
            max_solutions: None,
            timeout: None,
            page_size: None,
            batch_size: None,
            is_test: false,
            functions: Vec::new(),
            blank_node_scope: 0,
        }
    }
}
