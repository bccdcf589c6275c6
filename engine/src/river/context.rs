//! Reads the JSON-LD context of a river file, whose terms `quadrat river` uses as field names in
//! place of the properties' IRIs.

use serde_json::{Map, Value};

/// How long a chain of terms that are defined by other terms may be.
const MAX_DEPTH: usize = 8;

/// The IRI, compact IRI or term that `term` is defined as. `None` if it is not defined, or is a
/// reverse property.
fn definition<'a>(term: &'a str, terms: &'a Map<String, Value>) -> Option<&'a str> {
    match terms.get(term)? {
        Value::String(iri) => Some(iri),
        Value::Object(expanded) if !expanded.contains_key("@reverse") => {
            expanded.get("@id").map_or(Some(term), Value::as_str)
        }
        _ => None,
    }
}

/// Expands a term or a compact IRI to an absolute IRI, through at most `depth` definitions. `None`
/// for a keyword, or for a term that neither a definition nor `@vocab` explains.
fn expand(name: &str, terms: &Map<String, Value>, depth: usize) -> Option<String> {
    let expand_term = |term: &str| {
        expand(definition(term, terms).filter(|&iri| iri != term)?, terms, depth.checked_sub(1)?)
    };
    match name.split_once(':') {
        _ if name.starts_with('@') => None,
        Some((prefix, rest)) if !rest.starts_with("//") => {
            Some(expand_term(prefix).map_or(name.into(), |namespace| namespace + rest))
        }
        Some(_) => Some(name.into()),
        None => expand_term(name).or_else(|| Some(expand_term("@vocab")? + name)),
    }
}

/// The pairs of a property's IRI and a term for it. `terms` is the content of `@context`.
pub(super) fn property_terms(terms: &Map<String, Value>) -> impl Iterator<Item = (String, String)> {
    (terms.keys().filter(|term| !term.starts_with('@'))).filter_map(|term| {
        Some((expand(definition(term, terms)?, terms, MAX_DEPTH)?, term.clone()))
    })
}
