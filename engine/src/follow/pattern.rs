//! The triple patterns with which `quadrat follow` selects the triples that may belong in a
//! replica.

use crate::rdf::terms::with_lowercase_tag;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A subject, a predicate and an object.
pub type Triple = [Term; 3];

/// The subject, predicate or object of a triple pattern.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PatternTerm {
    Constant(Term),
    Variable(Variable),
}

/// A triple pattern, in which blank nodes have been replaced by variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub [PatternTerm; 3]);

/// A triple pattern in a replica's saved state: each constant as in N-Triples, and each variable
/// with its `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPattern([String; 3]);

/// Distinct triple patterns, used as a filter for triples.
#[derive(Default)]
pub struct PatternSet(Vec<Pattern>);

impl fmt::Display for PatternTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(term) => term.fmt(f),
            Self::Variable(variable) => variable.fmt(f),
        }
    }
}

/// Whether `values` repeats a term wherever `pattern` does, as `?x :p ?x` requires.
fn respects_repeated_terms<P: PartialEq, V: PartialEq>(pattern: &[P; 3], values: &[V; 3]) -> bool {
    [(0, 1), (0, 2), (1, 2)]
        .into_iter()
        .all(|(a, b)| pattern[a] != pattern[b] || values[a] == values[b])
}

impl Pattern {
    /// Whether `triple` matches this pattern. The case of its language tag is ignored.
    pub fn matches(&self, triple: &Triple) -> bool {
        let matches_at = |position: usize| match (&self.0[position], &triple[position]) {
            (PatternTerm::Constant(constant), term @ Term::Literal(_)) => {
                *constant == with_lowercase_tag(term.clone())
            }
            (PatternTerm::Constant(constant), term) => constant == term,
            (PatternTerm::Variable(_), _) => true,
        };
        // The predicate comes first, because it rules out most triples.
        [1, 2, 0].into_iter().all(matches_at) && respects_repeated_terms(&self.0, triple)
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().filter_map(|term| match term {
            PatternTerm::Variable(variable) => Some(variable),
            PatternTerm::Constant(_) => None,
        })
    }

    pub fn to_stored(&self) -> StoredPattern {
        StoredPattern(self.0.each_ref().map(PatternTerm::to_string))
    }

    /// Whether one triple may match both patterns, judging by their constants.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(
            |pair| !matches!(pair, (PatternTerm::Constant(a), PatternTerm::Constant(b)) if a != b),
        )
    }
}

impl StoredPattern {
    /// Whether each triple that matches `other` also matches this pattern.
    pub fn subsumes(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(term, other)| term.starts_with('?') || term == other)
            && respects_repeated_terms(&self.0, &other.0)
    }
}

impl PatternSet {
    /// Whether `triple` matches any of the patterns.
    pub fn matches(&self, triple: &Triple) -> bool {
        self.0.iter().any(|pattern| pattern.matches(triple))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter()
    }
}

impl<'a> FromIterator<&'a Pattern> for PatternSet {
    fn from_iter<I: IntoIterator<Item = &'a Pattern>>(patterns: I) -> Self {
        Self(patterns.into_iter().unique().cloned().collect())
    }
}
