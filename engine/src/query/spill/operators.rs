//! Finds the operators of a planned query that would hold too many rows, and rewrites them to read
//! sorted rows from temporary files.

use super::partitions::{CurrentRows, Partitions};
use super::rows::{RowSorter, SortedRows, encode_value};
use crate::query::error::EvaluationError;
use crate::query::sorting::{Sorting, append_sort_key};
use crate::query::tables::{Table, Tables, prefer_for_hashing};
use crate::query::view::DatasetView;
use crate::query::view_term::InRows;
use crate::rdf::terms::with_lowercase_tag;
use crate::sparql::algebra::{
    self, Node, Rewrite, always_bound_variables, children, children_mut, expressions, in_scope,
};
use crate::store::Dataset;
use crate::system::Scratch;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use oxiri::Iri;
use spareval::{AggregateFunctionAccumulator, QueryEvaluator, QueryResults};
use spargebra::Query;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, OrderExpression,
};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// About how much memory Oxigraph's evaluator takes for each row of a hash table.
const BYTES_PER_ROW: usize = 256;
/// A hash table may take this many buffers, because sorting its rows takes about twice as long.
const BUFFERS_PER_HASH_TABLE: usize = 4;
/// Partitions are cut at every so many of the sampled keys, which evens out their sizes.
const SAMPLES_PER_PARTITION: usize = 8;
/// The aggregate that stops a `GROUP BY` when it has too many groups.
const GROUP_LIMIT: &str = "urn:quadrat:spill:group-limit";

/// The most rows or groups that one operator holds in memory.
fn max_rows(scratch: &Scratch) -> usize {
    BUFFERS_PER_HASH_TABLE * scratch.buffer_bytes / BYTES_PER_ROW
}

/// The usual number of rows in a partition.
fn partition_rows(scratch: &Scratch) -> usize {
    max_rows(scratch) / 16
}

/// Where a query over `store` that may hold `budget_bytes` spills its rows. `None` if the store is
/// too small for that to be needed, or is itself in memory.
pub(in crate::query) fn scratch_for(store: &impl Dataset, budget_bytes: usize) -> Option<Scratch> {
    let size = store.estimate([None; 4])?;
    let mut scratch = store.query_scratch();
    scratch.buffer_bytes = scratch.buffer_bytes.min(budget_bytes / (2 * BUFFERS_PER_HASH_TABLE));
    (size > partition_rows(&scratch)).then_some(scratch)
}

/// Rewrites one query. It evaluates the parts that it needs with the query's own evaluator and view.
pub(in crate::query) struct Spiller<'a, D: Dataset> {
    pub scratch: Scratch,
    pub tables: Tables,
    pub evaluator: QueryEvaluator,
    pub view: &'a DatasetView<'a, D, InRows>,
    pub base_iri: Option<Iri<String>>,
}

/// The variables in scope of `pattern` that are among `needed`.
fn columns_of(pattern: &GraphPattern, needed: &[Variable]) -> Vec<Variable> {
    in_scope(pattern).into_iter().filter(|variable| needed.contains(variable)).collect()
}

/// The variables that the children of `pattern` have to give, for it to give those of `needed`.
fn needed_from_children(pattern: &GraphPattern, needed: &[Variable]) -> Vec<Variable> {
    let compares_whole_rows = match pattern {
        GraphPattern::Group { aggregates, .. } => aggregates.iter().any(|(_, aggregate)| {
            matches!(aggregate, AggregateExpression::CountSolutions { distinct: true })
        }),
        other => matches!(other, GraphPattern::Distinct { .. } | GraphPattern::Reduced { .. }),
    };
    let mut variables = match (pattern, &children(pattern)[..]) {
        (_, [inner]) if compares_whole_rows => in_scope(inner),
        (GraphPattern::Group { variables, .. }, _) => variables.clone(),
        (GraphPattern::Project { .. }, _) => columns_of(pattern, needed),
        (_, [left, right]) => {
            let mentioned = Node::Pattern(right).mentioned_variables().into_iter().cloned();
            [needed, &columns_of(left, &mentioned.collect_vec())].concat()
        }
        _ => needed.to_vec(),
    };
    let used = expressions(pattern).into_iter().map(Node::Expression);
    variables.extend(used.flat_map(Node::mentioned_variables).cloned());
    variables
}

