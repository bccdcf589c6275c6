//! [`Evaluation`] rewrites and plans a query, and runs Oxigraph's evaluator on it over a local
//! store, within a budget. Every local query goes through here.

use super::batch::replace_heavy_parts;
use super::budget::Budget;
use super::budget_checks::BudgetChecks;
use super::cancellation::Cancellation;
use super::dialect::{self, Dialect};
use super::error::EvaluationError;
use super::lexical_form::LexicalForms;
use super::membership::{self, IriLists};
use super::monitor::Monitor;
use super::plan;
use super::sorting::{DistinctBeforeSort, Sorting};
use super::spill::{self, Spiller};
use super::tables::{self, Tables};
use super::view::DatasetView;
use super::view_term::{HeldTerm, Never};
use crate::rdf::{Rows, is_non_canonical};
use crate::sparql::algebra::{self, Rewrite};
use crate::store::{Dataset, Store};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use oxiri::Iri;
use oxsdatatypes::DateTime;
use spareval::{QueryEvaluator, QueryResults};
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern, QueryDataset};

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// An evaluation gets its budget of time and rows once more for every so many rows of its largest
/// table.
const ROWS_PER_BUDGET: usize = 250_000;

/// A custom function that queries can call by its IRI. `None` is an evaluation error.
pub type CustomFunction = Arc<dyn Fn(&[Term]) -> Option<Term> + Send + Sync>;

/// A store, and the settings with which queries are evaluated over it.
#[derive(Clone)]
pub struct Evaluation<D = Store> {
    pub store: Arc<D>,
    pub dialect: Dialect,
    pub budget: Budget,
    /// The value of `NOW()`. With `None`, it is the time of the evaluation.
    pub now: Option<DateTime>,
    /// The graphs of `FROM` and `FROM NAMED`.
    pub dataset: Option<QueryDataset>,
    pub base_iri: Option<Iri<String>>,
    pub functions: Vec<(NamedNode, CustomFunction)>,
    /// Only the distinct solutions matter, so fewer copies of one may come, in any order.
    pub ignores_duplicates: bool,
    /// Set for an untrusted query, which then also checks its budget more often.
    pub cancellation: Option<Cancellation>,
    tables: Tables,
    /// One of the tables has a literal that the evaluator would change to its canonical form.
    has_non_canonical_literal: bool,
}

impl Evaluation {
    /// Whether `pattern` was made by [`table`](Self::table).
    pub fn is_table(pattern: &GraphPattern) -> bool {
        tables::is_table(pattern)
    }
}

impl<D: Dataset> Evaluation<D> {
    pub fn new(store: Arc<D>, dialect: Dialect, budget: Budget) -> Self {
        Self {
            has_non_canonical_literal: false,
            store,
            dialect,
            budget,
            now: None,
            dataset: None,
            base_iri: None,
            functions: Vec::new(),
            ignores_duplicates: false,
            cancellation: None,

            tables: Tables::default(),
        }
    }

    /// Keeps `rows`, and returns a pattern whose solutions they are in this evaluation. Unlike
    /// `VALUES`, such a table can hold blank nodes, and is not copied while the query is planned.
    pub fn table(&mut self, rows: Rows) -> GraphPattern {
        self.has_non_canonical_literal = self.has_non_canonical_literal
            || rows.rows.iter().flatten().flatten().any(is_non_canonical);
        self.tables.add(rows)
    }

    /// The solutions of `pattern`, in the columns `variables`.
    pub fn rows(
        &self,
        pattern: GraphPattern,
        variables: &[Variable],
    ) -> Result<Rows, EvaluationError> {
        let mut rows = Rows::new(variables.to_vec());
        self.for_each_row(pattern, variables, |row| rows.rows.push(row.to_vec()))?;
        Ok(rows)
    }

