//! The body of a `SERVICE`: its text, and what can be known of its rows beforehand.

mod inputs;

use super::algebra::{Node, certain, children, has_order_by, in_scope};
use super::data::is_hidden;
use super::layout::Graphs;
use super::lexer::{Tokens, edited};
use super::parse::leniently;
use crate::rdf::Row;
use inputs::Inputs;
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
    PropertyPathExpression,
};
use spargebra::term::NamedNodePattern;
use spargebra::{Query, SparqlParser, SparqlSyntaxError};
use std::collections::HashSet;

/// What stands between the braces of a `SERVICE`. Its texts still hold the placeholder for
/// `$rawEndpointUrl`.
#[derive(Debug)]
pub struct ServiceBody {
    /// Its place among the statement's bodies.
    pub number: usize,
    /// What follows the keyword: an IRI, a prefixed name or a variable.
    pub target: String,
    /// The `BASE` and `PREFIX` lines that it needs.
    pub prologue: String,
    text: String,
    pub(super) pattern: GraphPattern,
    /// The variables that it may bind.
    pub variables: Vec<Variable>,
    /// Those that it binds in every row, whatever it is sent.
    pub certain: Vec<Variable>,
    /// Those that the rest of the statement uses, if their distinct values are all that matters.
    pub needed: Option<Vec<Variable>>,
    /// Those whose values may differ from one request to the next.
    pub volatile: Vec<Variable>,
    /// It cannot have more rows than this.
    pub at_most: Option<usize>,
    /// It has a row, whatever the data.
    pub has_a_row: bool,
    /// The text without the `LIMIT` of a subquery that is all there is and has no order.
    pub unlimited: Option<String>,
    inputs: Inputs,
}

/// The algebra of a group's text.
fn algebra(
    prologue: &str,
    text: &str,
    repairs: &mut Vec<&'static str>,
) -> Result<GraphPattern, SparqlSyntaxError> {
    let query = format!("{prologue}ASK {{{text}}}");
    Ok(match leniently(&query, repairs, |query| SparqlParser::new().parse_query(query))? {
        Query::Ask { pattern: GraphPattern::Project { inner, .. }, .. } => *inner,
        Query::Ask { pattern, .. }
        | Query::Select { pattern, .. }
        | Query::Construct { pattern, .. }
        | Query::Describe { pattern, .. } => pattern,
    })
}

/// `text` without the `LIMIT` and `OFFSET` of its outermost subqueries.
fn without_slices(text: &str) -> String {
    let tokens = Tokens::new(text);
    let outermost = tokens
        .selects()
        .filter(|inner| !tokens.selects().any(|outer| outer.contains(inner.keyword)));
    let slices = outermost.flat_map(|select| select.slices(&tokens));
    edited(text, slices.map(|range| (range, String::new())).collect())
}

impl ServiceBody {
    /// `outside` holds the names of the variables that the rest of the statement mentions.
    pub(super) fn new(
        prologue: String,
        text: &str,
        outside: &HashSet<&str>,
        paged: bool,
        repairs: &mut Vec<&'static str>,
    ) -> Result<Self, SparqlSyntaxError> {
        let text = if paged { without_slices(text) } else { text.to_owned() };
        let pattern = algebra(&prologue, &text, repairs)?;
        let inputs = Inputs::find(&prologue, &text);
        let mut variables = in_scope(&pattern);
        variables.extend(inputs.marked.iter().filter(|v| !in_scope(&pattern).contains(v)).cloned());
        variables.sort();
        let needed: Vec<_> =
            variables.iter().filter(|v| outside.contains(v.as_str())).cloned().collect();
        let volatile = volatile(&pattern);
        let all = variables.len();
        variables.retain(|variable| !is_hidden(variable.as_str()));
        // Paging needs the stable columns beside those that are not.
        let is_narrowed = needed.len() < all && !needed.iter().any(|v| volatile.contains(v));
        let (at_most, has_a_row) = bounds(&pattern);
        Ok(Self {
            number: 0,
            target: String::new(),
            certain: certain(&pattern),
            needed: is_narrowed.then_some(needed),
            volatile,
            unlimited: matches!(&pattern, GraphPattern::Slice { inner, start: 0, .. } if !has_order_by(inner))
                .then(|| without_slices(&text)),
            at_most,
            has_a_row,
            variables,
            inputs,
            prologue,
            text,
            pattern,
        })
    }

    /// Whether it goes to `$rawEndpointUrl`.
    pub fn is_own(&self) -> bool {
        self.target == super::bind::PLACEHOLDER
    }

    /// Whether it has a `GROUP BY`.
    pub fn is_grouped(&self) -> bool {
        super::algebra::is_grouped(&self.pattern)
    }

    pub fn has_order_by(&self) -> bool {
        has_order_by(&self.pattern)
    }

    /// Where its patterns look, if that is only the default graph, or only named graphs of which
    /// it wants to know nothing. `statement` is the text that it stands in.
    pub fn sole_graphs(&self, statement: &str) -> Option<Graphs> {
        let mut named = Vec::new();
        Node::Pattern(&self.pattern).each(|node| {
            if let Node::Pattern(GraphPattern::Graph { name, .. }) = node {
                named.push(name);
            }
        });
        let tokens = Tokens::new(statement);
        let is_incidental = |name: &&NamedNodePattern| match name {
            NamedNodePattern::Variable(graph) => {
                let mut uses =
                    (1..tokens.len()).filter(|&i| tokens.variable(i) == Some(graph.as_str()));
                uses.all(|i| tokens.is(i - 1, "GRAPH"))
            }
            NamedNodePattern::NamedNode(_) => false,
        };
        match (reads_default_graph(&self.pattern), &named[..]) {
            (true, []) => Some(Graphs::Default),
            (false, [_, ..]) if named.iter().all(is_incidental) => Some(Graphs::Named),
            _ => None,
        }
    }

