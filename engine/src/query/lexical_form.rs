//! Makes `STR(?v)` and `DATATYPE(?v)` see a literal as it is written.
//!
//! The evaluator turns `"01"^^xsd:int` into the number 1 before any function gets it. But it asks
//! the view for a variable's value just before the call, so the view can pass the literal on.

use crate::rdf::as_typed_literal;
use crate::sparql::algebra::{Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function};
use std::sync::{Arc, Mutex};

pub(super) const STR: &str = "urn:quadrat:spelling:str";
pub(super) const DATATYPE: &str = "urn:quadrat:spelling:datatype";

/// The typed literal that an expression has just read, if it was one.
#[derive(Clone, Default)]
pub(super) struct Spelling(Arc<Mutex<Option<Literal>>>);

impl Spelling {
    pub fn note(&self, term: &Term) {
        if let Ok(mut last) = self.0.lock() {
            *last = as_typed_literal(term).cloned();
        }
    }

    pub fn with_functions(&self, evaluator: QueryEvaluator) -> QueryEvaluator {
        let of_last = |part: fn(Literal) -> Term| {
            let last = self.0.clone();
            move |_: &[Term]| last.lock().ok()?.take().map(part)
        };
        evaluator
            .with_custom_function(
                NamedNode::new_unchecked(STR),
                of_last(|literal| Literal::from(literal.value()).into()),
            )
            .with_custom_function(
                NamedNode::new_unchecked(DATATYPE),
                of_last(|literal| literal.datatype().into()),
            )
    }
}

impl Rewrite for Spelling {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(function @ (Function::Str | Function::Datatype), arguments) =
            expression
            && let [Expression::Variable(_)] = arguments[..]
        {
            let as_written =
                call(if *function == Function::Str { STR } else { DATATYPE }, arguments.clone());
            *expression = Expression::Coalesce(vec![as_written, expression.clone()]);
        }
    }
}
