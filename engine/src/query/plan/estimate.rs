//! How many solutions a pattern has, by looking into the store.

use super::Planner;
use crate::sparql::algebra::children;
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

/// Matches are counted up to this many.
pub(super) const MANY: usize = 1000;

type Constants<D> = [Option<<D as Dataset>::Id>; 4];

impl<D: Dataset> Planner<'_, D> {
    /// About how many solutions `pattern` has for given values of `bound`.
    pub(super) fn estimate(&self, pattern: &GraphPattern, bound: &[Variable]) -> usize {
        let each =
            |pattern| (children(pattern).into_iter()).map(|child| self.estimate(child, bound));
        match pattern {
            GraphPattern::Bgp { patterns } => {
                (patterns.first()).map_or(1, |triple| self.matches(triple, None, bound))
            }
            GraphPattern::Graph { name, inner } => match (&**inner, name) {
                (GraphPattern::Bgp { patterns }, _) if !patterns.is_empty() => {
                    self.matches(&patterns[0], Some(name), bound)
                }
                (GraphPattern::Bgp { .. }, NamedNodePattern::Variable(v)) if !bound.contains(v) => {
                    MANY
                }
                _ => self.estimate(inner, bound),
            },
            GraphPattern::Path { subject, object, .. } => {
                let is_open =
                    |t: &TermPattern| matches!(t, TermPattern::Variable(v) if !bound.contains(v));
                if is_open(subject) && is_open(object) { 10 * MANY } else { 10 }
            }
            GraphPattern::Values { variables, bindings }
                if !variables.iter().all(|v| bound.contains(v)) =>
            {
                bindings.len()
            }
            GraphPattern::Union { .. } => each(pattern).sum(),
            GraphPattern::Join { .. } => each(pattern).min().unwrap_or(1),
            _ => each(pattern).next().unwrap_or(1),
        }
    }

    /// Whether two triple patterns, with nothing bound, and their join on `node` have at most
    /// `limit` solutions each.
    pub(super) fn join_is_small(
        &self,
        patterns: [&GraphPattern; 2],
        node: &Variable,
        limit: usize,
    ) -> bool {
        let counts = patterns.map(|pattern| {
            let (graph, triple) = match pattern {
                GraphPattern::Graph { name, inner } => (Some(name), &**inner),
                other => (None, other),
            };
            let GraphPattern::Bgp { patterns } = triple else { return None };
            let (ids, given) = self.ids(patterns.first()?, graph, std::slice::from_ref(node))?;
            let place = *given.first()?;
            let nodes = self.store.scan(ids).take(limit + 1).map(|quad| quad[place]).collect_vec();
            (nodes.len() <= limit).then(|| nodes.into_iter().counts())
        });
        let [Some(one), Some(other)] = counts else { return false };
        one.iter().map(|(id, count)| count * other.get(id).unwrap_or(&0)).sum::<usize>() <= limit
    }

    /// The constants of a triple pattern, and the places of its variables that are `bound`.
    /// `None` if the store lacks a constant.
    fn ids(
        &self,
        triple: &TriplePattern,
        graph: Option<&NamedNodePattern>,
        bound: &[Variable],
    ) -> Option<(Constants<D>, Vec<usize>)> {
        let positions = [
            Some(triple.subject.clone()),
            Some(triple.predicate.clone().into()),
            Some(triple.object.clone()),
            graph.cloned().map(TermPattern::from),
        ];
        let (mut ids, mut given) = ([None; 4], Vec::new());
        for (i, position) in positions.into_iter().enumerate() {
            let term: Term = match position {
                Some(TermPattern::NamedNode(node)) => node.into(),
                Some(TermPattern::Literal(literal)) => literal.into(),
                Some(TermPattern::Variable(v)) if bound.contains(&v) => {
                    given.push(i);
                    continue;
                }
                _ => continue,
            };
            ids[i] = Some(self.store.id(&term)?);
        }
        Some((ids, given))
    }

    /// Counts a triple pattern's matches, taking the values of `bound` from its first match.
    fn matches(
        &self,
        triple: &TriplePattern,
        graph: Option<&NamedNodePattern>,
        bound: &[Variable],
    ) -> usize {
        let Some((mut ids, given)) = self.ids(triple, graph, bound) else {
            return 0;
        };
        let Some(sample) = self.store.scan(ids).next() else {
            return 0;
        };
        for &i in &given {
            ids[i] = Some(sample[i]);
        }
        let size = self.store.estimate(ids).filter(|_| given.is_empty());
        let count = size.unwrap_or_else(|| self.store.scan(ids).take(MANY).count()).min(MANY);
        // Among those with many matches, a look-up comes before a cross product, and a pattern
        // with fewer, or else with more constants, before another.
        let open = ids.iter().filter(|id| id.is_none()).count();
        match (count, given.is_empty()) {
            (MANY, true) => {
                10 * MANY
                    + size.map_or(open, |own| (4.0 * (own as f64 / MANY as f64).log2()) as usize)
            }
            (MANY, false) => MANY + open,
            _ => count,
        }
    }
}
