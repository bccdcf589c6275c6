//! Rewrites the property paths for which Oxigraph gives another number of rows than the standard
//! does.

use crate::sparql::algebra::{self, Node, Rewrite, in_scope};
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{BlankNode, NamedNodePattern, TermPattern, TriplePattern};

/// Turns paths into triple patterns, joins and unions, before planning.
///
/// `a|b` becomes a `UNION`, so that a pair which both connect comes twice. `a*` and `a?` are made
/// to connect a constant with itself, even if the graph does not have that node.
pub struct UnfoldPaths;

/// The pattern for `subject path object`. Only `*`, `+`, `?` and `!` stay paths.
fn unfold(subject: TermPattern, path: PropertyPathExpression, object: TermPattern) -> GraphPattern {
    use PropertyPathExpression::*;
    match path {
        NamedNode(predicate) => GraphPattern::Bgp {
            patterns: vec![TriplePattern { subject, predicate: predicate.into(), object }],
        },
        Reverse(inner) => unfold(object, *inner, subject),
        Sequence(first, second) => {
            let middle = TermPattern::from(BlankNode::default());
            algebra::join(unfold(subject, *first, middle.clone()), unfold(middle, *second, object))
        }
        Alternative(first, second) => GraphPattern::Union {
            left: unfold(subject.clone(), *first, object.clone()).into(),
            right: unfold(subject, *second, object).into(),
        },
        path @ (ZeroOrMore(_) | ZeroOrOne(_)) => {
            let missing_match = match_outside_graph(&subject, &object)
                .or_else(|| match_outside_graph(&object, &subject));
            let path = GraphPattern::Path { subject, path, object };
            match missing_match {
                Some(missing) => GraphPattern::Union { left: path.into(), right: missing.into() },
                None => path,
            }
        }
        path => GraphPattern::Path { subject, path, object },
    }
}

/// A pattern that binds `variable` to `constant` if the graph has no such node: the match of length
/// zero that Oxigraph misses. `None` unless the two are a variable and an IRI.
fn match_outside_graph(variable: &TermPattern, constant: &TermPattern) -> Option<GraphPattern> {
    let (TermPattern::Variable(variable), TermPattern::NamedNode(iri)) = (variable, constant)
    else {
        return None;
    };
    let path =
        PropertyPathExpression::ZeroOrOne(PropertyPathExpression::NamedNode(iri.clone()).into());
    let is_in_graph = Expression::Exists(
        GraphPattern::Path { subject: constant.clone(), path, object: constant.clone() }.into(),
    );
    let row = GraphPattern::Values {
        variables: vec![variable.clone()],
        bindings: vec![vec![Some(iri.clone().into())]],
    };
    Some(algebra::filter(row, Expression::Not(is_in_graph.into())))
}

fn may_have_zero_length(node: Node<'_>) -> bool {
    use PropertyPathExpression::{ZeroOrMore, ZeroOrOne};
    matches!(node, Node::Pattern(GraphPattern::Path { path: ZeroOrMore(_) | ZeroOrOne(_), .. }))
}

impl Rewrite for UnfoldPaths {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        *pattern = match std::mem::take(pattern) {
            GraphPattern::Path { subject, path, object } => unfold(subject, path, object),
            // A path of length zero needs no triple, but its graph has to exist.
            GraphPattern::Graph { name: name @ NamedNodePattern::NamedNode(_), inner }
                if Node::Pattern(&inner).any(&mut may_have_zero_length) =>
            {
                let exists = GraphPattern::Graph { name: name.clone(), inner: Box::default() };
                algebra::filter(
                    GraphPattern::Graph { name, inner },
                    Expression::Exists(exists.into()),
                )
            }
            other => other,
        };
    }
}

/// After planning, makes `GRAPH ?g { ?s a+ ?o }` connect a pair once in each graph, however many
/// routes there are.
pub(super) struct DistinctClosures;

impl Rewrite for DistinctClosures {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Graph { name: NamedNodePattern::Variable(_), inner } = pattern
            && let GraphPattern::Path { path: PropertyPathExpression::OneOrMore(_), .. } = **inner
        {
            let variables = in_scope(pattern);
            *pattern = algebra::distinct(std::mem::take(pattern), variables);
        }
    }
}
