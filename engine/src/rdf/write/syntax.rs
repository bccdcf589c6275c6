//! The syntaxes that can be written, and what each cannot hold.

use oxigraph::io::{RdfFormat, RdfSerializer};
use oxigraph::model::{BlankNode, NamedOrBlankNode, Quad, Term};
use std::io::{self, Write};

/// Each syntax's name and its usual extension.
pub const SYNTAXES: [[&str; 2]; 6] = [
    ["turtle", "ttl"],
    ["trig", "trig"],
    ["ntriples", "nt"],
    ["nquads", "nq"],
    ["rdfxml", "rdf"],
    ["jsonld", "jsonld"],
];

/// By one of those, in any letter case.
pub fn syntax_named(name: &str) -> Option<RdfFormat> {
    let extension =
        SYNTAXES.iter().find(|own| own[0].eq_ignore_ascii_case(name)).map_or(name, |own| own[1]);
    RdfFormat::from_extension(extension).filter(|_| name != "txt")
}

pub fn is_lost_in_xml(term: &Term) -> bool {
    matches!(term, Term::Literal(text) if text.value().contains(|c| c < ' ' && !matches!(c, '\t' | '\n')))
}

/// A label has to start with a letter there, and some text and predicates cannot be written.
fn fit_for_xml(mut quad: Quad) -> io::Result<Quad> {
    let mut name = quad
        .predicate
        .as_str()
        .chars()
        .rev()
        .take_while(|&c| c.is_alphanumeric() || "_-.".contains(c));
    if is_lost_in_xml(&quad.object) || !name.any(|c| c.is_alphabetic() || c == '_') {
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

/// Gives how many were written.
pub fn write_quads(
    quads: impl Iterator<Item = io::Result<Quad>>,
    syntax: RdfFormat,
    out: impl Write,
) -> io::Result<u64> {
    let (mut writer, mut count) = (RdfSerializer::from_format(syntax).for_writer(out), 0);
    for quad in quads {
        writer.serialize_quad(&if syntax == RdfFormat::RdfXml {
            fit_for_xml(quad?)?
        } else {
            quad?
        })?;
        count += 1;
    }
    writer.finish().map(|_| count)
}
