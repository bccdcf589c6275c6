//! Replaces each `SERVICE` of a pattern by a table of its rows, from left to right.

use super::call::Call;
use super::corese::{self, Report};
use super::{Context, Fault, INDEX_ENDPOINT, Party, load};
use crate::http::{Failure, Kind};
use crate::source::{NamedBy, Source};
use crate::sparql::{ServiceBody, Statement, is_service};
use crate::store::algebra::{
    self, Node, certain, conjuncts, expressions, expressions_mut, in_scope, is_unit, operands_mut,
};
use crate::store::terms::text_of;
use crate::store::{Dialect, Evaluation, Row, Rows, Store, compute};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use indexmap::IndexMap;
use oxigraph::model::{GraphName, NamedNode, Term, Variable};
use spargebra::algebra::{Expression, Function, GraphPattern, QueryDataset};
use spargebra::term::NamedNodePattern;
use std::sync::Arc;

/// Documents that `xt:load`, and endpoints that `SERVICE ?v`, may reach in one operation.
const MAX_ADDRESSES: usize = 10_000;
/// Rows to fetch for a `LIMIT` when its own number of rows was not enough.
const SECOND_TRY: usize = 1000;

/// Why resolving stopped.
pub(super) enum Halt {
    Fault(Fault),
    /// What comes next depends on the index, and there is none to read.
    NeedsStore,
}

impl Halt {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Fault(fault) => fault,
            Self::NeedsStore => unreachable!("a resolver that has a store does not ask for one"),
        }
    }
}

fn of_rule(kind: Kind, message: String) -> Halt {
    Halt::Fault(Fault::of_rule(kind, message))
}

/// What is known of the place where a pattern stands.
#[derive(Clone, Default)]
struct Surroundings {
    /// Rows that fit no solution of these patterns will be dropped, so they need not be fetched.
    seeds: Vec<GraphPattern>,
    /// Conditions that its solutions will have to meet.
    filters: Vec<Expression>,
    graph: Option<NamedNodePattern>,
    /// Any rows of it, this many, may do.
    limit: Option<usize>,
    /// It may see variables from outside, so it cannot be evaluated on its own.
    in_exists: bool,
}

impl Surroundings {
    /// For a pattern all of whose rows matter, as far as they fit `seeds`.
    fn only(&self, seeds: Vec<GraphPattern>) -> Self {
        Self { seeds, graph: self.graph.clone(), in_exists: self.in_exists, ..Self::default() }
    }

    /// The seeds, as a subquery that shows only `variables` sees them.
    fn seeds_within(&self, variables: &[Variable]) -> Vec<GraphPattern> {
        let seed = self.seeds.iter().cloned().reduce(algebra::join);
        Vec::from_iter(seed.map(|seed| {
            let shown = in_scope(&seed).into_iter().filter(|v| variables.contains(v)).collect();
            algebra::distinct(seed, shown)
        }))
    }
}

fn loaded_by(node: Node<'_>) -> Option<&Expression> {
    match node {
        Node::Expression(Expression::FunctionCall(Function::Custom(name), arguments))
            if corese::LOAD.contains(&name.as_str()) =>
        {
            arguments.first()
        }
        _ => None,
    }
}

fn is_remote(node: Node<'_>) -> bool {
    node.any(&mut |node| {
        matches!(node, Node::Pattern(p) if is_service(p)) || loaded_by(node).is_some()
    })
}

/// Whether `node` is an extension function, whose value may depend on what has happened so far.
fn is_extension(node: Node<'_>) -> bool {
    matches!(node, Node::Expression(Expression::FunctionCall(Function::Custom(name), _))
        if !name.as_str().starts_with("http://www.w3.org/2001/XMLSchema#"))
}

fn reads_store(pattern: &GraphPattern) -> bool {
    Node::Pattern(pattern).any(&mut |node| match node {
        Node::Pattern(pattern @ GraphPattern::Bgp { .. }) => !is_unit(pattern),
        Node::Pattern(GraphPattern::Path { .. } | GraphPattern::Graph { .. }) => true,
        other => is_extension(other),
    })
}