    /// Whether a `$match` has a path of several steps, which is followed within one graph.
    pub fn matches_path(&self) -> bool {
        let has_steps = |pattern: &GraphPattern| match pattern {
            GraphPattern::Bgp { patterns } => patterns.len() > 1,
            GraphPattern::Path { path, .. } => !matches!(
                path,
                PropertyPathExpression::Alternative(..)
                    | PropertyPathExpression::NegatedPropertySet(_)
            ),
            _ => true,
        };
        Node::Pattern(&self.pattern).any(&mut |node| {
            matches!(node, Node::Pattern(GraphPattern::Graph { name: NamedNodePattern::Variable(graph), inner })
                if is_hidden(graph.as_str()) && has_steps(inner))
        })
    }

    /// Whether it uses a macro that depends on its source.
    pub fn needs_layout(&self) -> bool {
        super::needs_layout(&self.text)
    }

    pub(super) fn keep_all_rows(&mut self) {
        self.needed = None;
    }

    pub(super) fn calls(&self, function: &NamedNode) -> bool {
        Node::Pattern(&self.pattern).any(&mut |node| {
            matches!(node, Node::Expression(Expression::FunctionCall(Function::Custom(name), _)) if name == function)
        })
    }

    /// The variables that `VALUES ?v { UNDEF }` marks as inputs.
    pub fn inputs(&self) -> &[Variable] {
        &self.inputs.marked
    }

    /// Whether a batch of values for `columns` would give other rows than each value alone,
    /// because an aggregate or a `LIMIT` would take them together.
    pub fn needs_single_values(&self, columns: &[Variable]) -> bool {
        columns.iter().any(|column| self.inputs.single.contains(column))
    }

    /// Whether the rows for some values of `columns` are among those that it has without any.
    pub fn can_do_without(&self, columns: &[Variable]) -> bool {
        columns.iter().all(|column| self.certain.contains(column))
            && !self.needs_single_values(columns)
    }

    /// Whether it groups rows or drops repeated ones, so that its answer is smaller than the data.
    pub fn summarises(&self) -> bool {
        Node::Pattern(&self.pattern).any(&mut |node| {
            matches!(
                node,
                Node::Pattern(GraphPattern::Group { .. } | GraphPattern::Distinct { .. })
            )
        })
    }

    /// The text, for these values of `columns`. With no columns, it is as it was written.
    pub fn text(
        &self,
        columns: &[Variable],
        values: &[Row],
        bind: impl Fn(&str) -> String,
    ) -> String {
        if columns.is_empty() {
            bind(&self.text)
        } else {
            self.inputs.fill(&self.text, columns, values, bind)
        }
    }
}

fn reads_default_graph(pattern: &GraphPattern) -> bool {
    // No data has our own terms, so a pattern with one asks about the server.
    let is_probe = |subject: &dyn ToString, property: &dyn ToString| {
        [subject, property].iter().any(|term| term.to_string().contains("<urn:quadrat:"))
    };
    match pattern {
        GraphPattern::Bgp { patterns } => {
            patterns.iter().any(|triple| !is_probe(&triple.subject, &triple.predicate))
        }
        GraphPattern::Path { subject, path, .. } => !is_probe(subject, path),
        GraphPattern::Graph { .. } | GraphPattern::Service { .. } => false,
        other => children(other).into_iter().any(reads_default_graph),
    }
}

/// The most rows that `pattern` can have, and whether it is sure to have one.
fn bounds(pattern: &GraphPattern) -> (Option<usize>, bool) {
    match pattern {
        GraphPattern::Group { variables, .. } if variables.is_empty() => (Some(1), true),
        GraphPattern::Slice { inner, start, length } => {
            let (most, has_a_row) = bounds(inner);
            (
                [most, *length].into_iter().flatten().min(),
                has_a_row && *start == 0 && *length != Some(0),
            )
        }
        GraphPattern::Filter { inner, .. } => (bounds(inner).0, false),
        GraphPattern::Extend { inner, .. }
        | GraphPattern::Project { inner, .. }
        | GraphPattern::OrderBy { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner } => bounds(inner),
        GraphPattern::Join { left, right } => match (bounds(left), bounds(right)) {
            ((Some(1), true), (Some(1), true)) => {
                (Some(1), in_scope(left).iter().all(|v| !in_scope(right).contains(v)))
            }
            _ => (None, false),
        },
        _ => (None, false),
    }
}

fn volatile(pattern: &GraphPattern) -> Vec<Variable> {
    let mut found: Vec<_> = children(pattern).into_iter().flat_map(volatile).collect();
    let varies = |expression, found: &[Variable]| {
        let node = Node::Expression(expression);
        node.is_volatile()
            || node.any(&mut |n| {
                matches!(n, Node::Expression(Expression::FunctionCall(Function::Now, _)))
            })
            || node.mentions().iter().any(|v| found.contains(v))
    };
    match pattern {
        GraphPattern::Extend { variable, expression, .. } if varies(expression, &found) => {
            found.push(variable.clone())
        }
        GraphPattern::Group { aggregates, .. } => {
            for (variable, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall { name, expr, .. } = aggregate
                    && (!matches!(
                        name,
                        AggregateFunction::Count | AggregateFunction::Min | AggregateFunction::Max
                    ) || varies(expr, &found))
                {
                    // Even a sum of floating-point numbers depends on their order.
                    found.push(variable.clone());
                }
            }
        }
        _ => {}
    }
    found
}