/// The variables that all the children of `pattern` always bind.
fn join_keys(pattern: &GraphPattern) -> Vec<Variable> {
    let bound = children(pattern).into_iter().map(always_bound_variables).collect_vec();
    let is_key = |variable: &&Variable| bound.iter().all(|bound| bound.contains(variable));
    bound[0].iter().filter(is_key).unique().cloned().collect()
}

fn is_one_triple(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Bgp { patterns } => patterns.len() == 1,
        GraphPattern::Graph { inner, .. } => is_one_triple(inner),
        _ => false,
    }
}

/// An aggregate without a value, and what [`GROUP_LIMIT`] unwinds with.
struct GroupLimit;

impl AggregateFunctionAccumulator for GroupLimit {
    fn accumulate(&mut self, _: Term) {}

    fn finish(&mut self) -> Option<Term> {
        None
    }
}

impl<'a, D: Dataset> Spiller<'a, D> {
    /// Rewrites `pattern`, of which only the variables in `needed` and the first `wanted_rows` rows
    /// will be read.
    pub fn rewrite(
        &mut self,
        pattern: &mut GraphPattern,
        needed: &[Variable],
        wanted_rows: usize,
    ) -> Result<(), EvaluationError> {
        use GraphPattern::{Distinct, Graph, Group, Join, Lateral, LeftJoin, Minus, OrderBy};
        let inputs = needed_from_children(pattern, needed);
        let may_be_large_distinct = matches!(pattern, Distinct { .. })
            && wanted_rows > max_rows(&self.scratch)
            && !algebra::has_order_by(pattern);
        let evaluated_once = match pattern {
            Graph { .. } => 0,
            Lateral { .. } => 1,
            _ => 2,
        };
        let wanted_rows = algebra::rows_wanted_from_children(pattern, wanted_rows);
        for child in children_mut(pattern).into_iter().take(evaluated_once) {
            self.rewrite(child, &inputs, wanted_rows)?;
        }
        match pattern {
            OrderBy { inner, expression } => {
                let rows = self.sort(std::mem::take(inner), expression, needed)?;
                *pattern = self.tables.add(rows);
            }
            Group { variables, .. } if !variables.is_empty() => {
                let keys = variables.clone();
                if !self.replace_if_few_groups(pattern, needed)? {
                    self.partition(pattern, &keys, &inputs)?;
                }
            }
            Join { .. } | LeftJoin { .. } | Minus { .. } => self.hash_join(pattern, &inputs)?,
            _ => {}
        }
        if may_be_large_distinct && !self.replace_if_small(pattern, needed)? {
            self.partition(pattern, &inputs, &inputs)?;
        }
        Ok(())
    }

