//! Normalises and compares the URLs that `quadrat catalog refresh` finds in registries, so that
//! junk is dropped and duplicates are merged.

use crate::http::{Client, host_name, looks_private, take_secret_parameters};
use crate::source::without_query;
use oxigraph::model::NamedNode;
use url::Url;

const MAX_LENGTH: usize = 2000;

/// `text` as a URL in canonical form, with no login, key, fragment or SPARQL query. `None` if it is
/// not a usable HTTP URL.
pub(super) fn canonical_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok()?;
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_fragment(None);
    take_secret_parameters(&mut url);
    if url.query() == Some("") || url.query_pairs().any(|(name, _)| name == "query") {
        url = without_query(&url);
    }
    let lower = url.as_str().to_ascii_lowercase();
    // A space or a brace shows a remark or a template. A Wikibase's "unknown value" is a genid.
    let is_junk = ["%7b", "/.well-known/genid/"].iter().any(|marker| lower.contains(marker))
        || text.trim().split("query=").next()?.contains(char::is_whitespace)
        || lower.len() > MAX_LENGTH
        || NamedNode::new(url.as_str()).is_err();
    (matches!(url.scheme(), "http" | "https") && !is_junk).then_some(url)
}

/// Whether `url` looks like a private address, and the config does not list its host under `hosts`.
pub(super) fn is_private(url: &Url, client: &Client) -> bool {
    looks_private(url) && !client.is_configured_host(url)
}

/// Equal for URLs that `catalog refresh` merges as duplicates.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct UrlKey {
    scheme: String,
    /// The host, the port, the path without a trailing slash, and the query.
    rest: String,
}

impl UrlKey {
    /// The key of the same URL with `https` for `http`, or the reverse.
    pub fn with_other_scheme(&self) -> Self {
        let scheme = if self.scheme == "http" { "https" } else { "http" };
        Self { scheme: scheme.into(), rest: self.rest.clone() }
    }
}

/// The key of `url`. Paths keep their letter case, since servers tell `/Sparql` from `/sparql`.
pub(super) fn url_key(url: &Url) -> UrlKey {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = url.path().trim_end_matches('/');
    UrlKey { scheme: url.scheme().into(), rest: format!("{}{port}{path}{query}", host_name(url)) }
}

/// Whether `url` is `prefix` or lies under it, ignoring the scheme.
pub(super) fn is_under(url: &Url, prefix: &Url) -> bool {
    let url = url_key(url).rest;
    let remainder = url.strip_prefix(&url_key(prefix).rest);
    remainder
        .is_some_and(|remainder| remainder.is_empty() || remainder.starts_with(['/', '?', ':']))
}
