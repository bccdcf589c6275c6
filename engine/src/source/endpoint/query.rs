//! Queries an endpoint through the journal, the file of recorded responses. Each query gives one
//! response, which may be truncated; `source::paging` builds complete results from such responses.
//!
//! If the endpoint is restricted to some graphs, the first query checks that the server obeys the
//! restriction.

use super::connection::Endpoint;
use super::route::Route;
use super::scope::{DatasetMechanism, GraphCheck, Scope};
use super::send::parse_blocking_if_large;
use super::vendor::Vendor;
use crate::rdf::Rows;
use crate::rdf::terms::text_of;
use crate::source::failure::{Failure, FailureKind};
use crate::source::record::ResponseMetadata;
use crate::source::results;
use crate::system::fingerprint;
use futures::future::try_join_all;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::time::Duration;

/// A graph that no server has.
const ABSENT_GRAPH: &str = "urn:quadrat:absent-graph";

const ANY_TRIPLE: &str = "SELECT ?s WHERE { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } } LIMIT 1";

/// A query that only Virtuoso can answer, with 7. It needs no data.
const VIRTUOSO_TEST: &str = "SELECT (<bif:length>(\"quadrat\") AS ?n) WHERE { }";

/// The rows of one response, which the server may have truncated.
pub(in crate::source) struct ResponseRows {
    pub rows: Rows,
    /// The server said that it may have more rows.
    pub maybe_more: bool,
    /// The response took so long that the server may have silently truncated it.
    pub may_be_cut: bool,
    /// The attempt of the run in which the response came. A resumed run is a new attempt.
    pub attempt: u32,
}

impl Endpoint {
    /// Checks that the endpoint answers and obeys any restriction to graphs. Returns its `Server`
    /// header.
    pub async fn server(&self) -> Result<Option<String>, Failure> {
        let route = Box::pin(self.route(None)).await?;
        self.scope().await?;
        Ok(route.server.clone())
    }

    /// The endpoint's response to `query`, from the journal if it is there. If the query
    /// `may_be_refused`, a refusal is a definite answer, and a resumed run does not ask again.
    pub async fn ask(
        &self,
        query: &str,
        timeout: Option<Duration>,
        may_be_refused: bool,
    ) -> Result<ResponseRows, Failure> {
        self.ask_in_scope(self.scope().await?, query, timeout, may_be_refused).await
    }

    /// Like [`ask`](Self::ask), restricted to the graphs of `scope`.
    async fn ask_in_scope(
        &self,
        scope: Scope<'_>,
        query: &str,
        timeout: Option<Duration>,
        may_be_refused: bool,
    ) -> Result<ResponseRows, Failure> {
        let unscoped_route = Box::pin(self.route(timeout)).await?;
        let route = &Route { url: scope.url(&unscoped_route.url), ..unscoped_route.clone() };
        let query = &scope.query(query);
        self.sources.client.share_login(&unscoped_route.url, &route.url);
        let key = fingerprint(&[scope.url(&self.url).as_str(), query]);
        let mut fresh_results = None;
        let fetch = async {
            let (record, results) =
                self.within_budget(Box::pin(self.fetch(route, query, timeout))).await?;
            fresh_results = Some(results);
            Ok(record)
        };
        let is_definite = |failure: &Failure| {
            may_be_refused
                && (failure.kind == FailureKind::Unsupported || failure.sort_limit().is_some())
        };
        let record = self.sources.journal.get_or_fetch(key, fetch, is_definite).await?;
        let results = match fresh_results {
            Some(results) => results,
            None => parse_blocking_if_large(&record.body, || results::read(&record.body)).map_err(
                |_| Failure::new(FailureKind::Malformed, "the recorded answer cannot be read"),
            )?,
        };
        let mut observations = self.observations();
        let ResponseMetadata { attempt, maybe_more, may_be_cut, .. } = record.metadata;
        let most = observations.most_rows.entry(attempt).or_default();
        *most = results.rows.rows.len().max(*most);
        observations.repaired.extend(results.repaired);
        if results.odd_terms > 0 {
            observations.odd_terms.insert(key, results.odd_terms);
        }
        Ok(ResponseRows { rows: results.rows, maybe_more, may_be_cut, attempt })
    }

