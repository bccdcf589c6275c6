//! Formats numbers, times and IRIs for people, on web pages and in the terminal.

use crate::rdf::prefixes::shorten;
use itertools::Itertools;
use jiff::Timestamp;
use std::borrow::Borrow;
use url::Url;

/// An integer with a comma between thousands.
pub fn number(value: impl ToString) -> String {
    let digits = value.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// A share from 0 to 1 as a percentage. Rounding never yields 100% or 0%.
pub fn percent(share: impl Borrow<f64>) -> String {
    let share = *share.borrow();
    let rounded = (share * 1000.0).round() / 10.0;
    format!("{}%", if 0.0 < share && share < 1.0 { rounded.clamp(0.1, 99.9) } else { rounded })
}

/// A duration in `seconds`, written in milliseconds.
pub fn milliseconds(seconds: impl Borrow<f64>) -> String {
    format!("{} ms", number((seconds.borrow() * 1000.0).round()))
}

pub fn time(time: impl Borrow<Timestamp>) -> String {
    time.borrow().strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// The first `length` characters of `text`, followed by "…" if it has more. Control characters
/// become spaces, since the text may come from a remote server.
pub fn shortened(text: &str, length: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(length).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

/// An endpoint's URL without its scheme, or a file's name.
pub(super) fn short_address(url: &str) -> String {
    match url.split_once("://") {
        Some(("file", path)) => path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(path),
        Some((_, rest)) => rest,
        None => url,
    }
    .into()
}

/// A term's prefixed name, or else the end of its IRI.
pub(super) fn label(iri: &str) -> String {
    let local = || iri.rsplit(['#', '/']).find(|part| !part.is_empty()).unwrap_or(iri).into();
    shortened(&shorten(iri).unwrap_or_else(local), 80)
}

/// `address` as a URL that is safe to link to. `None` unless its scheme is `http` or `https`.
pub(super) fn safe_link(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    (address.contains("://") && !address.contains(char::is_whitespace)).then(|| url.into())
}
