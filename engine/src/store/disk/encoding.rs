//! A term as it is stored: a letter for its kind and then its text, as it was spelt.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, TermRef};
use siphasher::sip128::SipHasher13;

/// Stands for a term in every segment.
pub(super) type Hash = u128;

/// Appends `term` to `out`. A tag or a datatype comes first, and ends with a space.
pub(super) fn encode(term: TermRef<'_>, out: &mut Vec<u8>) {
    let parts = match term {
        TermRef::NamedNode(iri) => ["<", iri.as_str(), "", ""],
        TermRef::BlankNode(node) => ["_", node.as_str(), "", ""],
        TermRef::Literal(literal) => match literal.language() {
            Some(tag) => ["@", tag, " ", literal.value()],
            None if literal.datatype() == xsd::STRING => ["\"", literal.value(), "", ""],
            None => ["^", literal.datatype().as_str(), " ", literal.value()],
        },
    };
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}

pub(super) fn decode(bytes: &[u8]) -> Term {
    let (kind, text) = bytes.split_first().unwrap_or((&b'"', &[]));
    let text = String::from_utf8_lossy(text);
    let (tag, value) = text.split_once(' ').unwrap_or_default();
    match kind {
        b'<' => NamedNode::new_unchecked(text).into(),
        b'_' => BlankNode::new_unchecked(text).into(),
        b'@' => Literal::new_language_tagged_literal_unchecked(value, tag).into(),
        b'^' => Literal::new_typed_literal(value, NamedNode::new_unchecked(tag)).into(),
        _ => Literal::new_simple_literal(text).into(),
    }
}

/// The letter case of a language tag makes no other term.
pub(super) fn hash(encoded: &[u8]) -> Hash {
    if let [b'@', rest @ ..] = encoded
        && let Some(tag) = rest.split(|&byte| byte == b' ').next()
        && tag.iter().any(u8::is_ascii_uppercase)
    {
        return hash(&[b"@", &tag.to_ascii_lowercase()[..], &rest[tag.len()..]].concat());
    }
    SipHasher13::new().hash(encoded).as_u128()
}

pub(super) fn hash_of(term: TermRef<'_>) -> Hash {
    let mut encoded = Vec::new();
    encode(term, &mut encoded);
    hash(&encoded)
}
