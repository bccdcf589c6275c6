//! An interest's `bgp` and `ogp`, as joins that can be kept up to date triple by triple.

use super::Triple;
use crate::query::Filter;
use crate::rdf::terms::with_plain_tag;
use crate::sparql::algebra::{Node, conjuncts};
use crate::sparql::parse_query;
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Term, Variable};
use serde::{Deserialize, Serialize};
use spargebra::Query;
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::TermPattern;
use std::fmt;

/// Triple patterns and filters in one interest. Their variables have to fit the bits of a `u128`.
const MAX_PARTS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Term(Term),
    Variable(Variable),
}

/// A triple pattern. Its blank nodes have become variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub [Slot; 3]);

/// A pattern as it is stored: each term as in N-Triples, and each variable with its `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape([String; 3]);

/// Triple patterns that all have to match, and filters on their variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Join {
    pub patterns: Vec<Pattern>,
    pub filters: Vec<Expression>,
    /// So many of the patterns, from the first, also match as a join of their own.
    pub required: usize,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Term(term) => term.fmt(f),
            Self::Variable(variable) => variable.fmt(f),
        }
    }
}

/// Whether `values` are equal wherever `slots` are.
fn repeats_alike<S: PartialEq, V: PartialEq>(slots: &[S; 3], values: &[V; 3]) -> bool {
    [(0, 1), (0, 2), (1, 2)]
        .into_iter()
        .all(|(a, b)| slots[a] != slots[b] || values[a] == values[b])
}

impl Pattern {
    pub fn fits(&self, triple: &Triple) -> bool {
        let is_same = |i: usize| match (&self.0[i], &triple[i]) {
            (Slot::Term(own), term @ Term::Literal(_)) => *own == with_plain_tag(term.clone()),
            (Slot::Term(own), term) => own == term,
            (Slot::Variable(_), _) => true,
        };
        [1, 2, 0].into_iter().all(is_same) && repeats_alike(&self.0, triple)
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().filter_map(|slot| match slot {
            Slot::Variable(variable) => Some(variable),
            Slot::Term(_) => None,
        })
    }

    pub fn shape(&self) -> Shape {
        Shape(self.0.each_ref().map(Slot::to_string))
    }

    /// Whether a triple can fit both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|pair| !matches!(pair, (Slot::Term(a), Slot::Term(b)) if a != b))
    }
}

impl Shape {
    /// Whether each triple that fits `other` fits this one.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.starts_with('?') || own == other)
            && repeats_alike(&self.0, &other.0)
    }
}

fn keyword(pattern: &GraphPattern) -> &'static str {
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
            keyword(if matches!(**left, GraphPattern::Bgp { .. }) { right } else { left })
        }
        _ => "a subquery",
    }
}

/// What in `filter` depends on more than the values of its variables.
fn obstacle(filter: &Expression) -> Option<String> {
    let mut found = Node::Expression(filter).is_volatile().then(|| "a random value".into());
    Node::Expression(filter).each(|node| match node {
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
    /// This join with the group `text`, to which the `PREFIX` lines of `prologue` apply.
    pub fn and(&self, prologue: &str, text: &str) -> Result<Self, String> {
        let start = format!("{prologue}SELECT * {{ ");
        let query = parse_query(&format!("{start}{text}\n}}")).map_err(|error| {
            let rest = text.get(error.offset.saturating_sub(start.len())..).unwrap_or_default();
            let why = error.with_remedy();
            match rest.trim().chars().take(30).collect::<String>() {
                rest if rest.is_empty() => format!("at its end: {why}"),
                rest => format!("at {rest:?}: {why}"),
            }
        })?;
        let refused = |what: &str| {
            format!(
                "it has {what}, which cannot be kept up to date; only triple patterns and FILTER can"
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
        let GraphPattern::Bgp { patterns } = group else { return Err(refused(keyword(&group))) };

        let (mut join, mut blank_nodes) =
            (Self { required: self.patterns.len(), ..self.clone() }, IndexSet::new());
        let mut slot = |term| match term {
            TermPattern::NamedNode(iri) => Slot::Term(iri.into()),
            TermPattern::Literal(literal) => Slot::Term(literal.into()),
            TermPattern::Variable(variable) => Slot::Variable(variable),
            TermPattern::BlankNode(node) => {
                let number = blank_nodes.insert_full(node).0;
                Slot::Variable(Variable::new_unchecked(format!(
                    "quadrat_{}_{number}",
                    self.patterns.len()
                )))
            }
        };
        join.patterns.extend(
            patterns
                .into_iter()
                .map(|own| Pattern([own.subject, own.predicate.into(), own.object].map(&mut slot))),
        );
        let variables = join.variables();
        for filter in &filters {
            Filter::new(filter).map_err(|error| error.to_string())?;
            if let Some(what) = obstacle(filter) {
                return Err(refused(&what));
            }
            if let Some(loose) =
                Node::Expression(filter).mentions().into_iter().find(|own| !variables.contains(own))
            {
                return Err(format!(
                    "its FILTER uses {loose}, which none of its triple patterns binds"
                ));
            }
        }
        join.filters.extend(filters);
        match join.patterns.len() + join.filters.len() {
            _ if join.patterns.len() == join.required => Err("it has no triple pattern".into()),
            parts if parts > MAX_PARTS => Err(format!(
                "an interest can have {MAX_PARTS} triple patterns and filters, and this has {parts}"
            )),
            _ => Ok(join),
        }
    }

    pub fn variables(&self) -> Vec<Variable> {
        self.patterns.iter().flat_map(Pattern::variables).unique().cloned().collect()
    }

    /// Its triple patterns as SPARQL.
    pub fn body(&self) -> String {
        self.patterns.iter().map(|pattern| format!("{} .", pattern.0.iter().format(" "))).join(" ")
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.body())?;
        self.filters.iter().try_for_each(|filter| write!(f, " FILTER({filter})"))
    }
}
