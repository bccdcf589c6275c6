//! Hashes that are the same in every run, for names of files and nodes.

use md5::{Digest, Md5};
use sha2::Sha256;

/// A number that stands for `parts`, the same in every run.
pub fn fingerprint(parts: &[&str]) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    (hash.finalize().iter().take(16)).fold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// What SPARQL's `MD5` gives.
pub fn md5_hex(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}

/// A file name that shows `name`, and is unique to `key`.
pub fn slug(name: &str, key: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|own| !own.is_empty());
    let shown: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(60).collect();
    format!("{shown}-{:016x}", fingerprint(&[key]) as u64)
}
