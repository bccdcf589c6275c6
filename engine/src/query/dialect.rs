//! Evaluates expressions as the Corese engine does, since existing rules were written for it.
//!
//! Corese is more lenient than the standard. A query is rewritten to call custom functions wherever
//! the two differ, so that Oxigraph's evaluator gives Corese's results.

use super::lexical_form;
use crate::rdf::terms::{repair_iri, text_of};
use crate::sparql::algebra::{Rewrite, call, operands_mut};
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
};

/// The semantics of a query over a store. In both, the default graph is the union of all graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SPARQL 1.1, for a file that stands in for an endpoint.
    Standard,
    /// For rules over the index: string functions take any term, `IRI()` takes what is nearly an
    /// IRI, `<` orders IRIs, `GRAPH ?g` visits the default graph, and an unknown function gives no
    /// value.
    Corese,
}

/// Turns any term into a string, and keeps a language tag.
const AS_STRING: &str = "urn:quadrat:dialect:string";
/// Like `STR`, but also takes a blank node.
const STR: &str = "urn:quadrat:dialect:str";
/// Compares the texts of two IRIs, two blank nodes or two strings, and gives -1, 0 or 1.
const COMPARE: &str = "urn:quadrat:dialect:order";
/// Like `IRI`, but repairs a text that is nearly an IRI.
const IRI: &str = "urn:quadrat:dialect:iri";

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The kind of string that a function's argument has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StringType {
    /// An `xsd:string`.
    Simple,
    /// An `xsd:string`, or a string with a language tag.
    MaybeTagged,
}

/// Adds the custom functions that [`CoreseRewrite`] puts into queries.
pub(super) fn register_functions(evaluator: QueryEvaluator) -> QueryEvaluator {
    let name = NamedNode::new_unchecked;
    let to_simple_literal = |term: &Term| Term::from(Literal::new_simple_literal(text_of(term)));
    evaluator
        .with_custom_function(name(STR), move |terms| terms.first().map(to_simple_literal))
        .with_custom_function(name(AS_STRING), move |terms| match terms.first()? {
            Term::Literal(literal) if literal.language().is_some() => Some(literal.clone().into()),
            other => Some(to_simple_literal(other)),
        })
        .with_custom_function(name(COMPARE), |terms| {
            let is_text = |literal: &Literal| {
                literal.language().is_some() || literal.datatype() == xsd::STRING
            };
            let is_comparable = match terms {
                [Term::Literal(a), Term::Literal(b)] => is_text(a) && is_text(b),
                [a, b] => std::mem::discriminant(a) == std::mem::discriminant(b),
                _ => false,
            };
            let order = is_comparable.then(|| text_of(&terms[0]).cmp(&text_of(&terms[1])))?;
            Some(Literal::from(order as i64).into())
        })
        .with_custom_function(name(IRI), |terms| {
            repair_iri(&text_of(terms.first()?)).map(Term::from)
        })
}

/// Rewrites a query so that a standard evaluator gives Corese's results.
pub(super) struct CoreseRewrite<'a> {
    /// Whether the evaluator has a custom function of this name.
    pub is_known_function: &'a dyn Fn(&NamedNode) -> bool,
    /// The query has a `BASE`, against which `IRI()` resolves.
    pub has_base: bool,
}

