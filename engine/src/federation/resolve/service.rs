//! Resolves one `SERVICE` of a rule: works out which endpoints to call and with which values, calls
//! them, and gathers their rows into an in-memory table.

use super::constraints::Constraints;
use super::error::{ResolveError, check_address_count};
use super::resolver::Resolver;
use crate::federation::call::ServiceCall;
use crate::federation::context::{ExecutionContext, INDEX_ENDPOINT};
use crate::federation::corese::{self, ServiceReport};
use crate::federation::fault::{Fault, FaultKind, Party};
use crate::query::Dialect;
use crate::rdf::terms::text_of;
use crate::rdf::{Row, Rows};
use crate::source::{Address, NamedBy, SelectResult, Source};
use crate::sparql::ServiceBody;
use crate::sparql::algebra::{self, in_scope, is_unit};
use futures::future::join_all;
use indexmap::IndexMap;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;
use std::sync::Arc;

/// One endpoint that a `SERVICE` calls.
struct ServiceTarget {
    /// The address as the query has it.
    address: Term,
    /// The address without the options that are meant for the Corese engine.
    url: String,
    source: Arc<Source>,
    /// Who is to blame if the call fails.
    party: Party,
    /// The address has `mode=report`, which asks for a column that describes the call.
    wants_report: bool,
}

