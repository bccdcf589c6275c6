//! Limits the size of the SPARQL queries that the server accepts. The query planner cannot be
//! interrupted, and its time grows faster than the query does.

use crate::sparql::algebra::{Node, children, expressions, operands, pattern_of};
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};

/// The most `UNION`, `||`, `&&` and path operators in one query.
const MAX_OPERATORS: usize = 1000;
const MAX_CHAIN_LENGTH: usize = 250;

/// The number of properties and negated property sets in `path`.
fn path_steps(path: &PropertyPathExpression) -> usize {
    use PropertyPathExpression::*;
    match path {
        NamedNode(_) | NegatedPropertySet(_) => 1,
        Reverse(inner) | ZeroOrMore(inner) | OneOrMore(inner) | ZeroOrOne(inner) => {
            path_steps(inner)
        }
        Sequence(a, b) | Alternative(a, b) => path_steps(a) + path_steps(b),
    }
}

/// The length of the longest chain of triple patterns and operators that build on one another.
fn chain_length(pattern: &GraphPattern) -> usize {
    let length = match pattern {
        GraphPattern::Bgp { patterns } => patterns.len(),
        GraphPattern::Path { path, .. } => path_steps(path),
        GraphPattern::OrderBy { expression, .. } => expression.len(),
        GraphPattern::Union { .. } => 0,
        _ => 1,
    };
    let in_exists = expressions(pattern).into_iter().map(chain_length_in_exists);
    let longest =
        children(pattern).into_iter().map(chain_length).chain(in_exists).max().unwrap_or_default();
    length + longest
}

fn chain_length_in_exists(expression: &Expression) -> usize {
    match expression {
        Expression::Exists(pattern) => chain_length(pattern),
        other => operands(other).into_iter().map(chain_length_in_exists).max().unwrap_or_default(),
    }
}

/// Fails with the reason if `query` is too large.
pub(super) fn check(query: &Query) -> Result<(), String> {
    let mut operators = 0;
    let has_too_many_operators = Node::Pattern(pattern_of(query)).any(&mut |node| {
        operators += match node {
            Node::Pattern(GraphPattern::Union { .. })
            | Node::Expression(Expression::Or(..) | Expression::And(..)) => 1,
            Node::Pattern(GraphPattern::Path { path, .. }) => path_steps(path) - 1,
            _ => 0,
        };
        operators > MAX_OPERATORS
    });
    match has_too_many_operators {
        true => Err(format!("it has more than {MAX_OPERATORS} of UNION, |, || and &&; use VALUES")),
        false if chain_length(pattern_of(query)) > MAX_CHAIN_LENGTH => Err(format!(
            "it has more than {MAX_CHAIN_LENGTH} patterns, OPTIONALs and BINDs in a row"
        )),
        false => Ok(()),
    }
}