/// Whether `expression` is sure to give a string of the `wanted` type, whenever it gives anything.
fn is_string(expression: &Expression, wanted: StringType) -> bool {
    use Function::*;
    match expression {
        Expression::Literal(literal) => literal.datatype() == xsd::STRING,
        Expression::Coalesce(choices) => choices.iter().all(|choice| is_string(choice, wanted)),
        Expression::FunctionCall(function, arguments) => match function {
            Str | Lang | EncodeForUri | Md5 | Sha1 | Sha256 | Sha384 | Sha512 | StrUuid => true,
            Custom(name) => [STR, lexical_form::STR].contains(&name.as_str()),
            Concat => {
                wanted == StringType::MaybeTagged
                    || arguments.iter().any(|argument| is_string(argument, StringType::Simple))
            }
            Replace | SubStr | UCase | LCase | StrBefore | StrAfter => {
                wanted == StringType::MaybeTagged || is_string(&arguments[0], StringType::Simple)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Whether `call` gives a string function what is plainly not a string, as only Corese allows.
pub fn coerces_argument(call: &Expression) -> bool {
    use Function::*;
    let is_not_string = |argument: &Expression| match argument {
        Expression::NamedNode(_) => true,
        Expression::Literal(literal) => {
            literal.datatype() != xsd::STRING && literal.language().is_none()
        }
        Expression::FunctionCall(function, _) => matches!(
            function,
            Year | Month | Day | Hours | Minutes | Seconds | Now | Iri | StrLen | Datatype | Rand
        ),
        _ => false,
    };
    matches!(call, Expression::FunctionCall(
        Concat | StrLen | UCase | LCase | EncodeForUri | Contains | StrStarts | StrEnds | StrBefore | StrAfter | Regex | Replace | Md5 | Sha1 | Sha256,
        arguments,
    ) if arguments.iter().any(is_not_string))
}

/// Wraps `expression` in a conversion to a string, unless it is sure to be one of the `wanted`
/// type.
fn coerce(expression: &mut Expression, wanted: StringType) {
    if !is_string(expression, wanted) {
        let operand = std::mem::replace(expression, Expression::Coalesce(Vec::new()));
        *expression =
            call(if wanted == StringType::Simple { STR } else { AS_STRING }, vec![operand]);
    }
}

/// Makes `<`, `<=`, `>` and `>=` compare the texts of two IRIs, blank nodes or tagged strings, for
/// which SPARQL defines no order.
fn add_comparison_fallback(expression: &mut Expression) {
    use Expression::*;
    let (Less(a, b) | LessOrEqual(a, b) | Greater(a, b) | GreaterOrEqual(a, b)) = &*expression
    else {
        return;
    };
    let may_be_text = |operand: &Expression| match operand {
        Literal(text) => text.language().is_some() || text.datatype() == xsd::STRING,
        other => matches!(other, Variable(_) | NamedNode(_)),
    };
    if may_be_text(a) && may_be_text(b) {
        let operands = [call(COMPARE, vec![(**a).clone(), (**b).clone()]), Literal(0.into())];
        let mut fallback = expression.clone();
        operands_mut(&mut fallback).into_iter().zip(operands).for_each(|(old, new)| *old = new);
        *expression = Coalesce(vec![expression.clone(), fallback]);
    }
}

impl Rewrite for CoreseRewrite<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Group { aggregates, .. } = pattern {
            for (_, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall {
                    name: AggregateFunction::GroupConcat { .. },
                    expr,
                    ..
                } = aggregate
                {
                    coerce(expr, StringType::MaybeTagged);
                }
            }
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        use Function::*;
        let Expression::FunctionCall(function, arguments) = expression else {
            return add_comparison_fallback(expression);
        };
        match function {
            Str if !matches!(arguments[0], Expression::NamedNode(_)) => {
                // Only a blank node needs the custom function, which is slower.
                let lenient_str = call(STR, arguments.clone());
                if let Expression::Variable(_) = arguments[0] {
                    *expression = Expression::Coalesce(vec![expression.clone(), lenient_str]);
                } else {
                    *expression = lenient_str;
                }
            }
            Concat | StrLen | UCase | LCase | EncodeForUri => {
                arguments.iter_mut().for_each(|argument| coerce(argument, StringType::MaybeTagged));
            }
            SubStr => coerce(&mut arguments[0], StringType::MaybeTagged),
            Contains | StrStarts | StrEnds | StrBefore | StrAfter | Regex | Replace => {
                coerce(&mut arguments[0], StringType::MaybeTagged);
                arguments[1..].iter_mut().for_each(|argument| coerce(argument, StringType::Simple));
            }
            Md5 | Sha1 | Sha256 | Sha384 | Sha512 | StrLang | StrDt => {
                coerce(&mut arguments[0], StringType::Simple);
            }
            Iri if !self.has_base => *function = Custom(NamedNode::new_unchecked(IRI)),
            Custom(name)
                if [lexical_form::STR, lexical_form::DATATYPE].contains(&name.as_str()) => {}
            Custom(name) if !name.as_str().starts_with(XSD) && !(self.is_known_function)(name) => {
                *expression = Expression::Coalesce(Vec::new());
            }
            _ => {}
        }
    }
}

/// The `?v` of an `expression` that is `STR(?v)`, before or after the rewrites of this module.
pub(super) fn str_argument(expression: &Expression) -> Option<&Variable> {
    match expression {
        Expression::FunctionCall(function, arguments) => match (function, &arguments[..]) {
            (Function::Str, [Expression::Variable(variable)]) => Some(variable),
            (Function::Custom(name), [Expression::Variable(variable)]) => {
                [STR, lexical_form::STR].contains(&name.as_str()).then_some(variable)
            }
            _ => None,
        },
        Expression::Coalesce(choices) => choices.iter().map(str_argument).all_equal_value().ok()?,
        _ => None,
    }
}
