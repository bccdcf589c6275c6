//! Puts the operands of one join, and the filters on it, into a chain.
//!
//! Where only distinct solutions matter, two things keep a chain from multiplying its rows for
//! nothing: variables that have done their work are dropped, with the repeats that this leaves,
//! and operands that bind nothing of use are only tested, with `EXISTS`.

use super::estimate::MANY;
use super::simplify::{each_exists, push_filter};
use super::{Planner, apart, lateral, ranks, takes_bindings};
use crate::query::hooks::stepped;
use crate::sparql::algebra::{self, Node, certain, in_scope, is_unit};
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, GraphPattern};

/// The cost of an operand with one solution for each row so far.
const SINGLE: usize = 2;

/// Two triple patterns are joined apart if they have at most this many matches for each row so far.
const MATCHES_PER_ROW: usize = 8;

/// One operand of a join.
struct Part {
    pattern: GraphPattern,
    /// To stand in its place, once its cost is known.
    narrowed: Option<GraphPattern>,
    variables: Vec<Variable>,
    takes_bindings: bool,
    /// Its solutions for each solution so far, until one of its variables gets bound.
    estimate: Option<usize>,
}

struct Chain<'a> {
    pattern: GraphPattern,
    /// What is not in it yet.
    parts: Vec<Part>,
    filters: Vec<Expression>,
    outer: &'a [Variable],
    /// Those that may have values at its end, and those that surely do.
    bound: Vec<Variable>,
    settled: Vec<Variable>,
    needed: Option<&'a [Variable]>,
    /// The length of the longest table in it.
    rows: usize,
}

fn flatten(pattern: GraphPattern, parts: &mut Vec<GraphPattern>) {
    match pattern {
        GraphPattern::Join { left, right } => {
            flatten(*left, parts);
            flatten(*right, parts);
        }
        other => parts.push(other),
    }
}

fn parts_of(join: GraphPattern, filters: &[Expression]) -> Vec<Part> {
    let mut patterns = Vec::new();
    flatten(join, &mut patterns);
    let scopes = patterns.iter().map(in_scope).collect_vec();
    let narrowed = ranks::narrowed(&mut patterns, filters);
    let parts =
        patterns.into_iter().zip(narrowed).enumerate().map(|(i, (pattern, narrowed))| Part {
            takes_bindings: matches!(
                pattern,
                GraphPattern::Bgp { .. } | GraphPattern::Graph { .. }
            ) || takes_bindings(
                &pattern,
                &[&scopes[..i], &scopes[i + 1..]].concat().concat(),
            ),
            variables: scopes[i].clone(),
            estimate: None,
            narrowed,
            pattern,
        });
    parts.collect()
}

fn mentions(filter: &Expression) -> Vec<&Variable> {
    Node::Expression(filter).mentions()
}

