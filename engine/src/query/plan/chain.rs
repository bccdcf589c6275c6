//! Orders the operands of one join, and the filters on it, into a chain, cheapest operand first.
//!
//! An operand is looked up once for each row so far where it can be, and is otherwise joined by
//! hashing. Where only distinct solutions matter, two things keep a chain from multiplying its rows
//! for nothing: variables that nothing uses any more are dropped, with the duplicates that this
//! leaves, and operands that bind nothing of use are only tested, with `EXISTS`.

use super::estimate::MAX_COUNTED;
use super::joins::{accepts_bindings, as_subquery, lateral};
use super::planner::Planner;
use super::simplify::{for_each_exists, push_filter};
use super::value_sets;
use crate::query::budget_checks::with_budget_check;
use crate::sparql::algebra::{self, Node, always_bound_variables, in_scope, is_unit};
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, GraphPattern};

/// The cost of an operand with one match for each row so far. A cost is the matches plus one.
const SINGLE_MATCH_COST: usize = 2;

/// Two triple patterns are paired up if they have at most this many matches for each row of the
/// chain's largest table.
const MATCHES_PER_ROW: usize = 8;

/// One operand of a join.
struct Operand {
    pattern: GraphPattern,
    /// A form of the pattern that skips values which the filters are sure to drop. It replaces the
    /// pattern after the cost has been estimated.
    trimmed: Option<GraphPattern>,
    variables: Vec<Variable>,
    /// The operand can be looked up for each row so far. Otherwise it is joined by hashing.
    accepts_bindings: bool,
    /// The cached cost, which holds until one more of the operand's variables gets bound.
    estimate: Option<usize>,
}

/// A join that is being ordered.
struct Chain<'a> {
    /// The operands and filters that have been placed so far.
    pattern: GraphPattern,
    /// The operands that are still to be placed.
    operands: Vec<Operand>,
    /// The filters that are still to be placed.
    filters: Vec<Expression>,
    /// The variables that may have values before the chain is evaluated.
    outer: &'a [Variable],
    /// The variables that may have values after `pattern`.
    bound: Vec<Variable>,
    /// The variables that are sure to have values after `pattern`.
    always_bound: Vec<Variable>,
    /// If given, only the distinct values of these variables matter in the result.
    needed: Option<&'a [Variable]>,
    /// The number of rows of the largest in-memory table in `pattern`.
    max_table_rows: usize,
}

/// Remaining operands and filters of a chain, by index, that are connected by open variables.
struct Component<'a> {
    operands: Vec<usize>,
    filters: Vec<usize>,
    /// The variables of these that the chain so far does not always bind.
    open: Vec<&'a Variable>,
}

/// Adds the leaves of a tree of joins to `operands`.
fn flatten_join(pattern: GraphPattern, operands: &mut Vec<GraphPattern>) {
    match pattern {
        GraphPattern::Join { left, right } => {
            flatten_join(*left, operands);
            flatten_join(*right, operands);
        }
        other => operands.push(other),
    }
}

/// The operands of a tree of joins, with no costs yet.
fn operands_of(join: GraphPattern, filters: &[Expression]) -> Vec<Operand> {
    let mut patterns = Vec::new();
    flatten_join(join, &mut patterns);
    let scopes = patterns.iter().map(in_scope).collect_vec();
    let trimmed = value_sets::trimmed_patterns(&mut patterns, filters);
    let operands = patterns.into_iter().zip(trimmed).enumerate().map(|(i, (pattern, trimmed))| {
        let other_variables = || [&scopes[..i], &scopes[i + 1..]].concat().concat();
        let accepts_bindings =
            matches!(pattern, GraphPattern::Bgp { .. } | GraphPattern::Graph { .. })
                || accepts_bindings(&pattern, &other_variables());
        Operand { pattern, trimmed, variables: scopes[i].clone(), accepts_bindings, estimate: None }
    });
    operands.collect()
}

