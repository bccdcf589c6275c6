//! [`Pager`]: a query whose result is fetched from an endpoint in pages, and the `COUNT` query that
//! tells how many rows the pages must add up to.

use crate::rdf::{Row, Rows};
use crate::source::endpoint::Endpoint;
use crate::source::failure::{Failure, FailureKind, too_many_rows};
use crate::source::select::{RowSink, Select, count_of};
use oxigraph::model::Variable;

const COUNT_VARIABLE: &str = "quadrat_rows";

/// A query that is being counted or fetched in pages.
#[derive(Clone)]
pub(super) struct Pager<'a> {
    pub endpoint: &'a Endpoint,
    pub select: &'a Select,
    /// The group pattern whose rows are wanted, with its braces.
    pub group: String,
    pub columns: Vec<Variable>,
    /// The number of rows in a page.
    pub size: usize,
    /// Paging stops once it has this many rows.
    pub limit: Option<usize>,
    /// Receives the rows as the pages arrive.
    pub drain: Option<RowSink>,
    /// A row that is known to be in the result.
    pub sample: Option<Row>,
}

impl<'a> Pager<'a> {
    /// A pager whose pages are as long as `first`, the first response to `select`.
    pub fn new(endpoint: &'a Endpoint, select: &'a Select, first: &[Row]) -> Self {
        Self {
            endpoint,
            select,
            group: select.group(),
            columns: select.variables.clone(),
            size: first.len().max(1),
            limit: select.limit,
            drain: select.sink.clone(),
            sample: first.first().cloned(),
        }
    }

    /// Sends `query` after the prologue of the paged query.
    pub async fn ask(&self, query: &str) -> Result<Rows, Failure> {
        let query = format!("{}{query}", self.select.prologue);
        Ok(self.endpoint.ask(&query, self.select.timeout, true).await?.rows)
    }

    /// The number of rows. `None` if the server cannot count. Fails if there are more than
    /// `maxRows`.
    pub async fn count(&self) -> Result<Option<usize>, Failure> {
        self.count_up_to(None).await
    }

    /// Like [`count`](Self::count), but the server stops counting at `limit`.
    pub async fn count_up_to(&self, limit: Option<usize>) -> Result<Option<usize>, Failure> {
        let max_rows = self.endpoint.sources.settings.max_rows;
        // Virtuoso would hold a `LIMIT` over any `ORDER BY` against its sort limit.
        let rows = match limit.is_none() && (self.columns.is_empty() || self.select.has_order_by) {
            true => self.group.clone(),
            false => format!(
                "{{ SELECT * WHERE {} LIMIT {} }}",
                self.group,
                limit.unwrap_or(max_rows + 1)
            ),
        };
        let count = match self
            .ask(&format!("SELECT (COUNT(*) AS ?{COUNT_VARIABLE}) WHERE {{ {rows} }}"))
            .await
        {
            Ok(rows) => match &rows.project(&[Variable::new_unchecked(COUNT_VARIABLE)])[..] {
                [row] => row[0].as_ref().and_then(count_of),
                [] => return Err(no_aggregate()),
                _ => None,
            },
            Err(failure) if failure.kind == FailureKind::Unsupported => None,
            // Sorting the rows for their pages would be heavier still.
            Err(failure) => return Err(failure),
        };
        match count {
            Some(count) if count > max_rows => Err(too_many_rows(max_rows)),
            _ => Ok(count),
        }
    }
}

/// The failure for an aggregate query that gave no row.
pub(super) fn no_aggregate() -> Failure {
    let message = "an aggregate came back with no row, which is how some servers report a time-out";
    Failure::new(FailureKind::Incomplete, message)
}
