//! The classes and properties by which catalogs describe datasets, as prefixed names, and the IRIs
//! that quadrat itself puts into catalogs. IndeGx is the older indexer whose files quadrat reads
//! and whose node names it keeps.

use crate::rdf::prefixes::KGI;
use oxigraph::model::NamedNode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The properties that name an endpoint.
pub(super) const ENDPOINT_PROPERTIES: &[&str] =
    &["void:sparqlEndpoint", "sd:endpoint", "dcat:endpointURL"];

/// The properties that give a distribution's file.
pub(super) const DOWNLOAD_PROPERTIES: &[&str] = &["dcat:downloadURL", "schema:contentUrl"];
/// The properties that link a dataset to a distribution.
pub(super) const DISTRIBUTION_PROPERTIES: &[&str] = &["dcat:distribution", "schema:distribution"];
/// The properties by which a catalog lists a dataset.
pub(super) const MEMBER_PROPERTIES: &[&str] = &["dcat:dataset", "schema:dataset"];
pub(super) const DATASET_CLASSES: &[&str] = &["dcat:Dataset", "void:Dataset", "schema:Dataset"];
pub(super) const CATALOG_CLASSES: &[&str] = &["dcat:Catalog", "schema:DataCatalog"];

/// Whether the values of the property `name` are addresses that quadrat may download or query.
pub(super) fn is_address_property(name: &str) -> bool {
    ENDPOINT_PROPERTIES.contains(&name)
        || DOWNLOAD_PROPERTIES.contains(&name)
        || ["dcat:accessURL", "void:dataDump"].contains(&name)
}

/// The placeholder for a token that was replaced to get past a syntax error.
pub(super) const UNREADABLE: &str = "urn:quadrat:unreadable";

/// The characters that SPARQL's `ENCODE_FOR_URI` encodes.
pub(super) const ENCODE_FOR_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The placeholder, in a copied description, for a dump whose address `catalog refresh` dropped.
pub(super) const DROPPED: &str = "urn:quadrat:dropped";

/// The node that stands for the address `url` in a refreshed catalog or a status file.
pub(super) fn address_node(url: &str) -> NamedNode {
    NamedNode::new_unchecked(format!("{KGI}{}", utf8_percent_encode(url, ENCODE_FOR_URI)))
}

/// Whether `node` is an IRI that quadrat or IndeGx generates: a file's root, or an
/// [`address_node`].
pub(super) fn is_generated_node(node: &str) -> bool {
    let name = node.strip_prefix(KGI).unwrap_or_default();
    name.eq_ignore_ascii_case("catalog") || name.contains("%3A")
}
