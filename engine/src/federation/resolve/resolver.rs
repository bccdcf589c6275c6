//! Walks a rule's pattern from left to right, and resolves it: each `SERVICE` is replaced by an
//! in-memory table of its rows, and the documents of each `xt:load` are fetched.
//!
//! The patterns to the left of a `SERVICE` are evaluated first. Their solutions, the seeds, are
//! sent with its body, so that only rows that can join are fetched. The local patterns read the
//! index, which is the store that rules write to.

use super::constraints::Constraints;
use super::error::ResolveError;
use super::patterns::{
    apply_filter, binds_service_variable, is_extension_call, is_remote, load_argument, reads_index,
};
use crate::federation::context::ExecutionContext;
use crate::federation::corese::{self, ServiceReport};
use crate::federation::fault::Fault;
use crate::query::{Dialect, Evaluation};
use crate::rdf::Rows;
use crate::sparql::Statement;
use crate::sparql::algebra::{
    self, Node, always_bound_variables, conjuncts, expressions, expressions_mut, in_scope, is_unit,
    operands_mut,
};
use crate::store::Store;
use crate::system::run_on_cpu_pool;
use futures::FutureExt;
use futures::future::BoxFuture;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, GraphPattern, QueryDataset};
use std::sync::Arc;

/// The fewest rows to fetch for a `LIMIT`, after its own number of rows was not enough.
const MIN_SECOND_LIMIT: usize = 1000;

/// Resolves the pattern of one query or operation. `service` and `documents` add methods to it.
pub struct Resolver<'a> {
    pub(super) statement: &'a Statement,
    pub(super) context: &'a ExecutionContext,
    /// False when the statement runs ahead of its turn, and the index cannot be read yet.
    pub(super) has_index: bool,
    /// Holds the tables, and so has to evaluate the resolved pattern.
    pub evaluation: Evaluation,
    /// The faults that did not stop the statement, such as a failed `SERVICE SILENT`.
    pub warnings: Vec<Fault>,
    /// A `SERVICE` went to the source that is being indexed.
    pub called_indexed_source: bool,
    /// A call stopped at its limit, so that it may have had more rows.
    pub(super) hit_limit: bool,
    /// The number of `SERVICE` parts resolved so far, which numbers their report variables.
    pub(super) service_count: usize,
}

impl<'a> Resolver<'a> {
    /// A resolver for a pattern of `statement`. Without a `store`, it stops at the first pattern
    /// that needs the index.
    pub fn new(
        statement: &'a Statement,
        context: &'a ExecutionContext,
        store: Option<Arc<Store>>,
        dataset: Option<QueryDataset>,
    ) -> Self {
        let has_index = store.is_some();
        let mut evaluation =
            Evaluation::new(store.unwrap_or_default(), Dialect::Corese, context.budget);
        evaluation.now = Some(context.now);
        evaluation.dataset = dataset;
        evaluation.base_iri.clone_from(&statement.base_iri);
        let mut resolver = Self {
            statement,
            context,
            has_index,
            evaluation,
            warnings: Vec::new(),
            called_indexed_source: false,
            hit_limit: false,
            service_count: 0,
        };
        resolver.set_functions(None);
        resolver
    }

    /// Gives the evaluation its custom functions, with `report` as the report of the latest call.
    pub(super) fn set_functions(&mut self, report: Option<&ServiceReport>) {
        self.evaluation.functions =
            [&corese::functions(report)[..], &self.context.functions].concat();
    }

    /// `pattern` with nothing remote left in it. With a `limit`, each service gives at most so
    /// many rows, where that cannot make the solutions wrong.
    pub async fn resolve_root(
        &mut self,
        mut pattern: GraphPattern,
        limit: Option<usize>,
    ) -> Result<GraphPattern, ResolveError> {
        let constraints = Constraints { limit, ..Constraints::default() };
        self.resolve(&mut pattern, constraints).await?;
        Ok(pattern)
    }