impl Chain<'_> {
    /// Whether anything wants `variable` after the part `after`.
    fn is_wanted(&self, variable: &Variable, after: Option<usize>) -> bool {
        let mut parts = self.parts.iter().enumerate().filter(|(i, _)| Some(*i) != after);
        self.needed.is_none_or(|needed| needed.contains(variable))
            || self.outer.contains(variable)
            || parts.any(|(_, part)| part.variables.contains(variable))
            || self.filters.iter().any(|filter| mentions(filter).contains(&variable))
    }

    fn drop_unwanted(&mut self) {
        let wanted = self.bound.iter().filter(|v| self.is_wanted(v, None)).cloned().collect_vec();
        if wanted.len() < self.bound.len() {
            self.pattern = algebra::distinct(std::mem::take(&mut self.pattern), wanted.clone());
            self.settled.retain(|v| wanted.contains(v));
            self.bound = wanted;
        }
    }

    /// The parts and filters that are tied to the part `first` by variables that are still open.
    fn tied_to(&self, first: usize) -> (Vec<usize>, Vec<usize>, Vec<&Variable>) {
        let (mut parts, mut filters) = (vec![first], Vec::new());
        loop {
            let open = (parts.iter().flat_map(|&i| &self.parts[i].variables))
                .chain(filters.iter().flat_map(|&i| mentions(&self.filters[i])))
                .filter(|v| !self.settled.contains(v))
                .collect_vec();
            let before = parts.len() + filters.len();
            let shares = |part: &Part| part.variables.iter().any(|v| open.contains(&v));
            parts = self.parts.iter().positions(shares).chain([first]).unique().collect();
            filters = self
                .filters
                .iter()
                .positions(|own| mentions(own).iter().any(|v| open.contains(v)))
                .collect();
            if parts.len() + filters.len() == before {
                return (parts, filters, open);
            }
        }
    }

    /// Takes out some parts, with their filters, that bind nothing that is needed.
    fn take_test(&mut self) -> Option<(Vec<Part>, Vec<Expression>)> {
        let needed = self.needed.filter(|_| !is_unit(&self.pattern))?;
        let (parts, filters) = (0..self.parts.len()).find_map(|first| {
            let (parts, filters, open) = self.tied_to(first);
            let is_free = |v: &&Variable| !needed.contains(v) && !self.bound.contains(v);
            let is_plain = |&i: &usize| self.parts[i].takes_bindings;
            (open.iter().all(is_free) && parts.iter().all(is_plain)).then_some((parts, filters))
        })?;
        fn take<T>(all: &mut Vec<T>, some: &[usize]) -> Vec<T> {
            let mut positions = 0..;
            all.extract_if(.., |_| positions.next().is_some_and(|i| some.contains(&i))).collect()
        }
        Some((take(&mut self.parts, &parts), take(&mut self.filters, &filters)))
    }

    /// Takes out the filters that need none of the parts to come, but for `settled` variables.
    fn take_ready(
        &mut self,
        settled: &[Variable],
        may_be_open: impl Fn(&Variable) -> bool,
    ) -> Vec<Expression> {
        let is_ready = |filter: &mut Expression| {
            let node = Node::Expression(filter);
            !node.is_volatile()
                && !node.any(&mut |node| matches!(node, Node::Pattern(_)))
                && node.mentions().into_iter().all(|v| settled.contains(v) || may_be_open(v))
        };
        self.filters.extract_if(.., is_ready).collect()
    }
}

