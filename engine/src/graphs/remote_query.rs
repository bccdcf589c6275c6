//! The whole answer of an endpoint to a user's query.

use super::error::GraphError;
use super::fetch::origin_of;
use super::inputs::Input;
use super::provenance::Provenance;
use crate::query::{Budget, Dialect, Evaluation};
use crate::rdf::Rows;
use crate::rdf::terms::is_well_formed;
use crate::source::{Locator, NamedBy, Select, Selected, Sources};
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

/// The `ORDER BY` of the query as a whole.
fn order_of(pattern: &GraphPattern) -> &[OrderExpression] {
    use GraphPattern::{Distinct, OrderBy, Project, Reduced, Slice};
    match pattern {
        Slice { inner, .. } | Distinct { inner } | Reduced { inner } => order_of(inner),
        Project { inner, .. } if matches!(**inner, OrderBy { .. }) => order_of(inner),
        OrderBy { expression, .. } => expression,
        _ => &[],
    }
}

/// Whether `pattern` is a `SELECT` of named variables whose rows stay the same with more of them.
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

/// A query and its rows, which give the same answer here as `query` has at the endpoint.
pub struct Fetched {
    pub evaluation: Evaluation,
    pub query: Query,
    pub endpoint: NamedNode,
}

/// `endpoint` with the graphs that `query` reads. `FROM` cannot stand in a subquery, but the
/// protocol has parameters that mean the same.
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

/// The solutions of `query`, which is `text` parsed; and the triples to build from each, if it
/// gives triples. `DESCRIBE` gives each resource's own.
pub fn as_select(text: &str, query: &Query) -> (Select, Vec<TriplePattern>) {
    let ((prologue, body), pattern) = (split_where(text), pattern_of(query));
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
            let one = |resource: &String| {
                format!("{{ {{ {} }} BIND({resource} AS ?quadrat_s) }}", select.body)
            };
            let any = described(pattern).iter().map(one).collect::<Vec<_>>().join(" UNION ");
            let body = format!(
                "{{ SELECT DISTINCT ?quadrat_s {{ {any} FILTER(BOUND(?quadrat_s)) }} }} ?quadrat_s ?quadrat_p ?quadrat_o"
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

/// `query` is `text`, parsed. Its solutions are fetched in pages, like those of a rule, and triples
/// are built from them here.
pub async fn fetch(
    endpoint: &str,
    text: &str,
    query: Query,
    sources: &Arc<Sources>,
) -> Result<Fetched, GraphError> {
    let endpoint = Input::new(endpoint, NamedBy::User, sources)?.url;
    let url = Url::parse(&endpoint).map_err(|error| GraphError::Settings(error.to_string()))?;
    let ((mut select, template), pattern) = (as_select(text, &query), pattern_of(&query));
    let (order, selected) = (order_of(pattern).to_vec(), select.variables.clone());
    let keys = order.iter().flat_map(|(OrderExpression::Asc(key) | OrderExpression::Desc(key))| {
        Node::Expression(key).mentions()
    });
    let unselected = keys.filter(|key| !selected.contains(key)).unique().cloned().collect_vec();
    // Pages can be put in order only by what their rows hold.
    let is_widened = matches!(query, Query::Select { .. })
        && !unselected.is_empty()
        && is_plain_projection(pattern);
    if is_widened {
        select.body.insert_str("SELECT".len(), &format!(" {} ", unselected.iter().join(" ")));
        select.variables.extend(unselected.iter().cloned());
    }
    let source = sources.open(with_dataset(&url, &query, sources).as_str(), NamedBy::User);
    let Selected { mut rows, is_paged, .. } = source.select(&select).await?;
    if let Some(term) = rows.iter().flatten().flatten().find(|term| !is_well_formed(*term)) {
        let term = term.to_string().escape_debug().take(200).collect::<String>();
        return Err(GraphError::Answer(format!(
            "the answer has a term that is not valid RDF, and so cannot be written whole: {term}"
        )));
    }
    Rows::scope_blank_nodes(&mut rows, 0);

    let mut evaluation = Evaluation::new(Arc::default(), Dialect::Standard, Budget::NONE);
    let table = evaluation.table(Rows { variables: select.variables.clone(), rows });
    let (dataset, base_iri) = (None, None);
    let query = match query {
        Query::Select { .. } if is_paged && !unselected.is_empty() && !is_widened => {
            return Err(GraphError::Answer("the answer came in pages, which can be put in order only by what is selected; select what ORDER BY uses".into()));
        }
        Query::Select { .. } => {
            let is_sorted_here = !order.is_empty() && (is_paged || unselected.is_empty());
            let rows = if is_sorted_here {
                GraphPattern::OrderBy { inner: table.into(), expression: order }
            } else {
                table
            };
            Query::Select { pattern: algebra::project(rows, selected), dataset, base_iri }
        }
        Query::Ask { .. } => Query::Ask { pattern: table, dataset, base_iri },
        _ => Query::Construct { template, pattern: table, dataset, base_iri },
    };
    Ok(Fetched { evaluation, query, endpoint: NamedNode::new_unchecked(endpoint) })
}

/// The IRIs and variables after `DESCRIBE`. The parser binds each IRI to a variable of its own.
fn described(pattern: &GraphPattern) -> Vec<String> {
    let value_of = |variable: &Variable| {
        let mut here = Some(pattern);
        while let Some(pattern) = here {
            if let GraphPattern::Extend {
                variable: own,
                expression: spargebra::algebra::Expression::NamedNode(iri),
                ..
            } = pattern
                && own == variable
            {
                return iri.to_string();
            }
            here = children(pattern).into_iter().next().filter(|_| children(pattern).len() == 1);
        }
        variable.to_string()
    };
    in_scope(pattern).iter().map(value_of).collect()
}

/// Writes `FILE.prov.ttl` about `file`, which holds so many `rows` of the answer to `query`.
pub fn record(
    file: &Path,
    query: &str,
    rows: u64,
    started: Timestamp,
    who: &Provenance,
) -> std::io::Result<PathBuf> {
    let text = who.of_query(query, &origin_of(&Locator::iri_of_path(file), file)?, rows, started);
    let path = PathBuf::from(format!("{}.prov.ttl", file.display()));
    write_atomically(&path, |out| out.write_all(text.as_bytes()))?;
    Ok(path)
}