    /// Evaluates `query`, which may read the tables that have been made so far.
    pub fn execute(&self, query: &Query) -> Result<QueryResults<'a>, EvaluationError> {
        let evaluator = self.evaluator.clone().with_default_service_handler(self.tables.clone());
        Ok(evaluator.prepare(query).execute(self.view)?)
    }

    /// Hands each solution of `pattern`, in `columns`, to `consume`.
    fn for_each_row(
        &self,
        mut pattern: GraphPattern,
        columns: &[Variable],
        mut consume: impl FnMut(&[Option<Term>]) -> std::io::Result<()>,
    ) -> Result<(), EvaluationError> {
        Sorting::default().rewrite(&mut pattern);
        let pattern = algebra::project(pattern, columns.into());
        let query = Query::Select { dataset: None, pattern, base_iri: self.base_iri.clone() };
        if let QueryResults::Solutions(solutions) = self.execute(&query)? {
            for solution in solutions {
                consume(solution?.values())?;
            }
        }
        Ok(())
    }

    /// The solutions of `pattern` in their own order, in the columns that are `needed`.
    fn rows(
        &self,
        pattern: GraphPattern,
        needed: &[Variable],
    ) -> Result<SortedRows, EvaluationError> {
        let columns = columns_of(&pattern, needed);
        let mut sorter = RowSorter::new(&columns, &self.scratch);
        self.for_each_row(pattern, &columns, |row| sorter.push(&[], row))?;
        Ok(sorter.finish()?)
    }

    /// The solutions of `pattern` in the given `order`, in the columns that are `needed`.
    fn sort(
        &self,
        mut pattern: GraphPattern,
        order: &[OrderExpression],
        needed: &[Variable],
    ) -> Result<SortedRows, EvaluationError> {
        let mut columns = columns_of(&pattern, needed);
        let mut sorter = RowSorter::new(&columns, &self.scratch);
        // For each criterion, the column of its value and whether it is descending.
        let mut criteria = Vec::new();
        for criterion @ (OrderExpression::Asc(value) | OrderExpression::Desc(value)) in order {
            let variable = if let Expression::Variable(variable) = value {
                variable.clone()
            } else {
                let variable = Variable::new_unchecked(format!("_:criterion{}", criteria.len()));
                let (inner, expression) = (pattern.into(), value.clone());
                pattern = GraphPattern::Extend { inner, variable: variable.clone(), expression };
                variable
            };
            let column =
                columns.iter().position(|known| *known == variable).unwrap_or(columns.len());
            columns.extend((column == columns.len()).then_some(variable));
            criteria.push((column, matches!(criterion, OrderExpression::Desc(_))));
        }
        let mut key = Vec::new();
        self.for_each_row(pattern, &columns, |row| {
            key.clear();
            for &(column, is_descending) in &criteria {
                append_sort_key(row[column].as_ref(), is_descending, &mut key);
            }
            sorter.push(&key, row)
        })?;
        Ok(sorter.finish()?)
    }

    /// The number of rows of `pattern`, if it has one for each row of a table.
    fn known_rows(&self, pattern: &GraphPattern) -> Option<usize> {
        match pattern {
            GraphPattern::Project { inner, .. } | GraphPattern::Extend { inner, .. } => {
                self.known_rows(inner)
            }
            GraphPattern::Service { .. } => Some(self.tables.row_count(pattern)),
            _ => None,
        }
    }

    /// If the solutions of `pattern` are few enough for a hash table, makes it read them from a
    /// table, and gives `true`.
    fn replace_if_small(
        &mut self,
        pattern: &mut GraphPattern,
        needed: &[Variable],
    ) -> Result<bool, EvaluationError> {
        let max_rows = max_rows(&self.scratch);
        if let Some(count) = self.known_rows(pattern) {
            return Ok(count <= max_rows);
        }
        let rows = self.rows(algebra::limit(pattern.clone(), max_rows + 1), needed)?;
        let is_small = rows.row_count() <= max_rows;
        if is_small {
            *pattern = self.tables.add(rows);
        }
        Ok(is_small)
    }

    /// Like [`Self::replace_if_small`] for a `GROUP BY`, which holds all groups before it gives one.
    fn replace_if_few_groups(
        &mut self,
        group: &mut GraphPattern,
        needed: &[Variable],
    ) -> Result<bool, EvaluationError> {
        let mut limited = group.clone();
        let GraphPattern::Group { aggregates, .. } = &mut limited else { return Ok(false) };
        let (name, unused) =
            (NamedNode::new_unchecked(GROUP_LIMIT), Variable::new_unchecked("_:limit"));
        let (function, expr) = (AggregateFunction::Custom(name.clone()), unused.clone().into());
        aggregates.push((
            unused,
            AggregateExpression::FunctionCall { name: function, expr, distinct: false },
        ));
        // Each aggregate takes at most as much memory as a row.
        let (groups, max_groups) =
            (AtomicUsize::new(0), max_rows(&self.scratch) / aggregates.len());
        let start_group = move || -> Box<dyn AggregateFunctionAccumulator + Send + Sync> {
            if groups.fetch_add(1, Relaxed) >= max_groups {
                resume_unwind(Box::new(GroupLimit));
            }
            Box::new(GroupLimit)
        };
        self.evaluator = self.evaluator.clone().with_custom_aggregate_function(name, start_group);
        match catch_unwind(AssertUnwindSafe(|| self.rows(limited, needed))) {
            Ok(rows) => *group = self.tables.add(rows?),
            Err(payload) if payload.is::<GroupLimit>() => return Ok(false),
            Err(payload) => resume_unwind(payload),
        }
        Ok(true)
    }

    /// Rewrites a join, an `OPTIONAL` or a `MINUS`, whose sides have to give the variables in
    /// `inputs`. Only a join can hash its left side in place of its right one.
    fn hash_join(
        &mut self,
        pattern: &mut GraphPattern,
        inputs: &[Variable],
    ) -> Result<(), EvaluationError> {
        if let GraphPattern::Join { left, right } = pattern {
            for _ in 0..2 {
                if self.replace_if_small(left, inputs)? {
                    prefer_for_hashing(left);
                    return Ok(());
                }
                std::mem::swap(left, right);
            }
        } else if let [_, right] = &mut children_mut(pattern)[..]
            && self.replace_if_small(right, inputs)?
        {
            return Ok(());
        }
        let keys = join_keys(pattern);
        if let GraphPattern::Minus { left, right } = pattern
            && !keys.is_empty()
            && is_one_triple(right)
        {
            // The store's indexes are sorted already.
            let is_kept = Expression::Not(Expression::Exists(std::mem::take(right)).into());
            *pattern = algebra::filter(std::mem::take(left), is_kept);
            return Ok(());
        } else if keys.is_empty() {
            // Only the rows can tell whether the variable of a `BIND` is always bound.
            for side in children_mut(pattern) {
                let rows = self.rows(std::mem::take(side), inputs)?;
                *side = self.tables.add(rows);
            }
        }
        let keys = join_keys(pattern);
        if keys.is_empty() { Ok(()) } else { self.partition(pattern, &keys, inputs) }
    }

    /// Sorts the rows of each child of `operator` by `keys`, and makes it run on one partition after
    /// another. The children have to give the variables in `inputs`.
    fn partition(
        &mut self,
        operator: &mut GraphPattern,
        keys: &[Variable],
        inputs: &[Variable],
    ) -> Result<(), EvaluationError> {
        let rows_per_sample = (partition_rows(&self.scratch) / SAMPLES_PER_PARTITION).max(1);
        let (mut samples, mut sides, mut count) = (Vec::new(), Vec::new(), 0);
        for child in children_mut(operator) {
            let columns = columns_of(child, inputs);
            let key_columns =
                keys.iter().filter_map(|key| columns.iter().position(|column| column == key));
            let key_columns = key_columns.collect_vec();
            let mut sorter = RowSorter::new(&columns, &self.scratch);
            let mut key = Vec::new();
            self.for_each_row(std::mem::take(child), &columns, |row| {
                key.clear();
                for &column in &key_columns {
                    encode_value(row[column].clone().map(with_lowercase_tag).as_ref(), &mut key);
                }
                count += 1;
                samples.extend((count % rows_per_sample == 0).then(|| key.clone()));
                sorter.push(&key, row)
            })?;
            let rows = Arc::new(CurrentRows::new(sorter.finish()?));
            *child = self.tables.add_shared(rows.clone());
            sides.push(rows);
        }
        if let GraphPattern::Join { left, right } = operator
            && sides[1].row_count() < sides[0].row_count()
        {
            std::mem::swap(left, right);
        }
        samples.sort_unstable();
        let last_keys = samples.into_iter().step_by(SAMPLES_PER_PARTITION).dedup().collect();
        let partitions = self.tables.add(Partitions { inputs: sides, last_keys });
        *operator = GraphPattern::Lateral {
            left: partitions.into(),
            right: std::mem::take(operator).into(),
        };
        Ok(())
    }
}
