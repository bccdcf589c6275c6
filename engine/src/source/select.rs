//! A `SELECT` query for a source ([`Select`]) and its result ([`SelectResult`]). Besides its text, a
//! query carries what is known about its result, which helps to check that the result is complete.

use crate::rdf::Row;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

/// A `SELECT` over a group pattern, which is kept as text so that it is sent as it was written.
#[derive(Clone, Debug, Default)]
pub struct Select {
    /// `BASE` and `PREFIX` lines.
    pub prologue: String,
    /// The text between the group's braces.
    pub body: String,
    /// The columns of the result.
    pub variables: Vec<Variable>,
    /// Ask for the distinct values of `variables` alone, in place of `*`.
    pub distinct: bool,
    /// The columns that may differ from one request to the next, like a `SAMPLE` or a `RAND()`.
    pub volatile: Vec<Variable>,
    /// The body cannot have more rows than this.
    pub at_most: Option<usize>,
    /// The body without the `LIMIT` that sets `at_most`, if it does not matter which of its rows
    /// are taken. Paging uses it, because the rows that such a `LIMIT` keeps may change between
    /// pages.
    pub unlimited_body: Option<String>,
    /// The body is sure to have a row, like an aggregate without `GROUP BY`.
    pub always_has_row: bool,
    /// The rows are those of a `GROUP BY`.
    pub is_grouped: bool,
    /// The body has an `ORDER BY` somewhere.
    pub has_order_by: bool,
    /// Check even a quick response against a `COUNT`, because a missing row would make the caller
    /// delete something.
    pub verify_by_count: bool,
    /// The most rows that the caller needs.
    pub limit: Option<usize>,
    /// The number of rows to ask for in one request.
    pub page_size: Option<usize>,
    /// The query tests what the server supports. A refusal is then a definite answer, and a resumed
    /// run does not ask again.
    pub may_be_refused: bool,
    /// The time limit for each request, in place of the default.
    pub timeout: Option<Duration>,
    /// Receives the rows, so that a long result is not held in memory. The result then has an empty
    /// row in place of each.
    pub sink: Option<RowSink>,
}

/// A callback that receives the rows of a result as they arrive.
///
/// The callback may get a row twice, in any order, and before the result is known to be complete.
/// The labels of blank nodes mean nothing.
#[derive(Clone)]
pub struct RowSink(pub Arc<RowCallback>);

type RowCallback = dyn Fn(&[Option<Term>]) + Send + Sync;

impl RowSink {
    /// Moves each row to the callback, and leaves an empty row in its place.
    pub(super) fn take_rows(&self, rows: &mut [Row]) {
        for row in rows.iter_mut().map(std::mem::take).filter(|row| !row.is_empty()) {
            self.0(&row);
        }
    }
}

impl std::fmt::Debug for RowSink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("RowSink")
    }
}

/// The result of a [`Select`].
#[derive(Clone, Debug, Default)]
pub struct SelectResult {
    /// Each row has its cells in the order of the query's `variables`.
    pub rows: Vec<Row>,
    /// The query's limit was reached, so there may be more rows.
    pub reached_limit: bool,
    /// The rows came in pages, and so not in the order that the body gives.
    pub is_paged: bool,
}

impl SelectResult {
    /// A result of at most `limit` of `rows`.
    pub(super) fn new(mut rows: Vec<Row>, limit: Option<usize>) -> Self {
        let limited = limit.is_some_and(|limit| rows.len() >= limit);
        rows.truncate(limit.unwrap_or(usize::MAX));
        Self { rows, reached_limit: limited, is_paged: false }
    }
}

impl Select {
    pub fn new(body: String, variables: &[&str], distinct: bool) -> Self {
        let variables = variables.iter().map(|&name| Variable::new_unchecked(name)).collect();
        Self { body, variables, distinct, ..Self::default() }
    }

    fn projection(&self) -> String {
        match self.distinct {
            true => format!("DISTINCT {}", self.variables.iter().join(" ")),
            false => "*".into(),
        }
    }

    /// The query, with a `LIMIT` if one is given.
    pub fn text(&self, limit: Option<usize>) -> String {
        let limit = limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
        let (prologue, body) = (&self.prologue, &self.body);
        format!("{prologue}SELECT {} WHERE {{{body}}}{limit}", self.projection())
    }

    /// A group pattern, with its braces, that has the same rows as the query.
    pub fn group(&self) -> String {
        match self.distinct {
            true => format!("{{ SELECT {} WHERE {{{}}} }}", self.projection(), self.body),
            false => format!("{{{}}}", self.body),
        }
    }
}

/// The value of a `COUNT`. Servers give it in any numeric datatype, or in none.
pub(super) fn count_of<N: FromStr>(term: &Term) -> Option<N> {
    let Term::Literal(literal) = term else { return None };
    literal.value().trim().trim_end_matches(".0").parse().ok()
}

/// The number in the answer to a query that selects one `COUNT`.
pub fn count_in(rows: &[Row]) -> Option<u64> {
    count_of(rows.first()?.first()?.as_ref()?)
}
