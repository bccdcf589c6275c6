//! The names that a JSON-LD context gives to properties.

use serde_json::{Map, Value};

/// Prefixes may be defined by other prefixes, this deep.
const MAX_DEPTH: usize = 8;

fn definition<'a>(term: &'a str, terms: &'a Map<String, Value>) -> Option<&'a str> {
    match terms.get(term)? {
        Value::String(iri) => Some(iri),
        Value::Object(own) if !own.contains_key("@reverse") => {
            own.get("@id").map_or(Some(term), Value::as_str)
        }
        _ => None,
    }
}

fn expand(name: &str, terms: &Map<String, Value>, depth: usize) -> Option<String> {
    let of = |term: &str| {
        expand(definition(term, terms).filter(|&own| own != term)?, terms, depth.checked_sub(1)?)
    };
    match name.split_once(':') {
        _ if name.starts_with('@') => None,
        Some((prefix, rest)) if !rest.starts_with("//") => {
            Some(of(prefix).map_or(name.into(), |start| start + rest))
        }
        Some(_) => Some(name.into()),
        None => of(name).or_else(|| Some(of("@vocab")? + name)),
    }
}

/// Each property's IRI, and a term for it. `terms` is the content of `@context`.
pub(super) fn names(terms: &Map<String, Value>) -> impl Iterator<Item = (String, String)> {
    (terms.keys().filter(|term| !term.starts_with('@'))).filter_map(|term| {
        Some((expand(definition(term, terms)?, terms, MAX_DEPTH)?, term.clone()))
    })
}