pub(super) struct Resolver<'a> {
    statement: &'a Statement,
    context: &'a Context,
    has_store: bool,
    pub evaluation: Evaluation,
    pub notices: Vec<Fault>,
    /// The endpoint that is being indexed was called.
    pub asked_own: bool,
    /// A call stopped at a limit.
    limited: bool,
    calls: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(
        statement: &'a Statement,
        context: &'a Context,
        store: Option<Arc<Store>>,
        dataset: Option<QueryDataset>,
    ) -> Self {
        let has_store = store.is_some();
        let mut evaluation =
            Evaluation::new(store.unwrap_or_default(), Dialect::Corese, context.budget);
        evaluation.now = Some(context.now);
        evaluation.dataset = dataset;
        evaluation.base_iri.clone_from(&statement.base_iri);
        let mut resolver = Self {
            statement,
            context,
            has_store,
            evaluation,
            notices: Vec::new(),
            asked_own: false,
            limited: false,
            calls: 0,
        };
        resolver.set_functions(None);
        resolver
    }

    fn set_functions(&mut self, report: Option<&Report>) {
        self.evaluation.functions =
            [&corese::functions(report)[..], &self.context.functions].concat();
    }

    /// `pattern` with nothing remote left in it. With a `limit`, each service gives at most so
    /// many rows, where that cannot make the solutions wrong.
    pub async fn resolve_all(
        &mut self,
        mut pattern: GraphPattern,
        limit: Option<usize>,
    ) -> Result<GraphPattern, Halt> {
        let around = Surroundings { limit, ..Surroundings::default() };
        self.resolve(&mut pattern, around).await?;
        Ok(pattern)
    }

    pub async fn rows(&self, pattern: GraphPattern, variables: &[Variable]) -> Result<Rows, Halt> {
        if !self.has_store && reads_store(&pattern) {
            return Err(Halt::NeedsStore);
        }
        let (evaluation, variables) = (self.evaluation.clone(), variables.to_vec());
        (compute(move || evaluation.rows(pattern, &variables)).await)
            .map_err(|error| Halt::Fault(error.into()))
    }

    fn resolve<'s>(
        &'s mut self,
        pattern: &'s mut GraphPattern,
        mut around: Surroundings,
    ) -> BoxFuture<'s, Result<(), Halt>> {
        async move {
            if !is_remote(Node::Pattern(pattern)) {
                return Ok(());
            }
            let outer = around.clone();
            match pattern {
                GraphPattern::Service { .. } => *pattern = self.service(pattern, &around).await?,
                GraphPattern::Join { left, right } => {
                    if names_service_of(right, left) {
                        std::mem::swap(left, right);
                    }
                    self.resolve(left, around.clone()).await?;
                    if is_remote(Node::Pattern(right)) {
                        around.seeds.extend(self.settle(left, &outer).await?);
                        self.resolve(right, around).await?;
                    }
                }
                GraphPattern::LeftJoin { left, right, .. }
                | GraphPattern::Minus { left, right }
                | GraphPattern::Lateral { left, right } => {
                    self.resolve(left, around).await?;
                    if is_remote(Node::Pattern(right)) {
                        let seeds = self.settle(left, &outer).await?;
                        self.resolve(right, outer.only(seeds)).await?;
                    }
                }
                GraphPattern::Union { left, right } => {
                    self.resolve(left, around.clone()).await?;
                    self.resolve(right, around).await?;
                }
                GraphPattern::Filter { expr, inner } => {
                    let is_plain = |e: &&Expression| {
                        let node = Node::Expression(e);
                        !node.is_volatile()
                            && !node.any(&mut |n| matches!(n, Node::Pattern(_)) || is_extension(n))
                    };
                    around.filters.extend(conjuncts(expr).into_iter().filter(is_plain).cloned());
                    self.resolve(inner, around).await?;
                }
                GraphPattern::Graph { name, inner } => {
                    around.graph = Some(name.clone());
                    self.resolve(inner, around).await?;
                }
                GraphPattern::Extend { inner, .. }
                | GraphPattern::Distinct { inner }
                | GraphPattern::Reduced { inner } => {
                    self.resolve(inner, around).await?;
                }
                GraphPattern::OrderBy { inner, .. } => {
                    around.limit = None;
                    self.resolve(inner, around).await?;
                }
                GraphPattern::Project { inner, variables } => {
                    (around.seeds, around.filters) = (outer.seeds_within(variables), Vec::new());
                    self.resolve(inner, around).await?;
                }
                GraphPattern::Group { inner, variables, .. } => {
                    self.resolve(inner, outer.only(outer.seeds_within(variables))).await?
                }
                GraphPattern::Slice { .. } => self.slice(pattern, &outer).await?,
                GraphPattern::Bgp { .. }
                | GraphPattern::Path { .. }
                | GraphPattern::Values { .. } => {}
            }
            self.resolve_expressions(pattern, &outer).await
        }
        .boxed()
    }

    /// Evaluates `pattern` now, and puts a table in its place. Gives the seeds that it makes.
    async fn settle(
        &mut self,
        pattern: &mut GraphPattern,
        around: &Surroundings,
    ) -> Result<Vec<GraphPattern>, Halt> {
        if around.in_exists || is_unit(pattern) {
            return Ok(Vec::new());
        }
        if !Evaluation::is_table(pattern) || !around.filters.is_empty() {
            let rows = self.solutions(pattern.clone(), around).await?;
            *pattern = self.evaluation.table(rows);
        }
        Ok(vec![pattern.clone()])
    }

    /// The solutions of `pattern`, less those that the filters around it are sure to drop.
    async fn solutions(
        &self,
        mut pattern: GraphPattern,
        around: &Surroundings,
    ) -> Result<Rows, Halt> {
        if let Some(name) = around.graph.clone() {
            pattern = GraphPattern::Graph { name, inner: Box::new(pattern) };
        }
        let (variables, always) = (in_scope(&pattern), certain(&pattern));
        for filter in &around.filters {
            let used = Node::Expression(filter).mentions();
            if used.iter().all(|v| variables.contains(v)) {
                let unbound = used.into_iter().filter(|v| !always.contains(v));
                let test = unbound.fold(filter.clone(), |test, v| {
                    Expression::Or(
                        Box::new(Expression::Not(Box::new(Expression::Bound(v.clone())))),
                        Box::new(test),
                    )
                });
                pattern = algebra::filter(pattern, test);
            }
        }
        self.rows(pattern, &variables).await
    }

    /// A `LIMIT` fetches few rows at first, and more only if those turn out not to be enough.
    async fn slice(
        &mut self,
        pattern: &mut GraphPattern,
        around: &Surroundings,
    ) -> Result<(), Halt> {
        let GraphPattern::Slice { inner, start, length } = pattern else {
            return Ok(());
        };
        let mut within = around.only(around.seeds_within(&[]));
        let wanted = length.filter(|_| !around.in_exists && around.graph.is_none());
        let tries = wanted.into_iter().flat_map(|length| {
            let rows = start.saturating_add(length);
            [rows, rows.saturating_mul(10).max(SECOND_TRY)]
        });
        let (limited_before, noticed) = (self.limited, self.notices.len());
        for limit in tries.collect::<Vec<_>>() {
            let mut attempt = inner.clone();
            (self.limited, within.limit) = (false, Some(limit));
            self.resolve(&mut attempt, within.clone()).await?;
            let was_limited = std::mem::replace(&mut self.limited, limited_before);
            if !was_limited {
                *inner = attempt;
                return Ok(());
            }
            let slice = GraphPattern::Slice { inner: attempt, start: *start, length: *length };
            let rows = self.solutions(slice, &within).await?;
            if Some(rows.rows.len()) == *length {
                *pattern = self.evaluation.table(rows);
                return Ok(());
            }
            self.notices.truncate(noticed);
        }
        within.limit = None;
        self.resolve(inner, within).await
    }

    /// Resolves the `EXISTS` and the `xt:load` in the expressions of `pattern` itself.
    async fn resolve_expressions(
        &mut self,
        pattern: &mut GraphPattern,
        around: &Surroundings,
    ) -> Result<(), Halt> {
        if !expressions(pattern).into_iter().any(|e| is_remote(Node::Expression(e))) {
            return Ok(());
        }
        let seeds = match pattern {
            GraphPattern::Filter { inner, .. } | GraphPattern::Extend { inner, .. } => {
                self.settle(inner, around).await?
            }
            _ => Vec::new(),
        };
        let mut pending = expressions_mut(pattern);
        while let Some(expression) = pending.pop() {
            if let Some(address) = loaded_by(Node::Expression(expression)) {
                self.load_documents(address, &seeds).await?;
            } else if let Expression::Exists(inner) = expression {
                let within = Surroundings { in_exists: true, ..around.only(seeds.clone()) };
                self.resolve(inner, within).await?;
            } else {
                pending.extend(operands_mut(expression));
            }
        }
        Ok(())
    }

    /// Puts each document that `address` names into a graph that only this operation sees.
    async fn load_documents(
        &mut self,
        address: &Expression,
        seeds: &[GraphPattern],
    ) -> Result<(), Halt> {
        let named_by = match address {
            Expression::NamedNode(_) | Expression::Literal(_) => NamedBy::User,
            _ => NamedBy::Server,
        };
        let variable = Variable::new_unchecked("_:address");
        let addresses = GraphPattern::Extend {
            inner: Box::new(seeds.first().cloned().unwrap_or_default()),
            variable: variable.clone(),
            expression: address.clone(),
        };
        let columns = [variable];
        let addresses = self.rows(algebra::distinct(addresses, columns.to_vec()), &columns).await?;
        let terms = addresses.rows.iter().flatten().flatten().filter(|term| !term.is_blank_node());
        let iris: Vec<_> = terms
            .map(|term| text_of(term).into_owned())
            .filter(|iri| {
                named_by == NamedBy::User || iri.starts_with("http") || iri.starts_with("file:")
            })
            .collect();
        check_addresses(iris.len())?;
        let mut store = Store::over(self.evaluation.store.clone());
        for some in iris.chunks(16) {
            let readings =
                join_all(some.iter().map(|iri| load::read(iri, named_by, self.context))).await;
            for (iri, (mut quads, failure)) in some.iter().zip(readings) {
                let graph = corese::document_graph(iri);
                quads.move_to(
                    NamedNode::try_from(graph.clone())
                        .map_or(GraphName::DefaultGraph, GraphName::from),
                    true,
                );
                store.insert(quads);
                store.hide(graph);
                let party = Party::Third(iri.clone());
                self.notices.extend(
                    failure.filter(|f| !f.is_absence()).map(|failure| Fault { party, failure }),
                );
            }
        }
        self.evaluation.store = Arc::new(store);
        Ok(())
    }

    /// The table for one `SERVICE`.
    async fn service(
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
                    Kind::BrokenRule,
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
                    || [format!("<{url}>"), format!("\"{url}\"")]
                        .iter()
                        .any(|term| self.statement.text.contains(term));
                let named_by = if is_written { NamedBy::User } else { NamedBy::Server };
                (self.context.sources.third_party(&url, named_by), Party::Third(url.clone()))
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
            body,
            variables,
            limit,
            context: self.context,
        };
        let blame = |failure: Failure| Fault {
            party: if failure.kind == Kind::BrokenRule {
                Party::Rule
            } else {
                target.party.clone()
            },
            failure,
        };
        let selected = call.run(values).await.map_err(blame)?;
        let report =
            Report { url: target.url.clone(), server: target.source.reach().await.ok().flatten() };
        Ok((selected.rows, selected.limited, report))
    }
}

/// One address of a `SERVICE`.
struct Target {
    /// As the query has it.
    address: Term,
    url: String,
    source: Arc<Source>,
    party: Party,
    wants_report: bool,
}

fn check_addresses(count: usize) -> Result<(), Halt> {
    if count <= MAX_ADDRESSES {
        return Ok(());
    }
    Err(of_rule(
        Kind::Runaway,
        format!("it would contact {count} addresses, and the limit is {MAX_ADDRESSES}"),
    ))
}

/// Whether `later` binds the variable of a `SERVICE ?v` that `earlier` leaves open.
fn names_service_of(later: &GraphPattern, earlier: &GraphPattern) -> bool {
    Node::Pattern(earlier).any(&mut |node| {
        matches!(node, Node::Pattern(GraphPattern::Service { name: NamedNodePattern::Variable(v), .. })
            if in_scope(later).contains(v) && !in_scope(earlier).contains(v))
    })
}
