//! The ways to walk through a result, from the cheapest to the one that asks least of a server.

use super::pages::{Pages, PagingError};
use crate::rdf::terms::text_of;
use crate::rdf::{Row, Rows};
use crate::source::blank_nodes::replace_blank_node_rows;
use crate::source::endpoint::Endpoint;
use crate::source::failure::{Failure, FailureKind, too_many_rows};
use crate::source::select::{Drain, Select};
use futures::future::join_all;
use itertools::Itertools;
use oxigraph::model::{Literal, Term, Variable};

/// Pages that are asked for together. The host's own limits still hold.
const ROUND: usize = 8;
/// Without a count, this many equal pages in a row mean that `OFFSET` is ignored.
const MAX_EQUAL_PAGES: usize = 20;
const KEY: &str = "quadrat_key";

#[derive(Clone)]
pub(super) struct Pager<'a> {
    pub endpoint: &'a Endpoint,
    pub select: &'a Select,
    /// The group whose rows are wanted, with its braces.
    pub group: String,
    pub columns: Vec<Variable>,
    pub size: usize,
    pub limit: Option<usize>,
    pub drain: Option<Drain>,
    /// A row that is sure to be among them.
    pub sample: Option<Row>,
}

#[derive(Clone, Copy)]
enum Offset {
    /// `ORDER BY`, `LIMIT` and `OFFSET` on the query itself.
    Plain,
    /// `ORDER BY` in a subquery, which Virtuoso's sort limit does not count.
    OverSubquery,
}

