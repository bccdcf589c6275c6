//! Gets the complete result of a user's query from an endpoint, for `query --endpoint` and the
//! library's client.
//!
//! Every form of query is sent as a `SELECT`, which can be fetched in pages. The rows then become
//! the data of a local query, which sorts them or builds triples from them.

use super::error::GraphError;
use super::fetch::origin_of;
use super::inputs::Input;
use super::provenance::Provenance;
use crate::query::{Budget, Dialect, Evaluation};
use crate::rdf::Rows;
use crate::rdf::terms::is_well_formed;
use crate::source::{Locator, NamedBy, Select, SelectResult, Sources};
use crate::sparql::algebra::{self, Node, children, in_scope, pattern_of};
use crate::sparql::split_where;
use crate::system::write_atomically;
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::model::{NamedNode, Variable};
use spargebra::Query;
use spargebra::algebra::{GraphPattern, OrderExpression};
use spargebra::term::TriplePattern;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use url::Url;

/// The keys of the outermost `ORDER BY`.
fn order_of(pattern: &GraphPattern) -> &[OrderExpression] {
    use GraphPattern::{Distinct, OrderBy, Project, Reduced, Slice};
    match pattern {
        Slice { inner, .. } | Distinct { inner } | Reduced { inner } => order_of(inner),
        Project { inner, .. } if matches!(**inner, OrderBy { .. }) => order_of(inner),
        OrderBy { expression, .. } => expression,
        _ => &[],
    }
}

/// Whether `pattern` is a `SELECT` that leaves out some variables, and would have the same rows if
/// it selected more: it has no `DISTINCT`, `REDUCED` or grouping.
fn is_plain_projection(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Slice { inner, .. } => is_plain_projection(inner),
        GraphPattern::Project { inner, variables } => {
            let has_group = Node::Pattern(inner)
                .any(&mut |node| matches!(node, Node::Pattern(GraphPattern::Group { .. })));
            !has_group && in_scope(inner).len() > variables.len()
        }
        _ => false,
    }
}

/// An endpoint's rows, and a local query over them that has the result of the user's query.
pub struct RemoteResult {
    /// Holds the rows, and evaluates `query`.
    pub evaluation: Evaluation,
    pub query: Query,
    /// The endpoint's URL, without any login.
    pub endpoint: NamedNode,
}

/// `endpoint` with parameters for the `FROM` and `FROM NAMED` graphs of `query`. Those clauses
/// cannot stand in a subquery, but the protocol's parameters mean the same.
pub fn with_dataset(endpoint: &Url, query: &Query, sources: &Sources) -> Url {
    let mut url = endpoint.clone();
    if let Some(dataset) = query.dataset() {
        let named = dataset.named.iter().flatten().map(|graph| ("named-graph-uri", graph.as_str()));
        url.query_pairs_mut().extend_pairs(
            dataset.default.iter().map(|graph| ("default-graph-uri", graph.as_str())).chain(named),
        );
        sources.client.share_login(endpoint, &url);
    }
    url
}

/// The `SELECT` that gives the solutions of `query`, which is `text` parsed, and the template of
/// the triples to build from each solution. The template is empty for `SELECT` and `ASK`.
/// `DESCRIBE` gives the triples that have each resource as their subject.
pub fn as_select(text: &str, query: &Query) -> (Select, Vec<TriplePattern>) {
    let (prologue, body) = split_where(text);
    let pattern = pattern_of(query);
    let mut select = Select {
        prologue: prologue.into(),
        body,
        variables: in_scope(pattern),
        is_grouped: algebra::is_grouped(pattern),
        has_order_by: algebra::has_order_by(pattern),
        ..Select::default()
    };
    if let GraphPattern::Slice { length, .. } = pattern {
        select.at_most = *length;
    }
    match query {
        Query::Select { .. } => (select, Vec::new()),
        Query::Ask { .. } => {
            (Select { variables: Vec::new(), limit: Some(1), ..select }, Vec::new())
        }
        Query::Construct { template, .. } => (select, template.clone()),
        Query::Describe { .. } => {
            let bind_resource = |resource: &String| {
                format!("{{ {{ {} }} BIND({resource} AS ?quadrat_s) }}", select.body)
            };
            let resources = described_resources(pattern)
                .iter()
                .map(bind_resource)
                .collect::<Vec<_>>()
                .join(" UNION ");
            let body = format!(
                "{{ SELECT DISTINCT ?quadrat_s {{ {resources} FILTER(BOUND(?quadrat_s)) }} }} ?quadrat_s ?quadrat_p ?quadrat_o"
            );
            let names = ["quadrat_s", "quadrat_p", "quadrat_o"];
            (
                Select {
                    prologue: select.prologue,
                    has_order_by: select.has_order_by,
                    ..Select::new(body, &names, true)
                },
                vec![triple_of(names)],
            )
        }
    }
}

