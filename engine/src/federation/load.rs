//! Reads documents for `LOAD` and `xt:load`.

use super::{Context, Fault, Party};
use crate::http::{Failure, Kind};
use crate::source::{Fetch, NamedBy};
use crate::store::{Quads, Recovery, compute};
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
    let caller = context.own.as_ref().and_then(|(_, source)| source.caller_for(iri));
    let fetch = Fetch { caller, timeout: context.timeout, ..Fetch::by(named_by) };
    let content = match context.sources.content(iri, fetch).await {
        Ok(content) => content,
        Err(failure) => return (Quads::default(), Some(failure)),
    };
    compute(move || match content.parse(Recovery::Stop) {
        Err(failure) => (Quads::default(), Some(failure)),
        Ok(mut document) => {
            let dropped = document.mend();
            let failure = match document.faults.first() {
                Some(fault) => Some(Failure::new(
                    Kind::File,
                    format!("{}, {fault}; only what precedes it was loaded", content.name()),
                )),
                None => (dropped > 0).then(|| {
                    Failure::new(
                        Kind::BadTerm,
                        format!("{dropped} triple(s) left out for a term that is not valid RDF"),
                    )
                }),
            };
            (document.quads, failure)
        }
    })
    .await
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
    (quads, failure.map(|failure| Fault { party, failure }))
}
