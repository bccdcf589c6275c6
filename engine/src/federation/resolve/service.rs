//! Makes the table for one `SERVICE`: whom to call, with which values.

use super::surroundings::Surroundings;
use super::{Halt, Resolver, check_addresses, of_rule};
use crate::federation::call::Call;
use crate::federation::corese::{self, Report};
use crate::federation::fault::{Fault, FaultKind, Party};
use crate::federation::{Context, INDEX_ENDPOINT};
use crate::query::Dialect;
use crate::rdf::terms::text_of;
use crate::rdf::{Row, Rows};
use crate::source::{Address, NamedBy, Source};
use crate::sparql::ServiceBody;
use crate::sparql::algebra::{self, in_scope, is_unit};
use futures::future::join_all;
use indexmap::IndexMap;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;
use std::sync::Arc;

/// One address of a `SERVICE`.
struct Target {
    /// As the query has it.
    address: Term,
    url: String,
    source: Arc<Source>,
    party: Party,
    wants_report: bool,
}

impl Resolver<'_> {
    /// The table for one `SERVICE`.
    pub(super) async fn service(
        &mut self,
        pattern: &GraphPattern,
        around: &Surroundings,
    ) -> Result<GraphPattern, Halt> {
        let (GraphPattern::Service { name, silent, .. }, Some(body)) =
            (pattern, self.statement.service(pattern))
        else {
            return Ok(pattern.clone());
        };
        let seed = around.seeds.iter().cloned().fold(GraphPattern::default(), algebra::join);
        let mut columns = in_scope(&seed);
        columns.retain(|v| body.certain.contains(v) || body.inputs().contains(v));
        let mut table = Rows::new(body.needed.clone().unwrap_or_else(|| body.variables.clone()));
        let report_variable =
            Variable::new_unchecked(format!("{}{}", corese::REPORT_VARIABLE, self.calls));
        self.calls += 1;

        let targets = self.targets(name, seed, &columns, *silent).await?;
        let mut calls = Vec::new();
        for (address, values) in targets {
            let target = self.target(address, name)?;
            calls.push((target, Rows { variables: columns.clone(), rows: values }));
        }
        let answers = join_all(calls.iter().map(|(target, values)| {
            self.call(target, body, values, &table.variables, around.limit)
        }))
        .await;

        let width = table.variables.len();
        let name_column = match name {
            NamedNodePattern::Variable(v) => Some(table.column(v).unwrap_or_else(|| {
                table.variables.push(v.clone());
                width
            })),
            NamedNodePattern::NamedNode(_) => None,
        };
        table.variables.extend(
            calls.iter().any(|(target, _)| target.wants_report).then_some(report_variable.clone()),
        );
        for ((target, _), answer) in calls.into_iter().zip(answers) {
            self.asked_own |= target.party == Party::Own;
            if target.party != Party::Own {
                let faults = target
                    .source
                    .problems()
                    .into_iter()
                    .map(|failure| Fault::new(target.party.clone(), failure));
                self.notices.extend(faults);
            }
            let (rows, report) = match answer {
                Ok((rows, limited, report)) => {
                    self.limited |= limited;
                    self.set_functions(Some(&report));
                    (rows, Some(report.term()))
                }
                Err(fault) if *silent => {
                    self.notices.push(fault);
                    (vec![vec![None; width]], None)
                }
                Err(fault) => return Err(Halt::Fault(fault)),
            };
            let report_column = table.column(&report_variable);
            for mut row in rows {
                row.resize(table.variables.len(), None);
                if let Some(column) = report_column {
                    row[column].clone_from(&report);
                }
                if name_column.is_none_or(|column| {
                    *row[column].get_or_insert_with(|| target.address.clone()) == target.address
                }) {
                    table.rows.push(row);
                }
            }
        }
        Ok(self.evaluation.table(table))
    }

    /// Each address to call, with the distinct values of `columns` that go with it.
    async fn targets(
        &self,
        name: &NamedNodePattern,
        seed: GraphPattern,
        columns: &[Variable],
        silent: bool,
    ) -> Result<IndexMap<Term, Vec<Row>>, Halt> {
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
                NamedNodePattern::Variable(v) => {
                    values.column(v).and_then(|column| row[column].clone())
                }
            };
            let Some(address) = address else {
                let advice = if silent { ", which `SILENT` does not cover" } else { "" };
                return Err(of_rule(
                    FaultKind::BrokenRule,
                    format!("`SERVICE {name}` is reached with {name} unbound{advice}"),
                ));
            };
            targets.entry(address).or_default().push(row[..columns.len()].to_vec());
        }
        check_addresses(targets.len())?;
        Ok(targets)
    }

    fn target(&mut self, address: Term, name: &NamedNodePattern) -> Result<Target, Halt> {
        let own = self.context.own.as_ref();
        let text = text_of(&address);
        let (url, options) = corese::split_options(&text, own.map(|(iri, _)| iri.as_str()));
        let wants_report = options.contains(&"mode=report");
        let (source, party) = match own {
            Some((iri, source)) if iri.as_str() == url => (source.clone(), Party::Own),
            _ if url == INDEX_ENDPOINT && !self.has_store => return Err(Halt::NeedsStore),
            _ if url == INDEX_ENDPOINT => {
                let index =
                    self.context.sources.of_store(self.evaluation.store.clone(), Dialect::Corese);
                (Arc::new(index), Party::Rule)
            }
            _ => {
                let is_written = matches!(name, NamedNodePattern::NamedNode(_))
                    || url == self.context.endpoint.as_str()
                    || self.statement.has_constant(&address);
                let named_by = if is_written { NamedBy::User } else { NamedBy::Server };
                let Context { third_parties, sources, .. } = self.context;
                (
                    third_parties.get(Address { url: url.clone(), named_by }, sources),
                    Party::Third(url.clone()),
                )
            }
        };
        Ok(Target { address, url, source, party, wants_report })
    }

    async fn call(
        &self,
        target: &Target,
        body: &ServiceBody,
        values: &Rows,
        variables: &[Variable],
        limit: Option<usize>,
    ) -> Result<(Vec<Row>, bool, Report), Fault> {
        let call = Call {
            url: &target.url,
            source: &target.source,
            party: &target.party,
            body,
            variables,
            limit,
            context: self.context,
        };
        let selected = call.run(values).await?;
        let report =
            Report { url: target.url.clone(), server: target.source.reach().await.ok().flatten() };
        Ok((selected.rows, selected.limited, report))
    }
}
