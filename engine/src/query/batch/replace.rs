//! Finds the parts of a query that are worth evaluating in batches, and replaces each by a table of
//! its result.

use super::compile::{compile, match_counts};
use super::execute::execute;
use super::expression::EvaluateExpression;
use super::limits::{Interruption, Limits};
use super::plan::UNBOUND;
use super::terms::Terms;
use crate::query::error::EvaluationError;
use crate::query::monitor::Monitor;
use crate::query::plan::paths::UnfoldPaths;
use crate::query::tables::{Table, Tables};
use crate::rdf::{Id, Row};
use crate::sparql::algebra::{
    Node, Rewrite, children_mut, in_scope, project, rows_wanted_from_children,
};
use crate::store::Dataset;
use crate::store::disk::catch_damage;
use crate::system::Array;
use itertools::Itertools;
use oxigraph::model::Variable;
use spargebra::algebra::GraphPattern;
use std::sync::Arc;
use std::time::Duration;

/// Under a `LIMIT` of at most this many rows, Oxigraph's evaluator is likely to stop early.
const FEW_ROWS: usize = 100;
/// A query with less time than this is expected to be small, and must not wait for an index to be built.
const MIN_TIME: Duration = Duration::from_millis(100);
/// The rows under a `LIMIT` are held in memory, so a larger one is left to Oxigraph's evaluator.
const MAX_FIRST_ROWS: usize = 1 << 20;
/// About how quickly the few indexes that a query needs are made from a store on disk.
const QUADS_READ_PER_SECOND: f64 = 10e6;
/// A result with computed terms is sorted by them if it has at most this many rows.
const MAX_SORTED_ROWS: usize = 1 << 20;

/// Replaces the heavy parts of `pattern` by tables, which it adds to `tables`. Only the first
/// `wanted_rows` rows of `pattern` will be read.
pub(in crate::query) fn replace_heavy_parts(
    pattern: &mut GraphPattern,
    wanted_rows: usize,
    store: &impl Dataset,
    tables: &mut Tables,
    monitor: &Monitor,
    evaluate: &EvaluateExpression<'_>,
) -> Result<(), EvaluationError> {
    if monitor.budget.time < MIN_TIME {
        return Ok(());
    }
    let limits = Limits::new(monitor);
    Replacer { store, tables, limits, evaluate }.replace(pattern, wanted_rows)
}

struct Replacer<'a, D> {
    store: &'a D,
    tables: &'a mut Tables,
    limits: Limits<'a>,
    evaluate: &'a EvaluateExpression<'a>,
}

impl<D: Dataset> Replacer<'_, D> {
    fn replace(
        &mut self,
        pattern: &mut GraphPattern,
        wanted_rows: usize,
    ) -> Result<(), EvaluationError> {
        let is_heavy = match pattern {
            GraphPattern::Group { .. } => true,
            // All the rows of a join may be far too many, where a limit makes the query cheap.
            GraphPattern::Distinct { inner } => {
                wanted_rows == usize::MAX
                    || wanted_rows > FEW_ROWS && triple_pattern_count(inner) == 1
            }
            GraphPattern::Slice { inner, start: 0, length: Some(length) } => {
                (FEW_ROWS + 1..=MAX_FIRST_ROWS).contains(length) && is_filtered_scan(inner)
            }
            _ => false,
        };
        let may_stop_early = match pattern {
            GraphPattern::Distinct { .. } => wanted_rows < usize::MAX,
            GraphPattern::Slice { .. } => true,
            _ => false,
        };
        // Damage may lie in a graph that Oxigraph's evaluator does not have to read.
        let evaluate =
            || catch_damage(|| self.evaluate(pattern, may_stop_early)).unwrap_or(Ok(None));
        if is_heavy && let Some(table) = evaluate()? {
            // The table lacks the selected variables that nothing binds.
            *pattern = project(self.tables.add(table), in_scope(pattern));
            return Ok(());
        }
        // What is inside these depends on values from outside.
        if matches!(pattern, GraphPattern::Graph { .. } | GraphPattern::Lateral { .. }) {
            return Ok(());
        }
        let wanted_rows = rows_wanted_from_children(pattern, wanted_rows);
        children_mut(pattern).into_iter().try_for_each(|child| self.replace(child, wanted_rows))
    }

    /// `None` if `pattern` is left to Oxigraph's evaluator.
    fn evaluate(
        &self,
        pattern: &GraphPattern,
        may_stop_early: bool,
    ) -> Result<Option<ResultTable>, EvaluationError> {
        let mut pattern = pattern.clone();
        UnfoldPaths.rewrite(&mut pattern);
        // The indexes of a store on disk are read whole, which cannot be interrupted. A query must not
        // wait for that if it may stop early, or has too little time.
        let matches = || {
            let size = self.store.estimate([None; 4]).unwrap_or_default() as f64;
            let seconds = self.limits.monitor.budget.time.as_secs_f64();
            match may_stop_early || size > seconds * QUADS_READ_PER_SECOND {
                true => Vec::new(),
                false => match_counts(&pattern, self.store),
            }
        };
        let Some(store) = self.store.working_store(&matches) else { return Ok(None) };
        let terms = Terms::new(store);
        let Some((plan, variables)) = compile(&pattern, &terms) else { return Ok(None) };
        match execute(&plan, &terms, &self.limits, self.evaluate) {
            Ok(ids) => Ok(Some(ResultTable::new(variables, ids, plan.root.key_count(), terms))),
            Err(Interruption::Failed(error)) => Err(error),
            Err(Interruption::TooManyTerms | Interruption::ByOtherThread) => Ok(None),
        }
    }
}

