//! Canonical forms of typed literals. Oxigraph's SPARQL evaluator rewrites literals such as
//! `"01"^^xsd:integer` to their canonical form, whereas quadrat keeps lexical forms, so the stores
//! and the query code need to know which terms are affected.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};
use spareval::ExpressionTerm;

/// `term` as a literal, if it has no language tag and a datatype other than `xsd:string`. Only such
/// literals can be changed by the evaluator.
pub fn as_typed_literal(term: &Term) -> Option<&Literal> {
    match term {
        Term::Literal(literal)
            if literal.language().is_none() && literal.datatype() != xsd::STRING =>
        {
            Some(literal)
        }
        _ => None,
    }
}

/// The form in which the evaluator, like many servers, returns a typed literal. `None` for any
/// other term.
pub fn canonical_form(term: &Term) -> Option<Term> {
    as_typed_literal(term).map(|_| ExpressionTerm::from(term.clone()).into())
}

/// Whether `term` is a typed literal that differs from its canonical form.
pub fn is_non_canonical(term: &Term) -> bool {
    canonical_form(term).is_some_and(|canonical| canonical != *term)
}
