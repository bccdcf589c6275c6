//! The namespace prefixes that quadrat uses in its output, and through which its code names terms,
//! as in `expand("void:triples")`.

use oxigraph::model::NamedNode;

/// The namespace of the vocabulary of IndeGx, an earlier indexer whose terms quadrat's indexes use.
pub const KGI: &str = "http://ns.inria.fr/kg/index#";

/// Each prefix with its namespace.
pub const PREFIXES: [(&str, &str); 22] = [
    ("dcat", "http://www.w3.org/ns/dcat#"),
    ("dce", "http://purl.org/dc/elements/1.1/"),
    ("dcterms", "http://purl.org/dc/terms/"),
    ("dqv", "http://www.w3.org/ns/dqv#"),
    ("earl", "http://www.w3.org/ns/earl#"),
    ("foaf", "http://xmlns.com/foaf/0.1/"),
    ("kgi", KGI),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("pav", "http://purl.org/pav/"),
    ("prov", "http://www.w3.org/ns/prov#"),
    ("qd", "urn:quadrat:"),
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("schema", "https://schema.org/"),
    ("sd", "http://www.w3.org/ns/sparql-service-description#"),
    ("sdo", "http://schema.org/"),
    ("skos", "http://www.w3.org/2004/02/skos/core#"),
    ("vann", "http://purl.org/vocab/vann/"),
    ("voaf", "http://purl.org/vocommons/voaf#"),
    ("void", "http://rdfs.org/ns/void#"),
    ("voidext", "http://ldf.fi/void-ext#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
];

/// Splits `iri` into the index of its namespace in [`PREFIXES`] and its local name. `None` if the
/// namespace is unknown, or the local name is not plain enough for a prefixed name.
pub(super) fn split(iri: &str) -> Option<(usize, &str)> {
    let (namespace, local) = iri.split_at(iri.rfind(['#', '/', ':'])? + 1);
    let is_plain_name = !local.starts_with('-')
        && (local.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    let prefix = PREFIXES.iter().position(|(_, known)| *known == namespace)?;
    is_plain_name.then_some((prefix, local))
}

/// `iri` as a prefixed name, if one of [`PREFIXES`] fits.
pub fn shorten(iri: &str) -> Option<String> {
    split(iri).map(|(prefix, local)| [PREFIXES[prefix].0, ":", local].concat())
}

/// The IRI for a prefixed name in the code, such as `void:triples`. Panics if the prefix is
/// unknown.
pub fn expand(name: &'static str) -> NamedNode {
    let (prefix, local) = name.split_once(':').expect("a prefixed name");
    let (_, namespace) =
        PREFIXES.iter().find(|(known, _)| *known == prefix).expect("a known prefix");
    NamedNode::new_unchecked([namespace, local].concat())
}
