//! Evaluates a graph pattern over a store with Oxigraph's evaluator, within a budget.

use super::budget::Budget;
use super::cancellation::Cancellation;
use super::dialect::{self, Dialect};
use super::error::EvaluationError;
use super::hooks::Hooks;
use super::lexical_form::Spelling;
use super::monitor::Monitor;
use super::plan;
use super::sorting::Sorting;
use super::view::View;
use crate::rdf::{Rows, is_non_canonical};
use crate::sparql::algebra::{self, Rewrite};
use crate::store::{Dataset, Store};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use oxiri::Iri;
use oxsdatatypes::DateTime;
use spareval::{DefaultServiceHandler, QueryEvaluator, QueryResults, QuerySolutionIter};
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern, QueryDataset};
use spargebra::term::{GroundTerm, NamedNodePattern};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// An evaluation gets its budget once more for each time that a table has this many rows.
const ROWS_PER_BUDGET: usize = 250_000;
const TABLE: &str = "urn:quadrat:table:";

/// A function that queries can call by its IRI.
pub type Function = Arc<dyn Fn(&[Term]) -> Option<Term> + Send + Sync>;

/// All that a pattern is evaluated against.
#[derive(Clone)]
pub struct Evaluation<D = Store> {
    pub store: Arc<D>,
    pub dialect: Dialect,
    pub budget: Budget,
    /// What `NOW()` gives, if not the present.
    pub now: Option<DateTime>,
    pub dataset: Option<QueryDataset>,
    pub base_iri: Option<Iri<String>>,
    pub functions: Vec<(NamedNode, Function)>,
    /// Only the distinct solutions matter, so fewer copies of one may come, in any order.
    pub is_set: bool,
    /// For a query that is not to be trusted.
    pub cancellation: Option<Cancellation>,
    tables: Tables,
    has_non_canonical_literal: bool,
}

