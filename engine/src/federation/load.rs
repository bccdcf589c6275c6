//! Reads documents for `LOAD` and `xt:load`.

use super::Context;
use super::fault::{Fault, Party};
use crate::rdf::Quads;
use crate::rdf::read::{ReadError, Tolerance};
use crate::source::{Failure, FailureKind, Fetch, NamedBy};
use oxigraph::model::GraphName;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::OnceCell;

/// A larger document is parsed again each time, so that it does not stay in memory.
const MAX_KEPT_QUADS: usize = 200_000;

/// As much of a document as could be read, and why it is not all.
type Reading = (Quads, Option<Failure>);

/// The documents that `LOAD` has read. A main rule loads the same one for every endpoint.
#[derive(Default)]
pub struct Loaded(Mutex<HashMap<String, Arc<OnceCell<Reading>>>>);

pub(super) async fn read(iri: &str, named_by: NamedBy, context: &Context) -> Reading {
    // `$rawEndpointUrl` stands in a rule, but its value comes from the catalog.
    let is_own = context.own.as_ref().is_some_and(|(own, _)| own.as_str() == iri);
    let named_by = if is_own { named_by.max(context.own_named_by) } else { named_by };
    let caller = context.own.as_ref().and_then(|(_, source)| source.caller_for(iri));
    let fetch = Fetch { caller, timeout: context.timeout, ..Fetch::by(named_by) };
    let content = match context.sources.content(iri, fetch).await {
        Ok(content) => content,
        Err(failure) => return (Quads::default(), Some(failure)),
    };
    let document = content.read(content.reader(Tolerance::Lenient)).await;
    let failure = match (&document.error, document.tally.check()) {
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
            .damage()
            .map(|damage| Failure::new(FailureKind::File, damage).at(content.name())),
    };
    (document.quads, failure)
}

/// The quads that `LOAD <iri> INTO destination` adds.
pub(super) async fn load(
    iri: &str,
    destination: GraphName,
    context: &Context,
) -> (Quads, Option<Fault>) {
    let kept = || context.loaded.0.lock().unwrap_or_else(PoisonError::into_inner);
    let cell = kept().entry(iri.into()).or_default().clone();
    let (mut quads, failure) = cell.get_or_init(|| read(iri, NamedBy::User, context)).await.clone();
    if quads.len() > MAX_KEPT_QUADS || context.own.is_none() {
        kept().remove(iri);
    }
    quads.move_to(destination, false);
    let party = Party::Third(iri.into());
    (quads, failure.map(|failure| Fault::new(party, failure)))
}
