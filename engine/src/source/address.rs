//! The address of an endpoint or a file, who chose it, and how to tell the two kinds apart.

use super::failure::{Failure, FailureKind};
use crate::http::host_name;
use crate::rdf::read::is_dump_name;
use url::Url;

/// Who chose an address. Only the user's addresses may lead to local files and private networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NamedBy {
    /// The address is in a flag, a config, a rule or a catalog on disk.
    User,
    /// The address came from a server or from data.
    Server,
}

/// The URL of an endpoint or a file, without any login, and who chose it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub url: String,
    pub named_by: NamedBy,
}

impl Address {
    /// The name under which the host's request limits are kept. `None` for a file on disk.
    pub fn host(&self) -> Option<String> {
        Url::parse(&self.url).ok().filter(Url::has_host).map(|url| host_name(&url))
    }
}

/// `iri` as an endpoint's URL. `None` if it is not HTTP, or if its path names an RDF file.
pub fn endpoint_url(iri: &str) -> Option<Url> {
    let url = Url::parse(iri).ok()?;
    (matches!(url.scheme(), "http" | "https") && !is_dump_name(url.path())).then_some(url)
}

/// Whether `iri`, which was queried as an endpoint and gave `failure`, may be a file instead.
pub fn may_be_file(iri: &str, failure: &Failure) -> bool {
    let is_not_sparql_response = matches!(
        failure.kind,
        FailureKind::Malformed | FailureKind::TooLarge | FailureKind::Unsupported
    ) || failure.kind == FailureKind::HttpStatus
        && matches!(failure.status, Some(400 | 403..=406));
    is_not_sparql_response && !has_endpoint_path(iri)
}

/// Whether the path of `iri` ends in `/sparql` or `/query`.
pub fn has_endpoint_path(iri: &str) -> bool {
    let path = iri.split(['?', '#']).next().unwrap_or(iri).trim_end_matches('/').to_lowercase();
    path.ends_with("/sparql") || path.ends_with("/query")
}
