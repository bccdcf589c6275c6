//! `GRAPH ?g` around a subquery, which Oxigraph evaluates as if each triple pattern had it.

use crate::query::dialect::Dialect;
use crate::sparql::algebra::{self, Node, Rewrite};
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::NamedNodePattern;

/// Gives each graph such a subquery of its own, so that it groups, sorts and cuts that graph's rows
/// alone, and has its own `?g`. In the standard, a `FILTER` or an `OPTIONAL` does not see `?g` either.
pub struct PerGraph<F> {
    /// Gives the named graphs, unless one has a name that cannot stand in a query.
    pub graphs: F,
    pub dialect: Dialect,
}

/// Balanced, so that many graphs do not nest deep.
fn union(graphs: &[NamedNode], variable: &Variable, inner: &GraphPattern) -> GraphPattern {
    let names = |graphs: &[NamedNode]| GraphPattern::Values {
        variables: vec![variable.clone()],
        bindings: graphs.iter().map(|graph| vec![Some(graph.clone().into())]).collect(),
    };
    match graphs {
        [] => names(&[]),
        [only] => {
            let rows =
                GraphPattern::Graph { name: only.clone().into(), inner: inner.clone().into() };
            algebra::join(super::apart(rows), names(graphs))
        }
        _ => {
            let (left, right) = graphs.split_at(graphs.len() / 2);
            GraphPattern::Union {
                left: union(left, variable, inner).into(),
                right: union(right, variable, inner).into(),
            }
        }
    }
}

impl<F: Fn() -> Option<Vec<NamedNode>>> Rewrite for PerGraph<F> {
    /// Under `EXISTS`, `?g` may have its value from outside.
    fn rewrite_expression(&mut self, _: &mut Expression) {}

    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Graph { name: NamedNodePattern::Variable(variable), inner } = pattern
            && Node::Pattern(inner).any(&mut |node| match node {
                Node::Pattern(GraphPattern::Project { .. }) => true,
                Node::Pattern(
                    GraphPattern::Filter { .. }
                    | GraphPattern::LeftJoin { .. }
                    | GraphPattern::Extend { .. },
                ) => self.dialect == Dialect::Standard && node.mentions().contains(&&*variable),
                _ => false,
            })
            && let Some(graphs) = (self.graphs)()
        {
            *pattern = union(&graphs, variable, inner);
        }
    }
}
