//! What a parser of Turtle or TriG has to know of the text before the statement at which it starts.

use foldhash::HashMap;
use oxigraph::model::GraphName;
use oxiri::Iri;
use oxttl::TriGParser;
use oxttl::trig::LowLevelTriGParser;

/// The Corese SPARQL engine predefines `xsd:`, so files written for it do not declare the prefix.
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The state between two statements. The lenient parser lets any of its IRIs be invalid.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Context {
    pub base: Option<Iri<String>>,
    /// The IRI of each prefix.
    pub prefixes: HashMap<Box<[u8]>, String>,
    /// The graph whose braces are open, if there is one.
    pub graph: Option<GraphName>,
}

/// `iri` in angle brackets, written so that the lenient parser reads it back even if it is invalid.
fn bracketed(iri: &str) -> String {
    let escaped = |c: char| match c {
        '<' | '>' | '\\' => format!("\\u{:04X}", u32::from(c)),
        _ => c.into(),
    };
    format!("<{}>", iri.chars().map(escaped).collect::<String>())
}

impl Context {
    /// The context at the start of a document. An invalid `base` is ignored.
    pub fn new(base: &str, is_strict: bool) -> Self {
        let xsd = (!is_strict).then(|| (b"xsd"[..].into(), XSD.into()));
        Self {
            base: Iri::parse(base.into()).ok(),
            prefixes: xsd.into_iter().collect(),
            graph: None,
        }
    }

    /// The base IRI and the prefixes of `parser`, with `graph`.
    pub fn of(parser: &LowLevelTriGParser, graph: Option<GraphName>) -> Self {
        let prefixes = parser.prefixes().map(|(name, iri)| (name.as_bytes().into(), iri.into()));
        let base = parser.base_iri().map(|base| Iri::parse_unchecked(base.into()));
        Self { base, prefixes: prefixes.collect(), graph }
    }

    /// This context without the base IRI and the prefixes that are invalid.
    pub fn into_valid(mut self) -> Self {
        self.base.take_if(|base| Iri::parse(base.as_str()).is_err());
        self.prefixes.retain(|_, iri| Iri::parse(iri.as_str()).is_ok());
        self
    }

    /// Oxigraph's parser, with the base IRI and the prefixes. It has been fed part of a line.
    pub fn parser(&self, is_strict: bool) -> LowLevelTriGParser {
        let mut parser = if is_strict { TriGParser::new() } else { TriGParser::new().lenient() };
        // Invalid IRIs can only be given as text, and before there is a base to resolve them.
        let mut directives = String::new();
        for (name, iri) in &self.prefixes {
            let name = String::from_utf8_lossy(name);
            match Iri::parse(iri.as_str()) {
                Ok(_) => parser = parser.with_prefix(name, iri).expect("a valid IRI"),
                Err(_) => directives += &format!("PREFIX {name}: {} ", bracketed(iri)),
            }
        }
        directives.extend(self.base.as_ref().map(|base| format!("BASE {} ", bracketed(base))));
        let mut parser = parser.low_level();
        parser.extend_from_slice(directives.as_bytes());
        parser
    }

    /// The text that opens the graph. It is empty if no graph is open.
    pub fn graph_opening(&self) -> String {
        match &self.graph {
            Some(GraphName::NamedNode(name)) => format!("{} {{", bracketed(name.as_str())),
            Some(GraphName::BlankNode(name)) => format!("{name} {{"),
            Some(GraphName::DefaultGraph) => "{".into(),
            None => String::new(),
        }
    }
}