    /// Hands each solution of `pattern`, in the columns `variables`, to `consume`, whose time and
    /// memory count against the budget too.
    pub fn for_each_row(
        &self,
        pattern: GraphPattern,
        variables: &[Variable],
        mut consume: impl FnMut(&[Option<Term>]),
    ) -> Result<(), EvaluationError> {
        let pattern = algebra::project(pattern, variables.to_vec());
        let query = Query::Select { dataset: None, pattern, base_iri: self.base_iri.clone() };
        self.execute(query, |results, budget| {
            if let QueryResults::Solutions(solutions) = results {
                for (count, solution) in solutions.enumerate() {
                    if count >= budget.rows {
                        return Err(EvaluationError::Rows(budget.rows));
                    }
                    consume(solution?.values());
                }
            }
            Ok(())
        })
    }

    /// Evaluates `query`, and hands its lazy results and the budget to `consume`, which has to
    /// enforce the limit on rows. The dataset is `self.dataset`, whatever the query says.
    pub(super) fn execute<T>(
        &self,
        query: Query,
        consume: impl FnOnce(QueryResults<'_>, Budget) -> Result<T, EvaluationError>,
    ) -> Result<T, EvaluationError> {
        catch_unwind(AssertUnwindSafe(|| self.execute_unwinding(query, consume))).unwrap_or_else(
            |payload| {
                Err(match payload.downcast::<std::io::Error>() {
                    Ok(error) => (*error).into(),
                    Err(payload) => {
                        payload.downcast().map_or(EvaluationError::Panic, |error| *error)
                    }
                })
            },
        )
    }

    /// Like [`execute`](Self::execute), but unwinds when the budget is spent or the store fails.
    fn execute_unwinding<T>(
        &self,
        mut query: Query,
        consume: impl FnOnce(QueryResults<'_>, Budget) -> Result<T, EvaluationError>,
    ) -> Result<T, EvaluationError> {
        let budget = self.budget.scaled(1 + self.tables.max_rows() / ROWS_PER_BUDGET);
        let monitor = Arc::new(Monitor::new(budget, self.cancellation.clone()));
        let wanted_rows = if matches!(query, Query::Ask { .. }) { 1 } else { usize::MAX };
        let lexical_forms = (self.has_non_canonical_literal
            || self.store.has_non_canonical_literal())
        .then(LexicalForms::default);
        let (Query::Select { pattern, dataset, .. }
        | Query::Construct { pattern, dataset, .. }
        | Query::Describe { pattern, dataset, .. }
        | Query::Ask { pattern, dataset, .. }) = &mut query;
        *dataset = None;
        let mut tables = self.tables.clone();
        // An untrusted query must not fill the disk, so it stops at its budget of memory.
        let scratch = self
            .cancellation
            .is_none()
            .then(|| spill::scratch_for(&*self.store, budget.bytes))
            .flatten();
        if scratch.is_some() {
            DistinctBeforeSort.rewrite(pattern);
        }
        if self.dialect == Dialect::Standard && self.dataset.is_none() {
            let Self { base_iri, cancellation, .. } = self;
            let evaluate = |expression: &Expression, rows| {
                values_of(expression, rows, base_iri, budget, cancellation)
            };
            replace_heavy_parts(
                pattern,
                wanted_rows,
                &*self.store,
                &mut tables,
                &monitor,
                &evaluate,
            )?;
        }
        let selected = algebra::in_scope(pattern);
        let (inner, variables) = match pattern {
            GraphPattern::Project { inner, variables } => (&mut **inner, variables.clone()),
            other => (other, Vec::new()),
        };
        *inner = self.rewrite_and_plan(
            std::mem::take(inner),
            &variables,
            lexical_forms.clone(),
            &tables,
        );
        let mut evaluator = self.evaluator();
        if let Some(lexical_forms) = &lexical_forms {
            evaluator = lexical_forms.register_functions(evaluator);
        }
        let mut sorting = Sorting::filter_top_rows(inner);
        let evaluator = sorting.register_functions(evaluator);
        IriLists.rewrite(inner);
        let evaluator = membership::register_functions(evaluator);
        let mut budget_checks = BudgetChecks::default();
        if self.cancellation.is_some() {
            budget_checks.rewrite(inner);
        }
        let evaluator = budget_checks.register_functions(evaluator, &monitor);
        let Some(scratch) = scratch else {
            sorting.rewrite(inner);
            let view = self.view::<Never>(&monitor, lexical_forms);
            let evaluator = evaluator.with_default_service_handler(tables);
            return consume(evaluator.prepare(&query).execute(&view)?, budget);
        };
        let (view, base_iri) = (self.view(&monitor, lexical_forms), self.base_iri.clone());
        let mut spiller = Spiller { scratch, tables, evaluator, view: &view, base_iri };
        spiller.rewrite(inner, &selected, wanted_rows)?;
        sorting.rewrite(inner);
        consume(spiller.execute(&query)?, budget)
    }

    fn view<'a, T: HeldTerm>(
        &'a self,
        monitor: &'a Monitor,
        lexical_forms: Option<LexicalForms>,
    ) -> DatasetView<'a, D, T> {
        DatasetView::new(&*self.store, self.dialect, self.dataset.as_ref(), monitor, lexical_forms)
    }

