//! Gets every row of a query from an endpoint that may truncate its responses without saying so, at
//! a *row cap* or when it runs out of time.
//!
//! A response is complete if the endpoint has given a longer one, or if a `COUNT` agrees with it.
//! Otherwise the rows are fetched in pages, which count as complete only when they are as many as
//! the `COUNT` says and none came twice. Nothing rests on the server keeping its order.

use super::pager::{Pager, no_aggregate};
use super::pages::PagingError;
use crate::rdf::Row;
use crate::rdf::terms::text_of;
use crate::source::endpoint::{Endpoint, ResponseRows};
use crate::source::failure::{Failure, FailureKind};
use crate::source::select::{Select, SelectResult, count_of};
use crate::source::validate::ServerLimit;
use itertools::Itertools;
use oxigraph::model::Variable;

/// The sizes of the cheap results that are asked for to show that a row cap lies higher.
const PROBE_SIZES: [usize; 2] = [1_000, LARGEST_PROBE];
const LARGEST_PROBE: usize = 10_000;
/// The page sizes that are tried for a result that is too large for one response.
const FALLBACK_PAGE_SIZES: [usize; 3] = [20_000, 1_000, 50];
/// A rule's page size is raised where it would take more pages than this.
const MANY_PAGES: usize = 500;

/// The complete result of `select`, or as many rows as its limit asks for.
pub(in crate::source) async fn select(
    endpoint: &Endpoint,
    select: &Select,
) -> Result<SelectResult, Failure> {
    let mut request_limit = [select.limit, select.page_size].into_iter().flatten().min();
    let response = loop {
        match endpoint.ask(&select.text(request_limit), select.timeout, select.may_be_refused).await
        {
            Err(failure) if is_too_long(&failure) => {
                let smaller = FALLBACK_PAGE_SIZES
                    .into_iter()
                    .find(|&size| request_limit.is_none_or(|limit| size < limit));
                request_limit = Some(smaller.ok_or(failure)?);
            }
            outcome => break outcome?,
        }
    };
    let ResponseRows { rows, maybe_more, may_be_cut, attempt } = response;
    let mut rows = rows.project(&select.variables);
    if select.is_grouped && matches!(&rows[..], [only] if is_empty_group(only)) {
        return Ok(SelectResult::default());
    }
    let first_length = rows.len();
    if first_length == 0 && select.always_has_row {
        return Err(no_aggregate());
    }
    let is_enough =
        [select.limit, select.at_most].into_iter().flatten().any(|enough| first_length >= enough);
    let is_full_page = request_limit == Some(first_length);
    let mut counted = None;
    if !is_enough && !is_full_page && (may_be_cut || select.verify_by_count) {
        counted = Box::pin(Pager::new(endpoint, select, &rows).count_up_to(select.limit)).await?;
    }
    let is_complete = match counted {
        Some(count) if first_length == 0 && count > 0 => return Err(silently_truncated()),
        Some(count) => count == first_length,
        None if first_length == 0 => !maybe_more,
        None => {
            is_enough
                || !is_full_page
                    && !maybe_more
                    && row_cap_is_above(endpoint, first_length, attempt).await
        }
    };
    if !is_complete {
        rows = Box::pin(fetch_pages(endpoint, select, rows, attempt)).await?;
    }
    if counted.is_some_and(|count| rows.len() < count) {
        return Err(silently_truncated());
    } else if rows.len() > first_length && !is_full_page && !may_be_cut {
        endpoint.set_row_cap(first_length);
    }
    let is_paged = !is_complete && rows.len() > first_length;
    Ok(SelectResult { is_paged, ..SelectResult::new(rows, select.limit) })
}

fn silently_truncated() -> Failure {
    let message =
        "the server gave fewer rows than it counts, which is how some servers report a time-out";
    Failure::new(FailureKind::Incomplete, message)
}

/// Whether `row` is the one that some servers give for a `GROUP BY` that matches nothing: it has no
/// keys, and aggregates over nothing.
fn is_empty_group(row: &Row) -> bool {
    row.contains(&None) && row.iter().flatten().all(|term| matches!(&*text_of(term), "0" | ""))
}

/// Whether a response was past the client's size limit, or the row limit of `quadrat serve`.
fn is_too_long(failure: &Failure) -> bool {
    let has_too_many_rows = failure.server_limit() == Some(ServerLimit::Rows);
    failure.kind == FailureKind::TooLarge && (failure.status.is_none() || has_too_many_rows)
}

/// Whether the endpoint has given a response of more than `rows` rows in this `attempt` of the run.
/// If it has not yet, a cheap query tries to get one.
async fn row_cap_is_above(endpoint: &Endpoint, rows: usize, attempt: u32) -> bool {
    if endpoint.most_rows(attempt) <= rows
        && let Some(size) = PROBE_SIZES.into_iter().find(|&size| size > rows)
    {
        // The comment keeps the journal from giving the response of an earlier attempt.
        let attempt_comment = if attempt > 0 { format!("# {attempt}\n") } else { String::new() };
        let query = format!("{attempt_comment}SELECT ?s WHERE {{ ?s ?p ?o }} LIMIT {size}");
        // If this query fails, the `COUNT` that follows decides.
        let _ = endpoint.ask(&query, None, true).await;
    }
    endpoint.most_rows(attempt) > rows
}

/// All the rows of `select`, of which `first`, the first response, may have only some.
async fn fetch_pages(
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
        let wanted = (total / MANY_PAGES).min(LARGEST_PROBE - 1);
        row_cap_is_above(endpoint, wanted, attempt).await;
        pager.size = pager.size.max(wanted.min(endpoint.most_rows(attempt)));
    }
    if first.iter().all_unique() {
        match pager.collect(Some(total)).await {
            Err(PagingError::Unstable) => {}
            outcome => return Ok(outcome?),
        }
    }
    fetch_with_multiplicities(pager, total).await
}

/// Pages over the distinct rows, each with the number of its copies. A row that really occurs
/// twice could not otherwise be told from one that two pages repeat.
async fn fetch_with_multiplicities(
    mut pager: Pager<'_>,
    total: usize,
) -> Result<Vec<Row>, Failure> {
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
