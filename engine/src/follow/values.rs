//! Literals as servers see them, which is by their values and not by their spelling.

use super::Triple;
use super::known::{Ids, Known, ids_of};
use crate::rdf::canonical_form;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};

/// The same for a typed literal and for what a server gives back for it.
pub(super) fn value_of(term: &Term) -> Option<Term> {
    let Term::Literal(usual) = canonical_form(term)? else { return None };
    let number = usual
        .value()
        .parse::<f64>()
        .ok()
        .filter(|_| [xsd::DOUBLE, xsd::DECIMAL].contains(&usual.datatype()));
    // Virtuoso keeps about 16 digits.
    Some(
        number
            .map_or(usual.clone(), |own| {
                Literal::new_typed_literal(format!("{own:.14e}"), usual.datatype())
            })
            .into(),
    )
}

/// The same for all literals that a server may keep only one of, such as `1`, `1.0` and `true`.
pub(super) fn kin_of(term: &Term) -> Option<String> {
    let Term::Literal(usual) = canonical_form(term)? else { return None };
    let number =
        usual.value().parse::<f32>().ok().or(usual.value().parse::<bool>().ok().map(f32::from));
    Some(match number {
        _ if [xsd::DATE, xsd::DATE_TIME, xsd::TIME, xsd::G_YEAR, xsd::G_YEAR_MONTH]
            .contains(&usual.datatype()) =>
        {
            "time".into()
        }
        Some(number) => (number + 0.0).to_string(),
        None => usual.value().into(),
    })
}

/// The known triples that are `triple` but for the spelling of a typed literal.
pub(super) fn twins(known: &Known, triple: &Triple) -> Vec<Ids> {
    let Some(value) = value_of(&triple[2]) else { return Vec::new() };
    let [s, p, own] = ids_of(triple);
    let is_twin = |&[_, _, o]: &Ids| o != own && value_of(&known.term(o)).as_ref() == Some(&value);
    known.scan([Some(s), Some(p), None]).filter(is_twin).collect()
}
