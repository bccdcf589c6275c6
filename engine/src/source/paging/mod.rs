//! Gets every row of a query from an endpoint that may cut its answers without saying so.
//!
//! An answer is whole if the endpoint has given a longer one, or if a `COUNT` agrees with it.
//! Otherwise the rows are fetched in pages, which count as whole only when they are as many as
//! the `COUNT` says and none came twice. Nothing rests on the server keeping its order.

mod pages;
mod strategies;

use super::endpoint::{Answer, Endpoint};
use super::failure::{Failure, FailureKind, too_many_rows};
use super::refusal::ServerLimit;
use super::select::{Select, Selected, count_of};
use crate::rdf::terms::text_of;
use crate::rdf::{Row, Rows};
use itertools::Itertools;
use oxigraph::model::Variable;
use pages::PagingError;
use strategies::Pager;

/// The sizes of the cheap answers that are asked for to show that a row cap lies higher.
const PROBES: [usize; 2] = [1_000, 10_000];
/// The page sizes tried for an answer that is too large to take at once.
const SMALLER: [usize; 3] = [20_000, 1_000, 50];
/// A rule's page size is raised where it would take more pages than this.
const MANY_PAGES: usize = 500;
const COUNT: &str = "quadrat_rows";

pub(super) async fn select(endpoint: &Endpoint, select: &Select) -> Result<Selected, Failure> {
    let mut asked = [select.limit, select.page_size].into_iter().flatten().min();
    let first = loop {
        match endpoint.ask(&select.text(asked), select.timeout, select.is_test).await {
            Err(failure) if is_too_long(&failure) => {
                let smaller =
                    SMALLER.into_iter().find(|&size| asked.is_none_or(|asked| size < asked));
                asked = Some(smaller.ok_or(failure)?);
            }
            other => break other?,
        }
    };
    let Answer { rows, maybe_more, may_be_cut, attempt } = first;
    let mut first = rows.select(&select.variables);
    if select.is_grouped && matches!(&first[..], [only] if is_no_group(only)) {
        return Ok(Selected::default());
    }
    let n = first.len();
    if n == 0 && select.has_a_row {
        return Err(no_aggregate());
    }
    let is_enough = [select.limit, select.at_most].into_iter().flatten().any(|enough| n >= enough);
    let is_full_page = asked == Some(n);
    let mut counted = None;
    if !is_enough && !is_full_page && (may_be_cut || select.needs_witness) {
        counted = Box::pin(Pager::new(endpoint, select, &first).count_up_to(select.limit)).await?;
    }
    let is_whole = match counted {
        Some(count) if n == 0 && count > 0 => return Err(cut_in_silence()),
        Some(count) => count == n,
        None if n == 0 => !maybe_more,
        None => {
            is_enough || !is_full_page && !maybe_more && cap_is_above(endpoint, n, attempt).await
        }
    };
    if !is_whole {
        first = Box::pin(page(endpoint, select, first, attempt)).await?;
    }
    if counted.is_some_and(|count| first.len() < count) {
        return Err(cut_in_silence());
    } else if first.len() > n && !is_full_page && !may_be_cut {
        endpoint.note_row_cap(n);
    }
    Ok(Selected { is_paged: !is_whole && first.len() > n, ..Selected::new(first, select.limit) })
}

fn no_aggregate() -> Failure {
    let message = "an aggregate came back with no row, which is how some servers report a time-out";
    Failure::new(FailureKind::Incomplete, message)
}

fn cut_in_silence() -> Failure {
    let message =
        "the server gave fewer rows than it counts, which is how some servers report a time-out";
    Failure::new(FailureKind::Incomplete, message)
}

/// Some servers answer a `GROUP BY` that matches nothing with one row, which has no keys, and
/// aggregates over nothing.
fn is_no_group(row: &Row) -> bool {
    row.contains(&None) && row.iter().flatten().all(|term| matches!(&*text_of(term), "0" | ""))
}

/// Past our limit for one answer, or that of `quadrat serve`.
fn is_too_long(failure: &Failure) -> bool {
    let has_too_many_rows = failure.server_limit() == Some(ServerLimit::Rows);
    failure.kind == FailureKind::TooLarge && (failure.status.is_none() || has_too_many_rows)
}

