//! Fetches the rows of one `SERVICE` body from one source.
//!
//! The values that the rest of the query has for the body's variables are sent along in `VALUES`
//! blocks. They go in batches, and a batch that is too heavy for the server is halved.

use super::context::ExecutionContext;
use super::fault::{Fault, FaultKind, Party};
use crate::rdf::terms::{is_well_formed, text_of};
use crate::rdf::{Row, Rows};
use crate::source::{
    Batches, BlankNodeLabels, Failure, FailureKind, Select, SelectResult, Source,
    replace_blank_node_rows,
};
use crate::sparql::{EndpointBinding, ServiceBody, fit_to_layout};
use crate::system::fingerprint;
use futures::future::join_all;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use std::collections::HashSet;

/// The rows of values in one batch, unless the rule or the config says otherwise.
const DEFAULT_BATCH_SIZE: usize = 500;
/// The values in one batch take about this much text at most.
const MAX_BATCH_BYTES: usize = 48 << 10;
/// The batches that are sent together, once one has succeeded.
const CONCURRENT_BATCHES: usize = 8;

/// One `SERVICE` body, and the source that it is sent to.
pub(super) struct ServiceCall<'a> {
    pub url: &'a str,
    pub source: &'a Source,
    /// Who is to blame if the source fails.
    pub party: &'a Party,
    pub body: &'a ServiceBody,
    /// The columns wanted.
    pub variables: &'a [Variable],
    /// This many rows are enough.
    pub limit: Option<usize>,
    pub context: &'a ExecutionContext,
}