/// Removes the elements at `indexes` from `list`, and returns them in the order of `list`.
fn take_at<T>(list: &mut Vec<T>, indexes: &[usize]) -> Vec<T> {
    let mut positions = 0..;
    list.extract_if(.., |_| positions.next().is_some_and(|i| indexes.contains(&i))).collect()
}

fn variables_of(filter: &Expression) -> Vec<&Variable> {
    Node::Expression(filter).mentioned_variables()
}

impl<'a> Chain<'a> {
    fn new(
        operands: Vec<Operand>,
        filters: Vec<Expression>,
        outer: &'a [Variable],
        needed: Option<&'a [Variable]>,
    ) -> Self {
        Self {
            pattern: GraphPattern::default(),
            operands,
            filters,
            outer,
            bound: outer.to_vec(),
            always_bound: Vec::new(),
            needed,
            max_table_rows: 0,
        }
    }

    /// Whether the result, a remaining filter, or a remaining operand other than `except` uses
    /// `variable`.
    fn is_wanted(&self, variable: &Variable, except: Option<usize>) -> bool {
        let mut operands = self.operands.iter().enumerate().filter(|(i, _)| Some(*i) != except);
        self.needed.is_none_or(|needed| needed.contains(variable))
            || self.outer.contains(variable)
            || operands.any(|(_, operand)| operand.variables.contains(variable))
            || self.filters.iter().any(|filter| variables_of(filter).contains(&variable))
    }

    /// Projects away the variables that nothing uses any more, and drops the duplicate rows.
    fn drop_unwanted_variables(&mut self) {
        let wanted = self
            .bound
            .iter()
            .filter(|variable| self.is_wanted(variable, None))
            .cloned()
            .collect_vec();
        if wanted.len() < self.bound.len() {
            self.pattern = algebra::distinct(std::mem::take(&mut self.pattern), wanted.clone());
            self.always_bound.retain(|variable| wanted.contains(variable));
            self.bound = wanted;
        }
    }

    /// The operands and filters that are connected with the operand `first` by open variables.
    fn connected_component(&self, first: usize) -> Component<'_> {
        let mut operands = vec![first];
        let mut filters = Vec::new();
        loop {
            let open = (operands.iter().flat_map(|&i| &self.operands[i].variables))
                .chain(filters.iter().flat_map(|&i| variables_of(&self.filters[i])))
                .filter(|variable| !self.always_bound.contains(variable))
                .collect_vec();
            let before = operands.len() + filters.len();
            let shares = |operand: &Operand| {
                operand.variables.iter().any(|variable| open.contains(&variable))
            };
            operands = self.operands.iter().positions(shares).chain([first]).unique().collect();
            filters = self
                .filters
                .iter()
                .positions(|filter| {
                    variables_of(filter).iter().any(|variable| open.contains(variable))
                })
                .collect();
            if operands.len() + filters.len() == before {
                return Component { operands, filters, open };
            }
        }
    }

    /// Takes out a component that binds nothing that is needed, and so can become an `EXISTS`.
    fn take_existence_test(&mut self) -> Option<(Vec<Operand>, Vec<Expression>)> {
        let needed = self.needed.filter(|_| !is_unit(&self.pattern))?;
        let (operands, filters) = (0..self.operands.len()).find_map(|first| {
            let Component { operands, filters, open } = self.connected_component(first);
            let is_unneeded =
                |variable: &&Variable| !needed.contains(variable) && !self.bound.contains(variable);
            let is_lookup = |&i: &usize| self.operands[i].accepts_bindings;
            (open.iter().all(is_unneeded) && operands.iter().all(is_lookup))
                .then_some((operands, filters))
        })?;

        Some((take_at(&mut self.operands, &operands), take_at(&mut self.filters, &filters)))
    }

    /// Takes out the filters that can be applied now, because each of their variables is in
    /// `always_bound` or passes `may_be_open`. Volatile filters and those with `EXISTS` stay.
    fn take_ready_filters(
        &mut self,
        always_bound: &[Variable],
        may_be_open: impl Fn(&Variable) -> bool,
    ) -> Vec<Expression> {
        let is_ready = |filter: &mut Expression| {
            let node = Node::Expression(filter);
            !node.is_volatile()
                && !node.any(&mut |node| matches!(node, Node::Pattern(_)))
                && node
                    .mentioned_variables()
                    .into_iter()
                    .all(|variable| always_bound.contains(variable) || may_be_open(variable))
        };
        self.filters.extract_if(.., is_ready).collect()
    }
}

