//! Property paths for which Oxigraph gives another number of rows than the standard does.

use crate::sparql::algebra::{self, Node, Rewrite, in_scope};
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{BlankNode, NamedNodePattern, TermPattern, TriplePattern};

/// `a|b` is a `UNION`, so a pair that both connect comes twice. `a*` and `a?` connect a constant with
/// itself, though the graph does not have it.
pub struct Alternatives;

fn unfold(subject: TermPattern, path: PropertyPathExpression, object: TermPattern) -> GraphPattern {
    use PropertyPathExpression::*;
    match path {
        NamedNode(predicate) => GraphPattern::Bgp {
            patterns: vec![TriplePattern { subject, predicate: predicate.into(), object }],
        },
        Reverse(inner) => unfold(object, *inner, subject),
        Sequence(a, b) => {
            let middle = TermPattern::from(BlankNode::default());
            algebra::join(unfold(subject, *a, middle.clone()), unfold(middle, *b, object))
        }
        Alternative(a, b) => GraphPattern::Union {
            left: unfold(subject.clone(), *a, object.clone()).into(),
            right: unfold(subject, *b, object).into(),
        },
        path @ (ZeroOrMore(_) | ZeroOrOne(_)) => {
            let stray = stray(&subject, &object).or_else(|| stray(&object, &subject));
            let path = GraphPattern::Path { subject, path, object };
            stray.into_iter().fold(path, |path, stray| GraphPattern::Union {
                left: path.into(),
                right: stray.into(),
            })
        }
        path => GraphPattern::Path { subject, path, object },
    }
}

/// `variable` bound to `constant`, if the graph has no such node.
fn stray(variable: &TermPattern, constant: &TermPattern) -> Option<GraphPattern> {
    let (TermPattern::Variable(variable), TermPattern::NamedNode(iri)) = (variable, constant)
    else {
        return None;
    };
    let path =
        PropertyPathExpression::ZeroOrOne(PropertyPathExpression::NamedNode(iri.clone()).into());
    let is_node = Expression::Exists(
        GraphPattern::Path { subject: constant.clone(), path, object: constant.clone() }.into(),
    );
    let row = GraphPattern::Values {
        variables: vec![variable.clone()],
        bindings: vec![vec![Some(iri.clone().into())]],
    };
    Some(algebra::filter(row, Expression::Not(is_node.into())))
}

fn may_be_empty(node: Node<'_>) -> bool {
    use PropertyPathExpression::{ZeroOrMore, ZeroOrOne};
    matches!(node, Node::Pattern(GraphPattern::Path { path: ZeroOrMore(_) | ZeroOrOne(_), .. }))
}

impl Rewrite for Alternatives {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        *pattern = match std::mem::take(pattern) {
            GraphPattern::Path { subject, path, object } => unfold(subject, path, object),
            // A path of no length needs no triple, but it needs its graph.
            GraphPattern::Graph { name: name @ NamedNodePattern::NamedNode(_), inner }
                if Node::Pattern(&inner).any(&mut may_be_empty) =>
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

/// `a+` connects a pair once in each graph, however many ways lead there.
pub(super) struct Closures;

impl Rewrite for Closures {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Graph { name: NamedNodePattern::Variable(_), inner } = pattern
            && let GraphPattern::Path { path: PropertyPathExpression::OneOrMore(_), .. } = **inner
        {
            let variables = in_scope(pattern);
            *pattern = algebra::distinct(std::mem::take(pattern), variables);
        }
    }
}
