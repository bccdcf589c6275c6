//! Writes a stream of quads with Oxigraph's serializers, and names the syntaxes that users can
//! choose for output.

use oxigraph::io::{RdfFormat, RdfSerializer};
use oxigraph::model::{BlankNode, NamedOrBlankNode, Quad, Term};
use std::io::{self, Write};

/// The name and the file extension of each output syntax.
pub const SYNTAXES: [[&str; 2]; 6] = [
    ["turtle", "ttl"],
    ["trig", "trig"],
    ["ntriples", "nt"],
    ["nquads", "nq"],
    ["rdfxml", "rdf"],
    ["jsonld", "jsonld"],
];

/// The syntax with this name or file extension, in any letter case. `txt` names none, although
/// Oxigraph takes it for N-Triples.
pub fn syntax_named(name: &str) -> Option<RdfFormat> {
    let named = SYNTAXES.iter().find(|[known, _]| known.eq_ignore_ascii_case(name));
    let extension = named.map_or(name, |[_, extension]| extension);
    RdfFormat::from_extension(extension).filter(|_| !name.eq_ignore_ascii_case("txt"))
}

/// Whether `term` is a literal with a control character that would not survive in XML.
pub fn is_unwritable_in_xml(term: &Term) -> bool {
    matches!(term, Term::Literal(text) if text.value().contains(|c| c < ' ' && !matches!(c, '\t' | '\n')))
}

/// Prepares `quad` for RDF/XML, in which a blank node's label has to start with a letter. Fails if
/// the object has a control character, or the predicate does not end in an XML name.
fn prepare_for_xml(mut quad: Quad) -> io::Result<Quad> {
    let mut predicate_end = quad
        .predicate
        .as_str()
        .chars()
        .rev()
        .take_while(|&c| c.is_alphanumeric() || "_-.".contains(c));
    if is_unwritable_in_xml(&quad.object) || !predicate_end.any(|c| c.is_alphabetic() || c == '_') {
        let triple: String = quad.to_string().chars().take(300).collect();
        return Err(io::Error::other(format!(
            "RDF/XML cannot hold {triple}; choose another syntax"
        )));
    }
    let relabel =
        |node: &mut BlankNode| *node = BlankNode::new_unchecked(format!("b{}", node.as_str()));
    if let NamedOrBlankNode::BlankNode(node) = &mut quad.subject {
        relabel(node);
    }
    if let Term::BlankNode(node) = &mut quad.object {
        relabel(node);
    }
    Ok(quad)
}

/// Writes `quads` to `out` in `syntax`, and returns how many there were.
pub fn write_quads(
    quads: impl Iterator<Item = io::Result<Quad>>,
    syntax: RdfFormat,
    out: impl Write,
) -> io::Result<u64> {
    let mut writer = RdfSerializer::from_format(syntax).for_writer(out);
    let mut count = 0;
    for quad in quads {
        let quad = if syntax == RdfFormat::RdfXml { prepare_for_xml(quad?)? } else { quad? };
        writer.serialize_quad(&quad)?;
        count += 1;
    }
    writer.finish().map(|_| count)
}
