//! OWL 2 RL inference over the index, by the reasoner `reasonable`.

use crate::rdf::Quads;
use crate::store::Store;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNodeRef, Triple};
use reasonable::reasoner::Reasoner;
use std::collections::HashSet;

/// The graph in which Corese keeps what its rules infer.
const INFERRED: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://ns.inria.fr/corese/kgram/rule");
const THING: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://www.w3.org/2002/07/owl#Thing");

/// The triples that follow from the union of `store`'s graphs and are in none of them.
pub(super) fn infer(store: &Store) -> Quads {
    let stated = store
        .quads()
        .into_quads()
        .filter(|quad| quad.graph_name != super::trace::LOGS.into())
        .map(Triple::from);
    let stated: Vec<_> = stated.collect();
    let mut reasoner = Reasoner::new();
    reasoner.load_triples(stated.clone());
    reasoner.reason();
    let stated: HashSet<_> = stated.iter().collect();
    // That everything is a thing says nothing, and would double the index.
    let is_trivial =
        |triple: &Triple| triple.predicate == rdf::TYPE && triple.object == THING.into();
    let mut new: Vec<_> =
        reasoner.view_output().iter().filter(|t| !stated.contains(t) && !is_trivial(t)).collect();
    new.sort_by_cached_key(|triple| triple.to_string());
    new.into_iter().map(|triple| triple.clone().in_graph(INFERRED)).collect()
}
