//! The pages that `quadrat serve` has besides the report: the list of graphs, a resource's
//! statements, the SPARQL editor and the GraphQL explorer. The module `server` fills them with
//! data.

use super::report::SiteInfo;
use super::text;
use crate::rdf::Rows;
use crate::rdf::prefixes::shorten;
use crate::rdf::terms::text_of;
use askama::Template;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{NamedNode, Term};
use url::form_urlencoded::byte_serialize;

/// The relative URL of the site's top folder, for `layout.html`.
const ROOT: &str = "";
/// The most loads that are listed for one graph.
pub const MAX_LOADS: usize = 5;
const MAX_LITERAL_CHARS: usize = 2000;
/// The path and the content of each script of these pages.
pub const ASSETS: [(&str, &str); 2] = [
    ("quadrat/editor.js", include_str!("assets/editor.js")),
    ("quadrat/explorer.js", include_str!("assets/explorer.js")),
];

/// Appends `value` to `page`, which ends with the name of a query parameter.
fn link_with_parameter(page: &str, value: &str) -> String {
    format!("{page}={}", byte_serialize(value.as_bytes()).collect::<String>())
}

/// A link to the page of the resource `iri`.
fn resource_link(iri: &str) -> String {
    link_with_parameter("resource?iri", iri)
}

/// A link to the editor, with a query for the first triples of `graph`. `None` unless `graph` is a
/// valid IRI, which cannot inject anything into the query.
fn browse_link(graph: &str) -> Option<String> {
    let graph = NamedNode::new(graph).ok()?;
    Some(link_with_parameter(
        "editor?query",
        &format!("SELECT * WHERE {{\n  GRAPH {graph} {{ ?s ?p ?o }}\n}}\nLIMIT 100"),
    ))
}

/// An RDF term in a table. An IRI links to its page on this server, and never to the IRI itself.
#[derive(Default, Template)]
#[template(path = "cell.html")]
pub struct TermCell {
    pub text: String,
    link: Option<String>,
    /// A label, a language or a datatype.
    note: Option<String>,
}

impl TermCell {
    pub fn new(term: &Term, label: Option<String>) -> Self {
        let full_text = text_of(term);
        let short = |iri: &str| shorten(iri).unwrap_or(iri.into());
        match term {
            Term::Literal(literal) => Self {
                text: text::shortened(&full_text, MAX_LITERAL_CHARS),
                link: None,
                note: literal
                    .language()
                    .map(String::from)
                    .or((literal.datatype() != xsd::STRING)
                        .then(|| short(literal.datatype().as_str()))),
            },
            _ => Self {
                text: short(&full_text),
                link: Some(resource_link(&full_text)),
                note: label.map(|label| text::shortened(&label, 100)),
            },
        }
    }
}

/// One graph in the list of graphs.
pub struct GraphRow {
    /// `None` for the triples that are in no named graph.
    pub name: Option<String>,
    pub triples: usize,
    /// The latest loads into the graph: each one's time, source, SHA-256 and `prov:Activity`.
    pub loads: Vec<[String; 4]>,
    /// The number of all loads.
    pub load_count: u64,
}

/// One page of the list of graphs.
#[derive(Template)]
#[template(path = "graphs.html")]
pub struct GraphsPage<'a> {
    pub site: &'a SiteInfo,
    pub rows: Vec<GraphRow>,
    /// The number of graphs on all pages.
    pub graph_count: usize,
    /// The position at which the next page starts, if there is one.
    pub next_start: Option<usize>,
}

/// One statement about a resource. `value` is the object of an outgoing statement, and the subject
/// of an incoming one.
pub struct Statement {
    pub property: TermCell,
    pub value: TermCell,
    /// Some of the graphs that hold the statement.
    pub graphs: Vec<String>,
}

