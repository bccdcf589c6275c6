//! Lists the sets of a subject's values without trying every way to begin one.
//!
//! Rules ask for such sets as `?s :p ?a, ?b, ?c FILTER(STR(?a) > STR(?b) && STR(?b) > STR(?c))`.
//! Only a value with two lesser ones can be `?a`. So its pattern gets a predicate that stands for
//! `:p` less the two least values. The filters stay, and still decide.

use crate::query::dialect::string_of;
use crate::rdf::terms::text_of;
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

const PREFIX: &str = "urn:quadrat:rank:";

/// A predicate, less so many of each subject's least and greatest values.
#[derive(Clone, Copy)]
pub(in crate::query) struct Rank<Id> {
    predicate: Id,
    below: usize,
    above: usize,
}

impl<Id: Copy + Ord> Rank<Id> {
    pub fn of(term: &Term, store: &impl Dataset<Id = Id>) -> Option<Self> {
        let text = text_of(term);
        let (below, above, predicate) =
            text.strip_prefix(PREFIX)?.splitn(3, ':').collect_tuple()?;
        let predicate = store.id(&NamedNode::new_unchecked(predicate).into())?;
        Some(Self { predicate, below: below.parse().ok()?, above: above.parse().ok()? })
    }

    /// Like [`Dataset::scan`], for a `pattern` with the predicate that stands for this.
    pub fn scan(
        self,
        store: &impl Dataset<Id = Id>,
        pattern: [Option<Id>; 4],
    ) -> std::vec::IntoIter<[Id; 4]> {
        let [subject, stand_in, object, graph] = pattern;
        let mut quads = store.scan([subject, Some(self.predicate), object, graph]).collect_vec();
        if subject.is_some() && object.is_none() {
            quads.truncate(if quads.len() > self.below + self.above { quads.len() } else { 0 });
            quads.sort_by_cached_key(|quad| (text_of(&store.term(quad[2])).into_owned(), quad[2]));
            quads.truncate(quads.len().saturating_sub(self.above));
            quads.drain(..self.below.min(quads.len()));
        }
        quads.iter_mut().for_each(|quad| quad[1] = stand_in.unwrap_or(self.predicate));
        quads.into_iter()
    }
}

/// The graph and the triple of a pattern that is one triple.
fn triple_of(
    pattern: &mut GraphPattern,
) -> Option<(Option<&NamedNodePattern>, &mut TriplePattern)> {
    match pattern {
        GraphPattern::Bgp { patterns } => Some((None, patterns.first_mut()?)),
        GraphPattern::Graph { name, inner } => Some((Some(name), triple_of(inner)?.1)),
        _ => None,
    }
}

/// The length of the longest way along `steps` from `from`, up to `limit`.
fn longest(from: &Variable, steps: &[(&Variable, &Variable)], limit: usize) -> usize {
    let next = |reached: &Vec<&Variable>| {
        let next = steps.iter().filter(|(start, _)| reached.contains(start)).map(|step| step.1);
        Some(next.unique().collect_vec()).filter(|next| !next.is_empty())
    };
    std::iter::successors(Some(vec![from]), next).take(limit).count() - 1
}

/// For each of `patterns`, the same with a narrower predicate, if `filters` allow one.
pub(super) fn narrowed(
    patterns: &mut [GraphPattern],
    filters: &[Expression],
) -> Vec<Option<GraphPattern>> {
    let descents = filters.iter().filter_map(|filter| match filter {
        Expression::Greater(a, b) | Expression::Less(b, a) => string_of(a).zip(string_of(b)),
        _ => None,
    });
    let descents = descents.collect_vec();
    if descents.len() < 2 {
        return vec![None; patterns.len()];
    }
    let describe = |pattern| match triple_of(pattern)? {
        (
            graph,
            TriplePattern {
                subject,
                predicate: NamedNodePattern::NamedNode(predicate),
                object: TermPattern::Variable(value),
            },
        ) => Some(((graph.cloned(), subject.clone(), predicate.clone()), value.clone())),
        _ => None,
    };
    let described = patterns.iter_mut().map(describe).collect_vec();
    let narrow = |(pattern, own): (&GraphPattern, &Option<(_, Variable)>)| {
        let (star @ (_, _, predicate), value): &((_, _, NamedNode), _) = own.as_ref()?;
        let is_in_star =
            |v: &Variable| described.iter().flatten().any(|(other, own)| other == star && own == v);
        let down =
            descents.iter().copied().filter(|(a, b)| is_in_star(a) && is_in_star(b)).collect_vec();
        let up = down.iter().map(|&(a, b)| (b, a)).collect_vec();
        let [below, above] = [down, up].map(|steps| longest(value, &steps, described.len()));
        let mut narrowed = (below + above >= 2).then(|| pattern.clone())?;
        let stand_in = format!("{PREFIX}{below}:{above}:{}", predicate.as_str());
        triple_of(&mut narrowed)?.1.predicate = NamedNode::new_unchecked(stand_in).into();
        Some(narrowed)
    };
    patterns.iter().zip(&described).map(narrow).collect()
}
