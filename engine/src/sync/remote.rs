//! The whole answer of an endpoint to a user's query.

use super::fetch::origin_of;
use super::{Input, Provenance, SyncError};
use crate::source::{Locator, NamedBy, Select, Sources};
use crate::sparql::split_where;
use crate::store::algebra::{self, Node, children, in_scope};
use crate::store::terms::is_well_formed;
use crate::store::{Budget, Dialect, Evaluation, Rows, write_atomically};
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

/// A query and its rows, which give the same answer here as `query` has at the endpoint.
pub struct Fetched {
    pub evaluation: Evaluation,
    pub query: Query,
    pub endpoint: NamedNode,
}

/// `query` is `text`, parsed. Its solutions are fetched in pages, like those of a rule; triples
/// are built from them here, and `DESCRIBE` gives each resource's own triples.
pub async fn fetch(
    endpoint: &str,
    text: &str,
    query: Query,
    sources: &Arc<Sources>,
) -> Result<Fetched, SyncError> {
    let endpoint = Input::new(endpoint, NamedBy::User, sources)?.url;
    let first = Url::parse(&endpoint).map_err(|error| SyncError::Wrong(error.to_string()))?;
    // `FROM` cannot stand in a subquery, but the protocol has parameters that mean the same.
    let mut url = first.clone();
    if let Some(dataset) = query.dataset() {
        let named = dataset.named.iter().flatten().map(|graph| ("named-graph-uri", graph.as_str()));
        url.query_pairs_mut().extend_pairs(
            dataset.default.iter().map(|graph| ("default-graph-uri", graph.as_str())).chain(named),
        );
        sources.client.share_login(&first, &url);
    }
    let (prologue, mut body) = split_where(text);
    let (Query::Select { pattern, .. }
    | Query::Construct { pattern, .. }
    | Query::Ask { pattern, .. }
    | Query::Describe { pattern, .. }) = &query;
    let mut select =
        Select { prologue: prologue.into(), variables: in_scope(pattern), ..Select::default() };
    let spo = ["quadrat_s", "quadrat_p", "quadrat_o"].map(Variable::new_unchecked);
    match &query {
        Query::Ask { .. } => (select.variables, select.limit) = (Vec::new(), Some(1)),
        Query::Describe { .. } => {
            let resources = described(pattern);
            let one =
                |resource: &String| format!("{{ {{ {body} }} BIND({resource} AS ?quadrat_s) }}");
            let any = resources.iter().map(one).collect::<Vec<_>>().join(" UNION ");
            body = format!(
                "{{ SELECT DISTINCT ?quadrat_s {{ {any} FILTER(BOUND(?quadrat_s)) }} }} ?quadrat_s ?quadrat_p ?quadrat_o"
            );
            (select.variables, select.distinct) = (spo.to_vec(), true);
        }
        _ => {}
    }
    if let GraphPattern::Slice { length, .. } = pattern
        && !matches!(query, Query::Describe { .. })
    {
        select.at_most = *length;
    }
    select.body = body;
    let source = sources.open(url.as_str(), NamedBy::User);
    let mut rows = source.select(&select).await?.rows;
    if let Some(term) = rows.iter().flatten().flatten().find(|term| !is_well_formed(*term)) {
        let term = term.to_string().escape_debug().take(200).collect::<String>();
        return Err(SyncError::Failed(format!(
            "the answer has a term that is not valid RDF, and so cannot be written whole: {term}"
        )));
    }
    Rows::scope_blank_nodes(&mut rows, 0);

    let mut evaluation = Evaluation::new(Arc::default(), Dialect::Standard, Budget::NONE);
    let order = order_of(pattern).to_vec();
    let table = evaluation.table(Rows { variables: select.variables.clone(), rows });
    let has_keys = order.iter().all(|(OrderExpression::Asc(key) | OrderExpression::Desc(key))| {
        Node::Expression(key).mentions().into_iter().all(|v| select.variables.contains(v))
    });
    let (dataset, base_iri) = (None, None);
    let query = match query {
        Query::Select { .. } if !has_keys && source.facts().row_cap.is_some() => {
            return Err(SyncError::Failed("the answer came in pages, which can be put in order only by what is selected; select what ORDER BY uses".into()));
        }
        Query::Select { .. } => {
            let is_sorted_here = has_keys && !order.is_empty();
            let rows = if is_sorted_here {
                GraphPattern::OrderBy { inner: table.into(), expression: order }
            } else {
                table
            };
            Query::Select { pattern: algebra::project(rows, select.variables), dataset, base_iri }
        }
        Query::Ask { .. } => Query::Ask { pattern: table, dataset, base_iri },
        Query::Construct { template, .. } => {
            Query::Construct { template, pattern: table, dataset, base_iri }
        }
        Query::Describe { .. } => {
            let [subject, predicate, object] = spo;
            let triple = TriplePattern {
                subject: subject.into(),
                predicate: predicate.into(),
                object: object.into(),
            };
            Query::Construct { template: vec![triple], pattern: table, dataset, base_iri }
        }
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
