//! Makes `STR(?v)` and `DATATYPE(?v)` see a literal's lexical form and datatype as they are stored.
//!
//! Oxigraph's evaluator turns `"01"^^xsd:int` into the integer 1 before any function gets it. But
//! it asks the dataset for a variable's value just before the call. So the dataset records that
//! literal here, and custom functions that replace `STR` and `DATATYPE` read it back.

use crate::rdf::as_typed_literal;
use crate::sparql::algebra::{Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function};
use std::sync::{Arc, Mutex};

/// The IRIs of the custom functions that replace `STR` and `DATATYPE`.
pub(super) const STR: &str = "urn:quadrat:spelling:str";
pub(super) const DATATYPE: &str = "urn:quadrat:spelling:datatype";

/// Holds the term that an expression has just read, if it was a typed literal. As a [`Rewrite`], it
/// makes `STR(?v)` and `DATATYPE(?v)` try that literal first.
#[derive(Clone, Default)]
pub(super) struct LexicalForms(Arc<Mutex<Option<Literal>>>);

impl LexicalForms {
    /// Records `term` as the value that an expression is about to use.
    pub fn record(&self, term: &Term) {
        if let Ok(mut last) = self.0.lock() {
            *last = as_typed_literal(term).cloned();
        }
    }

    /// Adds the two custom functions. They give no value unless a typed literal was just recorded.
    pub fn register_functions(&self, evaluator: QueryEvaluator) -> QueryEvaluator {
        let of_last_literal = |part: fn(Literal) -> Term| {
            let last = self.0.clone();
            move |_: &[Term]| last.lock().ok()?.take().map(part)
        };
        evaluator
            .with_custom_function(
                NamedNode::new_unchecked(STR),
                of_last_literal(|literal| Literal::from(literal.value()).into()),
            )
            .with_custom_function(
                NamedNode::new_unchecked(DATATYPE),
                of_last_literal(|literal| literal.datatype().into()),
            )
    }
}

impl Rewrite for LexicalForms {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(function @ (Function::Str | Function::Datatype), arguments) =
            expression
            && let [Expression::Variable(_)] = arguments[..]
        {
            let from_stored_literal =
                call(if *function == Function::Str { STR } else { DATATYPE }, arguments.clone());
            *expression = Expression::Coalesce(vec![from_stored_literal, expression.clone()]);
        }
    }
}
