//! The pages: those of the report, the graphs, a resource, and the query editor.

use super::formats::{Parameters, reply};
use super::work::{self, Work};
use super::{Refusal, Shared, sparql};
use crate::rdf::Rows;
use crate::rdf::terms::{best_text, graph_term, text_of, typed_iri};
use crate::sparql::algebra;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Manifest, Snapshot, UNNAMED};
use crate::web::live::{self, Cell, Editor, GraphRow, GraphsPage, Resource, Statement};
use crate::web::{ASSETS, Frame};
use askama::Template;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use itertools::Itertools;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNode, Term};
use spargebra::Query;
use std::collections::HashMap;

const GRAPHS_A_PAGE: usize = 100;
/// Statements in each direction on a resource's page, and rows in the editor.
const SHOWN: usize = 500;
const LABELS: [&str; 6] =
    ["rdfs:label", "skos:prefLabel", "dcterms:title", "schema:name", "sdo:name", "foaf:name"];
const PROVENANCE: &str = "PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> PREFIX prov: <http://www.w3.org/ns/prov#>
    PREFIX nfo: <http://www.semanticdesktop.org/ontologies/2007/03/22/nfo#>
    SELECT DISTINCT ?time ?source ?sum ?activity {
        ?named sd:name $graph . ?version prov:specializationOf ?named .
        ?activity prov:generated ?version ; prov:startedAtTime ?time ; prov:used ?file .
        ?file prov:wasQuotedFrom ?source ; nfo:hasHash [ nfo:hashAlgorithm 'SHA-256' ; nfo:hashValue ?sum ]
    } ORDER BY DESC(?time) ?source";

pub(super) fn page(template: impl Template) -> Result<Response, Refusal> {
    Ok(reply("text/html", template.render().map_err(Refusal::broken)?))
}

impl Work {
    pub fn frame(&self) -> &Frame {
        &self.edition.site(&self.service.title).frame
    }

    /// The first `limit` rows, and the number of all.
    fn rows(&self, query: Query, limit: usize) -> Result<(Rows, u64), Refusal> {
        self.evaluation().first_rows(query, limit).map_err(|error| self.refusal_of(error))
    }

    fn label(&self, id: DiskId) -> Option<String> {
        let store = &self.edition.opened.snapshot;
        LABELS.into_iter().find_map(|name| {
            let property = DiskId::of(crate::rdf::prefixes::expand(name).as_ref().into());
            let values = store.scan([Some(id), Some(property), None, None]).take(SHOWN);
            best_text(values.map(|quad| store.term(quad[2]).into_owned()).collect_vec().iter())
        })
    }

    fn graphs(&self, start: usize) -> Result<Response, Refusal> {
        let store = &self.edition.opened.snapshot;
        let provenance = self.service.shelf.store.as_deref().map(Snapshot::open_provenance);
        let provenance = provenance.transpose().map_err(Refusal::broken)?;
        let recorded = |id: DiskId| {
            provenance.as_ref().map_or(0, |provenance| provenance.count(id.anywhere()))
        };
        let has_data =
            |&id: &DiskId| store.scan([None, None, None, Some(id)]).nth(recorded(id)).is_some();
        let all = store
            .graphs()
            .filter(has_data)
            .map(|id| (store.term(id).into_owned(), id))
            .sorted_by_cached_key(|own| own.0.to_string())
            .collect_vec();
        // A file of quads has its provenance under the graph that it was loaded into.
        let manifest = self
            .service
            .shelf
            .store
            .as_ref()
            .and_then(|folder| Manifest::read(folder).ok())
            .unwrap_or_default();
        let loads = manifest.loads.iter().flat_map(|(target, loads)| {
            loads
                .iter()
                .flat_map(|own| &own.parts)
                .flat_map(|own| &own.graphs)
                .map(move |own| (own.as_str(), target))
        });
        let targets: HashMap<_, _> =
            loads.filter(|own| !manifest.loads.contains_key(own.0)).collect();
        let row = |(name, id): &(Term, DiskId)| {
            self.go_on().map_err(|error| self.refusal(error))?;
            let target = NamedNode::new(
                targets.get(&*text_of(name)).map_or(&*text_of(name), |own| own.as_str()),
            )
            .ok();
            let query = target
                .map(|own| sparql::parse(&PROVENANCE.replace("$graph", &own.to_string())))
                .transpose()?;
            let (loads, count) = query
                .map(|own| self.rows(own, live::LOADS))
                .transpose()?
                .unwrap_or((Rows::new(Vec::new()), 0));
            let name = (!store.is_unnamed(*id)).then(|| text_of(name).into_owned());
            let loads = loads.rows.into_iter().filter_map(|row| {
                row.iter().flatten().map(|own| text_of(own).into_owned()).collect_array()
            });
            Ok(GraphRow {
                name,
                triples: store.count(*id).saturating_sub(recorded(*id)),
                loads: loads.collect(),
                all_loads: count,
            })
        };
        let rows = all.iter().skip(start).take(GRAPHS_A_PAGE).map(row).try_collect()?;
        let next = Some(start.saturating_add(GRAPHS_A_PAGE)).filter(|&next| next < all.len());
        page(GraphsPage { report: self.frame(), rows, all: all.len(), next })
    }

