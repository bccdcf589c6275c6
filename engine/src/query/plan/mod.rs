//! Plans a query by what the store holds, and rewrites the parts that Oxigraph evaluates otherwise
//! than the standard says.
//!
//! Oxigraph's planner has no statistics, and it takes a variable from `BIND` for unbound, so
//! `BIND(... AS ?g) GRAPH ?g { ... }` would read every graph. Here joins become chains of lookups,
//! cheapest first, with each filter as early as it can stand. Oxigraph's planner then only picks
//! the keys of hash joins.

mod chain;
mod estimate;
pub(super) mod functions;
mod joins;
pub(super) mod paths;
pub(super) mod per_graph;
mod planner;
mod simplify;
pub(super) mod value_sets;

pub(super) use planner::plan;
