//! Makes an untrusted query check its budget often enough.
//!
//! The evaluator looks at its budget only when it calls the view. So where it could go on for long
//! without doing that, the query is given a function to call.

use super::error::EvaluationError;
use super::monitor::{Monitor, stop};
use crate::rdf::terms::text_of;
use crate::sparql::algebra::{Node, Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const STEP: &str = "urn:quadrat:hook:step";
const TEXT: &str = "urn:quadrat:hook:text:";
const REPLACEMENT: &str = "urn:quadrat:hook:replacement:";

/// `pattern` with a look at the budget for each of its rows, by a `BIND` that binds nothing.
pub(super) fn stepped(pattern: GraphPattern, name: &str) -> GraphPattern {
    GraphPattern::Extend {
        inner: pattern.into(),
        variable: Variable::new_unchecked(format!("_:{name}")),
        expression: call(STEP, Vec::new()),
    }
}

/// Rewrites a planned query.
#[derive(Default)]
pub(super) struct Hooks {
    joins: usize,
    replaces: usize,
}

impl Rewrite for Hooks {
    /// A look-up in a table makes rows without reading the store.
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        use GraphPattern::{Bgp, Lateral, LeftJoin, Path, Union, Values};
        let mut makes_rows = |node: Node<'_>| match node {
            Node::Pattern(Union { left, right }) => {
                [left, right].iter().any(|own| !Node::Pattern(own).any(&mut reads))
            }
            node => matches!(node, Node::Pattern(Values { .. })),
        };
        fn reads(node: Node<'_>) -> bool {
            matches!(node, Node::Pattern(Path { .. }))
                || matches!(node, Node::Pattern(Bgp { patterns }) if !patterns.is_empty())
        }
        let needs_one = match &*pattern {
            LeftJoin { right, .. } => {
                matches!(**right, GraphPattern::Project { .. })
                    || Node::Pattern(right).any(&mut makes_rows)
            }
            Lateral { right, .. } => Node::Pattern(right).any(&mut makes_rows),
            _ => false,
        };
        if needs_one {
            self.joins += 1;
            *pattern = stepped(std::mem::take(pattern), &format!("step{}", self.joins));
        }
    }

    /// One `REPLACE` can give the product of its arguments' lengths.
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(Function::Replace, arguments) = expression {
            for (at, name) in [(0, TEXT), (2, REPLACEMENT)] {
                arguments[at] = call(
                    &format!("{name}{}", self.replaces),
                    vec![std::mem::replace(&mut arguments[at], Literal::from(true).into())],
                );
            }
            self.replaces += 1;
        }
    }
}

impl Hooks {
    pub fn with_functions(
        &self,
        evaluator: QueryEvaluator,
        watch: &Arc<Monitor>,
    ) -> QueryEvaluator {
        let length = |terms: &[Term]| terms.first().map_or(0, |term| text_of(term).len());
        let (watch, max_bytes) = (watch.clone(), watch.budget.bytes);
        let step = move |_: &[Term]| {
            watch.step();
            None
        };
        let evaluator = evaluator.with_custom_function(NamedNode::new_unchecked(STEP), step);
        (0..self.replaces).fold(evaluator, |evaluator, number| {
            let name = |start: &str| NamedNode::new_unchecked(format!("{start}{number}"));
            let (noted, text) = (Arc::new(AtomicUsize::new(0)), name(TEXT));
            let last = noted.clone();
            let check = move |terms: &[Term]| {
                if last.load(Relaxed).saturating_mul(length(terms)) > max_bytes {
                    stop(EvaluationError::Memory(max_bytes));
                }
                terms.first().cloned()
            };
            let note = move |terms: &[Term]| {
                (noted.store(length(terms), Relaxed), terms.first().cloned()).1
            };
            evaluator
                .with_custom_function(text, note)
                .with_custom_function(name(REPLACEMENT), check)
        })
    }
}
