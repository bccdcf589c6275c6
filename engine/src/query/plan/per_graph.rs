//! Rewrites `GRAPH ?g { ... }` into a union over the named graphs, where Oxigraph would give other
//! rows than the standard does.
//!
//! Oxigraph evaluates the clause as if each triple pattern in it had the `GRAPH ?g`. But a subquery
//! must group, sort and limit each graph's rows alone, and its `?g` is another variable. In the
//! standard, a `FILTER`, a `BIND` or an `OPTIONAL` inside the clause does not see `?g` either.

use super::joins::as_subquery;
use crate::query::dialect::Dialect;
use crate::sparql::algebra::{self, Node, Rewrite};
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::NamedNodePattern;

/// Rewrites each `GRAPH ?g` that holds a subquery. In the standard dialect, it also rewrites one
/// that uses `?g` under a `FILTER`, a `BIND` or an `OPTIONAL`.
pub struct PerGraph<F> {
    /// Lists the named graphs, or gives `None` if one has a name that cannot stand in a query.
    pub graphs: F,
    pub dialect: Dialect,
}

/// The union of `inner` in each of `graphs`, with `variable` bound to the graph's name. The tree is
/// balanced, so that many graphs do not nest deep.
fn union_over_graphs(
    graphs: &[NamedNode],
    variable: &Variable,
    inner: &GraphPattern,
) -> GraphPattern {
    let bind_names = |graphs: &[NamedNode]| GraphPattern::Values {
        variables: vec![variable.clone()],
        bindings: graphs.iter().map(|graph| vec![Some(graph.clone().into())]).collect(),
    };
    match graphs {
        [] => bind_names(&[]),
        [only] => {
            let rows =
                GraphPattern::Graph { name: only.clone().into(), inner: inner.clone().into() };
            algebra::join(as_subquery(rows), bind_names(graphs))
        }
        _ => {
            let (left, right) = graphs.split_at(graphs.len() / 2);
            GraphPattern::Union {
                left: union_over_graphs(left, variable, inner).into(),
                right: union_over_graphs(right, variable, inner).into(),
            }
        }
    }
}

impl<F: Fn() -> Option<Vec<NamedNode>>> Rewrite for PerGraph<F> {
    /// Leaves `EXISTS` alone, because `?g` may have its value from outside there.
    fn rewrite_expression(&mut self, _: &mut Expression) {}

    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Graph { name: NamedNodePattern::Variable(variable), inner } = pattern
            && Node::Pattern(inner).any(&mut |node| match node {
                Node::Pattern(GraphPattern::Project { .. }) => true,
                Node::Pattern(
                    GraphPattern::Filter { .. }
                    | GraphPattern::LeftJoin { .. }
                    | GraphPattern::Extend { .. },
                ) => {
                    self.dialect == Dialect::Standard
                        && node.mentioned_variables().contains(&&*variable)
                }
                _ => false,
            })
            && let Some(graphs) = (self.graphs)()
        {
            *pattern = union_over_graphs(&graphs, variable, inner);
        }
    }
}
