//! Handles the web pages of `quadrat serve`: the files of the report on a served index, the list of
//! graphs, a resource's statements, and the SPARQL editor. This file finds their data, and the
//! module `web` renders them.

use super::error::ErrorResponse;
use super::formats::{Parameters, ok_response};
use super::graph_list::ListedGraph;
use super::service::ServiceState;
use super::sparql;
use super::worker::{self, RequestContext};
use crate::rdf::Rows;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{best_text, graph_term, parse_user_iri, text_of};
use crate::sparql::algebra;
use crate::store::disk::DiskId;
use crate::store::{Dataset, UNNAMED_GRAPH};
use crate::web::ASSETS;
use crate::web::server_pages::{
    self, EditorPage, GraphRow, GraphsPage, ResourcePage, Statement, TermCell,
};
use askama::Template;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use itertools::Itertools;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNode, Term};
use spargebra::Query;

const GRAPHS_PER_PAGE: usize = 100;
/// The most statements in each direction on a resource's page, and the most rows in the editor.
const MAX_SHOWN: usize = 500;
const LABEL_PROPERTIES: [&str; 6] =
    ["rdfs:label", "skos:prefLabel", "dcterms:title", "schema:name", "sdo:name", "foaf:name"];
/// Finds the loads into `$graph` in the store's provenance, the latest first.
const LOADS_QUERY: &str = "PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> PREFIX prov: <http://www.w3.org/ns/prov#>
    PREFIX nfo: <http://www.semanticdesktop.org/ontologies/2007/03/22/nfo#>
    SELECT DISTINCT ?time ?source ?sum ?activity {
        ?named sd:name $graph . ?version prov:specializationOf ?named .
        ?activity prov:generated ?version ; prov:startedAtTime ?time ; prov:used ?file .
        ?file prov:wasQuotedFrom ?source ; nfo:hasHash [ nfo:hashAlgorithm 'SHA-256' ; nfo:hashValue ?sum ]
    } ORDER BY DESC(?time) ?source";

// The positions in a quad.
const SUBJECT: usize = 0;
const PREDICATE: usize = 1;
const OBJECT: usize = 2;
const GRAPH: usize = 3;

/// Renders `template` as the body of a response.
pub(super) fn html_response(template: impl Template) -> Result<Response, ErrorResponse> {
    Ok(ok_response("text/html", template.render().map_err(ErrorResponse::internal)?))
}

impl RequestContext {
    /// The first `limit` rows of the result of `query`, and the number of all its rows.
    fn first_rows(&self, query: Query, limit: usize) -> Result<(Rows, u64), ErrorResponse> {
        self.evaluation().first_rows(query, limit).map_err(|error| self.io_error_response(error))
    }

    /// The label of the resource `id`, from the first of [`LABEL_PROPERTIES`] that it has.
    fn label(&self, id: DiskId) -> Option<String> {
        let store = self.store();
        LABEL_PROPERTIES.into_iter().find_map(|name| {
            let property = DiskId::of(expand(name).as_ref().into());
            let values = store.scan([Some(id), Some(property), None, None]).take(MAX_SHOWN);
            best_text(values.map(|quad| store.term(quad[OBJECT]).into_owned()).collect_vec().iter())
        })
    }

    /// The page of the list of graphs that begins at position `start`.
    fn graphs_page(&self, start: usize) -> Result<Response, ErrorResponse> {
        let store = self.store();
        let graphs = self.snapshot.graphs(self.service.data.store.as_deref())?;
        let row = |graph: &ListedGraph| {
            self.check_deadline().map_err(|error| self.error_response(error))?;
            let (loads, load_count) = self.loads(&graph.load_target)?;
            Ok(GraphRow {
                name: (!store.is_default_graph(graph.id)).then(|| graph.name.clone()),
                triples: store.count(graph.id).saturating_sub(graph.provenance_triples),
                loads,
                load_count,
            })
        };
        let rows = graphs.iter().skip(start).take(GRAPHS_PER_PAGE).map(row).try_collect()?;
        let graph_count = graphs.len();
        let next_start =
            Some(start.saturating_add(GRAPHS_PER_PAGE)).filter(|&next| next < graph_count);
        html_response(GraphsPage { site: &self.report().site, rows, graph_count, next_start })
    }

    /// The latest loads into `graph`, as rows of [`LOADS_QUERY`], and the number of all its loads.
    fn loads(&self, graph: &str) -> Result<(Vec<[String; 4]>, u64), ErrorResponse> {
        let Ok(graph) = NamedNode::new(graph) else { return Ok((Vec::new(), 0)) };
        let query = sparql::parse(&LOADS_QUERY.replace("$graph", &graph.to_string()))?;
        let (latest, count) = self.first_rows(query, server_pages::MAX_LOADS)?;
        let loads = latest.rows.into_iter().filter_map(|row| {
            row.iter().flatten().map(|term| text_of(term).into_owned()).collect_array()
        });
        Ok((loads.collect(), count))
    }

