//! The ways in which a response's body can fail to be SPARQL results.

/// The reason why a body is not a complete result.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::source) enum Unreadable {
    /// The body ends too soon.
    Cut,
    /// The body starts as results, and then something else comes.
    Broken(String),
    WebPage,
    NotResults,
}

/// Whether the start of `body` has a tag that only HTML has.
pub(in crate::source) fn is_web_page(body: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_ascii_lowercase();
    ["<!doctype html", "<html", "<head>", "<body"].iter().any(|tag| start.contains(tag))
}
