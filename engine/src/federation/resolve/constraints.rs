//! Describes which rows of a pattern the rest of the query can use, so that a `SERVICE` inside the
//! pattern fetches no more than those.

use crate::sparql::algebra::{self, in_scope};
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::NamedNodePattern;

/// The constraints that the enclosing query puts on one pattern.
#[derive(Clone, Default)]
pub(super) struct Constraints {
    /// Local patterns that this one is joined with. A row that fits none of their solutions will be
    /// dropped, so it need not be fetched.
    pub seeds: Vec<GraphPattern>,
    /// The conditions that the pattern's solutions will have to meet.
    pub filters: Vec<Expression>,
    /// The name in the enclosing `GRAPH` clause.
    pub graph: Option<NamedNodePattern>,
    /// Any rows of the pattern, this many, may be enough.
    pub limit: Option<usize>,
    /// The pattern is under `EXISTS` and may see variables from outside, so it cannot be evaluated
    /// on its own.
    pub in_exists: bool,
}

impl Constraints {
    /// The constraints for an inner pattern all of whose rows matter, as far as they fit `seeds`.
    /// The filters and the limit are dropped.
    pub fn with_only_seeds(&self, seeds: Vec<GraphPattern>) -> Self {
        Self { seeds, graph: self.graph.clone(), in_exists: self.in_exists, ..Self::default() }
    }

    /// The seeds for the inside of a subquery that projects only `variables`.
    pub fn seeds_within(&self, variables: &[Variable]) -> Vec<GraphPattern> {
        let seed = self.seeds.iter().cloned().reduce(algebra::join);
        Vec::from_iter(seed.map(|seed| {
            let projected = in_scope(&seed)
                .into_iter()
                .filter(|variable| variables.contains(variable))
                .collect();
            algebra::distinct(seed, projected)
        }))
    }
}
