//! Estimates how many solutions a pattern has, by counting matches in the store. The planner orders
//! the operands of a join by these numbers.

use super::planner::Planner;
use crate::sparql::algebra::children;
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

/// Matches are counted up to this many.
pub(super) const MAX_COUNTED: usize = 1000;

/// The ids of a subject, a predicate, an object and a graph. `None` matches any.
type ScanPattern<D> = [Option<<D as Dataset>::Id>; 4];

impl<D: Dataset> Planner<'_, D> {
    /// About how many solutions `pattern` has for given values of `bound`.
    pub(super) fn estimate(&self, pattern: &GraphPattern, bound: &[Variable]) -> usize {
        let child_estimates =
            |pattern| (children(pattern).into_iter()).map(|child| self.estimate(child, bound));
        match pattern {
            GraphPattern::Bgp { patterns } => {
                (patterns.first()).map_or(1, |triple| self.estimate_triple(triple, None, bound))
            }
            GraphPattern::Graph { name, inner } => match (&**inner, name) {
                (GraphPattern::Bgp { patterns }, _) if !patterns.is_empty() => {
                    self.estimate_triple(&patterns[0], Some(name), bound)
                }
                (GraphPattern::Bgp { .. }, NamedNodePattern::Variable(variable))
                    if !bound.contains(variable) =>
                {
                    MAX_COUNTED
                }
                _ => self.estimate(inner, bound),
            },
            GraphPattern::Path { subject, object, .. } => {
                let is_open = |term: &TermPattern| match term {
                    TermPattern::Variable(variable) => !bound.contains(variable),
                    _ => false,
                };
                if is_open(subject) && is_open(object) { 10 * MAX_COUNTED } else { 10 }
            }
            GraphPattern::Values { variables, bindings }
                if !variables.iter().all(|variable| bound.contains(variable)) =>
            {
                bindings.len()
            }
            GraphPattern::Union { .. } => child_estimates(pattern).sum(),
            GraphPattern::Join { .. } => child_estimates(pattern).min().unwrap_or(1),
            _ => child_estimates(pattern).next().unwrap_or(1),
        }
    }

    /// Whether two triple patterns, with nothing bound, and their join on `join_variable` have at
    /// most `limit` solutions each. False for any other kind of pattern.
    pub(super) fn join_is_small(
        &self,
        patterns: [&GraphPattern; 2],
        join_variable: &Variable,
        limit: usize,
    ) -> bool {
        let counts = patterns.map(|pattern| {
            let (graph, triple) = match pattern {
                GraphPattern::Graph { name, inner } => (Some(name), &**inner),
                other => (None, other),
            };
            let GraphPattern::Bgp { patterns } = triple else { return None };
            let (ids, bound_positions) =
                self.scan_pattern(patterns.first()?, graph, std::slice::from_ref(join_variable))?;
            let position = *bound_positions.first()?;
            let values =
                self.store.scan(ids).take(limit + 1).map(|quad| quad[position]).collect_vec();
            (values.len() <= limit).then(|| values.into_iter().counts())
        });
        let [Some(left), Some(right)] = counts else { return false };
        left.iter().map(|(id, count)| count * right.get(id).unwrap_or(&0)).sum::<usize>() <= limit
    }

    /// The ids of a triple pattern's constants, and the positions of its variables that are
    /// `bound`. `None` if the store lacks a constant.
    fn scan_pattern(
        &self,
        triple: &TriplePattern,
        graph: Option<&NamedNodePattern>,
        bound: &[Variable],
    ) -> Option<(ScanPattern<D>, Vec<usize>)> {
        let positions = [
            Some(triple.subject.clone()),
            Some(triple.predicate.clone().into()),
            Some(triple.object.clone()),
            graph.cloned().map(TermPattern::from),
        ];
        let mut ids = [None; 4];
        let mut bound_positions = Vec::new();
        for (i, position) in positions.into_iter().enumerate() {
            let term: Term = match position {
                Some(TermPattern::NamedNode(node)) => node.into(),
                Some(TermPattern::Literal(literal)) => literal.into(),
                Some(TermPattern::Variable(variable)) if bound.contains(&variable) => {
                    bound_positions.push(i);
                    continue;
                }
                _ => continue,
            };
            ids[i] = Some(self.store.id(&term)?);
        }
        Some((ids, bound_positions))
    }

    /// Counts a triple pattern's matches, taking the values of `bound` from its first match. A
    /// result from [`MAX_COUNTED`] up is no count, and only ranks the patterns with many matches.
    fn estimate_triple(
        &self,
        triple: &TriplePattern,
        graph: Option<&NamedNodePattern>,
        bound: &[Variable],
    ) -> usize {
        let Some((mut ids, bound_positions)) = self.scan_pattern(triple, graph, bound) else {
            return 0;
        };
        let Some(sample) = self.store.scan(ids).next() else {
            return 0;
        };
        for &i in &bound_positions {
            ids[i] = Some(sample[i]);
        }
        let size = self.store.estimate(ids).filter(|_| bound_positions.is_empty());
        let count =
            size.unwrap_or_else(|| self.store.scan(ids).take(MAX_COUNTED).count()).min(MAX_COUNTED);
        // Among those with many matches, a look-up comes before a cross product, and a pattern
        // with fewer, or else with more constants, before another.
        let open_positions = ids.iter().filter(|id| id.is_none()).count();
        match (count, bound_positions.is_empty()) {
            (MAX_COUNTED, true) => {
                10 * MAX_COUNTED
                    + size.map_or(open_positions, |size| {
                        (4.0 * (size as f64 / MAX_COUNTED as f64).log2()) as usize
                    })
            }
            (MAX_COUNTED, false) => MAX_COUNTED + open_positions,
            _ => count,
        }
    }
}
