//! Numbers the terms of one [`QuadBlock`](super::QuadBlock). Each distinct term is validated once,
//! and is valid exactly if Oxigraph's parsers find it so.

use crate::rdf::encoding::{
    self, BLANK_NODE, EncodedTerms, SIMPLE_LITERAL, TAGGED_LITERAL, TYPED_LITERAL,
};
use crate::rdf::iri::is_iri;
use crate::rdf::quads::Id;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use oxigraph::model::TermRef;
use oxigraph::model::vocab::{rdf, xsd};
use oxilangtag::LanguageTag;
use std::hash::BuildHasher;

/// What follows a literal's string.
#[derive(Clone, Copy)]
pub(super) enum Suffix<'a> {
    None,
    Tag(&'a [u8]),
    Datatype(&'a [u8]),
}

/// The terms of one block. The methods that take text return `None` for a term that is not valid.
#[derive(Default)]
pub(super) struct Interner {
    pub terms: EncodedTerms,
    /// Whether language tags keep their letter case. Otherwise they are lower-cased.
    keeps_tag_case: bool,
    /// Each term's id, and the hash under which the table has it.
    ids: HashTable<(Id, u32)>,
    hasher: RandomState,
    buffer: Vec<u8>,
}

/// The table takes its highest bits and its lowest from a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    pub fn new(keeps_tag_case: bool) -> Self {
        Self { keeps_tag_case, ..Self::default() }
    }

    /// The id of an encoded term. `None` if the term is new and fails `is_valid`.
    fn intern(&mut self, encoded: &[u8], is_valid: impl FnOnce() -> bool) -> Option<Id> {
        let hash = self.hasher.hash_one(encoded) as u32;
        let is_equal = |&(id, other): &_| other == hash && self.terms.get(id) == encoded;
        if let Some(&(id, _)) = self.ids.find(widened(hash), is_equal) {
            return Some(id);
        }
        is_valid().then(|| {
            let id = self.terms.push(encoding::hash(encoded), encoded);
            self.ids.insert_unique(widened(hash), (id, hash), |&(_, hash)| widened(hash));
            id
        })
    }

    /// Like [`intern`](Self::intern), for the term that `encode` writes.
    fn intern_with(
        &mut self,
        encode: impl FnOnce(&mut Vec<u8>),
        is_valid: impl FnOnce() -> bool,
    ) -> Option<Id> {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.clear();
        encode(&mut buffer);
        let id = self.intern(&buffer, is_valid);
        self.buffer = buffer;
        id
    }

    /// The id of a term that Oxigraph's parser has read. It is not validated.
    pub fn term(&mut self, term: TermRef<'_>) -> Id {
        self.intern_with(|out| encoding::encode(term, out), || true).expect("any term is taken")
    }

    /// The id of an IRI, which is given with its opening bracket: that is how it is encoded.
    pub fn iri(&mut self, encoded: &[u8]) -> Option<Id> {
        self.intern(encoded, || is_iri(&encoded[1..]))
    }

    /// The id of a blank node, whose label the caller has validated.
    pub fn blank_node(&mut self, label: &[u8]) -> Option<Id> {
        self.intern_with(|out| encoding::encode_parts(BLANK_NODE, None, label, out), || true)
    }

    pub fn literal(&mut self, value: &[u8], suffix: Suffix<'_>) -> Option<Id> {
        let (kind, qualifier) = match suffix {
            Suffix::Tag(tag) => (TAGGED_LITERAL, Some(tag)),
            Suffix::Datatype(iri) if iri != xsd::STRING.as_str().as_bytes() => {
                (TYPED_LITERAL, Some(iri))
            }
            _ => (SIMPLE_LITERAL, None),
        };
        // A space would end the datatype in the encoding, which could then equal a valid term's.
        if qualifier.is_some_and(|text| memchr::memchr(b' ', text).is_some()) {
            return None;
        }
        let keeps_tag_case = self.keeps_tag_case;
        let encode = |out: &mut Vec<u8>| {
            encoding::encode_parts(kind, qualifier, value, out);
            if let (Suffix::Tag(tag), false) = (suffix, keeps_tag_case) {
                out[1..=tag.len()].make_ascii_lowercase();
            }
        };
        let is_valid_suffix = || match suffix {
            Suffix::None => true,
            Suffix::Tag(tag) => {
                str::from_utf8(tag).is_ok_and(|tag| LanguageTag::parse(tag).is_ok())
            }
            Suffix::Datatype(iri) => is_iri(iri) && iri != rdf::LANG_STRING.as_str().as_bytes(),
        };
        self.intern_with(encode, || str::from_utf8(value).is_ok() && is_valid_suffix())
    }
}
