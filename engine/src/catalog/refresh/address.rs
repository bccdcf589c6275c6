//! Which addresses are worth listing, and which of them are the same.

use crate::http::{Client, host_name, looks_private, take_keys};
use crate::source::without_query;
use oxigraph::model::NamedNode;
use url::Url;

const MAX_LENGTH: usize = 2000;

/// `text` as a URL in its usual spelling, with no login, fragment or query. `None` for junk.
pub(super) fn clean(text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok()?;
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    take_keys(&mut url);
    if url.query() == Some("") || url.query_pairs().any(|(key, _)| key == "query") {
        url = without_query(&url);
    }
    let lower = url.as_str().to_ascii_lowercase();
    // A space or a brace shows a remark or a template. A Wikibase's "unknown value" is a genid.
    let is_junk = ["%7b", "/.well-known/genid/"].iter().any(|mark| lower.contains(mark))
        || text.trim().split("query=").next()?.contains(char::is_whitespace)
        || lower.len() > MAX_LENGTH
        || NamedNode::new(url.as_str()).is_err();
    (matches!(url.scheme(), "http" | "https") && !is_junk).then_some(url)
}

pub(super) fn is_private(url: &Url, client: &Client) -> bool {
    looks_private(url) && !client.is_listed(url)
}

/// What trivial twins share: the scheme, and the rest less any trailing slash.
/// Paths keep their letter case, since servers tell `/Sparql` from `/sparql`.
pub(super) fn key(url: &Url) -> (String, String) {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = url.path().trim_end_matches('/');
    (url.scheme().into(), format!("{}{port}{path}{query}", host_name(url)))
}

/// Whether `url` is `prefix`, or lies under it, by either scheme.
pub(super) fn is_under(url: &Url, prefix: &Url) -> bool {
    let rest = key(url).1.strip_prefix(&key(prefix).1).map(|rest| rest.chars().next());
    matches!(rest, Some(None | Some('/' | '?' | ':')))
}
