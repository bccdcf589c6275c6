//! Parses the graph patterns of an interest file for `quadrat follow`. An interest has a required
//! pattern (`bgp`) and an optional one (`ogp`). Both may only have triple patterns and filters, so
//! that their matches can be kept up to date triple by triple.

use super::pattern::{Pattern, PatternTerm};
use crate::query::Filter;
use crate::sparql::algebra::{Node, conjuncts};
use crate::sparql::parse_query;
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::Variable;
use oxigraph::model::vocab::xsd;
use spargebra::Query;
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::{TermPattern, TriplePattern};
use std::fmt;

/// The most triple patterns and filters in one interest. Their variables have to fit the bits of a
/// `u128`.
const MAX_PARTS: usize = 40;

/// Triple patterns that all have to match, and filters on their variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Join {
    pub patterns: Vec<Pattern>,
    pub filters: Vec<Expression>,
    /// How many of the first `patterns` belong to the `bgp`, which is also a join by itself, if the
    /// others belong to the `ogp`. It is 0 in the join of a `bgp` alone.
    pub required_count: usize,
}

/// Names, for an error message, the construct that keeps `pattern` from being a basic graph
/// pattern.
fn unsupported_pattern(pattern: &GraphPattern) -> &'static str {
    match pattern {
        GraphPattern::Path { .. } => "a path with *, +, ?, | or !",
        GraphPattern::LeftJoin { .. } => "OPTIONAL (that part goes into `ogp`, without the word)",
        GraphPattern::Union { .. } => "UNION (make each side an interest of its own)",
        GraphPattern::Minus { .. } => "MINUS",
        GraphPattern::Graph { .. } => "GRAPH",
        GraphPattern::Extend { .. } => "BIND",
        GraphPattern::Values { .. } => "VALUES (FILTER with IN does that)",
        GraphPattern::Service { .. } => "SERVICE",
        GraphPattern::Filter { .. } => "a FILTER within inner braces",
        GraphPattern::Join { left, right } => {
            unsupported_pattern(if matches!(**left, GraphPattern::Bgp { .. }) {
                right
            } else {
                left
            })
        }
        _ => "a subquery",
    }
}

/// Names a part of `filter` that depends on more than the values of its variables, if there is one.
fn unsupported_expression(filter: &Expression) -> Option<String> {
    let mut found = Node::Expression(filter).is_volatile().then(|| "a random value".into());
    Node::Expression(filter).for_each(|node| match node {
        Node::Expression(Expression::Exists(_)) => found = Some("EXISTS".into()),
        Node::Expression(Expression::FunctionCall(Function::Now, _)) => {
            found = Some("NOW()".into())
        }
        Node::Expression(Expression::FunctionCall(Function::Custom(name), _))
            if !name.as_str().starts_with(xsd::STRING.as_str().trim_end_matches("string")) =>
        {
            found = Some(format!("the function {name}"));
        }
        _ => {}
    });
    found
}

impl Join {
    /// This join, followed by the triple patterns and filters in `text`, which is the inside of a
    /// `WHERE { }`. `prologue` has the `PREFIX` declarations. The error is a message for the user.
    pub fn extended_with(&self, prologue: &str, text: &str) -> Result<Self, String> {
        let query_start = format!("{prologue}SELECT * {{ ");
        let query = parse_query(&format!("{query_start}{text}\n}}")).map_err(|error| {
            let rest =
                text.get(error.offset.saturating_sub(query_start.len())..).unwrap_or_default();
            let reason = error.message_with_remedy();
            match rest.trim().chars().take(30).collect::<String>() {
                rest if rest.is_empty() => format!("at its end: {reason}"),
                rest => format!("at {rest:?}: {reason}"),
            }
        })?;
        let unsupported = |construct: &str| {
            format!(
                "it has {construct}, which cannot be kept up to date; only triple patterns and FILTER can"
            )
        };
        let Query::Select { pattern: GraphPattern::Project { inner, .. }, .. } = query else {
            return Err("it has more than the inside of a WHERE { }".into());
        };
        let (group, filters) = match *inner {
            GraphPattern::Filter { expr, inner } => {
                (*inner, conjuncts(&expr).into_iter().cloned().collect())
            }
            group => (group, Vec::new()),
        };
        let GraphPattern::Bgp { patterns } = group else {
            return Err(unsupported(unsupported_pattern(&group)));
        };

        let mut join = Self { required_count: self.patterns.len(), ..self.clone() };
        let mut blank_nodes = IndexSet::new();
        let mut pattern_term = |term| match term {
            TermPattern::NamedNode(iri) => PatternTerm::Constant(iri.into()),
            TermPattern::Literal(literal) => PatternTerm::Constant(literal.into()),
            TermPattern::Variable(variable) => PatternTerm::Variable(variable),
            TermPattern::BlankNode(node) => {
                let (number, _) = blank_nodes.insert_full(node);
                PatternTerm::Variable(Variable::new_unchecked(format!(
                    "quadrat_{}_{number}",
                    self.patterns.len()
                )))
            }
        };
        for TriplePattern { subject, predicate, object } in patterns {
            join.patterns.push(Pattern([subject, predicate.into(), object].map(&mut pattern_term)));
        }
        let variables = join.variables();
        for filter in &filters {
            Filter::new(filter).map_err(|error| error.to_string())?;
            if let Some(construct) = unsupported_expression(filter) {
                return Err(unsupported(&construct));
            }
            if let Some(unbound) = Node::Expression(filter)
                .mentioned_variables()
                .into_iter()
                .find(|used| !variables.contains(used))
            {
                return Err(format!(
                    "its FILTER uses {unbound}, which none of its triple patterns binds"
                ));
            }
        }
        join.filters.extend(filters);
        match join.patterns.len() + join.filters.len() {
            _ if join.patterns.len() == join.required_count => {
                Err("it has no triple pattern".into())
            }
            parts if parts > MAX_PARTS => Err(format!(
                "an interest can have {MAX_PARTS} triple patterns and filters, and this has {parts}"
            )),
            _ => Ok(join),
        }
    }

    /// The distinct variables of the triple patterns, in order of appearance.
    pub fn variables(&self) -> Vec<Variable> {
        self.patterns.iter().flat_map(Pattern::variables).unique().cloned().collect()
    }

    /// The triple patterns as SPARQL, without the filters.
    pub fn patterns_text(&self) -> String {
        self.patterns.iter().map(|pattern| format!("{} .", pattern.0.iter().format(" "))).join(" ")
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.patterns_text())?;
        self.filters.iter().try_for_each(|filter| write!(f, " FILTER({filter})"))
    }
}
