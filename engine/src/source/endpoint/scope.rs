//! Restricts every query to some graphs of an endpoint, in a way that the server is seen to obey.

use super::Endpoint;
use crate::source::failure::{Failure, FailureKind};
use futures::future::try_join_all;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

/// A graph that no server has.
const ABSENT: &str = "urn:quadrat:absent-graph";
const PARAMETERS: [&str; 2] = ["default-graph-uri", "named-graph-uri"];
const ANY_TRIPLE: &str = "SELECT ?s WHERE { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } } LIMIT 1";

/// A query up to its first `WHERE` that is in no comment or IRI.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A((?:#[^\n]*\n|<[^<>\s]*>|[^#<])*?) WHERE ").expect("a valid expression")
});

/// The two ways to give a query its RDF dataset.
#[derive(Clone, Copy)]
pub(super) enum By {
    /// `FROM` and `FROM NAMED`.
    Clauses,
    /// `default-graph-uri` and `named-graph-uri`.
    Parameters,
}

/// The graphs that a query sees, both as its default graph and by their names.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub graphs: &'a [NamedNode],
    pub by: By,
}

/// What was found out about an endpoint's graphs.
pub(super) struct Checked {
    by: By,
    empty: Vec<NamedNode>,
}

impl Scope<'_> {
    pub const WHOLE: Self = Self { graphs: &[], by: By::Parameters };

    pub fn query(self, query: &str) -> String {
        let head = matches!(self.by, By::Clauses).then(|| HEAD.captures(query)).flatten();
        let Some(head) = head else { return query.into() };
        let clauses = ["FROM", "FROM NAMED"].iter().cartesian_product(self.graphs);
        let clauses = clauses.map(|(keyword, graph)| format!(" {keyword} {graph}")).join("");
        [&head[1], &clauses, &query[head[1].len()..]].concat()
    }

    pub fn url(self, url: &Url) -> Url {
        let mut url = url.clone();
        if let (By::Parameters, [_, ..]) = (self.by, self.graphs) {
            let pairs = PARAMETERS.into_iter().cartesian_product(self.graphs);
            url.query_pairs_mut().extend_pairs(pairs.map(|(name, graph)| (name, graph.as_str())));
        }
        url
    }
}

/// The graphs that the parameters of `url` name.
pub fn graphs_in(url: &Url) -> impl Iterator<Item = NamedNode> {
    let values = url.query_pairs().filter(|(name, _)| PARAMETERS.contains(&&**name));
    values.filter_map(|(_, value)| NamedNode::new(value.trim()).ok())
}

/// `url` with parameters that name `graphs`, as a catalog would give it.
pub fn with_graphs(url: &Url, graphs: &[NamedNode]) -> Url {
    let mut url = without_graphs(url);
    url.query_pairs_mut().extend_pairs(graphs.iter().map(|graph| (PARAMETERS[0], graph.as_str())));
    url
}

pub fn without_graphs(url: &Url) -> Url {
    super::route::without_parameters(url, &PARAMETERS)
}

fn lacks(graphs: &[NamedNode]) -> Failure {
    let more =
        if graphs.len() > 3 { format!(" and {} more", graphs.len() - 3) } else { String::new() };
    let names = graphs.iter().take(3).join(", ");
    Failure::new(
        FailureKind::Incomplete,
        format!("the endpoint has no triple in the graph {names}{more}"),
    )
}

impl Endpoint {
    pub(super) async fn scope(&self) -> Result<Scope<'_>, Failure> {
        if self.graphs.is_empty() {
            return Ok(Scope::WHOLE);
        }
        let checked = self.checked.get_or_init(|| Box::pin(self.check_graphs())).await;
        Ok(Scope { graphs: &self.graphs, by: checked.as_ref().map_err(Failure::clone)?.by })
    }

    /// Which of its graphs have no triple, if some do and others do not.
    pub fn empty_graphs(&self) -> Option<Failure> {
        let checked = self.checked.get()?.as_ref().ok()?;
        (!checked.empty.is_empty()).then(|| lacks(&checked.empty))
    }

    async fn has_triple(&self, graph: &NamedNode, by: By) -> Result<bool, Failure> {
        let scope = Scope { graphs: std::slice::from_ref(graph), by };
        Ok(!self.ask_in(scope, ANY_TRIPLE, None, true).await?.rows.rows.is_empty())
    }

    async fn check_graphs(&self) -> Result<Checked, Failure> {
        let message = "the endpoint obeys neither FROM nor default-graph-uri, so one graph cannot be measured apart";
        let mut failure = Failure::new(FailureKind::Unsupported, message);
        for by in [By::Clauses, By::Parameters] {
            // An error for a graph that it lacks shows as well as no rows that it heeds the name.
            match self.has_triple(&NamedNode::new_unchecked(ABSENT), by).await {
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
            match try_join_all(self.graphs.iter().map(|graph| self.has_triple(graph, by))).await {
                Ok(found) if found.contains(&true) => {
                    let empty = self.graphs.iter().zip(found).filter(|(_, has_triple)| !has_triple);
                    return Ok(Checked {
                        by,
                        empty: empty.map(|(graph, _)| graph.clone()).collect(),
                    });
                }
                Ok(_) => failure = lacks(&self.graphs),
                Err(refusal) => failure = refusal,
            }
        }
        Err(failure)
    }
}