async fn cap_is_above(endpoint: &Endpoint, rows: usize, attempt: u32) -> bool {
    if endpoint.most_rows(attempt) <= rows
        && let Some(size) = PROBES.into_iter().find(|&size| size > rows)
    {
        // If it fails, the `COUNT` that follows decides.
        let again = if attempt > 0 { format!("# {attempt}\n") } else { String::new() };
        let _ = endpoint
            .ask(&format!("{again}SELECT ?s WHERE {{ ?s ?p ?o }} LIMIT {size}"), None, true)
            .await;
    }
    endpoint.most_rows(attempt) > rows
}

/// All the rows of `select`, of which `first` may be only some.
async fn page(
    endpoint: &Endpoint,
    select: &Select,
    first: Vec<Row>,
    attempt: u32,
) -> Result<Vec<Row>, Failure> {
    let mut pager = Pager::new(endpoint, select, &first);
    if let Some(body) = &select.unlimited_body {
        // Which rows a `LIMIT` without an order keeps may change from page to page.
        let unlimited = Select { body: body.clone(), ..select.clone() };
        let total = pager.count().await?;
        if total == Some(first.len()) {
            return Ok(first);
        }
        if total.is_none() || total == select.at_most {
            pager.group = unlimited.group();
            pager.limit = [select.limit, select.at_most].into_iter().flatten().min();
        }
    }
    let total = if pager.limit.is_some() { None } else { pager.count().await? };
    let Some(total) = total.filter(|&total| total >= first.len()) else {
        let mut rows = pager.collect(None).await?;
        rows.truncate(pager.limit.unwrap_or(usize::MAX));
        return Ok(rows);
    };
    if total == first.len() {
        return Ok(first);
    } else if pager.columns.is_empty() {
        return Ok(vec![Row::new(); total]);
    }
    if total / pager.size > MANY_PAGES {
        // The server sorts all rows for each page, so larger pages are kinder than so many.
        let wanted = (total / MANY_PAGES).min(PROBES[1] - 1);
        cap_is_above(endpoint, wanted, attempt).await;
        pager.size = pager.size.max(wanted.min(endpoint.most_rows(attempt)));
    }
    if first.iter().all_unique() {
        match pager.collect(Some(total)).await {
            Err(PagingError::Unstable) => {}
            outcome => return Ok(outcome?),
        }
    }
    with_counts(pager, total).await
}

/// Pages over the distinct rows, each with the number of its copies. A row that really occurs
/// twice could not otherwise be told from one that two pages repeat.
async fn with_counts(mut pager: Pager<'_>, total: usize) -> Result<Vec<Row>, Failure> {
    let columns = pager.columns.iter().join(" ");
    pager.group = format!(
        "{{ SELECT {columns} (COUNT(*) AS ?quadrat_copies) WHERE {} GROUP BY {columns} }}",
        pager.group
    );
    pager.columns.push(Variable::new_unchecked("quadrat_copies"));
    pager.drain = None;
    let distinct = pager.count().await?;
    let mut rows = Vec::new();
    for mut row in pager.collect(distinct).await? {
        let copies = row
            .pop()
            .flatten()
            .as_ref()
            .and_then(count_of)
            .filter(|&copies| copies <= total - rows.len());
        rows.extend(std::iter::repeat_n(row, copies.ok_or(PagingError::Unstable)?));
    }
    if rows.len() == total { Ok(rows) } else { Err(PagingError::Unstable.into()) }
}

impl<'a> Pager<'a> {
    fn new(endpoint: &'a Endpoint, select: &'a Select, first: &[Row]) -> Self {
        Self {
            endpoint,
            select,
            group: select.group(),
            columns: select.variables.clone(),
            size: first.len().max(1),
            limit: select.limit,
            drain: select.drain.clone(),
            sample: first.first().cloned(),
        }
    }

    async fn ask(&self, query: &str) -> Result<Rows, Failure> {
        let query = format!("{}{query}", self.select.prologue);
        Ok(self.endpoint.ask(&query, self.select.timeout, true).await?.rows)
    }

    /// The number of rows, if the server supports counting. It need not count past `maxRows`.
    async fn count(&self) -> Result<Option<usize>, Failure> {
        self.count_up_to(None).await
    }

    async fn count_up_to(&self, limit: Option<usize>) -> Result<Option<usize>, Failure> {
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
        let count =
            match self.ask(&format!("SELECT (COUNT(*) AS ?{COUNT}) WHERE {{ {rows} }}")).await {
                Ok(rows) => match &rows.select(&[Variable::new_unchecked(COUNT)])[..] {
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