    /// Rewrites `pattern` for the dialect and around the evaluator's deviations from the standard,
    /// and then orders its joins. `variables` are the columns that are read from the result.
    fn rewrite_and_plan(
        &self,
        mut pattern: GraphPattern,
        variables: &[Variable],
        lexical_forms: Option<LexicalForms>,
        tables: &Tables,
    ) -> GraphPattern {
        if let Some(mut lexical_forms) = lexical_forms {
            lexical_forms.rewrite(&mut pattern);
        }
        if let Some(now) = self.now {
            FixedNow(now.into()).rewrite(&mut pattern);
        }
        if self.dialect == Dialect::Corese {
            let is_known_function =
                &|name: &NamedNode| self.functions.iter().any(|(defined, _)| defined == name);
            dialect::CoreseRewrite { is_known_function, has_base: self.base_iri.is_some() }
                .rewrite(&mut pattern);
        } else {
            plan::functions::StandardFunctions::default().rewrite(&mut pattern);
        }
        plan::paths::UnfoldPaths.rewrite(&mut pattern);
        plan::per_graph::PerGraph { graphs: || self.named_graphs(), dialect: self.dialect }
            .rewrite(&mut pattern);
        let table_rows = |pattern: &GraphPattern| tables.row_count(pattern);
        plan::plan(pattern, &*self.store, &table_rows, self.ignores_duplicates.then_some(variables))
    }

    /// The graphs that `GRAPH ?g` visits. `None` if one is named by a blank node.
    fn named_graphs(&self) -> Option<Vec<NamedNode>> {
        let monitor = Monitor::new(Budget::UNLIMITED, None);
        let view = self.view::<Never>(&monitor, None);
        let graphs = self.store.graphs().filter(|&graph| view.is_enumerated(graph));
        graphs.map(|graph| self.store.term(graph).into_owned().try_into().ok()).collect()
    }

    /// An evaluator that has the dialect's functions and the caller's.
    fn evaluator(&self) -> QueryEvaluator {
        let evaluator = dialect::register_functions(QueryEvaluator::new());
        self.functions.iter().cloned().fold(evaluator, |evaluator, (name, function)| {
            evaluator.with_custom_function(name, move |terms| function(terms))
        })
    }
}

/// The value of `expression` for each of `rows`, in their order.
fn values_of(
    expression: &Expression,
    rows: Rows,
    base_iri: &Option<Iri<String>>,
    budget: Budget,
    cancellation: &Option<Cancellation>,
) -> Result<Vec<Option<Term>>, EvaluationError> {
    let budget = Budget { rows: usize::MAX, ..budget };
    let mut evaluation = Evaluation {
        base_iri: base_iri.clone(),
        cancellation: cancellation.clone(),

        ..Evaluation::<Store>::new(Arc::default(), Dialect::Standard, budget)
    };
    let variable = Variable::new_unchecked("value");
    let inner = evaluation.table(rows).into();
    let pattern =
        GraphPattern::Extend { inner, variable: variable.clone(), expression: expression.clone() };
    let mut values = Vec::new();
    evaluation.for_each_row(pattern, &[variable], |row| values.push(row[0].clone()))?;
    Ok(values)
}

/// Replaces each `NOW()` by this literal.
struct FixedNow(Literal);

impl Rewrite for FixedNow {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(spargebra::algebra::Function::Now, _) = expression {
            *expression = self.0.clone().into();
        }
    }
}
