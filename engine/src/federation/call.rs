//! One `SERVICE` at one source: its values go in batches, and a batch that is too heavy is halved.

use super::Context;
use super::fault::{Fault, FaultKind, Party};
use crate::rdf::terms::{is_well_formed, text_of};
use crate::rdf::{Row, Rows};
use crate::source::{
    Batches, BlankNodeLabels, Failure, FailureKind, Select, Selected, Source,
    replace_blank_node_rows,
};
use crate::sparql::{Binding, ServiceBody, fit};
use crate::system::fingerprint;
use futures::future::join_all;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use std::collections::HashSet;

/// Sets of values in one batch, unless the rule or the config says otherwise.
const BATCH_SIZE: usize = 500;
/// The values in one batch take about this much text at most.
const BATCH_BYTES: usize = 48 << 10;
/// Batches that are sent together once one has succeeded.
const ROUND: usize = 8;

pub(super) struct Call<'a> {
    pub url: &'a str,
    pub source: &'a Source,
    /// Who is to blame if the source fails.
    pub party: &'a Party,
    pub body: &'a ServiceBody,
    /// The columns wanted.
    pub variables: &'a [Variable],
    pub limit: Option<usize>,
    pub context: &'a Context,
}

impl Call<'_> {
    /// The rows of the body that fit one of `values`, and perhaps others.
    pub async fn run(&self, values: &Rows) -> Result<Selected, Fault> {
        let Rows { variables: columns, rows: values } = self.sendable(values)?;
        let mut selected = if columns.is_empty() {
            self.ask(&[], &[], self.limit).await
        } else {
            Box::pin(self.with_values(&columns, &values)).await
        }
        .map_err(|failure| Fault::new(self.party.clone(), failure))?;
        if !self.source.is_local() && selected.rows.iter().any(Rows::has_blank_node) {
            let sent = values.iter().flatten().flatten().join(" ");
            let scope =
                self.context.scope ^ fingerprint(&[self.url, &self.body.number.to_string(), &sent]);
            Rows::scope_blank_nodes(&mut selected.rows, scope);
        }
        Ok(selected)
    }

    /// The part of `values` that can stand in a query.
    fn sendable(&self, values: &Rows) -> Result<Rows, Fault> {
        let mut columns = Vec::new();
        for (i, variable) in values.variables.iter().enumerate() {
            let cells = || values.rows.iter().map(|row| row[i].as_ref());
            let is_awkward = |term: &Term| {
                !is_well_formed(term)
                    || term.is_blank_node() && self.source.is_local()
                    || term.is_literal() && self.source.has_repaired(term)
            };
            let is_optional = self.body.can_do_without(std::slice::from_ref(variable));
            let distinct: foldhash::HashSet<_> = cells().collect();
            if distinct.into_iter().all(|cell| cell.is_some_and(|term| !is_awkward(term))) {
                columns.push(variable.clone());
            } else if is_optional || cells().all(|cell| cell.is_none()) {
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
        // No server knows our blank nodes, so nothing there can match one.
        let rows =
            values.clone().select(&columns).into_iter().filter(|row| !Rows::has_blank_node(row));
        // They were distinct, and stay so unless a column has gone.
        let is_narrower = columns.len() < values.variables.len();
        let rows = if is_narrower { rows.unique().collect() } else { rows.collect() };
        Ok(Rows { variables: columns, rows })
    }

    fn select(&self, columns: &[Variable], values: &[Row], limit: Option<usize>) -> Select {
        let bind = |text: &str| Binding(&self.context.endpoint).text(text);
        let is_whole = columns.is_empty();
        let at_most = self.body.at_most.filter(|_| is_whole);
        let needs_no_column = self.body.needed.as_ref().is_some_and(Vec::is_empty);
        Select {
            drain: None,
            needs_witness: false,
            is_grouped: self.body.is_grouped(),
            has_order_by: self.body.has_order_by(),
            prologue: bind(&self.body.prologue),
            body: self.body.text(columns, values, bind),
            variables: self.variables.to_vec(),
            distinct: self.body.needed.is_some() && !needs_no_column,
            volatile: self.body.volatile.clone(),
            at_most,
            unlimited_body: self.body.unlimited.as_deref().filter(|_| is_whole).map(bind),
            has_a_row: self.body.has_a_row && is_whole,
            limit: if needs_no_column { Some(1) } else { limit }
                .filter(|&limit| at_most.is_none_or(|most| most > limit)),
            page_size: self.context.page_size,
            is_test: self.context.is_test,
            timeout: self.context.timeout,
        }
    }

    async fn ask(
        &self,
        columns: &[Variable],
        values: &[Row],
        limit: Option<usize>,
    ) -> Result<Selected, Failure> {
        let mut select = self.select(columns, values, limit);
        if self.body.needs_layout() {
            let layout = self.source.layout().await?;
            for text in select.unlimited_body.iter_mut().chain([&mut select.body]) {
                *text = fit(text, layout);
            }
        }
        self.source.select(&select).await
    }

    async fn with_values(&self, columns: &[Variable], values: &[Row]) -> Result<Selected, Failure> {
        let longest = values
            .iter()
            .map(|row| row.iter().flatten().map(|term| text_of(term).len() + 8).sum::<usize>())
            .max();
        let is_single = self.body.needs_single_values(columns);
        let size = if is_single {
            1
        } else {
            self.context
                .batch_size
                .unwrap_or(BATCH_SIZE)
                .min(BATCH_BYTES / longest.unwrap_or(1))
                .max(1)
        };
        let is_optional = self.body.can_do_without(columns);
        // One request for a whole summary costs a server less than many for its parts.
        let is_marked = columns.iter().any(|column| self.body.inputs().contains(column));
        let is_many = values.len() > size * if is_marked { 2 } else { 1 };
        if is_optional && is_many && self.context.batch_size.is_none() && self.body.summarises() {
            match self.ask(&[], &[], self.limit).await {
                Err(failure) if failure.is_too_heavy() => {}
                outcome => return outcome,
            }
        }
        // The same values then make the same queries, which the journal may have.
        let values =
            values.iter().cloned().sorted_by_cached_key(|row| row.iter().flatten().join(" "));
        let (mut batches, limited) = match self.in_batches(columns, values.as_slice(), size).await {
            // A server for SPARQL 1.0 does not know `VALUES`.
            Err(failure) if failure.kind == FailureKind::Unsupported && is_optional => {
                return self.ask(&[], &[], self.limit).await;
            }
            outcome => outcome?,
        };
        let mut labels = BlankNodeLabels::default();
        batches.iter().for_each(|rows| labels.note(rows));
        let mut rows;
        if !labels.need_matching() || self.source.is_local() {
            rows = batches.concat();
        } else if is_single {
            // These are separate calls, as if the rule had made each one itself.
            (0..).zip(&mut batches).for_each(|(scope, rows)| Rows::scope_blank_nodes(rows, scope));
            rows = batches.concat();
        } else {
            rows = batches.into_iter().flatten().collect();
            self.match_blank_nodes(
                columns,
                &mut rows,
                if labels.restart() { usize::MAX } else { size },
            )
            .await?;
        }
        Ok(Selected { rows, limited, ..Selected::default() })
    }

    /// The rows of each batch, and whether the limit stopped them.
    async fn in_batches(
        &self,
        columns: &[Variable],
        values: &[Row],
        size: usize,
    ) -> Result<(Vec<Vec<Row>>, bool), Failure> {
        let mut pending = Batches::new(values, size);
        let mut batches: Vec<Vec<Row>> = Vec::new();
        let (mut together, mut count) = (1, 0);
        loop {
            let round = pending.by_ref().take(together).collect_vec();
            if round.is_empty() {
                return Ok((batches, false));
            }
            let limit = self.limit.map(|limit| limit - count);
            let answers = join_all(round.iter().map(|batch| self.ask(columns, batch, limit))).await;
            together = if limit.is_some() { 1 } else { ROUND };
            for (batch, answer) in round.into_iter().zip(answers) {
                match answer {
                    Ok(Selected { rows, limited, .. }) => {
                        count += rows.len();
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
                        together = 1;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            let max_rows = self.context.sources.settings.max_rows;
            if count > max_rows {
                return Err(crate::source::too_many_rows(max_rows));
            }
        }
    }

    /// Sends the values that brought blank nodes again, in one batch. If they are more than `size`,
    /// a sample of them goes first, to see whether the server keeps its labels.
    async fn match_blank_nodes(
        &self,
        columns: &[Variable],
        rows: &mut Vec<Row>,
        size: usize,
    ) -> Result<(), Failure> {
        let positions =
            columns.iter().filter_map(|c| self.variables.iter().position(|v| v == c)).collect_vec();
        let values_of = |row: &Row| positions.iter().map(|&i| row[i].clone()).collect::<Row>();
        let values = rows
            .iter()
            .filter(|row| Rows::has_blank_node(row))
            .map(values_of)
            .unique()
            .collect_vec();
        if values.len() > size.max(2) {
            let sample = values
                .iter()
                .rev()
                .step_by(values.len().div_ceil(size.max(2)))
                .cloned()
                .collect_vec();
            let known: HashSet<_> = rows.iter().collect();
            let again = self.ask(columns, &sample, self.limit).await;
            if again.is_ok_and(|again| again.rows.iter().all(|row| known.contains(row))) {
                return Ok(());
            }
        }
        let again = self.ask(columns, &values, self.limit).await.map_err(|failure| {
            let message = format!("the server's blank nodes cannot be matched between batches, and one batch is too much: {failure}");
            Failure::new(FailureKind::BlankNodes, message)
        })?;
        replace_blank_node_rows(rows, again.rows);
        Ok(())
    }
}
