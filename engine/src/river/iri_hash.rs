//! Short stand-ins for IRIs, which keep the maps and sets of `quadrat river` small in memory.

use siphasher::sip128::SipHasher13;

/// A hash of an IRI or a document's id, long enough to be treated as unique.
pub(super) type IriHash = [u8; 16];

pub(super) fn iri_hash(iri: &str) -> IriHash {
    SipHasher13::new().hash(iri.as_bytes()).as_bytes()
}
