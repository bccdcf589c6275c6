//! The two ways in which the planner joins patterns, and the test that chooses between them.
//!
//! A lookup join (`LATERAL`) evaluates its right side once for each row of its left side, with that
//! row's values. A hash join evaluates each side once.

use crate::sparql::algebra::{
    self, Node, always_bound_variables, children, expressions, in_scope, is_unit,
};
use oxigraph::model::Variable;
use spargebra::algebra::GraphPattern;

/// A `VALUES` block with more rows than this is joined by hashing.
pub(super) const MAX_LOOKUP_VALUES: usize = 16;

/// The lookup join of two patterns.
pub(super) fn lateral(left: GraphPattern, right: GraphPattern) -> GraphPattern {
    if is_unit(&left) {
        return right;
    }
    GraphPattern::Lateral { left: Box::new(left), right: Box::new(right) }
}

/// Wraps `pattern` in a projection, which keeps Oxigraph from running it once for each row of the
/// other side of a join. That is slow for a chain of lookups, and wrong for an `OPTIONAL` that
/// holds a `MINUS` or a subquery.
pub(super) fn as_subquery(pattern: GraphPattern) -> GraphPattern {
    let variables = in_scope(&pattern);
    algebra::project(pattern, variables)
}

/// Whether `pattern` can be the right side of a lookup join: evaluating it with values for `bound`
/// gives the same as joining it with them.
pub(super) fn accepts_bindings(pattern: &GraphPattern, bound: &[Variable]) -> bool {
    // `node` must not see a value from `bound` where `input` would leave the variable unbound.
    let is_unaffected = |node: Node<'_>, input: &GraphPattern| {
        let always_bound = always_bound_variables(input);
        (node.mentioned_variables().into_iter())
            .all(|variable| always_bound.contains(variable) || !bound.contains(variable))
    };
    let operator_accepts = match pattern {
        GraphPattern::Bgp { .. }
        | GraphPattern::Path { .. }
        | GraphPattern::Graph { .. }
        | GraphPattern::Join { .. }
        | GraphPattern::Union { .. }
        | GraphPattern::Filter { .. } => true,
        GraphPattern::Values { bindings, .. } => bindings.len() <= MAX_LOOKUP_VALUES,
        GraphPattern::Extend { variable, .. } => !bound.contains(variable),
        GraphPattern::LeftJoin { left, right, .. } => is_unaffected(Node::Pattern(right), left),
        _ => false,
    };
    let children = children(pattern);
    operator_accepts
        && (expressions(pattern).into_iter())
            .all(|expression| is_unaffected(Node::Expression(expression), children[0]))
        && children.into_iter().all(|child| accepts_bindings(child, bound))
}
