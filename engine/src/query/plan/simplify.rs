//! Normalises a query's algebra before its joins are ordered, so that each triple pattern is an
//! operand that the planner can move, and each filter stands as deep as it can.

use super::joins::{MAX_LOOKUP_VALUES, lateral};
use crate::sparql::algebra::{
    self, Node, Rewrite, always_bound_variables, children_mut, conjuncts, expressions_mut,
    in_scope, operands_mut,
};
use itertools::Itertools;
use oxigraph::model::{BlankNode, Literal, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern};

/// Leaves one triple in each basic graph pattern, `GRAPH` only around triples and paths, and
/// variables in place of blank nodes. It also pushes filters down.
pub(super) struct Simplify;

impl Rewrite for Simplify {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                let single_triples = std::mem::take(patterns).into_iter().map(|mut triple| {
                    blank_nodes_to_variables([&mut triple.subject, &mut triple.object]);
                    GraphPattern::Bgp { patterns: vec![triple] }
                });
                *pattern = single_triples.fold(GraphPattern::default(), algebra::join);
            }
            GraphPattern::Path { subject, object, .. } => {
                blank_nodes_to_variables([subject, object])
            }
            GraphPattern::Values { bindings, .. } if is_one_undef_row(bindings) => {
                *pattern = GraphPattern::default();
            }
            GraphPattern::Join { left, right } => {
                *pattern = algebra::join(std::mem::take(left), std::mem::take(right));
            }
            GraphPattern::Filter { expr, inner } => {
                let add_filter =
                    |inner, filter: &Expression| match in_list_as_values(filter, &inner) {
                        Some(values) => algebra::join(values, inner),
                        None => push_filter(inner, filter.clone()),
                    };
                let (in_lists, others): (Vec<_>, Vec<_>) = conjuncts(expr)
                    .into_iter()
                    .partition(|filter| in_list_as_values(filter, inner).is_some());
                *pattern = in_lists
                    .into_iter()
                    .chain(others)
                    .fold(std::mem::take(&mut **inner), add_filter);
            }
            // This `MINUS` removes nothing, but would once its sides shared the variable of a
            // `GRAPH`.
            GraphPattern::Minus { left, right } if !share_a_variable(left, right) => {
                *pattern = std::mem::take(left);
            }
            GraphPattern::Graph { name, inner } => {
                let name = name.clone();
                let mut inner = std::mem::take(&mut **inner);
                if matches!(name, NamedNodePattern::Variable(_)) {
                    MinusAsNotExists.rewrite(&mut inner);
                }
                push_graph(&mut inner, &name);
                // A subquery, and an `OPTIONAL` or a `MINUS` whose left side does not bind the
                // graph variable, must be evaluated for one graph at a time.
                let needs_one_graph_at_a_time = |variable| {
                    Node::Pattern(&inner).any(&mut |node| match node {
                        Node::Pattern(
                            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. },
                        ) => !always_bound_variables(left).contains(variable),
                        other => matches!(other, Node::Pattern(GraphPattern::Project { .. })),
                    })
                };
                *pattern = match &name {
                    NamedNodePattern::Variable(variable)
                        if needs_one_graph_at_a_time(variable)
                            || !always_bound_variables(&inner).contains(variable) =>
                    {
                        lateral(in_graph(GraphPattern::default(), &name), inner)
                    }
                    _ => inner,
                };
            }
            _ => {}
        }
    }
}

/// Rewrites a `MINUS` whose sides need not share a bound variable into `FILTER NOT EXISTS`. Once
/// `GRAPH ?g` is pushed down, the sides would always share `?g`, and too many rows would go.
struct MinusAsNotExists;

impl Rewrite for MinusAsNotExists {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        let GraphPattern::Minus { left, right } = pattern else { return };
        let always_bound = always_bound_variables(left);
        let left_variables = in_scope(left);
        if always_bound_variables(right).iter().any(|variable| always_bound.contains(variable)) {
            return;
        }
        let mut right = std::mem::take(&mut **right);
        let mut copies = Vec::new();
        let mut tests = Vec::new();
        for shared in
            in_scope(&right).into_iter().filter(|variable| left_variables.contains(variable))
        {
            let copy = Variable::new_unchecked(BlankNode::default().to_string());
            let [shared, copied] = [shared, copy.clone()].map(Expression::Variable);
            tests.push(Expression::SameTerm(shared.clone().into(), copied.into()));
            right = GraphPattern::Extend {
                inner: right.into(),
                variable: copy.clone(),
                expression: shared,
            };
            copies.push(copy);
        }
        // A test fails where a side is unbound. One has to pass, and none may be false.
        let compatible = tests.iter().cloned();
        let compatible =
            compatible.map(|test| Expression::Coalesce(vec![test, Literal::from(true).into()]));
        let test = compatible
            .fold(Expression::Coalesce(tests.clone()), |a, b| Expression::And(a.into(), b.into()));
        let matching_rows = algebra::filter(algebra::project(right, copies), test);
        let is_kept = Expression::Not(Expression::Exists(matching_rows.into()).into());
        *pattern = algebra::filter(std::mem::take(left), is_kept);
    }
}