impl Resolver<'_> {
    /// Calls the `SERVICE` that `pattern` is, and returns a pattern that reads its rows. A call
    /// that fails under `SILENT` gives one row that binds none of the body's variables.
    pub(super) async fn service_table(
        &mut self,
        pattern: &GraphPattern,
        constraints: &Constraints,
    ) -> Result<GraphPattern, ResolveError> {
        let (GraphPattern::Service { name, silent, .. }, Some(body)) =
            (pattern, self.statement.service(pattern))
        else {
            return Ok(pattern.clone());
        };
        let seed = constraints.seeds.iter().cloned().fold(GraphPattern::default(), algebra::join);
        let mut columns = in_scope(&seed);
        columns.retain(|variable| {
            body.always_bound.contains(variable) || body.inputs().contains(variable)
        });
        let mut table =
            Rows::new(body.needed_variables.clone().unwrap_or_else(|| body.variables.clone()));
        let report_variable = Variable::new_unchecked(format!(
            "{}{}",
            corese::REPORT_VARIABLE_PREFIX,
            self.service_count
        ));
        self.service_count += 1;

        let targets = self.values_by_address(name, seed, &columns, *silent).await?;
        let mut calls = Vec::new();
        for (address, values) in targets {
            let target = self.open_target(address, name)?;
            calls.push((target, Rows { variables: columns.clone(), rows: values }));
        }
        let answers = join_all(calls.iter().map(|(target, values)| {
            self.call(target, body, values, &table.variables, constraints.limit)
        }))
        .await;

        let width = table.variables.len();
        let address_column = match name {
            NamedNodePattern::Variable(variable) => {
                Some(table.column(variable).unwrap_or_else(|| {
                    table.variables.push(variable.clone());
                    width
                }))
            }
            NamedNodePattern::NamedNode(_) => None,
        };
        if calls.iter().any(|(target, _)| target.wants_report) {
            table.variables.push(report_variable.clone());
        }
        for ((target, _), answer) in calls.into_iter().zip(answers) {
            self.called_indexed_source |= target.party == Party::IndexedSource;
            if target.party != Party::IndexedSource {
                let faults = target
                    .source
                    .problems()
                    .into_iter()
                    .map(|failure| Fault::new(target.party.clone(), failure));
                self.warnings.extend(faults);
            }
            let (rows, report) = match answer {
                Ok((SelectResult { rows, reached_limit: limited, .. }, report)) => {
                    self.hit_limit |= limited;
                    self.set_functions(Some(&report));
                    (rows, Some(report.term()))
                }
                Err(fault) if *silent => {
                    self.warnings.push(fault);
                    (vec![vec![None; width]], None)
                }
                Err(fault) => return Err(ResolveError::Fault(fault)),
            };
            let report_column = table.column(&report_variable);
            for mut row in rows {
                row.resize(table.variables.len(), None);
                if let Some(column) = report_column {
                    row[column].clone_from(&report);
                }
                // A row that binds the variable of `SERVICE ?v` to another address does not join.
                let fits_address = address_column.is_none_or(|column| {
                    *row[column].get_or_insert_with(|| target.address.clone()) == target.address
                });
                if fits_address {
                    table.rows.push(row);
                }
            }
        }
        Ok(self.evaluation.table(table))
    }

    /// Each address that the service's `name` has in the solutions of `seed`, with the distinct
    /// values of `columns` that go with it. An unbound address is a fault, even if `silent`.
    async fn values_by_address(
        &self,
        name: &NamedNodePattern,
        seed: GraphPattern,
        columns: &[Variable],
        silent: bool,
    ) -> Result<IndexMap<Term, Vec<Row>>, ResolveError> {
        let mut wanted = columns.to_vec();
        if let NamedNodePattern::Variable(variable) = name
            && !wanted.contains(variable)
        {
            wanted.push(variable.clone());
        }
        let values = match is_unit(&seed) {
            true => Rows { rows: vec![vec![None; wanted.len()]], variables: wanted },
            false => self.rows(algebra::distinct(seed, wanted.clone()), &wanted).await?,
        };
        let mut targets = IndexMap::<Term, Vec<Row>>::new();
        for row in &values.rows {
            let address = match name {
                NamedNodePattern::NamedNode(iri) => Some(iri.clone().into()),
                NamedNodePattern::Variable(variable) => {
                    values.column(variable).and_then(|column| row[column].clone())
                }
            };
            let Some(address) = address else {
                let advice = if silent { ", which `SILENT` does not cover" } else { "" };
                return Err(ResolveError::of_rule(
                    FaultKind::BrokenRule,
                    format!("`SERVICE {name}` is reached with {name} unbound{advice}"),
                ));
            };
            targets.entry(address).or_default().push(row[..columns.len()].to_vec());
        }
        check_address_count(targets.len())?;
        Ok(targets)
    }

    /// The source behind `address`: the source that is being indexed, the index itself, or a third
    /// party.
    fn open_target(
        &mut self,
        address: Term,
        name: &NamedNodePattern,
    ) -> Result<ServiceTarget, ResolveError> {
        let indexed_source = self.context.indexed_source.as_ref();
        let text = text_of(&address);
        let (url, options) =
            corese::split_options(&text, indexed_source.map(|(iri, _)| iri.as_str()));
        let wants_report = options.contains(&"mode=report");
        let (source, party) = match indexed_source {
            Some((iri, source)) if iri.as_str() == url => (source.clone(), Party::IndexedSource),
            _ if url == INDEX_ENDPOINT && !self.has_index => return Err(ResolveError::NeedsIndex),
            _ if url == INDEX_ENDPOINT => {
                let index =
                    self.context.sources.open_store(self.evaluation.store.clone(), Dialect::Corese);
                (Arc::new(index), Party::Rule)
            }
            _ => {
                let is_chosen_by_user = matches!(name, NamedNodePattern::NamedNode(_))
                    || url == self.context.endpoint.as_str()
                    || self.statement.has_constant(&address);
                let named_by = if is_chosen_by_user { NamedBy::User } else { NamedBy::Server };
                let ExecutionContext { third_parties, sources, .. } = self.context;
                (
                    third_parties.get(Address { url: url.clone(), named_by }, sources),
                    Party::Third(url.clone()),
                )
            }
        };
        Ok(ServiceTarget { address, url, source, party, wants_report })
    }

    /// Fetches the rows of `body` for `values` from `target`, and describes the call.
    async fn call(
        &self,
        target: &ServiceTarget,
        body: &ServiceBody,
        values: &Rows,
        variables: &[Variable],
        limit: Option<usize>,
    ) -> Result<(SelectResult, ServiceReport), Fault> {
        let call = ServiceCall {
            url: &target.url,
            source: &target.source,
            party: &target.party,
            body,
            variables,
            limit,
            context: self.context,
        };
        let selected = call.run(values).await?;
        let report = ServiceReport {
            url: target.url.clone(),
            server: target.source.connect().await.ok().flatten(),
        };
        Ok((selected, report))
    }
}
