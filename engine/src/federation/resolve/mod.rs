//! Replaces each `SERVICE` of a pattern by a table of its rows, from left to right.

mod documents;
mod service;
mod surroundings;

use super::Context;
use super::corese::{self, Report};
use super::fault::{Fault, FaultKind};
use crate::query::{Dialect, Evaluation};
use crate::rdf::Rows;
use crate::sparql::algebra::{
    self, Node, certain, conjuncts, expressions, expressions_mut, in_scope, is_unit, operands_mut,
};
use crate::sparql::{Statement, is_service};
use crate::store::Store;
use crate::system::compute;
use futures::FutureExt;
use futures::future::BoxFuture;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, Function, GraphPattern, QueryDataset};
use spargebra::term::NamedNodePattern;
use std::sync::Arc;
use surroundings::Surroundings;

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

fn of_rule(kind: FaultKind, message: String) -> Halt {
    Halt::Fault(Fault::of_rule(kind, message))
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

    /// Its large steps are boxed apart, since every level of a waiting query holds its future.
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
                GraphPattern::Service { .. } => {
                    *pattern = self.service(pattern, &around).boxed().await?
                }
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
                GraphPattern::Slice { .. } => self.slice(pattern, &outer).boxed().await?,
                GraphPattern::Bgp { .. }
                | GraphPattern::Path { .. }
                | GraphPattern::Values { .. } => {}
            }
            self.resolve_expressions(pattern, &outer).boxed().await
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
        if let GraphPattern::Filter { expr, inner } = pattern
            && !around.in_exists
        {
            *pattern = conjuncts(expr).into_iter().fold(std::mem::take(&mut **inner), with_test);
        }
        Ok(())
    }
}

/// The `rows` that pass `test`. `EXISTS` would read a table once for each row, so a join or a
/// `MINUS` does its work where that is the same.
fn with_test(rows: GraphPattern, test: &Expression) -> GraphPattern {
    let (exists, is_negated) = match test {
        Expression::Not(inner) => (&**inner, true),
        other => (other, false),
    };
    if let Expression::Exists(table) = exists
        && Evaluation::is_table(table)
    {
        let mut shared = in_scope(table);
        shared.retain(|variable| in_scope(&rows).contains(variable));
        let is_bound =
            |variable| certain(table).contains(variable) && certain(&rows).contains(variable);
        if !shared.is_empty() && shared.iter().all(is_bound) {
            let keys = algebra::distinct((**table).clone(), shared.clone());
            return match is_negated {
                true => GraphPattern::Minus { left: rows.into(), right: keys.into() },
                false => algebra::join(rows, keys),
            };
        }
    }
    algebra::filter(rows, test.clone())
}

fn check_addresses(count: usize) -> Result<(), Halt> {
    if count <= MAX_ADDRESSES {
        return Ok(());
    }
    Err(of_rule(
        FaultKind::Runaway,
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
