//! Fetches and parses the RDF documents that a rule asks for, with `LOAD` or with the function
//! `xt:load`.

use super::context::ExecutionContext;
use super::document_cache::LoadedDocument;
use super::fault::{Fault, Party};
use crate::rdf::Quads;
use crate::rdf::read::{ReadError, Tolerance};
use crate::source::{Failure, FailureKind, FetchOptions, NamedBy};
use oxigraph::model::GraphName;

/// A larger document is parsed again each time, so that it does not stay in memory.
const MAX_CACHED_QUADS: usize = 200_000;

/// Fetches and parses the document `iri`, without the cache. After a syntax error, the quads before
/// it are kept. `named_by` says who chose the IRI, which decides where it may lead.
pub(super) async fn read_document(
    iri: &str,
    named_by: NamedBy,
    context: &ExecutionContext,
) -> LoadedDocument {
    // `$rawEndpointUrl` stands in a rule, but its value comes from the catalog.
    let is_indexed_source =
        context.indexed_source.as_ref().is_some_and(|(indexed, _)| indexed.as_str() == iri);
    let named_by =
        if is_indexed_source { named_by.max(context.indexed_source_named_by) } else { named_by };
    let caller = context.indexed_source.as_ref().and_then(|(_, source)| source.caller_for(iri));
    let fetch = FetchOptions { caller, timeout: context.timeout, ..FetchOptions::by(named_by) };
    let content = match context.sources.fetch_document(iri, fetch).await {
        Ok(content) => content,
        Err(failure) => return (Quads::default(), Some(failure)),
    };
    let document = content.read(content.reader(Tolerance::Lenient)).await;
    let failure = match (&document.error, document.tally.check_mostly_valid()) {
        (Some(error @ ReadError::Syntax(_)), _) if !document.quads.is_empty() => {
            let failure = content.failure(error);
            Some(Failure::new(
                FailureKind::File,
                format!("{failure}; only what precedes it was loaded"),
            ))
        }
        (Some(error), _) => return (Quads::default(), Some(content.failure(error))),
        (None, Err(error)) => Some(content.failure(&error)),
        (None, Ok(())) => document
            .tally
            .describe_faults()
            .map(|damage| Failure::new(FailureKind::File, damage).at(content.name())),
    };
    (document.quads, failure)
}

/// The quads that `LOAD <iri> INTO destination` adds, and the fault if some or all are missing.
pub(super) async fn load(
    iri: &str,
    destination: GraphName,
    context: &ExecutionContext,
) -> (Quads, Option<Fault>) {
    let cell = context.document_cache.cell(iri);
    let (mut quads, failure) =
        cell.get_or_init(|| read_document(iri, NamedBy::User, context)).await.clone();
    // The cache is for rules that run once for each source, so any other rule leaves nothing in it.
    if quads.len() > MAX_CACHED_QUADS || context.indexed_source.is_none() {
        context.document_cache.remove(iri);
    }
    quads.move_to_graph(destination, false);
    let party = Party::Third(iri.into());
    (quads, failure.map(|failure| Fault::new(party, failure)))
}