/// The triple pattern of three variables.
pub fn triple_of(names: [&str; 3]) -> TriplePattern {
    let [subject, predicate, object] = names.map(Variable::new_unchecked);
    TriplePattern { subject: subject.into(), predicate: predicate.into(), object: object.into() }
}

/// Fetches all solutions of `query`, which is `text` parsed, in pages if need be.
pub async fn fetch(
    endpoint: &str,
    text: &str,
    query: Query,
    sources: &Arc<Sources>,
) -> Result<RemoteResult, GraphError> {
    let endpoint = Input::new(endpoint, NamedBy::User, sources)?.url;
    let url = Url::parse(&endpoint).map_err(|error| GraphError::Settings(error.to_string()))?;
    let (mut select, template) = as_select(text, &query);
    let pattern = pattern_of(&query);
    let order = order_of(pattern).to_vec();
    let selected = select.variables.clone();
    let keys = order.iter().flat_map(|(OrderExpression::Asc(key) | OrderExpression::Desc(key))| {
        Node::Expression(key).mentioned_variables()
    });
    let unselected_keys =
        keys.filter(|key| !selected.contains(key)).unique().cloned().collect_vec();
    // Pages can be put in order only by their columns, so the sort keys are selected too.
    let is_widened = matches!(query, Query::Select { .. })
        && !unselected_keys.is_empty()
        && is_plain_projection(pattern);
    if is_widened {
        select.body.insert_str("SELECT".len(), &format!(" {} ", unselected_keys.iter().join(" ")));
        select.variables.extend(unselected_keys.iter().cloned());
    }
    let source = sources.open(with_dataset(&url, &query, sources).as_str(), NamedBy::User);
    let SelectResult { mut rows, is_paged, .. } = source.select(&select).await?;
    if let Some(term) = rows.iter().flatten().flatten().find(|term| !is_well_formed(*term)) {
        let term = term.to_string().escape_debug().take(200).collect::<String>();
        return Err(GraphError::Answer(format!(
            "the answer has a term that is not valid RDF, and so cannot be written whole: {term}"
        )));
    }
    Rows::scope_blank_nodes(&mut rows, 0);

    let mut evaluation = Evaluation::new(Arc::default(), Dialect::Standard, Budget::UNLIMITED);
    let table = evaluation.table(Rows { variables: select.variables.clone(), rows });
    let query = match query {
        Query::Select { .. } if is_paged && !unselected_keys.is_empty() && !is_widened => {
            return Err(GraphError::Answer("the answer came in pages, which can be put in order only by what is selected; select what ORDER BY uses".into()));
        }
        Query::Select { .. } => {
            let is_sorted_here = !order.is_empty() && (is_paged || unselected_keys.is_empty());
            let rows = if is_sorted_here {
                GraphPattern::OrderBy { inner: table.into(), expression: order }
            } else {
                table
            };
            Query::Select {
                pattern: algebra::project(rows, selected),
                dataset: None,
                base_iri: None,
            }
        }
        Query::Ask { .. } => Query::Ask { pattern: table, dataset: None, base_iri: None },
        _ => Query::Construct { template, pattern: table, dataset: None, base_iri: None },
    };
    Ok(RemoteResult { evaluation, query, endpoint: NamedNode::new_unchecked(endpoint) })
}

/// The IRIs and variables after `DESCRIBE`, as SPARQL. The parser binds each IRI to a new variable,
/// which is undone here.
fn described_resources(pattern: &GraphPattern) -> Vec<String> {
    let value_of = |variable: &Variable| {
        let mut current = Some(pattern);
        while let Some(pattern) = current {
            if let GraphPattern::Extend {
                variable: bound,
                expression: spargebra::algebra::Expression::NamedNode(iri),
                ..
            } = pattern
                && bound == variable
            {
                return iri.to_string();
            }
            current = children(pattern).into_iter().next().filter(|_| children(pattern).len() == 1);
        }
        variable.to_string()
    };
    in_scope(pattern).iter().map(value_of).collect()
}

/// Writes the provenance of `file`, which holds `rows` rows of the result of `query`, to
/// `FILE.prov.ttl`. Returns that path.
pub fn write_provenance(
    file: &Path,
    query: &str,
    rows: u64,
    started: Timestamp,
    provenance: &Provenance,
) -> std::io::Result<PathBuf> {
    let text = provenance.describe_query(
        query,
        &origin_of(&Locator::iri_of_path(file), file)?,
        rows,
        started,
    );
    let path = PathBuf::from(format!("{}.prov.ttl", file.display()));
    write_atomically(&path, |out| out.write_all(text.as_bytes()))?;
    Ok(path)
}
