//! Corese's ways with expressions, which existing rules rely on.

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

/// How a query over a store is read. In both, no `GRAPH` means the union of all graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SPARQL 1.1, for a file that stands in for an endpoint.
    Standard,
    /// For rules over the index: string functions take any term, `IRI()` takes what is nearly an
    /// IRI, `<` orders IRIs, `GRAPH ?g` visits the default graph, and an unknown function gives no value.
    Corese,
}

const AS_STRING: &str = "urn:quadrat:dialect:string";
const STR: &str = "urn:quadrat:dialect:str";
const ORDER: &str = "urn:quadrat:dialect:order";
const IRI: &str = "urn:quadrat:dialect:iri";

/// Adds the functions that [`Corese`] puts into queries.
pub(super) fn with_functions(evaluator: QueryEvaluator) -> QueryEvaluator {
    let name = NamedNode::new_unchecked;
    let plain = |term: &Term| Term::from(Literal::new_simple_literal(text_of(term)));
    evaluator
        .with_custom_function(name(STR), move |terms| terms.first().map(plain))
        .with_custom_function(name(AS_STRING), move |terms| match terms.first()? {
            Term::Literal(literal) if literal.language().is_some() => Some(literal.clone().into()),
            other => Some(plain(other)),
        })
        .with_custom_function(name(ORDER), |terms| {
            let is_text = |own: &Literal| own.language().is_some() || own.datatype() == xsd::STRING;
            let is_alike = match terms {
                [Term::Literal(a), Term::Literal(b)] => is_text(a) && is_text(b),
                [a, b] => std::mem::discriminant(a) == std::mem::discriminant(b),
                _ => false,
            };
            let order = is_alike.then(|| text_of(&terms[0]).cmp(&text_of(&terms[1])))?;
            Some(Literal::from(order as i64).into())
        })
        .with_custom_function(name(IRI), |terms| {
            repair_iri(&text_of(terms.first()?)).map(Term::from)
        })
}

/// Rewrites a query so that a standard evaluator gives Corese's results.
pub(super) struct Corese<'a> {
    pub is_known: &'a dyn Fn(&NamedNode) -> bool,
    /// The query has a `BASE`, against which `IRI()` resolves.
    pub has_base: bool,
}

/// Whether `expression` gives a string, with no language if `plain`, whenever it gives anything.
fn is_string(expression: &Expression, plain: bool) -> bool {
    use Function::*;
    match expression {
        Expression::Literal(literal) => literal.datatype() == xsd::STRING,
        Expression::Coalesce(choices) => choices.iter().all(|choice| is_string(choice, plain)),
        Expression::FunctionCall(function, arguments) => match function {
            Str | Lang | EncodeForUri | Md5 | Sha1 | Sha256 | Sha384 | Sha512 | StrUuid => true,
            Custom(name) => [STR, lexical_form::STR].contains(&name.as_str()),
            Concat => !plain || arguments.iter().any(|a| is_string(a, true)),
            Replace | SubStr | UCase | LCase | StrBefore | StrAfter => {
                !plain || is_string(&arguments[0], true)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Whether `call` gives a string function what is plainly not a string, as only Corese allows.
pub fn coerces_argument(call: &Expression) -> bool {
    use Function::*;
    let is_other = |argument: &Expression| match argument {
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
    ) if arguments.iter().any(is_other))
}

fn coerce(expression: &mut Expression, plain: bool) {
    if !is_string(expression, plain) {
        let operand = std::mem::replace(expression, Expression::Coalesce(Vec::new()));
        *expression = call(if plain { STR } else { AS_STRING }, vec![operand]);
    }
}

/// Where SPARQL cannot compare two IRIs, blank nodes or tagged strings, their texts decide.
fn order_any_terms(expression: &mut Expression) {
    use Expression::*;
    let (Less(a, b) | LessOrEqual(a, b) | Greater(a, b) | GreaterOrEqual(a, b)) = &*expression
    else {
        return;
    };
    let is_simple = |own: &Expression| match own {
        Literal(text) => text.language().is_some() || text.datatype() == xsd::STRING,
        other => matches!(other, Variable(_) | NamedNode(_)),
    };
    if is_simple(a) && is_simple(b) {
        let operands = [call(ORDER, vec![(**a).clone(), (**b).clone()]), Literal(0.into())];
        let mut fallback = expression.clone();
        operands_mut(&mut fallback).into_iter().zip(operands).for_each(|(old, new)| *old = new);
        *expression = Coalesce(vec![expression.clone(), fallback]);
    }
}

impl Rewrite for Corese<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Group { aggregates, .. } = pattern {
            for (_, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall {
                    name: AggregateFunction::GroupConcat { .. },
                    expr,
                    ..
                } = aggregate
                {
                    coerce(expr, false);
                }
            }
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        use Function::*;
        let Expression::FunctionCall(function, arguments) = expression else {
            return order_any_terms(expression);
        };
        match function {
            Str if !matches!(arguments[0], Expression::NamedNode(_)) => {
                // Only a blank node needs the function of our own, which is slower.
                let own = call(STR, arguments.clone());
                if let Expression::Variable(_) = arguments[0] {
                    *expression = Expression::Coalesce(vec![expression.clone(), own]);
                } else {
                    *expression = own;
                }
            }
            Concat | StrLen | UCase | LCase | EncodeForUri => {
                arguments.iter_mut().for_each(|a| coerce(a, false));
            }
            SubStr => coerce(&mut arguments[0], false),
            Contains | StrStarts | StrEnds | StrBefore | StrAfter | Regex | Replace => {
                coerce(&mut arguments[0], false);
                arguments[1..].iter_mut().for_each(|a| coerce(a, true));
            }
            Md5 | Sha1 | Sha256 | Sha384 | Sha512 | StrLang | StrDt => {
                coerce(&mut arguments[0], true);
            }
            Iri if !self.has_base => *function = Custom(NamedNode::new_unchecked(IRI)),
            Custom(name)
                if [lexical_form::STR, lexical_form::DATATYPE].contains(&name.as_str()) => {}
            Custom(name) if !name.as_str().starts_with(XSD) && !(self.is_known)(name) => {
                *expression = Expression::Coalesce(Vec::new());
            }
            _ => {}
        }
    }
}

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The variable of which `expression` is the `STR`, however that has been rewritten.
pub(super) fn string_of(expression: &Expression) -> Option<&Variable> {
    match expression {
        Expression::FunctionCall(function, arguments) => match (function, &arguments[..]) {
            (Function::Str, [Expression::Variable(v)]) => Some(v),
            (Function::Custom(name), [Expression::Variable(v)]) => {
                [STR, lexical_form::STR].contains(&name.as_str()).then_some(v)
            }
            _ => None,
        },
        Expression::Coalesce(choices) => choices.iter().map(string_of).all_equal_value().ok()?,
        _ => None,
    }
}