impl ServiceCall<'_> {
    /// The body's rows that fit a row of `values`, and perhaps others. Blank nodes from a remote
    /// source get labels that no other call has.
    pub async fn run(&self, values: &Rows) -> Result<SelectResult, Fault> {
        let Rows { variables: columns, rows: values } = self.sendable_values(values)?;
        let mut selected = if columns.is_empty() {
            self.fetch(&[], &[], self.limit).await
        } else {
            Box::pin(self.fetch_with_values(&columns, &values)).await
        }
        .map_err(|failure| Fault::new(self.party.clone(), failure))?;
        if !self.source.is_local() && selected.rows.iter().any(Rows::has_blank_node) {
            let sent = values.iter().flatten().flatten().join(" ");
            let scope = self.context.blank_node_scope
                ^ fingerprint(&[self.url, &self.body.index.to_string(), &sent]);
            Rows::scope_blank_nodes(&mut selected.rows, scope);
        }
        Ok(selected)
    }

    /// The columns and rows of `values` that can be written in a query. A column with an unbound or
    /// unsendable value is dropped, or is a fault if the body cannot do without it.
    fn sendable_values(&self, values: &Rows) -> Result<Rows, Fault> {
        let mut columns = Vec::new();
        for (i, variable) in values.variables.iter().enumerate() {
            let cells = || values.rows.iter().map(|row| row[i].as_ref());
            let is_unsendable = |term: &Term| {
                !is_well_formed(term)
                    || term.is_blank_node() && self.source.is_local()
                    || term.is_literal() && self.source.has_repaired(term)
            };
            let can_omit_values = self.body.can_omit_values(std::slice::from_ref(variable));
            let distinct: foldhash::HashSet<_> = cells().collect();
            if distinct.into_iter().all(|cell| cell.is_some_and(|term| !is_unsendable(term))) {
                columns.push(variable.clone());
            } else if can_omit_values || cells().all(|cell| cell.is_none()) {
                // The join with the answer does the work that the values would have done.
            } else if cells().any(|cell| cell.is_none()) {
                let message = format!(
                    "the input {variable} of a `SERVICE` is bound in some rows and not in others"
                );
                return Err(Fault::of_rule(FaultKind::BrokenRule, message));
            } else {
                let message =
                    format!("a value of the input {variable} cannot be written in a query");
                return Err(Fault::new(
                    self.party.clone(),
                    Failure::new(FailureKind::BadTerm, message),
                ));
            }
        }
        // No server knows the blank nodes of this query, so nothing there can match one.
        let rows =
            values.clone().project(&columns).into_iter().filter(|row| !Rows::has_blank_node(row));
        // The rows were distinct, and stay so unless a column has gone.
        let is_narrower = columns.len() < values.variables.len();
        let rows = if is_narrower { rows.unique().collect() } else { rows.collect() };
        Ok(Rows { variables: columns, rows })
    }

    /// The request for the body with `values` for `columns`. What is known about the number of the
    /// body's rows only holds when no values are sent.
    fn build_select(&self, columns: &[Variable], values: &[Row], limit: Option<usize>) -> Select {
        let bind = |text: &str| EndpointBinding(&self.context.endpoint).bind_placeholders(text);
        let has_no_values = columns.is_empty();
        let at_most = self.body.max_rows.filter(|_| has_no_values);
        let needs_no_column = self.body.needed_variables.as_ref().is_some_and(Vec::is_empty);
        Select {
            sink: None,
            verify_by_count: false,
            is_grouped: self.body.is_grouped(),
            has_order_by: self.body.has_order_by(),
            prologue: bind(&self.body.prologue),
            body: self.body.text(columns, values, bind),
            variables: self.variables.to_vec(),
            distinct: self.body.needed_variables.is_some() && !needs_no_column,
            volatile: self.body.volatile.clone(),
            at_most,
            unlimited_body: self
                .body
                .text_without_limit
                .as_deref()
                .filter(|_| has_no_values)
                .map(bind),
            always_has_row: self.body.always_has_row && has_no_values,
            limit: if needs_no_column { Some(1) } else { limit }
                .filter(|&limit| at_most.is_none_or(|max_rows| max_rows > limit)),
            page_size: self.context.page_size,
            may_be_refused: self.context.is_test,
            timeout: self.context.timeout,
        }
    }

    /// All the rows for one batch of `values`, or up to `limit`. The body's built-in macros are
    /// first fitted to the graphs of the source.
    async fn fetch(
        &self,
        columns: &[Variable],
        values: &[Row],
        limit: Option<usize>,
    ) -> Result<SelectResult, Failure> {
        let mut select = self.build_select(columns, values, limit);
        if self.body.needs_layout() {
            let layout = self.source.layout().await?;
            for text in select.unlimited_body.iter_mut().chain([&mut select.body]) {
                *text = fit_to_layout(text, layout);
            }
        }
        self.source.select(&select).await
    }

    /// The rows for all of `values`, from batches, or from one request without values where that is
    /// allowed and cheaper.
    async fn fetch_with_values(
        &self,
        columns: &[Variable],
        values: &[Row],
    ) -> Result<SelectResult, Failure> {
        let longest_row_bytes = values
            .iter()
            .map(|row| row.iter().flatten().map(|term| text_of(term).len() + 8).sum::<usize>())
            .max();
        let needs_single_values = self.body.needs_single_values(columns);
        let batch_size = if needs_single_values {
            1
        } else {
            self.context
                .batch_size
                .unwrap_or(DEFAULT_BATCH_SIZE)
                .min(MAX_BATCH_BYTES / longest_row_bytes.unwrap_or(1))
                .max(1)
        };
        let can_omit_values = self.body.can_omit_values(columns);
        // For a body that groups its rows or drops duplicates, one request without values costs a
        // server less than many batches.
        let has_declared_input = columns.iter().any(|column| self.body.inputs().contains(column));
        let needs_many_batches = values.len() > batch_size * if has_declared_input { 2 } else { 1 };
        if can_omit_values
            && needs_many_batches
            && self.context.batch_size.is_none()
            && self.body.summarises()
        {
            match self.fetch(&[], &[], self.limit).await {
                Err(failure) if failure.is_too_heavy() => {}
                result => return result,
            }
        }
        // Sorted, the same values make the same queries, whose responses may be in the journal of
        // an earlier run.
        let values =
            values.iter().cloned().sorted_by_cached_key(|row| row.iter().flatten().join(" "));
        let (mut batches, limited) =
            match self.fetch_batches(columns, values.as_slice(), batch_size).await {
                // A server for SPARQL 1.0 does not know `VALUES`.
                Err(failure) if failure.kind == FailureKind::Unsupported && can_omit_values => {
                    return self.fetch(&[], &[], self.limit).await;
                }
                result => result?,
            };
        let mut labels = BlankNodeLabels::default();
        batches.iter().for_each(|rows| labels.observe(rows));
        let mut rows;
        if !labels.need_matching() || self.source.is_local() {
            rows = batches.concat();
        } else if needs_single_values {
            // These are separate calls, as if the rule had made each one itself.
            for (scope, rows) in (0..).zip(&mut batches) {
                Rows::scope_blank_nodes(rows, scope);
            }
            rows = batches.concat();
        } else {
            rows = batches.into_iter().flatten().collect();
            // A server that numbers the labels anew in each response cannot pass a sample.
            let sample_size =
                if labels.restart_in_each_response() { usize::MAX } else { batch_size };
            self.match_blank_nodes(columns, &mut rows, sample_size).await?;
        }
        Ok(SelectResult { rows, reached_limit: limited, ..SelectResult::default() })
    }

    /// Sends `values` in batches. Returns the rows of each batch, and whether the limit stopped
    /// them.
    async fn fetch_batches(
        &self,
        columns: &[Variable],
        values: &[Row],
        batch_size: usize,
    ) -> Result<(Vec<Vec<Row>>, bool), Failure> {
        let mut pending = Batches::new(values, batch_size);
        let mut batches: Vec<Vec<Row>> = Vec::new();
        let mut concurrency = 1;
        let mut row_count = 0;
        loop {
            let round = pending.by_ref().take(concurrency).collect_vec();
            if round.is_empty() {
                return Ok((batches, false));
            }
            let limit = self.limit.map(|limit| limit - row_count);
            let answers =
                join_all(round.iter().map(|batch| self.fetch(columns, batch, limit))).await;
            concurrency = if limit.is_some() { 1 } else { CONCURRENT_BATCHES };
            for (batch, answer) in round.into_iter().zip(answers) {
                match answer {
                    Ok(SelectResult { rows, reached_limit: limited, .. }) => {
                        row_count += rows.len();
                        batches.push(rows);
                        if limited {
                            return Ok((batches, true));
                        }
                    }
                    // Long lists of values are refused in many ways, as bad syntax too.
                    Err(failure)
                        if batch.len() > 1 && failure.is_too_heavy()
                            || batch.len() > 20 && failure.kind == FailureKind::Unsupported =>
                    {
                        pending.shrink(batch);
                        concurrency = 1;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            let max_rows = self.context.sources.settings.max_rows;
            if row_count > max_rows {
                return Err(crate::source::too_many_rows(max_rows));
            }
        }
    }

    /// Makes the blank node labels in `rows`, which came in several responses, agree. The values
    /// that brought blank nodes are sent again, in one batch. If they are more than `sample_size`,
    /// a sample of them goes first, and nothing more is sent if the server has kept its labels.
    async fn match_blank_nodes(
        &self,
        columns: &[Variable],
        rows: &mut Vec<Row>,
        sample_size: usize,
    ) -> Result<(), Failure> {
        let positions = columns
            .iter()
            .filter_map(|column| self.variables.iter().position(|variable| variable == column))
            .collect_vec();
        let values_of = |row: &Row| positions.iter().map(|&i| row[i].clone()).collect::<Row>();
        let values = rows
            .iter()
            .filter(|row| Rows::has_blank_node(row))
            .map(values_of)
            .unique()
            .collect_vec();
        if values.len() > sample_size.max(2) {
            let sample = values
                .iter()
                .rev()
                .step_by(values.len().div_ceil(sample_size.max(2)))
                .cloned()
                .collect_vec();
            let known_rows: HashSet<_> = rows.iter().collect();
            let refetched = self.fetch(columns, &sample, self.limit).await;
            if refetched
                .is_ok_and(|refetched| refetched.rows.iter().all(|row| known_rows.contains(row)))
            {
                return Ok(());
            }
        }
        let refetched = self.fetch(columns, &values, self.limit).await.map_err(|failure| {
            let message = format!("the server's blank nodes cannot be matched between batches, and one batch is too much: {failure}");
            Failure::new(FailureKind::BlankNodes, message)
        })?;
        replace_blank_node_rows(rows, refetched.rows);
        Ok(())
    }
}
