//! Parses the body of a `SERVICE`, and works out from its algebra which graphs it reads, how many
//! rows it can have, and which of its columns are stable.

use crate::sparql::algebra::{Node, children, in_scope};
use crate::sparql::endpoint_url::ENDPOINT_PLACEHOLDER;
use crate::sparql::repair::parse_with_repairs;
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
    PropertyPathExpression,
};
use spargebra::term::TermPattern;
use spargebra::{Query, SparqlParser, SparqlSyntaxError};

/// The algebra of `text`, which stood between the braces of a group. Any repairs that it needs are
/// added to `repairs`.
pub(super) fn parse_group(
    prologue: &str,
    text: &str,
    repairs: &mut Vec<&'static str>,
) -> Result<GraphPattern, SparqlSyntaxError> {
    let query = format!("{prologue}ASK {{{text}}}");
    Ok(match parse_with_repairs(&query, repairs, |query| SparqlParser::new().parse_query(query))? {
        Query::Ask { pattern: GraphPattern::Project { inner, .. }, .. } => *inner,
        Query::Ask { pattern, .. }
        | Query::Select { pattern, .. }
        | Query::Construct { pattern, .. }
        | Query::Describe { pattern, .. } => pattern,
    })
}

/// Whether `pattern` reads data from the default graph. A triple pattern with an IRI of quadrat's
/// as its subject or predicate does not count: no data has those, so it only probes the server.
pub(super) fn reads_default_graph(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Bgp { patterns } => patterns.iter().any(|triple| {
            !is_quadrat_term(&triple.subject) && !is_quadrat_term(&triple.predicate.clone().into())
        }),
        GraphPattern::Path { subject, path, .. } => {
            !is_quadrat_term(subject) && !has_quadrat_iri(path)
        }
        GraphPattern::Graph { .. } | GraphPattern::Service { .. } => false,
        other => children(other).into_iter().any(reads_default_graph),
    }
}

fn is_quadrat_iri(iri: &NamedNode) -> bool {
    let placeholder = ENDPOINT_PLACEHOLDER.trim_matches(['<', '>']);
    iri.as_str().starts_with("urn:quadrat:") && iri.as_str() != placeholder
}

fn is_quadrat_term(term: &TermPattern) -> bool {
    matches!(term, TermPattern::NamedNode(iri) if is_quadrat_iri(iri))
}

fn has_quadrat_iri(path: &PropertyPathExpression) -> bool {
    use PropertyPathExpression::*;
    match path {
        NamedNode(iri) => is_quadrat_iri(iri),
        NegatedPropertySet(iris) => iris.iter().any(is_quadrat_iri),
        Reverse(inner) | ZeroOrMore(inner) | OneOrMore(inner) | ZeroOrOne(inner) => {
            has_quadrat_iri(inner)
        }
        Sequence(left, right) | Alternative(left, right) => {
            has_quadrat_iri(left) || has_quadrat_iri(right)
        }
    }
}

/// Bounds on the number of a pattern's rows that hold for any data. The default is no bounds.
#[derive(Default, PartialEq)]
pub(super) struct RowBounds {
    pub max_rows: Option<usize>,
    pub always_has_row: bool,
}

const EXACTLY_ONE_ROW: RowBounds = RowBounds { max_rows: Some(1), always_has_row: true };

pub(super) fn row_bounds(pattern: &GraphPattern) -> RowBounds {
    match pattern {
        GraphPattern::Group { variables, .. } if variables.is_empty() => EXACTLY_ONE_ROW,
        GraphPattern::Slice { inner, start, length } => {
            let inner = row_bounds(inner);
            RowBounds {
                max_rows: [inner.max_rows, *length].into_iter().flatten().min(),
                always_has_row: inner.always_has_row && *start == 0 && *length != Some(0),
            }
        }
        GraphPattern::Filter { inner, .. } => {
            RowBounds { always_has_row: false, ..row_bounds(inner) }
        }
        GraphPattern::Extend { inner, .. }
        | GraphPattern::Project { inner, .. }
        | GraphPattern::OrderBy { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner } => row_bounds(inner),
        GraphPattern::Join { left, right }
            if row_bounds(left) == EXACTLY_ONE_ROW && row_bounds(right) == EXACTLY_ONE_ROW =>
        {
            let shares_variable =
                in_scope(left).iter().any(|variable| in_scope(right).contains(variable));
            RowBounds { max_rows: Some(1), always_has_row: !shares_variable }
        }
        _ => RowBounds::default(),
    }
}

/// The variables whose values may differ between two evaluations on the same data: those from
/// `RAND()`, `NOW()` and the like, and from aggregates that depend on the order of rows.
pub(super) fn volatile_variables(pattern: &GraphPattern) -> Vec<Variable> {
    let mut volatile: Vec<_> = children(pattern).into_iter().flat_map(volatile_variables).collect();
    let varies = |expression, volatile: &[Variable]| {
        let node = Node::Expression(expression);
        node.is_volatile()
            || node.any(&mut |node| {
                matches!(node, Node::Expression(Expression::FunctionCall(Function::Now, _)))
            })
            || node.mentioned_variables().iter().any(|variable| volatile.contains(variable))
    };
    match pattern {
        GraphPattern::Extend { variable, expression, .. } if varies(expression, &volatile) => {
            volatile.push(variable.clone())
        }
        GraphPattern::Group { aggregates, .. } => {
            for (variable, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall { name, expr, .. } = aggregate
                    && (!matches!(
                        name,
                        AggregateFunction::Count | AggregateFunction::Min | AggregateFunction::Max
                    ) || varies(expr, &volatile))
                {
                    // Even a sum of floating-point numbers depends on their order.
                    volatile.push(variable.clone());
                }
            }
        }
        _ => {}
    }
    volatile
}
