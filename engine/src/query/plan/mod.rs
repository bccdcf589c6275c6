//! Plans a query by what the store holds.
//!
//! Oxigraph's own planner has no statistics, and it takes a variable from `BIND` for unbound, so
//! `BIND(... AS ?g) GRAPH ?g { ... }` would read every graph. Here joins become chains of
//! look-ups, cheapest first, with each filter as early as it can stand.
//! Its planner then picks the hash keys.

mod chain;
mod estimate;
pub(super) mod functions;
pub(super) mod paths;
pub(super) mod ranks;
pub(super) mod scopes;
mod simplify;

use crate::sparql::algebra::{
    self, Node, Rewrite, certain, children, children_mut, conjuncts, expressions, expressions_mut,
    in_scope, is_unit,
};
use crate::store::Dataset;
use oxigraph::model::Variable;
use simplify::{Simplify, each_exists};
use spargebra::algebra::GraphPattern;

/// A longer list of values is joined by hashing.
const MAX_LOOKED_UP: usize = 16;

/// With `needed`, only the distinct values of those variables matter, and not how often or in
/// which order they come.
pub(super) fn plan(
    mut pattern: GraphPattern,
    store: &impl Dataset,
    rows_of: &dyn Fn(&GraphPattern) -> usize,
    needed: Option<&[Variable]>,
) -> GraphPattern {
    Simplify.rewrite(&mut pattern);
    Planner { store, rows_of, joins: 0 }.plan(&mut pattern, &[], needed);
    paths::Closures.rewrite(&mut pattern);
    pattern
}

fn lateral(left: GraphPattern, right: GraphPattern) -> GraphPattern {
    if is_unit(&left) {
        return right;
    }
    GraphPattern::Lateral { left: Box::new(left), right: Box::new(right) }
}

/// Keeps Oxigraph from running `pattern` once for each row of the other side of a join. That is
/// slow for a chain, and wrong for an `OPTIONAL` that holds a `MINUS` or a subquery.
fn apart(pattern: GraphPattern) -> GraphPattern {
    let variables = in_scope(&pattern);
    algebra::project(pattern, variables)
}

/// Whether evaluating `pattern` with values for `bound` gives the same as joining with them.
fn takes_bindings(pattern: &GraphPattern, bound: &[Variable]) -> bool {
    let sees_the_same = |node: Node<'_>, given: &GraphPattern| {
        let own = certain(given);
        (node.mentions().into_iter()).all(|v| own.contains(v) || !bound.contains(v))
    };
    let own_rule = match pattern {
        GraphPattern::Bgp { .. }
        | GraphPattern::Path { .. }
        | GraphPattern::Graph { .. }
        | GraphPattern::Join { .. }
        | GraphPattern::Union { .. }
        | GraphPattern::Filter { .. } => true,
        GraphPattern::Values { bindings, .. } => bindings.len() <= MAX_LOOKED_UP,
        GraphPattern::Extend { variable, .. } => !bound.contains(variable),
        GraphPattern::LeftJoin { left, right, .. } => sees_the_same(Node::Pattern(right), left),
        _ => false,
    };
    let children = children(pattern);
    own_rule
        && (expressions(pattern).into_iter())
            .all(|e| sees_the_same(Node::Expression(e), children[0]))
        && children.into_iter().all(|c| takes_bindings(c, bound))
}

struct Planner<'a, D> {
    store: &'a D,
    /// The length of a pattern that is a table, and 0 for any other.
    rows_of: &'a dyn Fn(&GraphPattern) -> usize,
    joins: usize,
}

/// What the first child of `pattern` has to give, for `pattern` to give `needed`.
fn needed_below(pattern: &GraphPattern, needed: Option<&[Variable]>) -> Option<Vec<Variable>> {
    let needed = needed?;
    let others = expressions(pattern).into_iter().map(Node::Expression);
    let others: Vec<_> =
        others.chain(children(pattern).into_iter().skip(1).map(Node::Pattern)).collect();
    match pattern {
        GraphPattern::Union { .. } => Some(needed.to_vec()),
        GraphPattern::Slice { start: 0, length: Some(1..), .. } if needed.is_empty() => {
            Some(Vec::new())
        }
        GraphPattern::Project { variables, .. } => {
            Some(needed.iter().filter(|v| variables.contains(v)).cloned().collect())
        }
        GraphPattern::Distinct { .. }
        | GraphPattern::Filter { .. }
        | GraphPattern::Extend { .. }
        | GraphPattern::LeftJoin { .. }
        | GraphPattern::Minus { .. }
            if !others.iter().any(|node| node.is_volatile()) =>
        {
            Some(others.into_iter().flat_map(Node::mentions).chain(needed).cloned().collect())
        }
        _ => None,
    }
}

impl<D: Dataset> Planner<'_, D> {
    /// `bound` may have values when `pattern` is evaluated.
    fn plan(
        &mut self,
        pattern: &mut GraphPattern,
        bound: &[Variable],
        needed: Option<&[Variable]>,
    ) {
        let below = needed_below(pattern, needed);
        let below = below.as_deref();
        match pattern {
            GraphPattern::Join { .. } => {
                *pattern = self.chain(std::mem::take(pattern), Vec::new(), bound, needed);
                return;
            }
            GraphPattern::Filter { expr, inner }
                if matches!(**inner, GraphPattern::Join { .. }) =>
            {
                let filters = conjuncts(expr).into_iter().cloned().collect();
                *pattern = self.chain(std::mem::take(inner), filters, bound, below.and(needed));
                return;
            }
            _ => {}
        }
        let with = |pattern: &GraphPattern| [bound, &in_scope(pattern)].concat();
        if !expressions(pattern).is_empty() {
            let seen = (children(pattern).into_iter().flat_map(with)).collect::<Vec<_>>();
            for expression in expressions_mut(pattern) {
                each_exists(expression, &mut |exists| self.plan(exists, &seen, None));
            }
        }
        match pattern {
            GraphPattern::LeftJoin { left, right, .. } if takes_bindings(right, &with(left)) => {
                self.plan(right, &with(left), None);
                self.plan(left, bound, below);
                let left = std::mem::take(&mut **left);
                *pattern = lateral(left, std::mem::take(pattern));
            }
            GraphPattern::LeftJoin { left, right, .. } if bound.is_empty() => {
                self.plan(left, bound, below);
                self.plan(right, bound, None);
                **right = apart(std::mem::take(right));
            }
            GraphPattern::Lateral { left, right } => {
                self.plan(right, &with(left), None);
                self.plan(left, bound, None);
            }
            GraphPattern::Project { inner, variables } => {
                let passed = bound.iter().filter(|v| variables.contains(v));
                self.plan(inner, &passed.cloned().collect::<Vec<_>>(), below);
            }
            // An expression is worked out once for each set of the values that matter.
            GraphPattern::Extend { inner, .. }
                if bound.is_empty() && !matches!(**inner, GraphPattern::Extend { .. }) =>
            {
                let mut variables = in_scope(inner);
                let all = variables.len();
                variables.retain(|v| below.is_none_or(|below| below.contains(v)));
                self.plan(inner, bound, below);
                if variables.len() < all {
                    **inner = algebra::distinct(std::mem::take(inner), variables);
                }
            }
            GraphPattern::Union { left, right } => {
                self.plan(left, bound, below);
                self.plan(right, bound, below);
            }
            _ => {
                for (i, child) in children_mut(pattern).into_iter().enumerate() {
                    self.plan(child, bound, below.filter(|_| i == 0));
                }
            }
        }
    }
}