/// The statements that have one resource as their subject or object.
#[derive(Template)]
#[template(path = "resource.html")]
pub struct ResourcePage<'a> {
    pub site: &'a SiteInfo,
    /// The text that the user typed.
    pub input: String,
    /// The resource's IRI or blank node label. `None` if `input` is neither.
    pub name: Option<String>,
    pub label: Option<String>,
    pub outgoing: Vec<Statement>,
    pub incoming: Vec<Statement>,
    /// The resource is the name of a graph.
    pub is_graph: bool,
    /// The most statements to show in each direction. A longer list is marked as incomplete.
    pub max_statements: usize,
}

/// The first rows of a query's result, as the editor shows them.
pub struct ResultTable {
    columns: Vec<String>,
    rows: Vec<Vec<TermCell>>,
    /// The number of all rows.
    count: u64,
    /// The extensions of the formats in which the result can be downloaded.
    formats: &'static [&'static str],
}

impl ResultTable {
    pub fn new(first_rows: &Rows, count: u64, gives_triples: bool) -> Self {
        let cell = |term: &Option<Term>| {
            term.as_ref().map(|term| TermCell::new(term, None)).unwrap_or_default()
        };
        Self {
            columns: first_rows.variables.iter().map(|variable| variable.as_str().into()).collect(),
            rows: first_rows.rows.iter().map(|row| row.iter().map(cell).collect()).collect(),
            formats: if gives_triples { &["ttl", "nt", "jsonld"] } else { &["tsv", "json", "csv"] },
            count,
        }
    }
}

/// The SPARQL editor.
#[derive(Template)]
#[template(path = "editor.html")]
pub struct EditorPage<'a> {
    pub site: &'a SiteInfo,
    pub query: String,
    /// Each example's title and query.
    pub examples: Vec<(String, String)>,
    /// The result of `query`, or the error message. `None` if no query was run.
    pub result: Option<Result<ResultTable, String>>,
}

/// The title and the query of each of the editor's examples. `class` is a class in the data.
pub fn examples(has_index: bool, class: Option<NamedNode>) -> Vec<(String, String)> {
    const VOID: &str = "PREFIX void: <http://rdfs.org/ns/void#>\n";
    let for_index = [
        (
            "The largest datasets",
            "SELECT ?dataset ?triples WHERE {\n  GRAPH ?graph { ?dataset a void:Dataset ; void:triples ?triples }\n  FILTER(STRENDS(STR(?graph), \"/computed\"))\n}\nORDER BY DESC(?triples)",
        ),
        (
            "The most widespread classes",
            "SELECT ?class (COUNT(DISTINCT ?dataset) AS ?datasets) WHERE {\n  GRAPH ?graph { ?dataset void:classPartition/void:class ?class }\n  FILTER(STRENDS(STR(?graph), \"/computed\"))\n}\nGROUP BY ?class\nORDER BY DESC(?datasets)",
        ),
    ];
    let for_any_data = [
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
    let for_class = class.map(|class| {
        (
            format!("Instances of {}", text::label(class.as_str())),
            format!("SELECT * WHERE {{\n  ?s a {class} ; ?p ?o\n}}"),
        )
    });
    let all = (for_index
        .into_iter()
        .filter(|_| has_index)
        .map(|(title, query)| (title.into(), format!("{VOID}{query}"))))
    .chain(for_any_data.map(|(title, query)| (title.into(), query.into())))
    .chain(for_class);
    all.map(|(title, query)| (title, query + "\nLIMIT 100")).collect()
}

/// One object type of the GraphQL schema, as the explorer lists it.
pub struct TypeOutline {
    pub name: String,
    /// Each field's declaration and description.
    pub fields: Vec<(String, String)>,
}

/// The GraphQL explorer.
#[derive(Template)]
#[template(path = "explorer.html")]
pub struct ExplorerPage<'a> {
    pub site: &'a SiteInfo,
    pub examples: &'a [(String, String)],
    pub types: Vec<TypeOutline>,
}