    /// The statements that have `id` at the quad position `position`. Each shows the term at
    /// `shown_position`. One more than [`MAX_SHOWN`] tells the page that the list is incomplete.
    fn statements(&self, id: DiskId, position: usize, shown_position: usize) -> Vec<Statement> {
        let store = self.store();
        let mut pattern = [None; 4];
        pattern[position] = Some(id);
        let triples = store.scan(pattern).chunk_by(|quad| [quad[PREDICATE], quad[shown_position]]);
        let statements =
            triples.into_iter().take(MAX_SHOWN + 1).map(|([property, value], quads)| Statement {
                property: TermCell::new(&store.term(property), None),
                value: TermCell::new(&store.term(value), self.label(value)),
                graphs: quads
                    .filter(|quad| !store.is_default_graph(quad[GRAPH]))
                    .take(3)
                    .map(|quad| text_of(&store.term(quad[GRAPH])).into())
                    .collect(),
            });
        statements
            .sorted_by(|a, b| {
                (&a.property.text, &a.value.text).cmp(&(&b.property.text, &b.value.text))
            })
            .collect()
    }

    /// The editor's example queries. One of them uses the commonest class in a sample of the data.
    fn examples(&self) -> Vec<(String, String)> {
        let store = self.store();
        let sample = store.scan([None; 4]).take(2000);
        let rdf_type = DiskId::of(rdf::TYPE.into());
        let commonest = sample
            .filter(|quad| quad[PREDICATE] == rdf_type)
            .map(|quad| quad[OBJECT])
            .counts()
            .into_iter()
            .max_by_key(|&(id, count)| (count, id));
        let class = commonest
            .and_then(|(class, _)| NamedNode::try_from(store.term(class).into_owned()).ok());
        server_pages::examples(self.report().site.has_index, class)
    }
}

/// Handles every other path: the report's pages, and the scripts, style sheet and icon. If there is
/// no endpoint to report on, the first page is the list of graphs.
pub(super) async fn report_file(
    service: ServiceState,
    uri: Uri,
) -> Result<Response, ErrorResponse> {
    let name = Some(uri.path().trim_start_matches('/'))
        .filter(|path| !path.is_empty())
        .unwrap_or("index.html")
        .to_owned();
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        _ => "",
    };
    let not_found = || {
        ErrorResponse::new(
            StatusCode::NOT_FOUND,
            "there is no such page; queries go to /sparql and /graphql".into(),
        )
    };
    if let Some((_, text)) =
        ASSETS.iter().chain(&server_pages::ASSETS).find(|(path, _)| *path == name)
    {
        return Ok(ok_response(media_type, *text));
    } else if media_type.is_empty() {
        return Err(not_found());
    }
    worker::run(&service, move |context| match context.report().files.get(&name) {
        _ if name == "index.html" && !context.report().site.has_endpoints => context.graphs_page(0),
        file => Ok(ok_response(media_type, file.ok_or_else(not_found)?.clone())),
    })
    .await
}

/// Handles `/graphs`.
pub(super) async fn graphs(service: ServiceState, uri: Uri) -> Result<Response, ErrorResponse> {
    let start =
        Parameters::of_url(&uri)?.one("start")?.and_then(|start| start.parse().ok()).unwrap_or(0);
    worker::run(&service, move |context| context.graphs_page(start)).await
}

/// Handles `/resource?iri=…`, which also takes a blank node label.
pub(super) async fn resource(service: ServiceState, uri: Uri) -> Result<Response, ErrorResponse> {
    let input = Parameters::of_url(&uri)?.one("iri")?.unwrap_or_default().trim().to_owned();
    worker::run(&service, move |context| {
        let term = if input.starts_with("_:") {
            Some(graph_term(&input))
        } else {
            parse_user_iri(&input).ok().map(Term::from)
        };
        let id = DiskId::of(term.as_ref().map_or(UNNAMED_GRAPH.into(), Term::as_ref));
        let name = term.as_ref().map(|term| text_of(term).into_owned());
        let outgoing = context.statements(id, SUBJECT, OBJECT);
        let incoming = context.statements(id, OBJECT, SUBJECT);
        let is_graph = term.is_some() && context.store().has_graph(id);
        html_response(ResourcePage {
            site: &context.report().site,
            label: context.label(id),
            input,
            name,
            outgoing,
            incoming,
            is_graph,
            max_statements: MAX_SHOWN,
        })
    })
    .await
}

/// Handles `/editor`, and runs the `query` if there is one.
pub(super) async fn editor(
    service: ServiceState,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ErrorResponse> {
    let text = Parameters::new(&uri, &headers, &body, "application/sparql-query")?
        .one("query")?
        .map(String::from);
    worker::run(&service, move |context| {
        let result = text.as_deref().map(|text| {
            let query = sparql::parse(text)?;
            let gives_triples = algebra::returns_graph(&query);
            context
                .first_rows(query, MAX_SHOWN)
                .map(|(rows, count)| server_pages::ResultTable::new(&rows, count, gives_triples))
        });
        let examples = context.examples();
        let query = text.unwrap_or_else(|| examples[0].1.clone());
        html_response(EditorPage {
            site: &context.report().site,
            query,
            examples,
            result: result.map(|result| result.map_err(|error| error.message)),
        })
    })
    .await
}
