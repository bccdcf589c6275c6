//! A question for a source, and its answer.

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
    /// What stands between the group's braces.
    pub body: String,
    /// The columns wanted.
    pub variables: Vec<Variable>,
    /// Ask for the distinct values of `variables` alone, in place of `*`.
    pub distinct: bool,
    /// The columns that may differ from one request to the next, like a `SAMPLE` or a `RAND()`.
    pub volatile: Vec<Variable>,
    /// The body cannot have more rows than this.
    pub at_most: Option<usize>,
    /// The body without the `LIMIT` that sets `at_most`, if any rows of that will do as well.
    pub unlimited_body: Option<String>,
    /// The body is sure to have a row, like an aggregate without `GROUP BY`.
    pub has_a_row: bool,
    /// The rows are those of a `GROUP BY`.
    pub is_grouped: bool,
    /// The body has an `ORDER BY` somewhere.
    pub has_order_by: bool,
    /// Something will be deleted if a row is missing, so even a quick answer is checked by a count.
    pub needs_witness: bool,
    /// This many rows are enough.
    pub limit: Option<usize>,
    /// Rows to ask for in one request.
    pub page_size: Option<usize>,
    /// A refusal is a finding, and not a failure to be tried again.
    pub is_test: bool,
    /// For each request, in place of the usual.
    pub timeout: Option<Duration>,
    /// Takes the rows, so that a long answer is not held in memory.
    pub drain: Option<Drain>,
}

/// It may get a row twice, in any order, and before the answer is known to be whole. The labels of
/// its blank nodes mean nothing.
#[derive(Clone)]
pub struct Drain(pub Arc<TakeRow>);

type TakeRow = dyn Fn(&[Option<Term>]) + Send + Sync;

impl Drain {
    /// Leaves `rows` empty, and as many as they were.
    pub(super) fn empty(&self, rows: &mut [Row]) {
        rows.iter_mut()
            .map(std::mem::take)
            .filter(|row| !row.is_empty())
            .for_each(|row| self.0(&row));
    }
}

impl std::fmt::Debug for Drain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Drain")
    }
}

/// The rows of a [`Select`], in the order of its `variables`.
#[derive(Debug, Default)]
pub struct Selected {
    pub rows: Vec<Row>,
    /// The limit was reached, so there may be more.
    pub limited: bool,
    /// They came in pages, and so not in the body's own order.
    pub is_paged: bool,
}

impl Selected {
    pub(super) fn new(mut rows: Vec<Row>, limit: Option<usize>) -> Self {
        let limited = limit.is_some_and(|limit| rows.len() >= limit);
        rows.truncate(limit.unwrap_or(usize::MAX));
        Self { rows, limited, is_paged: false }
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
        let limit = limit.map(|n| format!(" LIMIT {n}")).unwrap_or_default();
        let (prologue, body) = (&self.prologue, &self.body);
        format!("{prologue}SELECT {} WHERE {{{body}}}{limit}", self.projection())
    }

    /// A group, with its braces, that has the same rows.
    pub(super) fn group(&self) -> String {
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