/// The `VALUES` for a `filter` of the form `?v IN (iri, ...)`, if the list is short and the triples
/// of `inner` always bind `?v`. The IRIs can then be looked up, where the filter would have every
/// triple read.
fn in_list_as_values(filter: &Expression, inner: &GraphPattern) -> Option<GraphPattern> {
    let Expression::In(tested, list) = filter else { return None };
    let Expression::Variable(variable) = &**tested else { return None };
    let row = |choice: &Expression| match choice {
        Expression::NamedNode(iri) => Some(vec![Some(iri.clone().into())]),
        _ => None,
    };
    let has_only_triples = !Node::Pattern(inner).any(&mut |node| {
        use GraphPattern::{Bgp, Graph, Join, Values};
        !matches!(node, Node::Pattern(Bgp { .. } | Graph { .. } | Join { .. } | Values { .. }))
    });
    let bindings = list.iter().unique().map(row).collect::<Option<Vec<_>>>()?;
    (has_only_triples
        && bindings.len() <= MAX_LOOKUP_VALUES
        && always_bound_variables(inner).contains(variable))
    .then(|| GraphPattern::Values { variables: vec![variable.clone()], bindings })
}

/// Whether `bindings` are those of `VALUES ?v { UNDEF }`, which joins like `{}`.
fn is_one_undef_row<T>(bindings: &[Vec<Option<T>>]) -> bool {
    matches!(bindings, [row] if row.iter().all(Option::is_none))
}

fn blank_nodes_to_variables(terms: [&mut TermPattern; 2]) {
    for term in terms {
        if let TermPattern::BlankNode(node) = term {
            *term = Variable::new_unchecked(node.to_string()).into();
        }
    }
}

fn in_graph(inner: GraphPattern, name: &NamedNodePattern) -> GraphPattern {
    GraphPattern::Graph { name: name.clone(), inner: Box::new(inner) }
}

/// Puts `GRAPH name` around each triple and path in `pattern` that has no `GRAPH` yet. Subqueries
/// are made to project the graph variable.
fn push_graph(pattern: &mut GraphPattern, name: &NamedNodePattern) {
    match (&mut *pattern, name) {
        (GraphPattern::Graph { .. }, _) => return,
        (GraphPattern::Bgp { .. } | GraphPattern::Path { .. }, _) => {
            *pattern = in_graph(std::mem::take(pattern), name);
            return;
        }
        (GraphPattern::Project { variables, .. }, NamedNodePattern::Variable(graph))
            if !variables.contains(graph) =>
        {
            variables.push(graph.clone());
        }
        _ => {}
    }
    for child in children_mut(pattern) {
        push_graph(child, name);
    }
    for expression in expressions_mut(pattern) {
        for_each_exists(expression, &mut |exists| push_graph(exists, name));
    }
}

/// Visits the pattern of each `EXISTS` in `expression`, but not of those nested in such a pattern.
pub(super) fn for_each_exists(
    expression: &mut Expression,
    visit: &mut impl FnMut(&mut GraphPattern),
) {
    if let Expression::Exists(pattern) = expression {
        visit(pattern);
    }
    for operand in operands_mut(expression) {
        for_each_exists(operand, visit);
    }
}

fn share_a_variable(left: &GraphPattern, right: &GraphPattern) -> bool {
    let left = in_scope(left);
    in_scope(right).iter().any(|variable| left.contains(variable))
}

/// `pattern` under `filter`, which goes below each `BIND` and `OPTIONAL` that it does not need.
/// Filters that meet become one.
pub(super) fn push_filter(mut pattern: GraphPattern, filter: Expression) -> GraphPattern {
    let node = Node::Expression(&filter);
    let used = node.mentioned_variables();
    let can_move = !node.is_volatile();
    let below = match &mut pattern {
        GraphPattern::Extend { inner, variable, .. } if can_move && !used.contains(&&*variable) => {
            inner
        }
        GraphPattern::LeftJoin { left, right, .. } if can_move => {
            let always_bound = always_bound_variables(left);
            let optional = in_scope(right);
            if used
                .iter()
                .any(|variable| optional.contains(variable) && !always_bound.contains(variable))
            {
                return algebra::filter(pattern, filter);
            }
            left
        }
        GraphPattern::Filter { expr, inner } => {
            return match push_filter(std::mem::take(inner), filter) {
                GraphPattern::Filter { expr: next, inner } => {
                    algebra::filter(*inner, Expression::And(expr.clone().into(), next.into()))
                }
                deeper => algebra::filter(deeper, expr.clone()),
            };
        }
        _ => return algebra::filter(pattern, filter),
    };
    **below = push_filter(std::mem::take(below), filter);
    pattern
}
