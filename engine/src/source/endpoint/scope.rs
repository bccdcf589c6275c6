//! Restricts a query to some graphs of an endpoint, by `FROM` clauses or by the protocol's
//! parameters, and reads and writes those parameters in an endpoint's URL.

use itertools::Itertools;
use oxigraph::model::NamedNode;
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

const DEFAULT_GRAPH_PARAMETER: &str = "default-graph-uri";

/// The parameters by which the SPARQL protocol names graphs.
const GRAPH_PARAMETERS: [&str; 2] = [DEFAULT_GRAPH_PARAMETER, "named-graph-uri"];

/// Matches a query up to its first `WHERE` that is in no comment or IRI.
static BEFORE_WHERE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A((?:#[^\n]*\n|<[^<>\s]*>|[^#<])*?) WHERE ").expect("a valid expression")
});

/// The two ways to give a query its RDF dataset.
#[derive(Clone, Copy)]
pub(super) enum DatasetMechanism {
    /// `FROM` and `FROM NAMED`.
    Clauses,
    /// `default-graph-uri` and `named-graph-uri`.
    Parameters,
}

/// The graphs that a query sees, both as its default graph and by their names.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub graphs: &'a [NamedNode],
    pub mechanism: DatasetMechanism,
}

/// The outcome of checking that an endpoint can be restricted to the chosen graphs.
pub(super) struct GraphCheck {
    /// The way of naming graphs that the server obeys.
    pub mechanism: DatasetMechanism,
    /// The chosen graphs that have no triple.
    pub empty: Vec<NamedNode>,
}

impl Scope<'_> {
    /// No restriction: the endpoint's default dataset.
    pub const UNRESTRICTED: Self = Self { graphs: &[], mechanism: DatasetMechanism::Parameters };

    /// `query` with `FROM` and `FROM NAMED` clauses for the graphs, if clauses are used.
    pub fn query(self, query: &str) -> String {
        let head = matches!(self.mechanism, DatasetMechanism::Clauses)
            .then(|| BEFORE_WHERE.captures(query))
            .flatten();
        let Some(head) = head else { return query.into() };
        let clauses = ["FROM", "FROM NAMED"].iter().cartesian_product(self.graphs);
        let clauses = clauses.map(|(keyword, graph)| format!(" {keyword} {graph}")).join("");
        [&head[1], &clauses, &query[head[1].len()..]].concat()
    }

    /// `url` with parameters for the graphs, if parameters are used.
    pub fn url(self, url: &Url) -> Url {
        let mut url = url.clone();
        if let (DatasetMechanism::Parameters, [_, ..]) = (self.mechanism, self.graphs) {
            let pairs = GRAPH_PARAMETERS.into_iter().cartesian_product(self.graphs);
            url.query_pairs_mut().extend_pairs(pairs.map(|(name, graph)| (name, graph.as_str())));
        }
        url
    }
}

/// The graphs that the parameters of `url` name.
pub fn graphs_in(url: &Url) -> impl Iterator<Item = NamedNode> {
    let values = url.query_pairs().filter(|(name, _)| GRAPH_PARAMETERS.contains(&&**name));
    values.filter_map(|(_, value)| NamedNode::new(value.trim()).ok())
}

/// `url` with parameters that name `graphs`, as a catalog would give it.
pub fn with_graphs(url: &Url, graphs: &[NamedNode]) -> Url {
    let mut url = without_graphs(url);
    url.query_pairs_mut()
        .extend_pairs(graphs.iter().map(|graph| (DEFAULT_GRAPH_PARAMETER, graph.as_str())));
    url
}

/// `url` without the parameters that name graphs.
pub fn without_graphs(url: &Url) -> Url {
    super::route::without_parameters(url, &GRAPH_PARAMETERS)
}
