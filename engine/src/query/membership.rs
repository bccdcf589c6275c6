//! Evaluates the left side of `expression IN (<iri>, ...)` once. Oxigraph's evaluator does so again
//! for each member of the list.

use crate::sparql::algebra::{Rewrite, call};
use oxigraph::model::{Literal, NamedNode};
use spareval::QueryEvaluator;
use spargebra::algebra::Expression;

/// The function that tells whether its first argument is the same term as one of the others.
const IS_AMONG: &str = "urn:quadrat:hook:is-among";

/// Rewrites a planned query. The evaluator then needs [`register_functions`].
pub(super) struct IriLists;

impl Rewrite for IriLists {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::In(tested, list) = expression
            && !matches!(**tested, Expression::Variable(_))
            && list.len() > 1
            && list.iter().all(|member| matches!(member, Expression::NamedNode(_)))
        {
            let arguments = std::iter::once((**tested).clone()).chain(list.drain(..));
            *expression = call(IS_AMONG, arguments.collect());
        }
    }
}

pub(super) fn register_functions(evaluator: QueryEvaluator) -> QueryEvaluator {
    evaluator.with_custom_function(NamedNode::new_unchecked(IS_AMONG), |terms| {
        let (tested, list) = terms.split_first()?;
        Some(Literal::from(list.contains(tested)).into())
    })
}
