//! The ways to fetch a result from an endpoint in pages, from the cheapest to the one that asks
//! least of a server: `ORDER BY` with `OFFSET`, the same over a subquery, and keyset paging on a
//! hash of each row. Afterwards, the blank nodes of different pages are matched.

use super::pager::Pager;
use super::pages::{Pages, PagingError};
use crate::rdf::terms::text_of;
use crate::rdf::{Row, Rows};
use crate::source::blank_nodes::replace_blank_node_rows;
use crate::source::failure::{Failure, FailureKind, too_many_rows};
use futures::future::join_all;
use itertools::Itertools;
use oxigraph::model::{Literal, Term, Variable};

/// The number of pages that are requested together. The host's limits still hold.
const CONCURRENT_PAGES: usize = 8;
/// Without a count, this many equal pages in a row mean that `OFFSET` is ignored.
const MAX_EQUAL_PAGES: usize = 20;
/// The variable for a row's hash in keyset paging.
const KEY_VARIABLE: &str = "quadrat_key";

/// How a query for the page at an offset is written.
#[derive(Clone, Copy)]
enum OffsetStyle {
    /// `ORDER BY`, `LIMIT` and `OFFSET` on the query itself.
    Plain,
    /// `ORDER BY` in a subquery, which Virtuoso's sort limit does not count.
    OverSubquery,
}

