//! Shortens IRIs for use inside the names of provenance graphs and of mirrored files.

/// `iri` without a leading `http://` or `https://`.
pub(super) fn without_http(iri: &str) -> &str {
    ["http://", "https://"].iter().find_map(|scheme| iri.strip_prefix(scheme)).unwrap_or(iri)
}
