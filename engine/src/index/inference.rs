//! OWL 2 RL inference over the index, with the crate `reasonable`. With `--inference`, it runs
//! before the post rules.

use super::trace::LOGS;
use crate::rdf::Quads;
use crate::store::Store;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNodeRef, Triple};
use reasonable::reasoner::Reasoner;
use std::collections::HashSet;

/// The graph of the inferred triples. It has the name that Corese, the SPARQL engine of IndeGx,
/// uses.
const INFERRED: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://ns.inria.fr/corese/kgram/rule");
const OWL_THING: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://www.w3.org/2002/07/owl#Thing");

/// The triples that follow from the union of `store`'s graphs and are in none of them.
pub(super) fn infer(store: &Store) -> Quads {
    let stated =
        store.quads().into_quads().filter(|quad| quad.graph_name != LOGS.into()).map(Triple::from);
    let stated: Vec<_> = stated.collect();
    let mut reasoner = Reasoner::new();
    reasoner.load_triples(stated.clone());
    reasoner.reason();
    let stated: HashSet<_> = stated.iter().collect();
    // To say that every resource is an `owl:Thing` adds nothing, and would double the index.
    let is_trivial =
        |triple: &Triple| triple.predicate == rdf::TYPE && triple.object == OWL_THING.into();
    let mut inferred: Vec<_> = reasoner
        .view_output()
        .iter()
        .filter(|triple| !stated.contains(triple) && !is_trivial(triple))
        .collect();
    inferred.sort_by_cached_key(|triple| triple.to_string());
    inferred.into_iter().map(|triple| triple.clone().in_graph(INFERRED)).collect()
}