impl<D: Dataset> Planner<'_, D> {
    /// Plans `join` with the `filters` on it. The `outer` variables may have values when it is
    /// evaluated. With `needed`, only the distinct values of those variables matter.
    pub(super) fn plan_join(
        &mut self,
        join: GraphPattern,
        filters: Vec<Expression>,
        outer: &[Variable],
        needed: Option<&[Variable]>,
    ) -> GraphPattern {
        let operands = operands_of(join, &filters);
        self.finish(Chain::new(operands, filters, outer, needed))
    }

    /// Places all the remaining operands and filters of `chain`.
    fn finish(&mut self, mut chain: Chain<'_>) -> GraphPattern {
        while let Some((next, cost)) = self.cheapest(&mut chain) {
            if cost > SINGLE_MATCH_COST && chain.needed.is_some() {
                chain.drop_unwanted_variables();
                if let Some((operands, filters)) = chain.take_existence_test() {
                    let test = Chain {
                        always_bound: chain.always_bound.clone(),
                        ..Chain::new(operands, filters, &chain.bound, Some(&[]))
                    };
                    let test = Expression::Exists(self.finish(test).into());
                    chain.pattern = algebra::filter(chain.pattern, test);
                    continue;
                }
            }
            let next = self.pair_up(&mut chain, next).unwrap_or(next);
            self.append(&mut chain, next);
        }
        chain.filters.into_iter().fold(chain.pattern, |pattern, mut filter| {
            for_each_exists(&mut filter, &mut |exists| self.plan(exists, &chain.bound, None));
            algebra::filter(pattern, filter)
        })
    }

    /// Merges the operand `first` with a partner into one operand, which is evaluated once and
    /// joined by hashing. Returns its index, or `None` if there is no such partner.
    ///
    /// This is for a node that is found by two bound values, as in
    /// `?class :has ?x . ?x :of ?property`. Lookups would search for it among all nodes that fit
    /// one of the values, for each row of a table.
    fn pair_up(&self, chain: &mut Chain<'_>, first: usize) -> Option<usize> {
        if chain.max_table_rows < MATCHES_PER_ROW || !chain.outer.is_empty() {
            return None;
        }
        let operand = &chain.operands[first];
        let join_variable = operand
            .variables
            .iter()
            .filter(|variable| !chain.bound.contains(variable))
            .exactly_one()
            .ok()?;
        let limit = chain.max_table_rows.saturating_mul(MATCHES_PER_ROW);
        let is_partner = |partner: &Operand| {
            let mut rest = partner.variables.iter().filter(|variable| *variable != join_variable);
            partner.variables.contains(join_variable)
                && rest.clone().all(|variable| chain.bound.contains(variable))
                && rest.any(|variable| !operand.variables.contains(variable))
                && self.join_is_small([&operand.pattern, &partner.pattern], join_variable, limit)
        };
        let second = chain.operands.iter().position(is_partner)?;
        let [later, earlier] =
            [first.max(second), first.min(second)].map(|i| chain.operands.remove(i));
        let pattern = algebra::join(earlier.pattern, later.pattern);
        let variables = in_scope(&pattern);
        chain.operands.push(Operand {
            pattern,
            trimmed: None,
            variables,
            accepts_bindings: false,
            estimate: None,
        });
        Some(chain.operands.len() - 1)
    }

    /// Places the operand `next`, and then each filter that can be applied after it.
    fn append(&mut self, chain: &mut Chain<'_>, next: usize) {
        let Operand { mut pattern, trimmed, mut variables, accepts_bindings, .. } =
            chain.operands.remove(next);
        let newly_bound = always_bound_variables(&pattern);
        Node::Pattern(&pattern).for_each(|node| {
            if let Node::Pattern(inner) = node {
                chain.max_table_rows = chain.max_table_rows.max((self.table_rows)(inner));
            }
        });
        let so_far = std::mem::take(&mut chain.pattern);
        chain.pattern = if accepts_bindings {
            self.plan(&mut pattern, &chain.bound, None);
            lateral(so_far, trimmed.unwrap_or(pattern))
        } else {
            pattern = chain
                .take_ready_filters(&newly_bound, |_| false)
                .into_iter()
                .fold(pattern, push_filter);
            self.plan(&mut pattern, chain.outer, None);
            self.hash_join(so_far, pattern)
        };
        variables.retain(|variable| !chain.bound.contains(variable));
        for other in &mut chain.operands {
            if other.variables.iter().any(|variable| variables.contains(variable)) {
                other.estimate = None;
            }
        }
        chain.bound.extend(variables);
        chain.always_bound.extend(newly_bound);
        if !chain.filters.is_empty() {
            let remaining_variables =
                chain.operands.iter().flat_map(|operand| &operand.variables).cloned().collect_vec();
            let ready = chain.take_ready_filters(&chain.always_bound.clone(), |variable| {
                !remaining_variables.contains(variable)
            });
            chain.pattern =
                ready.into_iter().fold(std::mem::take(&mut chain.pattern), algebra::filter);
        }
    }

    /// The index and the cost of the operand to place next. `None` if none is left.
    fn cheapest(&self, chain: &mut Chain<'_>) -> Option<(usize, usize)> {
        if chain.operands.len() == 1 && chain.needed.is_none() {
            return Some((0, 0));
        }
        let bound = &chain.bound;
        let is_first = is_unit(&chain.pattern);
        for operand in chain.operands.iter_mut().filter(|operand| operand.accepts_bindings) {
            operand
                .estimate
                .get_or_insert_with(|| self.estimate(&operand.pattern, bound).saturating_add(1));
        }
        let cost = |(i, operand): (usize, &Operand)| {
            let mut bound_variables =
                operand.variables.iter().filter(|variable| bound.contains(variable));
            match operand.estimate.filter(|_| operand.accepts_bindings) {
                // The last use of a variable lets the rows that differ only by it become one.
                Some(cost)
                    if cost > SINGLE_MATCH_COST
                        && bound_variables.any(|variable| !chain.is_wanted(variable, Some(i))) =>
                {
                    (i, SINGLE_MATCH_COST + cost.isqrt())
                }
                Some(cost) => (i, cost),
                // A hash join costs the same wherever it stands, and can narrow what follows.
                None if is_first || bound_variables.next().is_some() => (i, 0),
                // A hash join without a shared variable is a cross product.
                None => (i, MAX_COUNTED / 2),
            }
        };
        let (best, cost) =
            chain.operands.iter().enumerate().map(cost).min_by_key(|&(_, cost)| cost)?;
        // But an operand with fewer matches, all of which are needed, comes before one with more
        // matches that may become one.
        let is_needed = |variable: &Variable| {
            bound.contains(variable) || chain.needed.is_some_and(|needed| needed.contains(variable))
        };
        let fewer = chain.operands.iter().enumerate().filter_map(|(i, operand)| {
            let estimate = operand
                .estimate
                .filter(|&estimate| Some(estimate) < chain.operands[best].estimate)?;
            operand.variables.iter().all(is_needed).then_some((i, estimate))
        });
        Some(fewer.min_by_key(|&(_, cost)| cost).unwrap_or((best, cost)))
    }

    /// Joins two patterns that are each evaluated once. The join gets a check of the budget, since
    /// it makes rows without reading the store.
    fn hash_join(&mut self, chain: GraphPattern, next: GraphPattern) -> GraphPattern {
        if is_unit(&chain) {
            return next;
        }
        self.hash_joins += 1;
        with_budget_check(
            algebra::join(as_subquery(chain), as_subquery(next)),
            &format!("join{}", self.hash_joins),
        )
    }
}
