//! Speeds up queries that list sets of a subject's values, by skipping values that cannot fit.
//!
//! Rules ask for such sets as `?s :p ?a, ?b, ?c FILTER(STR(?a) > STR(?b) && STR(?b) > STR(?c))`.
//! Only a value with two lesser ones can be `?a`. So the planner gives that triple pattern a
//! trimmed predicate: a made-up IRI that stands for `:p` without each subject's two least values.
//! The dataset decodes the IRI when it is scanned. The filters stay, and still decide.

use crate::query::dialect::str_argument;
use crate::rdf::terms::text_of;
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

/// The IRI of a trimmed predicate is this, followed by `skip_least:skip_greatest:predicate`.
const PREFIX: &str = "urn:quadrat:rank:";

/// A predicate without some of each subject's least and greatest values, in the order of `STR`.
#[derive(Clone, Copy)]
pub(in crate::query) struct TrimmedPredicate<Id> {
    predicate: Id,
    skip_least: usize,
    skip_greatest: usize,
}

impl<Id: Copy + Ord> TrimmedPredicate<Id> {
    /// Reads the IRI of a trimmed predicate. `None` for any other term, and if `store` lacks the
    /// real predicate.
    pub fn decode(term: &Term, store: &impl Dataset<Id = Id>) -> Option<Self> {
        let text = text_of(term);
        let (skip_least, skip_greatest, predicate) =
            text.strip_prefix(PREFIX)?.splitn(3, ':').collect_tuple()?;
        let predicate = store.id(&NamedNode::new_unchecked(predicate).into())?;
        Some(Self {
            predicate,
            skip_least: skip_least.parse().ok()?,
            skip_greatest: skip_greatest.parse().ok()?,
        })
    }

    /// Like [`Dataset::scan`], for a `pattern` whose predicate is this trimmed one. Values are only
    /// skipped if the subject is given and the object is not.
    pub fn scan(
        self,
        store: &impl Dataset<Id = Id>,
        pattern: [Option<Id>; 4],
    ) -> std::vec::IntoIter<[Id; 4]> {
        let [subject, trimmed_id, object, graph] = pattern;
        let mut quads = store.scan([subject, Some(self.predicate), object, graph]).collect_vec();
        if subject.is_some() && object.is_none() {
            if quads.len() <= self.skip_least + self.skip_greatest {
                quads.clear();
            }
            quads.sort_by_cached_key(|&[_, _, object, _]| {
                (text_of(&store.term(object)).into_owned(), object)
            });
            quads.truncate(quads.len().saturating_sub(self.skip_greatest));
            quads.drain(..self.skip_least.min(quads.len()));
        }
        for [_, predicate, ..] in &mut quads {
            *predicate = trimmed_id.unwrap_or(self.predicate);
        }
        quads.into_iter()
    }
}

/// Whether `term` may be the IRI of a trimmed predicate.
pub(in crate::query) fn is_trimmed_predicate(term: &Term) -> bool {
    matches!(term, Term::NamedNode(iri) if iri.as_str().starts_with(PREFIX))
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

/// The number of steps in the longest path along `steps` from `from`. It is less than `limit`, even
/// if the steps form a cycle.
fn longest_path(from: &Variable, steps: &[(&Variable, &Variable)], limit: usize) -> usize {
    let next = |reached: &Vec<&Variable>| {
        let next = steps.iter().filter(|(start, _)| reached.contains(start)).map(|&(_, end)| end);
        Some(next.unique().collect_vec()).filter(|next| !next.is_empty())
    };
    std::iter::successors(Some(vec![from]), next).take(limit).count() - 1
}

/// A triple pattern `subject predicate ?value`, whose predicate is an IRI.
struct ValuePattern {
    graph: Option<NamedNodePattern>,
    subject: TermPattern,
    predicate: NamedNode,
    value: Variable,
}

impl ValuePattern {
    fn of(pattern: &mut GraphPattern) -> Option<Self> {
        let (graph, TriplePattern { subject, predicate, object }) = triple_of(pattern)?;
        let (NamedNodePattern::NamedNode(predicate), TermPattern::Variable(value)) =
            (predicate, object)
        else {
            return None;
        };
        Some(Self {
            graph: graph.cloned(),
            subject: subject.clone(),
            predicate: predicate.clone(),
            value: value.clone(),
        })
    }

    /// Whether the two differ only in their variables.
    fn has_same_values(&self, other: &Self) -> bool {
        self.graph == other.graph
            && self.subject == other.subject
            && self.predicate == other.predicate
    }
}

/// For each of a join's `patterns`, a copy with a trimmed predicate, if `filters` show that at
/// least two values can be skipped. `patterns` are not changed.
pub(super) fn trimmed_patterns(
    patterns: &mut [GraphPattern],
    filters: &[Expression],
) -> Vec<Option<GraphPattern>> {
    // Pairs of a greater and a lesser variable.
    let comparisons = filters.iter().filter_map(|filter| match filter {
        Expression::Greater(greater, lesser) | Expression::Less(lesser, greater) => {
            str_argument(greater).zip(str_argument(lesser))
        }
        _ => None,
    });
    let comparisons = comparisons.collect_vec();
    if comparisons.len() < 2 {
        return vec![None; patterns.len()];
    }
    let value_patterns = patterns.iter_mut().map(ValuePattern::of).collect_vec();
    let trim = |(pattern, triple): (&GraphPattern, &Option<ValuePattern>)| {
        let triple = triple.as_ref()?;
        let is_in_set = |variable: &Variable| {
            let mut others = value_patterns.iter().flatten();
            others.any(|other| other.has_same_values(triple) && other.value == *variable)
        };
        let down = comparisons
            .iter()
            .copied()
            .filter(|(greater, lesser)| is_in_set(greater) && is_in_set(lesser))
            .collect_vec();
        let up = down.iter().map(|&(greater, lesser)| (lesser, greater)).collect_vec();
        let [skip_least, skip_greatest] =
            [down, up].map(|steps| longest_path(&triple.value, &steps, value_patterns.len()));
        let mut trimmed = (skip_least + skip_greatest >= 2).then(|| pattern.clone())?;
        let iri = format!("{PREFIX}{skip_least}:{skip_greatest}:{}", triple.predicate.as_str());
        let (_, trimmed_triple) = triple_of(&mut trimmed)?;
        trimmed_triple.predicate = NamedNode::new_unchecked(iri).into();
        Some(trimmed)
    };
    patterns.iter().zip(&value_patterns).map(trim).collect()
}
