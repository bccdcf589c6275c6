//! Inspects a rule's algebra for the resolver: which parts need the network, and which need the
//! index that rules write. It also turns `EXISTS` over fetched rows into a join.

use crate::federation::corese;
use crate::query::Evaluation;
use crate::sparql::algebra::{self, Node, always_bound_variables, in_scope, is_unit};
use crate::sparql::is_service;
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::NamedNodePattern;

/// The address of the document, if `node` is a call of `xt:load` or `qd:load`.
pub(super) fn load_argument(node: Node<'_>) -> Option<&Expression> {
    match node {
        Node::Expression(Expression::FunctionCall(Function::Custom(name), arguments))
            if corese::LOAD_FUNCTIONS.contains(&name.as_str()) =>
        {
            arguments.first()
        }
        _ => None,
    }
}

/// Whether `node` holds a `SERVICE` that has not been called yet, or a call of `xt:load`.
pub(super) fn is_remote(node: Node<'_>) -> bool {
    node.any(&mut |node| {
        matches!(node, Node::Pattern(pattern) if is_service(pattern))
            || load_argument(node).is_some()
    })
}

/// Whether `node` calls an extension function other than an XSD cast. Its value may depend on what
/// has happened so far in the run.
pub(super) fn is_extension_call(node: Node<'_>) -> bool {
    matches!(node, Node::Expression(Expression::FunctionCall(Function::Custom(name), _))
        if !name.as_str().starts_with("http://www.w3.org/2001/XMLSchema#"))
}

/// Whether `pattern` has a triple pattern, a path, a `GRAPH` or an extension function.
pub(super) fn reads_index(pattern: &GraphPattern) -> bool {
    Node::Pattern(pattern).any(&mut |node| match node {
        Node::Pattern(pattern @ GraphPattern::Bgp { .. }) => !is_unit(pattern),
        Node::Pattern(GraphPattern::Path { .. } | GraphPattern::Graph { .. }) => true,
        other => is_extension_call(other),
    })
}

/// Whether `later` binds the variable of a `SERVICE ?v` that `earlier` leaves open.
pub(super) fn binds_service_variable(later: &GraphPattern, earlier: &GraphPattern) -> bool {
    Node::Pattern(earlier).any(&mut |node| {
        matches!(node, Node::Pattern(GraphPattern::Service { name: NamedNodePattern::Variable(variable), .. })
            if in_scope(later).contains(variable) && !in_scope(earlier).contains(variable))
    })
}

/// The solutions of `pattern` that pass `condition`. An `EXISTS` or `NOT EXISTS` over an in-memory
/// table would read the table once for each row, so it becomes a join or a `MINUS` where that gives
/// the same solutions.
pub(super) fn apply_filter(pattern: GraphPattern, condition: &Expression) -> GraphPattern {
    let (exists, is_negated) = match condition {
        Expression::Not(inner) => (&**inner, true),
        other => (other, false),
    };
    if let Expression::Exists(table) = exists
        && Evaluation::is_table(table)
    {
        let mut shared = in_scope(table);
        shared.retain(|variable| in_scope(&pattern).contains(variable));
        let is_bound = |variable| {
            always_bound_variables(table).contains(variable)
                && always_bound_variables(&pattern).contains(variable)
        };
        if !shared.is_empty() && shared.iter().all(is_bound) {
            let keys = algebra::distinct((**table).clone(), shared.clone());
            return match is_negated {
                true => GraphPattern::Minus { left: pattern.into(), right: keys.into() },
                false => algebra::join(pattern, keys),
            };
        }
    }
    algebra::filter(pattern, condition.clone())
}
