//! Property paths for which Oxigraph gives another number of rows than the standard does.

use crate::store::algebra::{self, Rewrite, in_scope};
use spargebra::algebra::{GraphPattern, PropertyPathExpression};
use spargebra::term::{BlankNode, NamedNodePattern, TermPattern, TriplePattern};

/// `a|b` is a `UNION`, so a pair that both connect comes twice.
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
        path => GraphPattern::Path { subject, path, object },
    }
}

impl Rewrite for Alternatives {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        *pattern = match std::mem::take(pattern) {
            GraphPattern::Path { subject, path, object } => unfold(subject, path, object),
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