impl Evaluation {
    /// Whether `pattern` was made by [`table`](Self::table).
    pub fn is_table(pattern: &GraphPattern) -> bool {
        matches!(pattern, GraphPattern::Service { name: NamedNodePattern::NamedNode(name), .. }
            if name.as_str().starts_with(TABLE))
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
            is_set: false,
            cancellation: None,
            tables: Tables::default(),
        }
    }

    /// A pattern whose solutions are `rows`. Unlike `VALUES`, it can hold blank nodes, and it
    /// is not copied while the query is planned.
    pub fn table(&mut self, rows: Rows) -> GraphPattern {
        // The planner learns from these sample rows which columns are always bound.
        let width = rows.variables.len();
        let iri = Some(GroundTerm::from(NamedNode::new_unchecked(TABLE)));
        let literal = |column: usize| {
            let always = rows.rows.iter().all(|row| row[column].is_some());
            always.then(|| Literal::from(0).into())
        };
        let samples = vec![
            vec![iri; width],
            vec![Some(Literal::from(0).into()); width],
            (0..width).map(literal).collect(),
        ];
        let pattern = GraphPattern::Service {
            name: NamedNode::new_unchecked(format!("{TABLE}{}", self.tables.0.len())).into(),
            inner: Box::new(GraphPattern::Values {
                variables: rows.variables.clone(),
                bindings: samples,
            }),
            silent: false,
        };
        self.has_non_canonical_literal = self.has_non_canonical_literal
            || rows.rows.iter().flatten().flatten().any(is_non_canonical);
        self.tables.0.push(Arc::new(rows));
        pattern
    }

    /// The solutions of `pattern`, in the columns `variables`.
    pub fn rows(
        &self,
        pattern: GraphPattern,
        variables: &[Variable],
    ) -> Result<Rows, EvaluationError> {
        let mut rows = Rows::new(variables.to_vec());
        self.for_each(pattern, variables, |row| rows.rows.push(row.to_vec()))?;
        Ok(rows)
    }

    /// Hands each solution of `pattern` to `take`, whose time and memory count too.
    pub fn for_each(
        &self,
        pattern: GraphPattern,
        variables: &[Variable],
        mut take: impl FnMut(&[Option<Term>]),
    ) -> Result<(), EvaluationError> {
        let pattern = algebra::project(pattern, variables.to_vec());
        let query = Query::Select { dataset: None, pattern, base_iri: self.base_iri.clone() };
        self.execute(query, |results, budget| {
            if let QueryResults::Solutions(solutions) = results {
                for (count, solution) in solutions.enumerate() {
                    if count >= budget.rows {
                        return Err(EvaluationError::Rows(budget.rows));
                    }
                    take(solution?.values());
                }
            }
            Ok(())
        })
    }

    /// Hands the results of `query` to `take`. It reads `self.dataset`, and not the query's own.
    pub(super) fn execute<T>(
        &self,
        mut query: Query,
        take: impl FnOnce(QueryResults<'_>, Budget) -> Result<T, EvaluationError>,
    ) -> Result<T, EvaluationError> {
        let spelling = (self.has_non_canonical_literal || self.store.has_non_canonical_literal())
            .then(Spelling::default);
        let (Query::Select { pattern, dataset, .. }
        | Query::Construct { pattern, dataset, .. }
        | Query::Describe { pattern, dataset, .. }
        | Query::Ask { pattern, dataset, .. }) = &mut query;
        *dataset = None;
        let (inner, variables) = match pattern {
            GraphPattern::Project { inner, variables } => (&mut **inner, variables.clone()),
            other => (other, Vec::new()),
        };
        *inner = self.prepare(std::mem::take(inner), &variables, spelling.clone());
        let evaluator = spelling
            .iter()
            .fold(self.evaluator(), |plain, spelling| spelling.with_functions(plain));
        let evaluator = Sorting::of(inner).with_functions(evaluator);
        let mut hooks = Hooks::default();
        self.cancellation.iter().for_each(|_| hooks.rewrite(inner));
        let given = self.tables.0.iter().map(|table| table.rows.len()).max().unwrap_or_default();
        let budget = self.budget.times(1 + given / ROWS_PER_BUDGET);
        let watch = Arc::new(Monitor::new(budget, self.cancellation.clone()));
        let evaluator = hooks.with_functions(evaluator, &watch);
        let evaluate = || {
            let view =
                View::new(&*self.store, self.dialect, self.dataset.as_ref(), &watch, spelling);
            take(evaluator.prepare(&query).execute(&view)?, budget)
        };
        catch_unwind(AssertUnwindSafe(evaluate)).unwrap_or_else(|stop| {
            Err(stop.downcast().map_or(EvaluationError::Panic, |error| *error))
        })
    }

    fn prepare(
        &self,
        mut pattern: GraphPattern,
        variables: &[Variable],
        spelling: Option<Spelling>,
    ) -> GraphPattern {
        if let Some(mut spelling) = spelling {
            spelling.rewrite(&mut pattern);
        }
        if let Some(now) = self.now {
            FixedNow(now.into()).rewrite(&mut pattern);
        }
        if self.dialect == Dialect::Corese {
            let is_known = &|name: &NamedNode| self.functions.iter().any(|(own, _)| own == name);
            dialect::Corese { is_known, has_base: self.base_iri.is_some() }.rewrite(&mut pattern);
        } else {
            plan::functions::Functions::default().rewrite(&mut pattern);
        }
        plan::paths::Alternatives.rewrite(&mut pattern);
        plan::scopes::PerGraph { graphs: || self.named_graphs(), dialect: self.dialect }
            .rewrite(&mut pattern);
        let rows_of = |pattern: &GraphPattern| match pattern {
            GraphPattern::Service { name: NamedNodePattern::NamedNode(name), .. } => {
                self.tables.get(name).map_or(0, |table| table.rows.len())
            }
            _ => 0,
        };
        plan::plan(pattern, &*self.store, &rows_of, self.is_set.then_some(variables))
    }

    /// `None` if one is a blank node.
    fn named_graphs(&self) -> Option<Vec<NamedNode>> {
        let watch = Monitor::new(Budget::NONE, None);
        let view = View::new(&*self.store, self.dialect, self.dataset.as_ref(), &watch, None);
        let graphs = self.store.graphs().filter(|&graph| view.is_listed(graph));
        graphs.map(|graph| self.store.term(graph).into_owned().try_into().ok()).collect()
    }

    fn evaluator(&self) -> QueryEvaluator {
        let evaluator = dialect::with_functions(QueryEvaluator::new())
            .with_default_service_handler(self.tables.clone());
        (self.functions.iter().cloned()).fold(evaluator, |evaluator, (name, function)| {
            evaluator.with_custom_function(name, move |terms| function(terms))
        })
    }
}

struct FixedNow(Literal);

impl Rewrite for FixedNow {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(spargebra::algebra::Function::Now, _) = expression {
            *expression = self.0.clone().into();
        }
    }
}

#[derive(Clone, Default)]
struct Tables(Vec<Arc<Rows>>);

impl Tables {
    fn get(&self, name: &NamedNode) -> Option<&Arc<Rows>> {
        self.0.get(name.as_str().strip_prefix(TABLE)?.parse::<usize>().ok()?)
    }
}

impl DefaultServiceHandler for Tables {
    type Error = EvaluationError;

    fn handle(
        &self,
        name: &NamedNode,
        _: &GraphPattern,
        _: Option<&Iri<String>>,
    ) -> Result<QuerySolutionIter<'static>, EvaluationError> {
        let table = self
            .get(name)
            .ok_or_else(|| EvaluationError::Query(format!("SERVICE {name} is not supported here")))?
            .clone();
        Ok(QuerySolutionIter::from_tuples(
            table.variables.clone().into(),
            (0..table.rows.len()).map(move |i| Ok(table.rows[i].clone())),
        ))
    }
}