impl Pager<'_> {
    /// The indexes of the columns that are the same in every request, by which rows are sorted and
    /// told apart.
    fn key_columns(&self) -> Vec<usize> {
        self.columns.iter().positions(|variable| !self.select.volatile.contains(variable)).collect()
    }

    fn key_variables(&self) -> impl Iterator<Item = &Variable> {
        self.key_columns().into_iter().map(|key| &self.columns[key])
    }

    fn projection(&self) -> String {
        if self.columns.is_empty() { "*".into() } else { self.columns.iter().join(" ") }
    }

    /// Whether `page` keeps IRIs as IRIs: no IRI of the sample row has become a string in it.
    fn keeps_iris(&self, page: &[Row]) -> bool {
        let iris =
            self.sample.iter().flatten().enumerate().filter_map(|(column, term)| match term {
                Some(Term::NamedNode(iri)) => {
                    Some((column, Some(Term::from(Literal::from(iri.as_str())))))
                }
                _ => None,
            });
        iris.cartesian_product(page).all(|((column, text), row)| row[column] != text)
    }

    /// Fetches all rows, by the first way of paging that works. `total` is their number, if it is
    /// known.
    pub async fn collect(&self, total: Option<usize>) -> Result<Vec<Row>, PagingError> {
        if self.key_columns().is_empty() {
            let message =
                "the server cuts its answers, and these rows have nothing stable to be paged by";
            return Err(Failure::new(FailureKind::Incomplete, message).into());
        }
        let mut outcome = self.by_offset(OffsetStyle::Plain, total).await;
        let sort_limit = match &outcome {
            Err(PagingError::Failed(failure)) => failure.sort_limit(),
            _ => None,
        };
        if sort_limit.is_some() {
            // Virtuoso may turn a subquery's constant IRIs into strings.
            let first = self.page_at(OffsetStyle::OverSubquery, 0).await;
            outcome = match first {
                Ok(page) if !self.keeps_iris(&page) => Err(PagingError::Unstable),
                _ => self.by_offset(OffsetStyle::OverSubquery, total).await,
            };
        }
        let may_try_keyset = |error: &PagingError| match error {
            PagingError::Unstable => true,
            PagingError::Failed(failure) => {
                failure.kind == FailureKind::Unsupported || failure.sort_limit().is_some()
            }
        };
        if outcome.as_ref().is_err_and(may_try_keyset) {
            outcome = self.by_keyset(total, self.size.min(sort_limit.unwrap_or(usize::MAX))).await;
        }
        let pages = outcome.map_err(|error| match error {
            // The rule's own query was understood, so this must not pass for a refusal of that query.
            PagingError::Failed(failure) if failure.kind == FailureKind::Unsupported => {
                PagingError::Failed(Failure::new(
                    FailureKind::Incomplete,
                    format!(
                        "the server may have cut its answer, and refuses to page it: {failure}"
                    ),
                ))
            }
            other => other,
        })?;
        self.with_matched_blank_nodes(pages).await
    }

    async fn page_at(&self, style: OffsetStyle, offset: usize) -> Result<Vec<Row>, Failure> {
        let (columns, order) = (self.projection(), self.key_variables().join(" "));
        let sorted = format!("SELECT {columns} WHERE {{ {} }} ORDER BY {order}", self.group);
        let slice = format!("LIMIT {} OFFSET {offset}", self.size);
        let query = match style {
            OffsetStyle::Plain => format!("{sorted} {slice}"),
            OffsetStyle::OverSubquery => {
                format!("SELECT {columns} WHERE {{ {{ {sorted} }} }} {slice}")
            }
        };
        Ok(self.ask(&query).await?.project(&self.columns))
    }

    /// Fetches the pages by `OFFSET`. If `total` is known, each page has to have exactly its share.
    async fn by_offset(
        &self,
        style: OffsetStyle,
        total: Option<usize>,
    ) -> Result<Pages, PagingError> {
        let mut pages = Pages::new(self.key_columns(), self.drain.clone());
        let Some(total) = total else {
            return self.until_short_page(style, pages).await;
        };
        // The last page goes first, alone: if the server will refuse one, it is that one.
        let offsets = (0..total).step_by(self.size).collect_vec();
        let (earlier, last) = offsets.split_at(offsets.len().saturating_sub(1));
        for round in std::iter::once(last).chain(earlier.chunks(CONCURRENT_PAGES)) {
            let fetched = join_all(round.iter().map(|&offset| self.page_at(style, offset))).await;
            for (offset, page) in round.iter().zip(fetched) {
                let page = page?;
                if page.len() != self.size.min(total - offset) {
                    return Err(PagingError::Unstable);
                }
                pages.add(page, false)?;
            }
        }
        // Move the last page from the front to the end.
        pages.rows.rotate_left(total - last.first().unwrap_or(&total));
        Ok(pages)
    }

    /// Fetches pages by `OFFSET`, one at a time, until one is not full.
    async fn until_short_page(
        &self,
        style: OffsetStyle,
        mut pages: Pages,
    ) -> Result<Pages, PagingError> {
        let mut equal_pages = 0;
        while self.wants_more(&pages)? {
            let page = self.page_at(style, pages.rows.len()).await?;
            let length = page.len();
            equal_pages = if pages.rows.ends_with(&page) { equal_pages + 1 } else { 0 };
            if length > self.size
                || equal_pages == MAX_EQUAL_PAGES
                || length < self.size && pages.rows.is_empty()
            {
                return Err(PagingError::Unstable);
            }
            pages.add(page, true)?;
            if length < self.size {
                break;
            }
        }
        Ok(pages)
    }

    /// Whether the limit has not been reached yet. Fails past `maxRows`.
    fn wants_more(&self, pages: &Pages) -> Result<bool, Failure> {
        let max_rows = self.endpoint.sources.settings.max_rows;
        if pages.rows.len() > max_rows {
            return Err(too_many_rows(max_rows));
        }
        Ok(self.limit.is_none_or(|limit| pages.rows.len() < limit))
    }

    /// Keyset paging: sorts by a hash of each row, and starts each page at the last hash of the one
    /// before. It needs no `OFFSET`, and no order but that of hex digits.
    async fn by_keyset(&self, total: Option<usize>, size: usize) -> Result<Pages, PagingError> {
        let key_texts =
            (self.key_variables().map(|variable| format!("COALESCE(STR({variable}), \"\")")))
                .join(", \" \", ");
        let filtered_by_hash = |operator: &str, key: &str| {
            let key = Literal::new_simple_literal(key);
            format!(
                "{{ {} BIND(MD5(CONCAT({key_texts})) AS ?{KEY_VARIABLE}) FILTER(?{KEY_VARIABLE} {operator} {key}) }}",
                self.group
            )
        };
        let columns = [&self.columns[..], &[Variable::new_unchecked(KEY_VARIABLE)]].concat();
        let mut pages = Pages::new(self.key_columns(), self.drain.clone());
        // The next page starts at this hash, or after it.
        let mut from = String::new();
        let mut includes_from = true;
        while self.wants_more(&pages)? {
            let projection = columns.iter().join(" ");
            let group = filtered_by_hash(if includes_from { ">=" } else { ">" }, &from);
            let query =
                format!("SELECT {projection} WHERE {group} ORDER BY ?{KEY_VARIABLE} LIMIT {size}");
            let mut page = self.ask(&query).await?.project(&columns);
            let keys = (page.iter_mut())
                .map(|row| Some(text_of(&row.pop()??).into_owned()))
                .collect::<Option<Vec<_>>>()
                .filter(|keys| {
                    keys.is_sorted()
                        && keys
                            .first()
                            .is_none_or(|first| *first > from || includes_from && *first == from)
                })
                .ok_or(PagingError::Unstable)?;
            let is_last = page.len() < size || total == Some(pages.rows.len() + page.len());
            let Some(last) = keys.last().filter(|_| !is_last) else {
                pages.add(page, false)?;
                break;
            };
            // The rows with the last key may go on, so they are left for the next page.
            page.truncate(keys.partition_point(|key| key < last));
            from = last.clone();
            includes_from = !page.is_empty();
            if page.is_empty() {
                // All rows of the page have one hash, so the rows with that hash are paged by
                // offset.
                let one_key =
                    Pager { group: filtered_by_hash("=", last), drain: None, ..self.clone() };
                let same_key =
                    one_key.by_offset(OffsetStyle::OverSubquery, one_key.count().await?).await?;
                pages.labels.merge(same_key.labels);
                pages.repeats_blank_nodes |= same_key.repeats_blank_nodes;
                page = same_key.rows;
            }
            pages.add(page, false)?;
        }
        if total.is_some_and(|total| total != pages.rows.len()) {
            return Err(PagingError::Unstable);
        }
        Ok(pages)
    }

    /// Whether the result has only one blank node, whose label then cannot be mistaken. `columns`
    /// are those that have blank nodes.
    async fn has_one_blank_node(&self, columns: &[&Variable]) -> Result<bool, Failure> {
        let [only] = columns else { return Ok(false) };
        let query = format!(
            "SELECT DISTINCT {only} WHERE {{ {} FILTER(isBlank({only})) }} LIMIT 2",
            self.group
        );
        Ok(self.size > 1 && self.ask(&query).await?.rows.len() == 1)
    }

    /// The rows of `pages`, with blank node labels that hold across pages. The rows that have blank
    /// nodes are requested again, together and in reverse order. If they do not fit into one
    /// response, that response has to show that the server keeps its labels.
    async fn with_matched_blank_nodes(&self, mut pages: Pages) -> Result<Vec<Row>, PagingError> {
        if !pages.labels.need_matching() || self.select.sink.is_some() {
            return Ok(pages.rows);
        }
        let has_blank = |&column: &usize| {
            pages
                .rows
                .iter()
                .any(|row| row[column].as_ref().is_some_and(|term| term.is_blank_node()))
        };
        let blank_columns = (0..self.columns.len())
            .filter(has_blank)
            .map(|column| &self.columns[column])
            .collect_vec();
        let any_is_blank =
            blank_columns.iter().map(|column| format!("isBlank({column})")).join(" || ");
        let reverse = self.key_variables().map(|variable| format!("DESC({variable})")).join(" ");
        let query = format!(
            "SELECT {} WHERE {{ {} FILTER({any_is_blank}) }} ORDER BY {reverse}",
            self.projection(),
            self.group
        );
        let refetched = match self.ask(&query).await {
            Ok(rows) => rows.project(&self.columns),
            Err(failure) if failure.kind == FailureKind::Unsupported => Vec::new(),
            Err(failure) => return Err(failure.into()),
        };
        let count = pages.rows.iter().filter(|row| Rows::has_blank_node(row)).count();
        pages.labels.observe(&refetched);
        if refetched.len() == count || self.limit.is_some() && refetched.len() > count {
            replace_blank_node_rows(&mut pages.rows, refetched);
        } else if refetched.is_empty()
            || !refetched.iter().all(|row| pages.contains(row))
            || pages.labels.restart_in_each_response()
                && !self.has_one_blank_node(&blank_columns).await?
        {
            let message = "the rows with blank nodes do not fit into one answer, \
                and the server's labels for them change from one answer to the next";
            return Err(Failure::new(FailureKind::BlankNodes, message).into());
        } else if pages.repeats_blank_nodes {
            return Err(PagingError::Unstable);
        }
        Ok(pages.rows)
    }
}
