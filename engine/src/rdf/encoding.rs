//! Terms as plain bytes, as the stores keep them and as the reader passes them on in bulk. An
//! encoded term is one byte for its kind, followed by its text. Literals keep their lexical forms.
//! The files of the store on disk hold these bytes and their hashes, so neither may change.

use super::quads::Id;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, TermRef};
use siphasher::sip128::SipHasher13;

/// The first bytes of the kinds of term.
pub const IRI: u8 = b'<';
pub const BLANK_NODE: u8 = b'_';
pub const SIMPLE_LITERAL: u8 = b'"';
pub const TAGGED_LITERAL: u8 = b'@';
pub const TYPED_LITERAL: u8 = b'^';

/// The hash of an encoded term, which identifies the term across all files of a store.
pub type TermHash = u128;

/// Appends the encoding of `term` to `out`. A literal's language tag or datatype comes before its
/// lexical form, and ends with a space.
pub fn encode(term: TermRef<'_>, out: &mut Vec<u8>) {
    let (kind, qualifier, text) = match term {
        TermRef::NamedNode(iri) => (IRI, None, iri.as_str()),
        TermRef::BlankNode(node) => (BLANK_NODE, None, node.as_str()),
        TermRef::Literal(literal) => match literal.language() {
            Some(tag) => (TAGGED_LITERAL, Some(tag), literal.value()),
            None if literal.datatype() == xsd::STRING => (SIMPLE_LITERAL, None, literal.value()),
            None => (TYPED_LITERAL, Some(literal.datatype().as_str()), literal.value()),
        },
    };
    encode_parts(kind, qualifier.map(str::as_bytes), text.as_bytes(), out);
}

/// Like [`encode`], from a term's kind, its language tag or datatype, and its text.
pub fn encode_parts(kind: u8, qualifier: Option<&[u8]>, text: &[u8], out: &mut Vec<u8>) {
    out.push(kind);
    if let Some(qualifier) = qualifier {
        out.extend_from_slice(qualifier);
        out.push(b' ');
    }
    out.extend_from_slice(text);
}

/// The language tag or the datatype of an encoded term, and its text. The first is empty for an
/// IRI, a blank node and a simple literal.
pub fn split(encoded: &[u8]) -> (&[u8], &[u8]) {
    match encoded {
        [TAGGED_LITERAL | TYPED_LITERAL, rest @ ..] => {
            memchr::memchr(b' ', rest).map_or((&[], &[]), |at| (&rest[..at], &rest[at + 1..]))
        }
        _ => (&[], encoded.get(1..).unwrap_or_default()),
    }
}

/// The term that [`encode`] wrote as `bytes`.
pub fn decode(bytes: &[u8]) -> Term {
    let string = |bytes: &[u8]| {
        String::from_utf8(bytes.into()).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
    };
    let (qualifier, text) = split(bytes);
    match bytes.first().copied() {
        Some(IRI) => NamedNode::new_unchecked(string(text)).into(),
        Some(BLANK_NODE) => BlankNode::new_unchecked(string(text)).into(),
        Some(TAGGED_LITERAL) => {
            Literal::new_language_tagged_literal_unchecked(string(text), string(qualifier)).into()
        }
        Some(TYPED_LITERAL) => {
            Literal::new_typed_literal(string(text), NamedNode::new_unchecked(string(qualifier)))
                .into()
        }
        _ => Literal::new_simple_literal(string(text)).into(),
    }
}

/// Hashes an encoded term. Language tags that differ only in letter case give the same hash.
pub fn hash(encoded: &[u8]) -> TermHash {
    if let [TAGGED_LITERAL, rest @ ..] = encoded
        && let Some(tag) = rest.split(|&byte| byte == b' ').next()
        && tag.iter().any(u8::is_ascii_uppercase)
    {
        return hash(&[b"@", &tag.to_ascii_lowercase()[..], &rest[tag.len()..]].concat());
    }
    SipHasher13::new().hash(encoded).as_u128()
}

pub fn hash_of(term: TermRef<'_>) -> TermHash {
    let mut encoded = Vec::new();
    encode(term, &mut encoded);
    hash(&encoded)
}

/// A list of encoded terms with their hashes. A term's id is its position in the list.
#[derive(Default)]
pub struct EncodedTerms {
    pub hashes: Vec<TermHash>,
    /// For each term, the offset in `text` at which it ends.
    ends: Vec<usize>,
    text: Vec<u8>,
}

impl EncodedTerms {
    pub fn push(&mut self, hash: TermHash, encoded: &[u8]) -> Id {
        self.hashes.push(hash);
        self.text.extend_from_slice(encoded);
        self.ends.push(self.text.len());
        self.hashes.len() as Id - 1
    }

    pub fn get(&self, id: Id) -> &[u8] {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start..self.ends[id as usize]]
    }

    /// Each term's hash and bytes, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = (TermHash, &[u8])> {
        (0..).zip(&self.hashes).map(|(id, &hash)| (hash, self.get(id)))
    }

    /// The length of all the encoded terms together.
    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }
}
