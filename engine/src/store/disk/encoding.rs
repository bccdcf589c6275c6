//! Encodes and hashes terms for the files of the store on disk. An encoded term is one byte for its
//! kind, followed by its text. Literals keep their lexical forms.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, TermRef};
use siphasher::sip128::SipHasher13;

/// The hash of an encoded term, which identifies the term across all files of a store.
pub(super) type TermHash = u128;

/// Appends the encoding of `term` to `out`. A literal's language tag or datatype comes before its
/// lexical form, and ends with a space.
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
    for part in parts {
        out.extend_from_slice(part.as_bytes());
    }
}

/// The term that [`encode`] wrote as `bytes`.
pub(super) fn decode(bytes: &[u8]) -> Term {
    let (kind, text) = bytes.split_first().unwrap_or((&b'"', &[]));
    let text = String::from_utf8_lossy(text);
    let (tag_or_datatype, value) = text.split_once(' ').unwrap_or_default();
    match kind {
        b'<' => NamedNode::new_unchecked(text).into(),
        b'_' => BlankNode::new_unchecked(text).into(),
        b'@' => Literal::new_language_tagged_literal_unchecked(value, tag_or_datatype).into(),
        b'^' => Literal::new_typed_literal(value, NamedNode::new_unchecked(tag_or_datatype)).into(),
        _ => Literal::new_simple_literal(text).into(),
    }
}

/// Hashes an encoded term. Language tags that differ only in letter case give the same hash.
pub(super) fn hash(encoded: &[u8]) -> TermHash {
    if let [b'@', rest @ ..] = encoded
        && let Some(tag) = rest.split(|&byte| byte == b' ').next()
        && tag.iter().any(u8::is_ascii_uppercase)
    {
        return hash(&[b"@", &tag.to_ascii_lowercase()[..], &rest[tag.len()..]].concat());
    }
    SipHasher13::new().hash(encoded).as_u128()
}

pub(super) fn hash_of(term: TermRef<'_>) -> TermHash {
    let mut encoded = Vec::new();
    encode(term, &mut encoded);
    hash(&encoded)
}
