//! Hashes that are the same in every run, for naming files and RDF nodes.

use md5::{Digest, Md5};
use sha2::Sha256;

/// The first 128 bits of the SHA-256 of `parts`. Each part's length is hashed too, so `["ab", "c"]`
/// and `["a", "bc"]` differ.
pub fn fingerprint(parts: &[&str]) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    (hash.finalize().iter().take(16)).fold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// The MD5 of `text` in lower-case hexadecimal, as SPARQL's `MD5` function returns it.
pub fn md5_hex(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}

/// A file name made of the ASCII words of `name`, for people to read, and a hash of `key`, which
/// makes it unique.
pub fn slug(name: &str, key: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let readable: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(60).collect();
    format!("{readable}-{:016x}", fingerprint(&[key]) as u64)
}
