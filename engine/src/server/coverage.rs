//! Works out which indexed endpoints can have solutions for a query, from the classes and
//! properties that the index lists for each. `/sources` sends the result to the SPARQL editor.

use crate::profile::Partition;
use crate::sparql::algebra::{children, conjuncts, pattern_of};
use crate::web::Report;
use foldhash::HashSet;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use oxigraph::model::vocab::rdf;
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};
use std::cmp::Reverse;

/// Whether an endpoint has the terms that a pattern needs. The minimum of two values is their
/// conjunction, and the maximum their disjunction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CanMatch {
    No,
    /// The endpoint's list lacks a term, but is incomplete.
    Maybe,
    Yes,
}

/// The classes, or the properties, that the index lists for one endpoint.
struct TermSet {
    iris: HashSet<String>,
    /// A term that the set lacks is not in the data.
    is_complete: bool,
}

impl TermSet {
    fn new(partitions: &[Partition<'_>], is_complete: bool) -> Self {
        let iris = partitions.iter().map(|partition| partition.name.to_string()).collect();
        Self { iris, is_complete }
    }

    fn has(&self, term: &NamedNode) -> CanMatch {
        if self.iris.contains(term.as_str()) {
            CanMatch::Yes
        } else if self.is_complete {
            CanMatch::No
        } else {
            CanMatch::Maybe
        }
    }
}

pub(super) struct IndexedEndpoint {
    pub url: String,
    pub title: String,
    /// The path of the endpoint's page in the report.
    pub page: String,
    classes: TermSet,
    properties: TermSet,
}

/// The endpoints for which the index has statistics.
pub(super) struct Coverage {
    pub endpoints: Vec<IndexedEndpoint>,
}

impl IndexedEndpoint {
    fn can_match_triple(&self, triple: &TriplePattern) -> CanMatch {
        match (&triple.predicate, &triple.object) {
            (NamedNodePattern::NamedNode(property), TermPattern::NamedNode(class))
                if *property == rdf::TYPE =>
            {
                self.classes.has(class)
            }
            (NamedNodePattern::NamedNode(property), _) => self.properties.has(property),
            _ => CanMatch::Yes,
        }
    }

    fn can_match_path(&self, path: &PropertyPathExpression) -> CanMatch {
        use PropertyPathExpression::*;
        match path {
            NamedNode(property) => self.properties.has(property),
            Reverse(inner) | OneOrMore(inner) => self.can_match_path(inner),
            Sequence(a, b) => self.can_match_path(a).min(self.can_match_path(b)),
            Alternative(a, b) => self.can_match_path(a).max(self.can_match_path(b)),
            ZeroOrMore(_) | ZeroOrOne(_) | NegatedPropertySet(_) => CanMatch::Yes,
        }
    }

    /// Whether the endpoint has the terms that `pattern` needs. Optional and negated parts need
    /// none.
    fn can_match(&self, pattern: &GraphPattern) -> CanMatch {
        let can_match = match pattern {
            GraphPattern::Bgp { patterns } => {
                patterns.iter().map(|triple| self.can_match_triple(triple)).min()
            }
            GraphPattern::Path { path, .. } => Some(self.can_match_path(path)),
            GraphPattern::Union { left, right } => {
                Some(self.can_match(left).max(self.can_match(right)))
            }
            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. } => {
                Some(self.can_match(left))
            }
            GraphPattern::Filter { expr, inner } => {
                let required = conjuncts(expr).into_iter().filter_map(|conjunct| match conjunct {
                    Expression::Exists(pattern) => Some(pattern),
                    _ => None,
                });
                required.chain([inner]).map(|pattern| self.can_match(pattern)).min()
            }
            other => children(other).into_iter().map(|child| self.can_match(child)).min(),
        };
        can_match.unwrap_or(CanMatch::Yes)
    }
}

impl Coverage {
    pub fn new(report: &Report<'_>) -> Self {
        let endpoints = report.entries.iter().filter_map(|entry| {
            let profile = entry.profile?;
            let statistics = profile.statistics.as_ref()?;
            Some(IndexedEndpoint {
                url: entry.url.into(),
                title: entry.title.clone(),
                page: format!("endpoints/{}", entry.page),
                classes: TermSet::new(&statistics.classes, profile.lists_all_classes()),
                properties: TermSet::new(&statistics.properties, profile.lists_all_properties()),
            })
        });
        Self { endpoints: endpoints.collect() }
    }

    /// The endpoints that may have solutions for `query`. Those that have all its terms come first.
    pub fn candidates(&self, query: &Query) -> Vec<(CanMatch, &IndexedEndpoint)> {
        self.endpoints
            .iter()
            .map(|endpoint| (endpoint.can_match(pattern_of(query)), endpoint))
            .filter(|&(can_match, _)| can_match > CanMatch::No)
            .sorted_by_key(|&(can_match, _)| Reverse(can_match))
            .collect()
    }
}