impl<D: Dataset> Planner<'_, D> {
    /// `outer` may have values when the chain is evaluated.
    pub(super) fn chain(
        &mut self,
        join: GraphPattern,
        filters: Vec<Expression>,
        outer: &[Variable],
        needed: Option<&[Variable]>,
    ) -> GraphPattern {
        let parts = parts_of(join, &filters);
        let (pattern, bound, settled) = (GraphPattern::default(), outer.to_vec(), Vec::new());
        self.finish(Chain { pattern, parts, filters, outer, bound, settled, needed, rows: 0 })
    }

    fn finish(&mut self, mut chain: Chain<'_>) -> GraphPattern {
        while let Some((next, cost)) = self.cheapest(&mut chain) {
            if cost > SINGLE && chain.needed.is_some() {
                chain.drop_unwanted();
                if let Some((parts, filters)) = chain.take_test() {
                    let (pattern, outer) = (GraphPattern::default(), &chain.bound[..]);
                    let (bound, settled) = (outer.to_vec(), chain.settled.clone());
                    let test = Chain {
                        pattern,
                        parts,
                        filters,
                        outer,
                        bound,
                        settled,
                        needed: Some(&[]),
                        rows: 0,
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
            each_exists(&mut filter, &mut |exists| self.plan(exists, &chain.bound, None));
            algebra::filter(pattern, filter)
        })
    }

    /// A node that is found by two bound values, as in `?class :has ?x . ?x :of ?property`, would
    /// be looked for among all that fit one of them, for each row of a table. So the part `first`
    /// and its partner become one part, which is evaluated once and joined by hashing.
    fn pair_up(&self, chain: &mut Chain<'_>, first: usize) -> Option<usize> {
        if chain.rows < MATCHES_PER_ROW || !chain.outer.is_empty() {
            return None;
        }
        let own = &chain.parts[first];
        let node = own.variables.iter().filter(|v| !chain.bound.contains(v)).exactly_one().ok()?;
        let limit = chain.rows.saturating_mul(MATCHES_PER_ROW);
        let is_partner = |other: &Part| {
            let mut rest = other.variables.iter().filter(|v| *v != node);
            other.variables.contains(node)
                && rest.clone().all(|v| chain.bound.contains(v))
                && rest.any(|v| !own.variables.contains(v))
                && self.join_is_small([&own.pattern, &other.pattern], node, limit)
        };
        let second = chain.parts.iter().position(is_partner)?;
        let [later, earlier] =
            [first.max(second), first.min(second)].map(|i| chain.parts.remove(i));
        let pattern = algebra::join(earlier.pattern, later.pattern);
        let variables = in_scope(&pattern);
        chain.parts.push(Part {
            pattern,
            narrowed: None,
            variables,
            takes_bindings: false,
            estimate: None,
        });
        Some(chain.parts.len() - 1)
    }

    /// Adds a part, and each filter whose variables that settles.
    fn append(&mut self, chain: &mut Chain<'_>, next: usize) {
        let Part { mut pattern, narrowed, mut variables, takes_bindings, .. } =
            chain.parts.remove(next);
        let settles = certain(&pattern);
        Node::Pattern(&pattern).each(|node| {
            if let Node::Pattern(inner) = node {
                chain.rows = chain.rows.max((self.rows_of)(inner));
            }
        });
        let so_far = std::mem::take(&mut chain.pattern);
        chain.pattern = if takes_bindings {
            self.plan(&mut pattern, &chain.bound, None);
            lateral(so_far, narrowed.unwrap_or(pattern))
        } else {
            pattern = chain.take_ready(&settles, |_| false).into_iter().fold(pattern, push_filter);
            self.plan(&mut pattern, chain.outer, None);
            self.hash_join(so_far, pattern)
        };
        variables.retain(|v| !chain.bound.contains(v));
        for other in &mut chain.parts {
            if other.variables.iter().any(|v| variables.contains(v)) {
                other.estimate = None;
            }
        }
        chain.bound.extend(variables);
        chain.settled.extend(settles);
        if !chain.filters.is_empty() {
            let to_come =
                chain.parts.iter().flat_map(|part| &part.variables).cloned().collect_vec();
            let ready = chain.take_ready(&chain.settled.clone(), |v| !to_come.contains(v));
            chain.pattern =
                ready.into_iter().fold(std::mem::take(&mut chain.pattern), algebra::filter);
        }
    }

    /// The part to come next, and its cost.
    fn cheapest(&self, chain: &mut Chain<'_>) -> Option<(usize, usize)> {
        if chain.parts.len() == 1 && chain.needed.is_none() {
            return Some((0, 0));
        }
        let (bound, is_first) = (&chain.bound, is_unit(&chain.pattern));
        for part in chain.parts.iter_mut().filter(|part| part.takes_bindings) {
            part.estimate
                .get_or_insert_with(|| self.estimate(&part.pattern, bound).saturating_add(1));
        }
        let cost = |(i, part): (usize, &Part)| {
            let mut given = part.variables.iter().filter(|v| bound.contains(v));
            match part.estimate.filter(|_| part.takes_bindings) {
                // The last use of a variable lets the rows that differ only by it become one.
                Some(cost) if cost > SINGLE && given.any(|v| !chain.is_wanted(v, Some(i))) => {
                    (i, SINGLE + cost.isqrt())
                }
                Some(cost) => (i, cost),
                // It costs the same wherever it stands, and can narrow what follows.
                None if is_first || given.next().is_some() => (i, 0),
                None => (i, MANY / 2),
            }
        };
        let (best, cost) =
            chain.parts.iter().enumerate().map(cost).min_by_key(|&(_, cost)| cost)?;
        // But fewer rows that are all needed come before more that may become one.
        let is_needed =
            |v: &Variable| bound.contains(v) || chain.needed.is_some_and(|all| all.contains(v));
        let fewer = chain.parts.iter().enumerate().filter_map(|(i, part)| {
            let own = part.estimate.filter(|&own| Some(own) < chain.parts[best].estimate)?;
            part.variables.iter().all(is_needed).then_some((i, own))
        });
        Some(fewer.min_by_key(|&(_, cost)| cost).unwrap_or((best, cost)))
    }

    fn hash_join(&mut self, chain: GraphPattern, next: GraphPattern) -> GraphPattern {
        if is_unit(&chain) {
            return next;
        }
        self.joins += 1;
        stepped(algebra::join(apart(chain), apart(next)), &format!("join{}", self.joins))
    }
}
