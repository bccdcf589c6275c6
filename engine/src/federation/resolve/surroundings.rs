//! What the rest of a query says about the rows that a pattern needs.

use crate::sparql::algebra::{self, in_scope};
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::NamedNodePattern;

/// What is known of the place where a pattern stands.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    /// Rows that fit no solution of these patterns will be dropped, so they need not be fetched.
    pub seeds: Vec<GraphPattern>,
    /// Conditions that its solutions will have to meet.
    pub filters: Vec<Expression>,
    pub graph: Option<NamedNodePattern>,
    /// Any rows of it, this many, may do.
    pub limit: Option<usize>,
    /// It may see variables from outside, so it cannot be evaluated on its own.
    pub in_exists: bool,
}

impl Surroundings {
    /// For a pattern all of whose rows matter, as far as they fit `seeds`.
    pub fn only(&self, seeds: Vec<GraphPattern>) -> Self {
        Self { seeds, graph: self.graph.clone(), in_exists: self.in_exists, ..Self::default() }
    }

    /// The seeds, as a subquery that shows only `variables` sees them.
    pub fn seeds_within(&self, variables: &[Variable]) -> Vec<GraphPattern> {
        let seed = self.seeds.iter().cloned().reduce(algebra::join);
        Vec::from_iter(seed.map(|seed| {
            let shown = in_scope(&seed).into_iter().filter(|v| variables.contains(v)).collect();
            algebra::distinct(seed, shown)
        }))
    }
}
