//! Walks a query from the top down, and decides how each join and `OPTIONAL` is evaluated.
//!
//! Two sets of variables are passed down. `bound` may already have values when a pattern is
//! evaluated. `needed`, if it is given, says that only the distinct values of these variables
//! matter, and not how often or in which order they come.

use super::joins::{accepts_bindings, as_subquery, lateral};
use super::paths::DistinctClosures;
use super::simplify::{Simplify, for_each_exists};
use crate::sparql::algebra::{
    self, Node, Rewrite, children, children_mut, conjuncts, expressions, expressions_mut, in_scope,
};
use crate::store::Dataset;
use oxigraph::model::Variable;
use spargebra::algebra::GraphPattern;

/// Returns a pattern that has the solutions of `pattern`, and is quick to evaluate over `store`.
/// `table_rows` gives the number of rows of a pattern that reads a table in memory.
pub fn plan(
    mut pattern: GraphPattern,
    store: &impl Dataset,
    table_rows: &dyn Fn(&GraphPattern) -> usize,
    needed: Option<&[Variable]>,
) -> GraphPattern {
    Simplify.rewrite(&mut pattern);
    Planner { store, table_rows, hash_joins: 0 }.plan(&mut pattern, &[], needed);
    DistinctClosures.rewrite(&mut pattern);
    pattern
}

/// The state of planning one query. `chain` and `estimate` add methods to it.
pub(super) struct Planner<'a, D> {
    pub store: &'a D,
    /// The number of rows of a pattern that reads a table in memory, and 0 for any other.
    pub table_rows: &'a dyn Fn(&GraphPattern) -> usize,
    /// The number of hash joins so far, from which each gets a unique name.
    pub hash_joins: usize,
}

/// The variables whose distinct values the first child of `pattern` has to give, for `pattern` to
/// give those of `needed`. `None` if every row of the child matters.
fn needed_from_first_child(
    pattern: &GraphPattern,
    needed: Option<&[Variable]>,
) -> Option<Vec<Variable>> {
    let needed = needed?;
    let other_parts = expressions(pattern).into_iter().map(Node::Expression);
    let other_parts: Vec<_> =
        other_parts.chain(children(pattern).into_iter().skip(1).map(Node::Pattern)).collect();
    match pattern {
        GraphPattern::Union { .. } => Some(needed.to_vec()),
        GraphPattern::Slice { start: 0, length: Some(1..), .. } if needed.is_empty() => {
            Some(Vec::new())
        }
        GraphPattern::Project { variables, .. } => {
            Some(needed.iter().filter(|variable| variables.contains(variable)).cloned().collect())
        }
        GraphPattern::Distinct { .. }
        | GraphPattern::Filter { .. }
        | GraphPattern::Extend { .. }
        | GraphPattern::LeftJoin { .. }
        | GraphPattern::Minus { .. }
            if !other_parts.iter().any(|node| node.is_volatile()) =>
        {
            Some(
                other_parts
                    .into_iter()
                    .flat_map(Node::mentioned_variables)
                    .chain(needed)
                    .cloned()
                    .collect(),
            )
        }
        _ => None,
    }
}

impl<D: Dataset> Planner<'_, D> {
    /// Plans `pattern` in place.
    pub fn plan(
        &mut self,
        pattern: &mut GraphPattern,
        bound: &[Variable],
        needed: Option<&[Variable]>,
    ) {
        let child_needs = needed_from_first_child(pattern, needed);
        let child_needs = child_needs.as_deref();
        match pattern {
            GraphPattern::Join { .. } => {
                *pattern = self.plan_join(std::mem::take(pattern), Vec::new(), bound, needed);
                return;
            }
            GraphPattern::Filter { expr, inner }
                if matches!(**inner, GraphPattern::Join { .. }) =>
            {
                let filters = conjuncts(expr).into_iter().cloned().collect();
                *pattern =
                    self.plan_join(std::mem::take(inner), filters, bound, child_needs.and(needed));
                return;
            }
            _ => {}
        }
        let bound_after = |pattern: &GraphPattern| [bound, &in_scope(pattern)].concat();
        if !expressions(pattern).is_empty() {
            let visible = (children(pattern).into_iter().flat_map(bound_after)).collect::<Vec<_>>();
            for expression in expressions_mut(pattern) {
                for_each_exists(expression, &mut |exists| self.plan(exists, &visible, None));
            }
        }
        match pattern {
            GraphPattern::LeftJoin { left, right, .. }
                if accepts_bindings(right, &bound_after(left)) =>
            {
                self.plan(right, &bound_after(left), None);
                self.plan(left, bound, child_needs);
                let left = std::mem::take(&mut **left);
                *pattern = lateral(left, std::mem::take(pattern));
            }
            GraphPattern::LeftJoin { left, right, .. } if bound.is_empty() => {
                self.plan(left, bound, child_needs);
                self.plan(right, bound, None);
                **right = as_subquery(std::mem::take(right));
            }
            GraphPattern::Lateral { left, right } => {
                self.plan(right, &bound_after(left), None);
                self.plan(left, bound, None);
            }
            GraphPattern::Project { inner, variables } => {
                let passed = bound.iter().filter(|variable| variables.contains(variable));
                self.plan(inner, &passed.cloned().collect::<Vec<_>>(), child_needs);
            }
            // Rows are made distinct first, so that the expression is evaluated once for each set
            // of the values that matter.
            GraphPattern::Extend { inner, .. }
                if bound.is_empty() && !matches!(**inner, GraphPattern::Extend { .. }) =>
            {
                let mut variables = in_scope(inner);
                let count_before = variables.len();
                variables.retain(|variable| {
                    child_needs.is_none_or(|child_needs| child_needs.contains(variable))
                });
                self.plan(inner, bound, child_needs);
                if variables.len() < count_before {
                    **inner = algebra::distinct(std::mem::take(inner), variables);
                }
            }
            GraphPattern::Union { left, right } => {
                self.plan(left, bound, child_needs);
                self.plan(right, bound, child_needs);
            }
            _ => {
                for (i, child) in children_mut(pattern).into_iter().enumerate() {
                    self.plan(child, bound, child_needs.filter(|_| i == 0));
                }
            }
        }
    }
}
