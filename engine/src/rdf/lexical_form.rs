//! The canonical lexical forms of typed literals.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};
use spareval::ExpressionTerm;

/// The literal that `term` is, if the evaluator may change it.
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

/// A typed literal as the evaluator spells it, and as many servers do.
pub fn canonical_form(term: &Term) -> Option<Term> {
    as_typed_literal(term).map(|_| ExpressionTerm::from(term.clone()).into())
}

/// Whether the evaluator changes `term`.
pub fn is_non_canonical(term: &Term) -> bool {
    canonical_form(term).is_some_and(|usual| usual != *term)
}