    /// Whether the server is Virtuoso. A proxy may hide its name, so an unknown server is tested
    /// with a query.
    pub async fn is_virtuoso(&self) -> Result<bool, Failure> {
        if let Some(vendor) = Vendor::from_header(self.server().await?.as_deref()) {
            return Ok(vendor == Vendor::Virtuoso);
        }
        match self.ask_in_scope(Scope::UNRESTRICTED, VIRTUOSO_TEST, None, true).await {
            Ok(answer) => {
                Ok(answer.rows.rows.iter().flatten().flatten().any(|length| text_of(length) == "7"))
            }
            Err(failure)
                if matches!(
                    failure.kind,
                    FailureKind::Unsupported
                        | FailureKind::HttpStatus
                        | FailureKind::Malformed
                        | FailureKind::Html
                ) =>
            {
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }

    /// The graphs that queries see, and how the server is told. The first call checks them.
    async fn scope(&self) -> Result<Scope<'_>, Failure> {
        if self.graphs.is_empty() {
            return Ok(Scope::UNRESTRICTED);
        }
        let graph_check = self.graph_check.get_or_init(|| Box::pin(self.check_graphs())).await;
        Ok(Scope {
            graphs: &self.graphs,
            mechanism: graph_check.as_ref().map_err(Failure::clone)?.mechanism,
        })
    }

    /// A failure that names the chosen graphs that have no triple, if some have triples and others
    /// do not.
    pub fn empty_graphs(&self) -> Option<Failure> {
        let graph_check = self.graph_check.get()?.as_ref().ok()?;
        (!graph_check.empty.is_empty()).then(|| empty_graphs_failure(&graph_check.empty))
    }

    async fn has_triple(
        &self,
        graph: &NamedNode,
        mechanism: DatasetMechanism,
    ) -> Result<bool, Failure> {
        let scope = Scope { graphs: std::slice::from_ref(graph), mechanism };
        Ok(!self.ask_in_scope(scope, ANY_TRIPLE, None, true).await?.rows.rows.is_empty())
    }

    /// Finds a way of naming graphs that the server obeys: one by which a graph that does not exist
    /// has no triple, and one of the chosen graphs has some.
    async fn check_graphs(&self) -> Result<GraphCheck, Failure> {
        let message = "the endpoint obeys neither FROM nor default-graph-uri, so one graph cannot be measured apart";
        let mut failure = Failure::new(FailureKind::Unsupported, message);
        for mechanism in [DatasetMechanism::Clauses, DatasetMechanism::Parameters] {
            // For a graph that does not exist, both an error and no rows show that the server
            // obeys.
            match self.has_triple(&NamedNode::new_unchecked(ABSENT_GRAPH), mechanism).await {
                Ok(true) => continue,
                Err(failure)
                    if !matches!(
                        failure.kind,
                        FailureKind::Unsupported | FailureKind::HttpStatus
                    ) =>
                {
                    return Err(failure);
                }
                _ => {}
            }
            match try_join_all(self.graphs.iter().map(|graph| self.has_triple(graph, mechanism)))
                .await
            {
                Ok(has_triples) if has_triples.contains(&true) => {
                    let empty =
                        self.graphs.iter().zip(has_triples).filter(|(_, has_triple)| !has_triple);
                    return Ok(GraphCheck {
                        mechanism,
                        empty: empty.map(|(graph, _)| graph.clone()).collect(),
                    });
                }
                Ok(_) => failure = empty_graphs_failure(&self.graphs),
                Err(refusal) => failure = refusal,
            }
        }
        Err(failure)
    }
}

/// The failure for `graphs` that have no triple.
fn empty_graphs_failure(graphs: &[NamedNode]) -> Failure {
    let more =
        if graphs.len() > 3 { format!(" and {} more", graphs.len() - 3) } else { String::new() };
    let names = graphs.iter().take(3).join(", ");
    Failure::new(
        FailureKind::Incomplete,
        format!("the endpoint has no triple in the graph {names}{more}"),
    )
}
