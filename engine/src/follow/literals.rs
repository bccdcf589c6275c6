//! Compares literals as SPARQL servers do: by their values, and not by their lexical forms.
//!
//! `quadrat follow` needs this because a feed may say `"02"^^xsd:integer` where an endpoint, which
//! seeded the replica or which holds it, says `2`.

use super::known::{KnownTriples, TripleIds, ids_of};
use super::pattern::Triple;
use crate::rdf::canonical_form;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};

/// A term that is equal for a typed literal and for whatever a server returns in its place. `None`
/// if `term` has no canonical form.
pub(super) fn normalized_value(term: &Term) -> Option<Term> {
    let Term::Literal(canonical) = canonical_form(term)? else { return None };
    let datatype = canonical.datatype();
    Some(match canonical.value().parse::<f64>() {
        // Virtuoso keeps about 16 digits.
        Ok(number) if [xsd::DOUBLE, xsd::DECIMAL].contains(&datatype) => {
            Literal::new_typed_literal(format!("{number:.14e}"), datatype).into()
        }
        _ => canonical.into(),
    })
}

/// A key that is equal for all literals of which a server may keep only one, such as `1`, `1.0` and
/// `true`. All dates and times share one key. `None` if `term` has no canonical form.
pub(super) fn collision_key(term: &Term) -> Option<String> {
    let Term::Literal(canonical) = canonical_form(term)? else { return None };
    let temporal = [xsd::DATE, xsd::DATE_TIME, xsd::TIME, xsd::G_YEAR, xsd::G_YEAR_MONTH];
    if temporal.contains(&canonical.datatype()) {
        return Some("time".into());
    }
    let text = canonical.value();
    let number = text.parse::<f32>().ok().or(text.parse::<bool>().ok().map(f32::from));
    // Adding zero turns -0 into 0.
    Some(number.map_or(text.into(), |number| (number + 0.0).to_string()))
}

/// The known triples that differ from `triple` only in the lexical form of a typed literal.
pub(super) fn lexical_variants(known: &KnownTriples, triple: &Triple) -> Vec<TripleIds> {
    let Some(value) = normalized_value(&triple[2]) else { return Vec::new() };
    let [subject, predicate, object] = ids_of(triple);
    let is_variant = |&[_, _, other]: &TripleIds| {
        other != object && normalized_value(&known.term(other)).as_ref() == Some(&value)
    };
    known.scan([Some(subject), Some(predicate), None]).filter(is_variant).collect()
}
