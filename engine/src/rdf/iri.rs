//! Checks the syntax of IRIs. Most have a plain form that is recognised several times faster than
//! `oxiri` parses it, and `oxiri` decides about all others.

use oxiri::Iri;

/// For each byte, whether it may stand anywhere after an IRI's host.
const IS_PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let allowed = b"-._~!$&'()*+,;=:@/?0123456789\
        ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let mut at = 0;
    while at < allowed.len() {
        table[allowed[at] as usize] = true;
        at += 1;
    }
    table
};

/// Whether `text` is a valid absolute IRI.
pub fn is_iri(text: &[u8]) -> bool {
    is_plain_iri(text) || str::from_utf8(text).is_ok_and(|text| Iri::parse(text).is_ok())
}

fn skip(text: &[u8], is_skipped: impl Fn(&u8) -> bool) -> &[u8] {
    &text[text.iter().position(|byte| !is_skipped(byte)).unwrap_or(text.len())..]
}

/// Whether `text` is an IRI in ASCII, with a scheme of letters, and no user or escape.
fn is_plain_iri(text: &[u8]) -> bool {
    let Some(mut rest) = skip(text, u8::is_ascii_alphabetic).strip_prefix(b":") else {
        return false;
    };
    if let Some(authority) = rest.strip_prefix(b"//") {
        rest = skip(authority, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'));
        rest = rest.strip_prefix(b":").map_or(rest, |port| skip(port, u8::is_ascii_digit));
        if !matches!(rest.first(), None | Some(b'/' | b'?' | b'#')) {
            return false;
        }
    }
    let is_plain = |byte: &u8| IS_PLAIN[usize::from(*byte)];
    let rest = skip(rest, is_plain);
    text[0] != b':' && skip(rest.strip_prefix(b"#").unwrap_or(rest), is_plain).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_iri_is_one_that_oxiri_accepts() {
        let pieces = [
            "http:", "http://", "urn:", "//", "/", ":", "a", "a.b-c", "80", "#", "?", "@", "%",
            "%4F", "[", "]", " ", "é", "_", "+", "<", "'",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = 0;
        for _ in 0..100_000 {
            let first = pieces[random.usize(..7)];
            let others = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]);
            let text: String = [first].into_iter().chain(others).collect();
            plain += usize::from(is_plain_iri(text.as_bytes()));
            assert_eq!(is_iri(text.as_bytes()), Iri::parse(&*text).is_ok(), "{text}");
        }
        assert!(plain > 10_000, "{plain}");
    }
}
