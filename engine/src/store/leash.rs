//! What makes a stranger's query stop: at any moment, and before it has taken all memory.
//!
//! The evaluator looks at its budget only when it calls the view. So where it could go on for long
//! without doing that, the query is given something to call.

use super::EvaluationError;
use super::algebra::{Node, Rewrite, call};
use super::watch::{Watch, stop};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed};

/// What all evaluations on a leash may hold together. Past it, those that hold much are stopped.
const SHARED_BYTES: isize = 2 << 30;
const MUCH: isize = 16 << 20;
const STEP: &str = "urn:quadrat:leash:step";
const TEXT: &str = "urn:quadrat:leash:text:";
const REPLACEMENT: &str = "urn:quadrat:leash:replacement:";

static HELD: AtomicIsize = AtomicIsize::new(0);

/// One end goes with an evaluation, and the other stays with who waits for it.
#[derive(Clone, Default)]
pub struct Leash(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_pulled: AtomicBool,
    held: AtomicIsize,
}

impl Drop for Shared {
    fn drop(&mut self) {
        HELD.fetch_sub(self.held.load(Relaxed), Relaxed);
    }
}

impl Leash {
    /// Stops the evaluation.
    pub fn pull(&self) {
        self.0.is_pulled.store(true, Relaxed);
    }

    pub fn is_pulled(&self) -> bool {
        self.0.is_pulled.load(Relaxed)
    }

    /// Why an evaluation that now has `held` bytes is to stop, if it is.
    pub(super) fn check(&self, held: isize) -> Option<EvaluationError> {
        let growth = held - self.0.held.load(Relaxed);
        if growth.abs() > MUCH / 16 {
            self.0.held.store(held, Relaxed);
            if HELD.fetch_add(growth, Relaxed) > SHARED_BYTES && held > MUCH {
                return Some(EvaluationError::Memory(held as usize));
            }
        }
        self.is_pulled().then_some(EvaluationError::CalledOff)
    }
}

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
    pub fn with_functions(&self, evaluator: QueryEvaluator, watch: &Arc<Watch>) -> QueryEvaluator {
        let length =
            |terms: &[Term]| terms.first().map_or(0, |term| super::terms::text_of(term).len());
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
