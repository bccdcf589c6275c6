//! The elements of the config's `sources`, each of which declares a registry for `quadrat catalog
//! refresh` to read. The doc comments here become descriptions in the config's JSON Schema.

use serde::{Deserialize, Serialize};

/// A registry in which `catalog refresh` looks for endpoints and datasets.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RegistryConfig {
    /// How the registry is read: `rdf` or `list` for a catalog in any format, `sparql` for an
    /// endpoint, or `json` for a JSON API.
    pub kind: String,
    /// The URL or path of the registry.
    pub url: String,
    /// For `sparql`: a `SELECT` query without `FROM` that returns `?endpoint`, or has only one
    /// variable.
    pub query: Option<String>,
    /// For `json`: a JSONPath that selects the URLs, or the objects that fill `template`.
    pub path: Option<String>,
    /// For `json`: a URL with placeholders such as `{field}` or `{field.inner}`.
    pub template: Option<String>,
    /// For `json`: a JSONPath that selects the URL of the next page. Without `next` and `page`, a
    /// `Link` header with `rel="next"` is followed.
    pub next: Option<String>,
    /// For `json`: how the pages are numbered. It cannot be combined with `next`.
    pub page: Option<PageNumbering>,
    /// A comment, which quadrat ignores.
    pub note: Option<String>,
}

/// Pages that are requested by a number in the URL.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageNumbering {
    /// The URL parameter that holds the number.
    pub parameter: String,
    /// The number of the first page.
    #[serde(default = "one")]
    pub first: u64,
    /// The increase from one page to the next. For an offset, use the page size.
    #[serde(default = "one")]
    pub step: u64,
}

fn one() -> u64 {
    1
}