    /// `term` is at `place` in each, and `other` is shown.
    fn statements(&self, id: DiskId, place: usize, other: usize) -> Vec<Statement> {
        let (store, mut pattern) = (&self.edition.opened.snapshot, [None; 4]);
        pattern[place] = Some(id);
        let triples = store.scan(pattern).chunk_by(|quad| [quad[1], quad[other]]);
        let statements =
            triples.into_iter().take(SHOWN + 1).map(|([property, value], quads)| Statement {
                property: Cell::new(&store.term(property), None),
                value: Cell::new(&store.term(value), self.label(value)),
                graphs: quads
                    .filter(|quad| !store.is_unnamed(quad[3]))
                    .take(3)
                    .map(|quad| text_of(&store.term(quad[3])).into())
                    .collect(),
            });
        statements
            .sorted_by(|a, b| {
                (&a.property.text, &a.value.text).cmp(&(&b.property.text, &b.value.text))
            })
            .collect()
    }

    /// Queries that are made of what the data has.
    fn examples(&self) -> Vec<(String, String)> {
        let store = &self.edition.opened.snapshot;
        let (sample, typing) = (store.scan([None; 4]).take(2000), DiskId::of(rdf::TYPE.into()));
        let commonest = sample
            .filter(|quad| quad[1] == typing)
            .map(|quad| quad[2])
            .counts()
            .into_iter()
            .max_by_key(|&(id, count)| (count, id));
        let class =
            commonest.and_then(|own| NamedNode::try_from(store.term(own.0).into_owned()).ok());
        live::examples(self.frame().has_index, class)
    }
}

/// The report's own files, which have relative links among them.
pub(super) async fn of_report(service: Shared, uri: Uri) -> Result<Response, Refusal> {
    let name = Some(uri.path().trim_start_matches('/'))
        .filter(|own| !own.is_empty())
        .unwrap_or("index.html")
        .to_owned();
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        _ => "",
    };
    let missing = || {
        Refusal(
            StatusCode::NOT_FOUND,
            "there is no such page; queries go to /sparql and /graphql".into(),
        )
    };
    if let Some((_, text)) = ASSETS.iter().chain(&live::ASSETS).find(|own| own.0 == name) {
        return Ok(reply(media_type, *text));
    } else if media_type.is_empty() {
        return Err(missing());
    }
    work::run(&service, move |work| match work.edition.site(&work.service.title).files.get(&name) {
        _ if name == "index.html" && !work.frame().has_endpoints => work.graphs(0),
        file => Ok(reply(media_type, file.ok_or_else(missing)?.clone())),
    })
    .await
}

pub(super) async fn graphs(service: Shared, uri: Uri) -> Result<Response, Refusal> {
    let start = Parameters::of(&uri)?.one("start")?.and_then(|own| own.parse().ok()).unwrap_or(0);
    work::run(&service, move |work| work.graphs(start)).await
}

pub(super) async fn resource(service: Shared, uri: Uri) -> Result<Response, Refusal> {
    let typed = Parameters::of(&uri)?.one("iri")?.unwrap_or_default().trim().to_owned();
    work::run(&service, move |work| {
        let term = if typed.starts_with("_:") {
            Some(graph_term(&typed))
        } else {
            typed_iri(&typed).ok().map(Term::from)
        };
        let (id, name) = (
            DiskId::of(term.as_ref().map_or(UNNAMED.into(), Term::as_ref)),
            term.as_ref().map(|own| text_of(own).into_owned()),
        );
        let [outgoing, incoming] =
            [(0, 2), (2, 0)].map(|(place, other)| work.statements(id, place, other));
        let is_graph = term.is_some() && work.edition.opened.snapshot.has_graph(id);
        page(Resource {
            report: work.frame(),
            label: work.label(id),
            typed,
            name,
            outgoing,
            incoming,
            is_graph,
            shown: SHOWN,
        })
    })
    .await
}

pub(super) async fn editor(
    service: Shared,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let text = Parameters::new(&uri, &headers, &body, "application/sparql-query")?
        .one("query")?
        .map(String::from);
    work::run(&service, move |work| {
        let answer = text.as_deref().map(|text| {
            let query = sparql::parse(text)?;
            let gives_triples = algebra::gives_triples(&query);
            work.rows(query, SHOWN)
                .map(|(rows, count)| live::Answer::new(&rows, count, gives_triples))
        });
        let examples = work.examples();
        let query = text.unwrap_or_else(|| examples[0].1.clone());
        page(Editor {
            report: work.frame(),
            query,
            examples,
            answer: answer.map(|own| own.map_err(|refusal| refusal.1)),
        })
    })
    .await
}
