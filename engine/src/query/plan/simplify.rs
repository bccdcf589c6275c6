//! Brings a query into the form that is planned.

use super::{MAX_LOOKED_UP, lateral};
use crate::sparql::algebra::{
    self, Node, Rewrite, certain, children_mut, conjuncts, expressions_mut, in_scope, operands_mut,
};
use itertools::Itertools;
use oxigraph::model::{BlankNode, Literal, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern};

/// Leaves one triple in each basic pattern, `GRAPH` only around those, and no blank nodes.
pub(super) struct Simplify;

impl Rewrite for Simplify {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                let singles = std::mem::take(patterns).into_iter().map(|mut triple| {
                    name_blank_nodes([&mut triple.subject, &mut triple.object]);
                    GraphPattern::Bgp { patterns: vec![triple] }
                });
                *pattern = singles.fold(GraphPattern::default(), algebra::join);
            }
            GraphPattern::Path { subject, object, .. } => name_blank_nodes([subject, object]),
            GraphPattern::Values { bindings, .. } if is_marker(bindings) => {
                *pattern = GraphPattern::default();
            }
            GraphPattern::Join { left, right } => {
                *pattern = algebra::join(std::mem::take(left), std::mem::take(right));
            }
            GraphPattern::Filter { expr, inner } => {
                let add = |inner, filter: &Expression| match choices(filter, &inner) {
                    Some(values) => algebra::join(values, inner),
                    None => push_filter(inner, filter.clone()),
                };
                let (lists, others): (Vec<_>, Vec<_>) =
                    conjuncts(expr).into_iter().partition(|own| choices(own, inner).is_some());
                *pattern = lists.into_iter().chain(others).fold(std::mem::take(&mut **inner), add);
            }
            // It removes nothing, but would once its sides shared the variable of a `GRAPH`.
            GraphPattern::Minus { left, right } if !share_a_variable(left, right) => {
                *pattern = std::mem::take(left);
            }
            GraphPattern::Graph { name, inner } => {
                let (name, mut inner) = (name.clone(), std::mem::take(&mut **inner));
                if matches!(name, NamedNodePattern::Variable(_)) {
                    Overlaps.rewrite(&mut inner);
                }
                put_in_graph(&mut inner, &name);
                // These are evaluated for one graph at a time.
                let takes_all_rows = |v| {
                    Node::Pattern(&inner).any(&mut |node| match node {
                        Node::Pattern(
                            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. },
                        ) => !certain(left).contains(v),
                        other => matches!(other, Node::Pattern(GraphPattern::Project { .. })),
                    })
                };
                *pattern = match &name {
                    NamedNodePattern::Variable(v)
                        if takes_all_rows(v) || !certain(&inner).contains(v) =>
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

/// Spells out a `MINUS` whose sides need not share a bound variable. Under `GRAPH ?g` they always would.
struct Overlaps;

impl Rewrite for Overlaps {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        let GraphPattern::Minus { left, right } = pattern else { return };
        let (settled, seen) = (certain(left), in_scope(left));
        if certain(right).iter().any(|v| settled.contains(v)) {
            return;
        }
        let (mut right, mut copies, mut tests) = (std::mem::take(&mut **right), vec![], vec![]);
        for own in in_scope(&right).into_iter().filter(|v| seen.contains(v)) {
            let copy = Variable::new_unchecked(BlankNode::default().to_string());
            let [own, other] = [own, copy.clone()].map(Expression::Variable);
            tests.push(Expression::SameTerm(own.clone().into(), other.into()));
            right = GraphPattern::Extend {
                inner: right.into(),
                variable: copy.clone(),
                expression: own,
            };
            copies.push(copy);
        }
        // A test fails where a side is unbound. One has to pass, and none may be false.
        let compatible = tests.iter().cloned();
        let compatible =
            compatible.map(|own| Expression::Coalesce(vec![own, Literal::from(true).into()]));
        let test = compatible
            .fold(Expression::Coalesce(tests.clone()), |a, b| Expression::And(a.into(), b.into()));
        let removes = algebra::filter(algebra::project(right, copies), test);
        let is_kept = Expression::Not(Expression::Exists(removes.into()).into());
        *pattern = algebra::filter(std::mem::take(left), is_kept);
    }
}

/// `filter` as `VALUES`, if it lists the IRIs that a variable of the triples `inner` may have.
/// They can then be looked up, where the filter would have every triple read.
fn choices(filter: &Expression, inner: &GraphPattern) -> Option<GraphPattern> {
    let Expression::In(tested, list) = filter else { return None };
    let Expression::Variable(variable) = &**tested else { return None };
    let row = |choice: &Expression| match choice {
        Expression::NamedNode(iri) => Some(vec![Some(iri.clone().into())]),
        _ => None,
    };
    let is_plain = !Node::Pattern(inner).any(&mut |node| {
        use GraphPattern::{Bgp, Graph, Join, Values};
        !matches!(node, Node::Pattern(Bgp { .. } | Graph { .. } | Join { .. } | Values { .. }))
    });
    let bindings = list.iter().unique().map(row).collect::<Option<Vec<_>>>()?;
    (is_plain && bindings.len() <= MAX_LOOKED_UP && certain(inner).contains(variable))
        .then(|| GraphPattern::Values { variables: vec![variable.clone()], bindings })
}

/// `VALUES ?v { UNDEF }` joins like `{}`.
fn is_marker<T>(bindings: &[Vec<Option<T>>]) -> bool {
    matches!(bindings, [row] if row.iter().all(Option::is_none))
}

fn name_blank_nodes(terms: [&mut TermPattern; 2]) {
    for term in terms {
        if let TermPattern::BlankNode(node) = term {
            *term = Variable::new_unchecked(node.to_string()).into();
        }
    }
}

fn in_graph(inner: GraphPattern, name: &NamedNodePattern) -> GraphPattern {
    GraphPattern::Graph { name: name.clone(), inner: Box::new(inner) }
}

fn put_in_graph(pattern: &mut GraphPattern, name: &NamedNodePattern) {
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
        put_in_graph(child, name);
    }
    for expression in expressions_mut(pattern) {
        each_exists(expression, &mut |exists| put_in_graph(exists, name));
    }
}

pub(super) fn each_exists(expression: &mut Expression, visit: &mut impl FnMut(&mut GraphPattern)) {
    if let Expression::Exists(pattern) = expression {
        visit(pattern);
    }
    for operand in operands_mut(expression) {
        each_exists(operand, visit);
    }
}

fn share_a_variable(left: &GraphPattern, right: &GraphPattern) -> bool {
    let left = in_scope(left);
    in_scope(right).iter().any(|v| left.contains(v))
}

/// `pattern` under `filter`, which goes below each `BIND` and `OPTIONAL` that it does not need.
/// Filters that meet become one.
pub(super) fn push_filter(mut pattern: GraphPattern, filter: Expression) -> GraphPattern {
    let node = Node::Expression(&filter);
    let (used, can_move) = (node.mentions(), !node.is_volatile());
    let below = match &mut pattern {
        GraphPattern::Extend { inner, variable, .. } if can_move && !used.contains(&&*variable) => {
            inner
        }
        GraphPattern::LeftJoin { left, right, .. } if can_move => {
            let (settled, optional) = (certain(left), in_scope(right));
            if used.iter().any(|v| optional.contains(v) && !settled.contains(v)) {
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
