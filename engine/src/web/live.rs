//! The pages that only a server has.

use super::{Frame, text};
use crate::rdf::Rows;
use crate::rdf::prefixes::shorten;
use crate::rdf::terms::text_of;
use askama::Template;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{NamedNode, Term};
use url::form_urlencoded::byte_serialize;

/// The way from each page to the top of the site.
const ROOT: &str = "";
/// The loads of a graph that are listed.
pub const LOADS: usize = 5;
const MAX_TEXT: usize = 2000;
pub const ASSETS: [(&str, &str); 2] = [
    ("quadrat/editor.js", include_str!("assets/editor.js")),
    ("quadrat/explorer.js", include_str!("assets/explorer.js")),
];

/// A link to `page` with one parameter.
fn link(page: &str, value: &str) -> String {
    format!("{page}={}", byte_serialize(value.as_bytes()).collect::<String>())
}

fn resource(iri: &str) -> String {
    link("resource?iri", iri)
}

/// The editor with the first triples of a graph. A valid IRI cannot be more than that in a query.
fn browse(graph: &str) -> Option<String> {
    let graph = NamedNode::new(graph).ok()?;
    Some(link(
        "editor?query",
        &format!("SELECT * WHERE {{\n  GRAPH {graph} {{ ?s ?p ?o }}\n}}\nLIMIT 100"),
    ))
}

/// A term as it is shown. A link leads to its page here, and never to where the data points.
#[derive(Default, Template)]
#[template(path = "cell.html")]
pub struct Cell {
    pub text: String,
    link: Option<String>,
    /// A label, a language or a datatype.
    note: Option<String>,
}

impl Cell {
    pub fn new(term: &Term, label: Option<String>) -> Self {
        let (whole, short) = (text_of(term), |iri: &str| shorten(iri).unwrap_or(iri.into()));
        match term {
            Term::Literal(own) => Self {
                text: text::shortened(&whole, MAX_TEXT),
                link: None,
                note: own
                    .language()
                    .map(String::from)
                    .or((own.datatype() != xsd::STRING).then(|| short(own.datatype().as_str()))),
            },
            _ => Self {
                text: short(&whole),
                link: Some(resource(&whole)),
                note: label.map(|own| text::shortened(&own, 100)),
            },
        }
    }
}

pub struct GraphRow {
    /// `None` for the triples in no graph.
    pub name: Option<String>,
    pub triples: usize,
    /// The latest: each one's time, source, SHA-256 and activity.
    pub loads: Vec<[String; 4]>,
    pub all_loads: u64,
}

#[derive(Template)]
#[template(path = "graphs.html")]
pub struct GraphsPage<'a> {
    pub report: &'a Frame,
    pub rows: Vec<GraphRow>,
    pub all: usize,
    pub next: Option<usize>,
}

pub struct Statement {
    pub property: Cell,
    pub value: Cell,
    pub graphs: Vec<String>,
}

#[derive(Template)]
#[template(path = "resource.html")]
pub struct Resource<'a> {
    pub report: &'a Frame,
    pub typed: String,
    /// `None` if what was typed is no IRI.
    pub name: Option<String>,
    pub label: Option<String>,
    pub outgoing: Vec<Statement>,
    pub incoming: Vec<Statement>,
    pub is_graph: bool,
    /// A longer list is not whole.
    pub shown: usize,
}

pub struct Answer {
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
    count: u64,
    formats: &'static [&'static str],
}

impl Answer {
    pub fn new(first: &Rows, count: u64, gives_triples: bool) -> Self {
        let cell =
            |term: &Option<Term>| term.as_ref().map(|own| Cell::new(own, None)).unwrap_or_default();
        Self {
            columns: first.variables.iter().map(|own| own.as_str().into()).collect(),
            rows: first.rows.iter().map(|row| row.iter().map(cell).collect()).collect(),
            formats: if gives_triples { &["ttl", "nt", "jsonld"] } else { &["tsv", "json", "csv"] },
            count,
        }
    }
}

#[derive(Template)]
#[template(path = "editor.html")]
pub struct Editor<'a> {
    pub report: &'a Frame,
    pub query: String,
    pub examples: Vec<(String, String)>,
    pub answer: Option<Result<Answer, String>>,
}

/// Titles and queries. `class` is one that the data has.
pub fn examples(has_index: bool, class: Option<NamedNode>) -> Vec<(String, String)> {
    const VOID: &str = "PREFIX void: <http://rdfs.org/ns/void#>\n";
    let of_index = [
        (
            "The largest datasets",
            "SELECT ?dataset ?triples WHERE {\n  GRAPH ?graph { ?dataset a void:Dataset ; void:triples ?triples }\n  FILTER(STRENDS(STR(?graph), \"/computed\"))\n}\nORDER BY DESC(?triples)",
        ),
        (
            "The most widespread classes",
            "SELECT ?class (COUNT(DISTINCT ?dataset) AS ?datasets) WHERE {\n  GRAPH ?graph { ?dataset void:classPartition/void:class ?class }\n  FILTER(STRENDS(STR(?graph), \"/computed\"))\n}\nGROUP BY ?class\nORDER BY DESC(?datasets)",
        ),
    ];
    let of_any = [
        ("Some triples", "SELECT * WHERE {\n  ?s ?p ?o\n}"),
        (
            "Classes",
            "SELECT ?class (COUNT(*) AS ?instances) WHERE {\n  ?s a ?class\n}\nGROUP BY ?class\nORDER BY DESC(?instances)",
        ),
        (
            "Properties",
            "SELECT ?property (COUNT(*) AS ?triples) WHERE {\n  ?s ?property ?o\n}\nGROUP BY ?property\nORDER BY DESC(?triples)",
        ),
    ];
    let of_class = class.map(|own| {
        (
            format!("Instances of {}", text::label(own.as_str())),
            format!("SELECT * WHERE {{\n  ?s a {own} ; ?p ?o\n}}"),
        )
    });
    let all = (of_index
        .into_iter()
        .filter(|_| has_index)
        .map(|(title, query)| (title.into(), format!("{VOID}{query}"))))
    .chain(of_any.map(|(title, query)| (title.into(), query.into())))
    .chain(of_class);
    all.map(|(title, query)| (title, query + "\nLIMIT 100")).collect()
}

pub struct TypeOutline {
    pub name: String,
    /// Each as it is declared, and its description.
    pub fields: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "explorer.html")]
pub struct Explorer<'a> {
    pub report: &'a Frame,
    pub examples: &'a [(String, String)],
    pub types: Vec<TypeOutline>,
}
