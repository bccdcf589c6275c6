//! Makes an untrusted query check its budget of time and memory often enough.
//!
//! The budget is checked only when the evaluator reads the store. So where it could go on for long
//! without doing that, the query is rewritten to call a custom function that makes the check.

use super::error::EvaluationError;
use super::monitor::{Monitor, stop};
use crate::rdf::terms::text_of;
use crate::sparql::algebra::{Node, Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The function that counts one step of work, and gives no value.
const STEP: &str = "urn:quadrat:hook:step";
/// With the number of a `REPLACE` after it, the function that records the length of its text.
const RECORD_TEXT_PREFIX: &str = "urn:quadrat:hook:text:";
/// With that number after it, the function that stops the query if the result could be too long.
const CHECK_REPLACEMENT_PREFIX: &str = "urn:quadrat:hook:replacement:";

/// `pattern` with a step counted for each of its rows, by a `BIND` that binds nothing. `name` must
/// be unique in the query, and names the variable of that `BIND`.
pub(super) fn with_budget_check(pattern: GraphPattern, name: &str) -> GraphPattern {
    GraphPattern::Extend {
        inner: pattern.into(),
        variable: Variable::new_unchecked(format!("_:{name}")),
        expression: call(STEP, Vec::new()),
    }
}

/// Whether `node` is a triple pattern or a path.
fn reads_store(node: Node<'_>) -> bool {
    match node {
        Node::Pattern(GraphPattern::Path { .. }) => true,
        Node::Pattern(GraphPattern::Bgp { patterns }) => !patterns.is_empty(),
        _ => false,
    }
}

/// Whether `node` is a `VALUES`, or a `UNION` with a branch that never reads the store.
fn makes_rows_without_store(node: Node<'_>) -> bool {
    match node {
        Node::Pattern(GraphPattern::Union { left, right }) => {
            [left, right].iter().any(|branch| !Node::Pattern(branch).any(&mut reads_store))
        }
        node => matches!(node, Node::Pattern(GraphPattern::Values { .. })),
    }
}

/// Adds checks to a planned query, and counts them so that each gets its own name.
#[derive(Default)]
pub(super) struct BudgetChecks {
    checked_joins: usize,
    checked_replaces: usize,
}

impl Rewrite for BudgetChecks {
    /// Adds a check to each join whose right side can give rows without reading the store.
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        use GraphPattern::{Lateral, LeftJoin};
        let needs_check = match &*pattern {
            LeftJoin { right, .. } => {
                matches!(**right, GraphPattern::Project { .. })
                    || Node::Pattern(right).any(&mut makes_rows_without_store)
            }
            Lateral { right, .. } => Node::Pattern(right).any(&mut makes_rows_without_store),
            _ => false,
        };
        if needs_check {
            self.checked_joins += 1;
            *pattern =
                with_budget_check(std::mem::take(pattern), &format!("step{}", self.checked_joins));
        }
    }

    /// Adds a check to each `REPLACE`, whose result can be as long as the product of its arguments'
    /// lengths.
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(Function::Replace, arguments) = expression {
            for (position, name) in [(0, RECORD_TEXT_PREFIX), (2, CHECK_REPLACEMENT_PREFIX)] {
                arguments[position] = call(
                    &format!("{name}{}", self.checked_replaces),
                    vec![std::mem::replace(&mut arguments[position], Literal::from(true).into())],
                );
            }
            self.checked_replaces += 1;
        }
    }
}

impl BudgetChecks {
    /// Adds the custom functions that the checks call.
    pub fn register_functions(
        &self,
        evaluator: QueryEvaluator,
        monitor: &Arc<Monitor>,
    ) -> QueryEvaluator {
        let length = |terms: &[Term]| terms.first().map_or(0, |term| text_of(term).len());
        let max_bytes = monitor.budget.bytes;
        let monitor = monitor.clone();
        let step = move |_: &[Term]| {
            monitor.step();
            None
        };
        let evaluator = evaluator.with_custom_function(NamedNode::new_unchecked(STEP), step);
        (0..self.checked_replaces).fold(evaluator, |evaluator, number| {
            let name = |prefix: &str| NamedNode::new_unchecked(format!("{prefix}{number}"));
            let text_length = Arc::new(AtomicUsize::new(0));
            let record_text = {
                let text_length = text_length.clone();
                move |terms: &[Term]| {
                    text_length.store(length(terms), Relaxed);
                    terms.first().cloned()
                }
            };
            let check_replacement = move |terms: &[Term]| {
                if text_length.load(Relaxed).saturating_mul(length(terms)) > max_bytes {
                    stop(EvaluationError::Memory(max_bytes));
                }
                terms.first().cloned()
            };
            evaluator
                .with_custom_function(name(RECORD_TEXT_PREFIX), record_text)
                .with_custom_function(name(CHECK_REPLACEMENT_PREFIX), check_replacement)
        })
    }
}
