//! Lets a local query read tables of rows that were computed beforehand, such as a remote
//! endpoint's answer.
//!
//! In the algebra, a table is a `SERVICE` with a made-up IRI, which [`Tables`] answers.

use super::error::EvaluationError;
use crate::rdf::{Row, Rows};
use crate::sparql::algebra::{children_mut, limit};
use oxigraph::model::{Literal, NamedNode, Variable};
use oxiri::Iri;
use spareval::{DefaultServiceHandler, QuerySolutionIter};
use spargebra::algebra::GraphPattern;
use spargebra::term::{GroundTerm, NamedNodePattern};
use std::sync::Arc;

/// With a table's index after it, the IRI of the `SERVICE` that reads the table.
const TABLE_PREFIX: &str = "urn:quadrat:table:";

/// Whether `pattern` was made by [`Tables::add`].
pub(super) fn is_table(pattern: &GraphPattern) -> bool {
    matches!(pattern, GraphPattern::Service { name: NamedNodePattern::NamedNode(name), .. }
        if name.as_str().starts_with(TABLE_PREFIX))
}

/// Makes Oxigraph's planner take the table that `pattern` reads for empty, so that a join hashes
/// that side and not the other.
pub(super) fn prefer_for_hashing(pattern: &mut GraphPattern) {
    match pattern {
        GraphPattern::Service { inner, .. } => **inner = limit(std::mem::take(inner), 0),
        other => children_mut(other).into_iter().for_each(prefer_for_hashing),
    }
}

/// Rows that were computed beforehand.
pub(super) trait Table: Send + Sync + 'static {
    fn variables(&self) -> &[Variable];

    fn row_count(&self) -> usize;

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>>;

    fn is_always_bound(&self, column: usize) -> bool;
}

impl Table for Rows {
    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>> {
        Box::new((0..self.rows.len()).map(move |index| self.rows[index].clone()))
    }

    fn is_always_bound(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row[column].is_some())
    }
}

/// The tables of one evaluation.
#[derive(Clone, Default)]
pub(super) struct Tables(Vec<Arc<dyn Table>>);

impl Tables {
    /// Keeps `rows`, and returns the pattern that reads them.
    pub fn add(&mut self, rows: impl Table) -> GraphPattern {
        self.add_shared(Arc::new(rows))
    }

    pub fn add_shared(&mut self, rows: Arc<dyn Table>) -> GraphPattern {
        // The body is never evaluated. Planners learn from its sample rows that any column may
        // hold IRIs and literals, and which columns are always bound.
        let width = rows.variables().len();
        let iri = Some(GroundTerm::from(NamedNode::new_unchecked(TABLE_PREFIX)));
        let literal_if_always_bound =
            |column| rows.is_always_bound(column).then(|| Literal::from(0).into());
        let samples = vec![
            vec![iri; width],
            vec![Some(Literal::from(0).into()); width],
            (0..width).map(literal_if_always_bound).collect(),
        ];
        let pattern = GraphPattern::Service {
            name: NamedNode::new_unchecked(format!("{TABLE_PREFIX}{}", self.0.len())).into(),
            inner: Box::new(GraphPattern::Values {
                variables: rows.variables().to_vec(),
                bindings: samples,
            }),
            silent: false,
        };
        self.0.push(rows);
        pattern
    }

    /// The number of rows of the table that `pattern` reads, or 0 for any other pattern.
    pub fn row_count(&self, pattern: &GraphPattern) -> usize {
        match pattern {
            GraphPattern::Service { name: NamedNodePattern::NamedNode(name), .. } => {
                self.get(name).map_or(0, |table| table.row_count())
            }
            _ => 0,
        }
    }

    /// The number of rows of the largest table.
    pub fn max_rows(&self) -> usize {
        self.0.iter().map(|table| table.row_count()).max().unwrap_or_default()
    }

    fn get(&self, name: &NamedNode) -> Option<&Arc<dyn Table>> {
        self.0.get(name.as_str().strip_prefix(TABLE_PREFIX)?.parse::<usize>().ok()?)
    }
}

impl DefaultServiceHandler for Tables {
    type Error = EvaluationError;

    fn handle(
        &self,
        name: &NamedNode,
        _: &GraphPattern,
        _: Option<&Iri<String>>,
    ) -> Result<QuerySolutionIter<'static>, EvaluationError> {
        let table = self
            .get(name)
            .ok_or_else(|| EvaluationError::Query(format!("SERVICE {name} is not supported here")))?
            .clone();
        Ok(QuerySolutionIter::from_tuples(table.variables().into(), table.rows().map(Ok)))
    }
}