/// Whether `pattern` selects from the matches of one triple pattern that pass a filter.
fn is_filtered_scan(pattern: &GraphPattern) -> bool {
    use GraphPattern::{Bgp, Filter, Graph, Project};
    let GraphPattern::Project { inner, .. } = pattern else { return false };
    let mut is_other = |node: Node<'_>| {
        !matches!(
            node,
            Node::Expression(_)
                | Node::Pattern(Bgp { .. } | Filter { .. } | Graph { .. } | Project { .. })
        )
    };
    matches!(**inner, Filter { .. })
        && triple_pattern_count(inner) == 1
        && !Node::Pattern(inner).any(&mut is_other)
}

fn triple_pattern_count(pattern: &GraphPattern) -> usize {
    let mut count = 0;
    Node::Pattern(pattern).for_each(|node| match node {
        Node::Pattern(GraphPattern::Bgp { patterns }) => count += patterns.len(),
        Node::Pattern(GraphPattern::Path { .. }) => count += 2,
        _ => {}
    });
    count
}

/// The result of a batch plan. Its terms are made only as its rows are read.
struct ResultTable {
    variables: Vec<Variable>,
    ids: Array<Id>,
    /// The positions of the rows in the order in which they are read. Empty if that is their own.
    order: Vec<u32>,
    terms: Terms,
}

impl ResultTable {
    /// The rows come sorted by the ids of their first `keys` columns. The id of a computed term
    /// depends on which thread met it first, so such rows are sorted again, to be the same in each run.
    fn new(variables: Vec<Variable>, ids: Array<Id>, keys: usize, terms: Terms) -> Self {
        let rows = || ids.chunks_exact(variables.len()).map(|row| &row[..keys]);
        let is_computed = |&id: &Id| id != UNBOUND && !terms.is_stored(id);
        let mut order = Vec::new();
        if rows().len() <= MAX_SORTED_ROWS && rows().flatten().any(is_computed) {
            let computed = rows()
                .flatten()
                .copied()
                .filter(is_computed)
                .unique()
                .sorted_by_cached_key(|&id| terms.encoded(id));
            let ranks: foldhash::HashMap<_, _> =
                computed.zip(terms.store.terms().count()..).collect();
            let key = |position: &u32| {
                ids[*position as usize * variables.len()..][..keys]
                    .iter()
                    .map(|id| *ranks.get(id).unwrap_or(id))
            };
            order = (0..rows().len() as u32).sorted_by(|a, b| key(a).cmp(key(b))).collect();
        }
        Self { variables, ids, order, terms }
    }
}

impl Table for ResultTable {
    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn row_count(&self) -> usize {
        self.ids.len() / self.variables.len()
    }

    fn rows(self: Arc<Self>) -> Box<dyn Iterator<Item = Row>> {
        Box::new((0..self.row_count()).map(move |index| {
            let position = self.order.get(index).map_or(index, |&position| position as usize);
            let ids = &self.ids[position * self.variables.len()..][..self.variables.len()];
            ids.iter().map(|&id| self.terms.term(id)).collect()
        }))
    }

    fn is_always_bound(&self, column: usize) -> bool {
        self.ids.iter().skip(column).step_by(self.variables.len()).all(|&id| id != UNBOUND)
    }
}
