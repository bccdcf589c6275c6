//! Nothing stops the planner, and its time grows faster than a query does. So a query has a size limit.

use crate::sparql::algebra::{Node, children, expressions, operands, pattern_of};
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};

const MAX_OPERATORS: usize = 1000;
const MAX_CHAIN: usize = 250;

fn steps(path: &PropertyPathExpression) -> usize {
    use PropertyPathExpression::*;
    match path {
        NamedNode(_) | NegatedPropertySet(_) => 1,
        Reverse(inner) | ZeroOrMore(inner) | OneOrMore(inner) | ZeroOrOne(inner) => steps(inner),
        Sequence(a, b) | Alternative(a, b) => steps(a) + steps(b),
    }
}

/// The most parts that build on one another.
fn chain(pattern: &GraphPattern) -> usize {
    let own = match pattern {
        GraphPattern::Bgp { patterns } => patterns.len(),
        GraphPattern::Path { path, .. } => steps(path),
        GraphPattern::OrderBy { expression, .. } => expression.len(),
        GraphPattern::Union { .. } => 0,
        _ => 1,
    };
    let within = expressions(pattern).into_iter().map(chain_within);
    let longest = children(pattern).into_iter().map(chain).chain(within).max().unwrap_or_default();
    own + longest
}

fn chain_within(expression: &Expression) -> usize {
    match expression {
        Expression::Exists(pattern) => chain(pattern),
        other => operands(other).into_iter().map(chain_within).max().unwrap_or_default(),
    }
}

pub(super) fn check(query: &Query) -> Result<(), String> {
    let mut operators = 0;
    let is_wide = Node::Pattern(pattern_of(query)).any(&mut |node| {
        operators += match node {
            Node::Pattern(GraphPattern::Union { .. })
            | Node::Expression(Expression::Or(..) | Expression::And(..)) => 1,
            Node::Pattern(GraphPattern::Path { path, .. }) => steps(path) - 1,
            _ => 0,
        };
        operators > MAX_OPERATORS
    });
    match is_wide {
        true => Err(format!("it has more than {MAX_OPERATORS} of UNION, |, || and &&; use VALUES")),
        false if chain(pattern_of(query)) > MAX_CHAIN => {
            Err(format!("it has more than {MAX_CHAIN} patterns, OPTIONALs and BINDs in a row"))
        }
        false => Ok(()),
    }
}
