//! Helpers for single RDF terms: validating and repairing them, converting them to and from text,
//! and choosing a label by its language.

use super::iri::is_iri;
use md5::{Digest, Md5};
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, TermRef};
use oxilangtag::LanguageTag;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A blank node that is the same for the same `scope` and `label`, and differs otherwise. A scope
/// stands for one document or response, within which labels are meaningful.
pub fn scoped_blank_node(scope: u128, label: &str) -> BlankNode {
    let label = u128::from_le_bytes(Md5::digest(label).into());
    BlankNode::new_from_unique_id(scope ^ label)
}

/// Whether `term` can be written to an RDF file, or into a query, and read back.
pub fn is_well_formed<'a>(term: impl Into<TermRef<'a>>) -> bool {
    match term.into() {
        TermRef::NamedNode(node) => is_iri(node.as_str().as_bytes()),
        TermRef::BlankNode(_) => true,
        TermRef::Literal(literal) => match literal.language() {
            Some(tag) => LanguageTag::parse(tag).is_ok(),
            None => {
                literal.datatype() != oxigraph::model::vocab::rdf::LANG_STRING
                    && is_iri(literal.datatype().as_str().as_bytes())
            }
        },
    }
}

/// `text` as an IRI, with the characters that an IRI cannot contain percent-encoded. `None` if it
/// is relative, or invalid in a way that encoding does not repair.
pub fn repair_iri(text: &str) -> Option<NamedNode> {
    if is_iri(text.as_bytes()) {
        return Some(NamedNode::new_unchecked(text));
    }
    let mut repaired = String::with_capacity(text.len() + 8);
    let mut in_fragment = false;
    for (at, c) in text.char_indices() {
        let allowed = match c {
            '#' => !std::mem::replace(&mut in_fragment, true),
            '%' => (text.as_bytes().get(at + 1..at + 3))
                .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
            _ if c.is_ascii() => c.is_ascii_alphanumeric() || "-._~:/?@!$&'()*+,;=".contains(c),
            _ => c.is_alphanumeric(),
        };
        if allowed {
            repaired.push(c);
        } else {
            repaired.extend(utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC));
        }
    }
    NamedNode::new(repaired).ok()
}

/// Parses an IRI that a user entered, with or without angle brackets.
pub fn parse_user_iri(text: &str) -> Result<NamedNode, oxiri::IriParseError> {
    let text = text.trim();
    NamedNode::new(text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or(text))
}

/// The result of SPARQL's `STR` for `term`. For a blank node, its label with `_:` in front.
pub fn text_of(term: &Term) -> std::borrow::Cow<'_, str> {
    match term {
        Term::NamedNode(node) => node.as_str().into(),
        Term::BlankNode(node) => node.to_string().into(),
        Term::Literal(literal) => literal.value().into(),
    }
}

/// `term` with `change` applied to its language tag. `None` if it has no tag, or the tag stays the
/// same.
pub fn map_language_tag(term: &Term, change: impl FnOnce(&str) -> String) -> Option<Term> {
    let Term::Literal(text) = term else { return None };
    let old_tag = text.language()?;
    let tag = change(old_tag);
    (tag != old_tag)
        .then(|| Literal::new_language_tagged_literal_unchecked(text.value(), tag).into())
}

/// `term` with any language tag in lower case, which is how parsed queries have their tags.
pub fn with_lowercase_tag(term: Term) -> Term {
    let has_capital = |tag: &str| tag.bytes().any(|byte| byte.is_ascii_uppercase());
    match &term {
        Term::Literal(text) if text.language().is_some_and(has_capital) => {
            map_language_tag(&term, str::to_ascii_lowercase).unwrap_or(term)
        }
        _ => term,
    }
}

/// Parses a graph name as [`text_of`] writes it: a blank node after `_:`, and otherwise an IRI.
pub fn graph_term(text: &str) -> Term {
    match text.strip_prefix("_:") {
        Some(label) => BlankNode::new_unchecked(label).into(),
        None => NamedNode::new_unchecked(text).into(),
    }
}

/// 0 for English, 1 for no language, and 2 for any other.
fn language_rank(text: &Literal) -> u8 {
    text.language().map_or(1, |tag| if tag.starts_with("en") { 0 } else { 2 })
}

/// A sort key that puts English literals first, then terms with no language, then other languages.
pub fn english_first(term: &Term) -> u8 {
    if let Term::Literal(text) = term { language_rank(text) } else { 1 }
}

/// The literal among `values` that is best to show, trimmed: preferably one in English, then one
/// with no language. `None` if no literal has any text.
pub fn best_text<'a>(values: impl Iterator<Item = &'a Term>) -> Option<String> {
    let texts = values.filter_map(|value| match value {
        Term::Literal(text) if !text.value().trim().is_empty() => Some(text),
        _ => None,
    });
    let best = texts.min_by_key(|text| (language_rank(text), text.language(), text.value()));
    Some(best?.value().trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_what_percent_encoding_can_repair() {
        let repaired = |text| repair_iri(text).map(NamedNode::into_string);
        assert_eq!(repaired("http://a/b c").unwrap(), "http://a/b%20c");
        assert_eq!(repaired("http://a/{x}#1#2").unwrap(), "http://a/%7Bx%7D#1%232");
        assert_eq!(repaired("http://a/5%/%20é ").unwrap(), "http://a/5%25/%20é%20");
        assert_eq!(repaired("relative"), None);
    }
}