impl Pager<'_> {
    fn keys(&self) -> Vec<usize> {
        self.columns.iter().positions(|v| !self.select.volatile.contains(v)).collect()
    }

    fn key_variables(&self) -> impl Iterator<Item = &Variable> {
        self.keys().into_iter().map(|key| &self.columns[key])
    }

    fn projection(&self) -> String {
        if self.columns.is_empty() { "*".into() } else { self.columns.iter().join(" ") }
    }

    /// Whether no IRI of the sample is a string in `page`.
    fn is_like_sample(&self, page: &[Row]) -> bool {
        let iris =
            self.sample.iter().flatten().enumerate().filter_map(|(column, term)| match term {
                Some(Term::NamedNode(iri)) => {
                    Some((column, Some(Term::from(Literal::from(iri.as_str())))))
                }
                _ => None,
            });
        iris.cartesian_product(page).all(|((column, text), row)| row[column] != text)
    }

    /// All rows. `total` is their number, if it is known.
    pub async fn collect(&self, total: Option<usize>) -> Result<Vec<Row>, PagingError> {
        if self.keys().is_empty() {
            let message =
                "the server cuts its answers, and these rows have nothing stable to be paged by";
            return Err(Failure::new(FailureKind::Incomplete, message).into());
        }
        let mut outcome = self.by_offset(Offset::Plain, total).await;
        let sort_limit = match &outcome {
            Err(PagingError::Failed(failure)) => failure.sort_limit(),
            _ => None,
        };
        if sort_limit.is_some() {
            // Virtuoso may turn a subquery's constant IRIs into strings.
            let first = self.page_at(Offset::OverSubquery, 0).await;
            outcome = match first {
                Ok(page) if !self.is_like_sample(&page) => Err(PagingError::Unstable),
                _ => self.by_offset(Offset::OverSubquery, total).await,
            };
        }
        let may_go_by_key = |error: &PagingError| match error {
            PagingError::Unstable => true,
            PagingError::Failed(failure) => {
                failure.kind == FailureKind::Unsupported || failure.sort_limit().is_some()
            }
        };
        if outcome.as_ref().is_err_and(may_go_by_key) {
            outcome = self.by_key(total, self.size.min(sort_limit.unwrap_or(usize::MAX))).await;
        }
        let pages = outcome.map_err(|error| match error {
            // The rule's own query was understood, so this must not pass for a finding about it.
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

    async fn page_at(&self, style: Offset, offset: usize) -> Result<Vec<Row>, Failure> {
        let (columns, order) = (self.projection(), self.key_variables().join(" "));
        let sorted = format!("SELECT {columns} WHERE {{ {} }} ORDER BY {order}", self.group);
        let slice = format!("LIMIT {} OFFSET {offset}", self.size);
        let query = match style {
            Offset::Plain => format!("{sorted} {slice}"),
            Offset::OverSubquery => format!("SELECT {columns} WHERE {{ {{ {sorted} }} }} {slice}"),
        };
        Ok(self.ask(&query).await?.select(&self.columns))
    }

    async fn by_offset(&self, style: Offset, total: Option<usize>) -> Result<Pages, PagingError> {
        let mut pages = Pages::new(self.keys(), self.drain.clone());
        let Some(total) = total else {
            return self.until_short_page(style, pages).await;
        };
        // The last page goes first, alone: if the server will refuse one, it is that one.
        let offsets = (0..total).step_by(self.size).collect_vec();
        let (earlier, last) = offsets.split_at(offsets.len().saturating_sub(1));
        for round in std::iter::once(last).chain(earlier.chunks(ROUND)) {
            let fetched = join_all(round.iter().map(|&offset| self.page_at(style, offset))).await;
            for (offset, page) in round.iter().zip(fetched) {
                let page = page?;
                if page.len() != self.size.min(total - offset) {
                    return Err(PagingError::Unstable);
                }
                pages.add(page, false)?;
            }
        }
        pages.rows.rotate_left(total - last.first().unwrap_or(&total));
        Ok(pages)
    }

    async fn until_short_page(
        &self,
        style: Offset,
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

    fn wants_more(&self, pages: &Pages) -> Result<bool, Failure> {
        let max_rows = self.endpoint.sources.settings.max_rows;
        if pages.rows.len() > max_rows {
            return Err(too_many_rows(max_rows));
        }
        Ok(self.limit.is_none_or(|limit| pages.rows.len() < limit))
    }

    /// Pages by a hash of each row, which needs no `OFFSET`, and no order but that of hex digits.
    async fn by_key(&self, total: Option<usize>, size: usize) -> Result<Pages, PagingError> {
        let parts =
            (self.key_variables().map(|v| format!("COALESCE(STR({v}), \"\")"))).join(", \" \", ");
        let keyed = |test: &str, key: &str| {
            let key = Literal::new_simple_literal(key);
            format!(
                "{{ {} BIND(MD5(CONCAT({parts})) AS ?{KEY}) FILTER(?{KEY} {test} {key}) }}",
                self.group
            )
        };
        let columns = [&self.columns[..], &[Variable::new_unchecked(KEY)]].concat();
        let mut pages = Pages::new(self.keys(), self.drain.clone());
        let (mut test, mut from) = (">=", String::new());
        while self.wants_more(&pages)? {
            let (projection, group) = (columns.iter().join(" "), keyed(test, &from));
            let query = format!("SELECT {projection} WHERE {group} ORDER BY ?{KEY} LIMIT {size}");
            let mut page = self.ask(&query).await?.select(&columns);
            let keys = (page.iter_mut())
                .map(|row| Some(text_of(&row.pop()??).into_owned()))
                .collect::<Option<Vec<_>>>()
                .filter(|keys| {
                    keys.is_sorted()
                        && keys
                            .first()
                            .is_none_or(|first| *first > from || test == ">=" && *first == from)
                })
                .ok_or(PagingError::Unstable)?;
            let is_last = page.len() < size || total == Some(pages.rows.len() + page.len());
            let Some(last) = keys.last().filter(|_| !is_last) else {
                pages.add(page, false)?;
                break;
            };
            // The rows with the last key may go on, so they are left for the next page.
            page.truncate(keys.partition_point(|key| key < last));
            (test, from) = (if page.is_empty() { ">" } else { ">=" }, last.clone());
            if page.is_empty() {
                let one_key = Pager { group: keyed("=", last), drain: None, ..self.clone() };
                let same_key =
                    one_key.by_offset(Offset::OverSubquery, one_key.count().await?).await?;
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

    /// Whether the rows have one blank node in all, whose label then cannot be mistaken.
    async fn has_one_blank_node(&self, columns: &[&Variable]) -> Result<bool, Failure> {
        let [only] = columns else { return Ok(false) };
        let query = format!(
            "SELECT DISTINCT {only} WHERE {{ {} FILTER(isBlank({only})) }} LIMIT 2",
            self.group
        );
        Ok(self.size > 1 && self.ask(&query).await?.rows.len() == 1)
    }

    /// Asks again for the rows that have blank nodes, together and in reverse order.
    async fn with_matched_blank_nodes(&self, mut pages: Pages) -> Result<Vec<Row>, PagingError> {
        if !pages.labels.need_matching() || self.select.drain.is_some() {
            return Ok(pages.rows);
        }
        let has_blank = |&column: &usize| {
            pages.rows.iter().any(|row| row[column].as_ref().is_some_and(|t| t.is_blank_node()))
        };
        let blank = (0..self.columns.len())
            .filter(has_blank)
            .map(|column| &self.columns[column])
            .collect_vec();
        let test = blank.iter().map(|column| format!("isBlank({column})")).join(" || ");
        let reverse = self.key_variables().map(|v| format!("DESC({v})")).join(" ");
        let query = format!(
            "SELECT {} WHERE {{ {} FILTER({test}) }} ORDER BY {reverse}",
            self.projection(),
            self.group
        );
        let again = match self.ask(&query).await {
            Ok(rows) => rows.select(&self.columns),
            Err(failure) if failure.kind == FailureKind::Unsupported => Vec::new(),
            Err(failure) => return Err(failure.into()),
        };
        let count = pages.rows.iter().filter(|row| Rows::has_blank_node(row)).count();
        pages.labels.note(&again);
        if again.len() == count || self.limit.is_some() && again.len() > count {
            replace_blank_node_rows(&mut pages.rows, again);
        } else if again.is_empty()
            || !again.iter().all(|row| pages.contains(row))
            || pages.labels.restart() && !self.has_one_blank_node(&blank).await?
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