    /// Evaluates the local `pattern` on the thread pool, and returns its columns `variables`.
    pub async fn rows(
        &self,
        pattern: GraphPattern,
        variables: &[Variable],
    ) -> Result<Rows, ResolveError> {
        if !self.has_index && reads_index(&pattern) {
            return Err(ResolveError::NeedsIndex);
        }
        let evaluation = self.evaluation.clone();
        let variables = variables.to_vec();
        (run_on_cpu_pool(move || evaluation.rows(pattern, &variables)).await)
            .map_err(|error| ResolveError::Fault(error.into()))
    }

    /// Resolves `pattern` in place. The large steps are boxed separately, since every level of a
    /// waiting query holds its future.
    fn resolve<'s>(
        &'s mut self,
        pattern: &'s mut GraphPattern,
        mut constraints: Constraints,
    ) -> BoxFuture<'s, Result<(), ResolveError>> {
        async move {
            if !is_remote(Node::Pattern(pattern)) {
                return Ok(());
            }
            let outer = constraints.clone();
            match pattern {
                GraphPattern::Service { .. } => {
                    *pattern = self.service_table(pattern, &constraints).boxed().await?
                }
                GraphPattern::Join { left, right } => {
                    if binds_service_variable(right, left) {
                        std::mem::swap(left, right);
                    }
                    self.resolve(left, constraints.clone()).await?;
                    if is_remote(Node::Pattern(right)) {
                        constraints.seeds.extend(self.materialize(left, &outer).await?);
                        self.resolve(right, constraints).await?;
                    }
                }
                GraphPattern::LeftJoin { left, right, .. }
                | GraphPattern::Minus { left, right }
                | GraphPattern::Lateral { left, right } => {
                    self.resolve(left, constraints).await?;
                    if is_remote(Node::Pattern(right)) {
                        let seeds = self.materialize(left, &outer).await?;
                        self.resolve(right, outer.with_only_seeds(seeds)).await?;
                    }
                }
                GraphPattern::Union { left, right } => {
                    self.resolve(left, constraints.clone()).await?;
                    self.resolve(right, constraints).await?;
                }
                GraphPattern::Filter { expr, inner } => {
                    let can_apply_early = |expression: &&Expression| {
                        let node = Node::Expression(expression);
                        !node.is_volatile()
                            && !node.any(&mut |node| {
                                matches!(node, Node::Pattern(_)) || is_extension_call(node)
                            })
                    };
                    constraints
                        .filters
                        .extend(conjuncts(expr).into_iter().filter(can_apply_early).cloned());
                    self.resolve(inner, constraints).await?;
                }
                GraphPattern::Graph { name, inner } => {
                    constraints.graph = Some(name.clone());
                    self.resolve(inner, constraints).await?;
                }
                GraphPattern::Extend { inner, .. }
                | GraphPattern::Distinct { inner }
                | GraphPattern::Reduced { inner } => {
                    self.resolve(inner, constraints).await?;
                }
                GraphPattern::OrderBy { inner, .. } => {
                    constraints.limit = None;
                    self.resolve(inner, constraints).await?;
                }
                GraphPattern::Project { inner, variables } => {
                    constraints.seeds = outer.seeds_within(variables);
                    constraints.filters = Vec::new();
                    self.resolve(inner, constraints).await?;
                }
                GraphPattern::Group { inner, variables, .. } => {
                    self.resolve(inner, outer.with_only_seeds(outer.seeds_within(variables)))
                        .await?
                }
                GraphPattern::Slice { .. } => self.resolve_slice(pattern, &outer).boxed().await?,
                GraphPattern::Bgp { .. }
                | GraphPattern::Path { .. }
                | GraphPattern::Values { .. } => {}
            }
            self.resolve_expressions(pattern, &outer).boxed().await
        }
        .boxed()
    }

    /// Evaluates `pattern` now, puts a table in its place, and returns that table as a seed. There
    /// is no seed for `{}`, or under `EXISTS`.
    async fn materialize(
        &mut self,
        pattern: &mut GraphPattern,
        constraints: &Constraints,
    ) -> Result<Vec<GraphPattern>, ResolveError> {
        if constraints.in_exists || is_unit(pattern) {
            return Ok(Vec::new());
        }
        if !Evaluation::is_table(pattern) || !constraints.filters.is_empty() {
            let rows = self.solutions(pattern.clone(), constraints).await?;
            *pattern = self.evaluation.table(rows);
        }
        Ok(vec![pattern.clone()])
    }

    /// The solutions of `pattern`, less those that the filters around it are sure to drop.
    async fn solutions(
        &self,
        mut pattern: GraphPattern,
        constraints: &Constraints,
    ) -> Result<Rows, ResolveError> {
        if let Some(name) = constraints.graph.clone() {
            pattern = GraphPattern::Graph { name, inner: Box::new(pattern) };
        }
        let variables = in_scope(&pattern);
        let always_bound = always_bound_variables(&pattern);
        for filter in &constraints.filters {
            let used = Node::Expression(filter).mentioned_variables();
            if used.iter().all(|variable| variables.contains(variable)) {
                // A later pattern may bind what a row leaves unbound, so such a row is kept.
                let unbound = used.into_iter().filter(|variable| !always_bound.contains(variable));
                let test = unbound.fold(filter.clone(), |test, variable| {
                    Expression::Or(
                        Box::new(Expression::Not(Box::new(Expression::Bound(variable.clone())))),
                        Box::new(test),
                    )
                });
                pattern = algebra::filter(pattern, test);
            }
        }
        self.rows(pattern, &variables).await
    }

    /// Resolves a pattern with `LIMIT` or `OFFSET`. Its services are asked for as many rows as the
    /// limit needs, then for more, and only if those are not enough either, for all.
    async fn resolve_slice(
        &mut self,
        pattern: &mut GraphPattern,
        constraints: &Constraints,
    ) -> Result<(), ResolveError> {
        let GraphPattern::Slice { inner, start, length } = pattern else {
            return Ok(());
        };
        let mut inner_constraints = constraints.with_only_seeds(constraints.seeds_within(&[]));
        let wanted = length.filter(|_| !constraints.in_exists && constraints.graph.is_none());
        let limits = wanted.into_iter().flat_map(|length| {
            let rows = start.saturating_add(length);
            [rows, rows.saturating_mul(10).max(MIN_SECOND_LIMIT)]
        });
        let hit_limit_before = self.hit_limit;
        let warning_count = self.warnings.len();
        for limit in limits.collect::<Vec<_>>() {
            let mut attempt = inner.clone();
            self.hit_limit = false;
            inner_constraints.limit = Some(limit);
            self.resolve(&mut attempt, inner_constraints.clone()).await?;
            let hit_limit = std::mem::replace(&mut self.hit_limit, hit_limit_before);
            if !hit_limit {
                *inner = attempt;
                return Ok(());
            }
            let slice = GraphPattern::Slice { inner: attempt, start: *start, length: *length };
            let rows = self.solutions(slice, &inner_constraints).await?;
            if Some(rows.rows.len()) == *length {
                *pattern = self.evaluation.table(rows);
                return Ok(());
            }
            self.warnings.truncate(warning_count);
        }
        inner_constraints.limit = None;
        self.resolve(inner, inner_constraints).await
    }

    /// Resolves the `EXISTS` and the `xt:load` in the expressions of `pattern` itself.
    async fn resolve_expressions(
        &mut self,
        pattern: &mut GraphPattern,
        constraints: &Constraints,
    ) -> Result<(), ResolveError> {
        if !expressions(pattern)
            .into_iter()
            .any(|expression| is_remote(Node::Expression(expression)))
        {
            return Ok(());
        }
        let seeds = match pattern {
            GraphPattern::Filter { inner, .. } | GraphPattern::Extend { inner, .. } => {
                self.materialize(inner, constraints).await?
            }
            _ => Vec::new(),
        };
        let mut pending = expressions_mut(pattern);
        while let Some(expression) = pending.pop() {
            if let Some(address) = load_argument(Node::Expression(expression)) {
                self.load_documents(address, &seeds).await?;
            } else if let Expression::Exists(inner) = expression {
                let inner_constraints =
                    Constraints { in_exists: true, ..constraints.with_only_seeds(seeds.clone()) };
                self.resolve(inner, inner_constraints).await?;
            } else {
                pending.extend(operands_mut(expression));
            }
        }
        if let GraphPattern::Filter { expr, inner } = pattern
            && !constraints.in_exists
        {
            *pattern = conjuncts(expr).into_iter().fold(std::mem::take(&mut **inner), apply_filter);
        }
        Ok(())
    }
}
