//! [`ServiceBody`], the part of a rule between the braces of a `SERVICE`.
//!
//! The body is kept as text, so that it is sent as its author wrote it. Its algebra is only used to
//! work out what can be known of its rows beforehand, which decides how it is batched and paged.

use super::analysis::{
    RowBounds, parse_group, reads_default_graph, row_bounds, volatile_variables,
};
use super::inputs::Inputs;
use crate::rdf::Row;
use crate::sparql::algebra::{Node, always_bound_variables, has_order_by, in_scope, is_grouped};
use crate::sparql::builtin_macros::{is_match_graph_variable, needs_layout};
use crate::sparql::endpoint_url::ENDPOINT_PLACEHOLDER;
use crate::sparql::layout::DataGraphs;
use crate::sparql::lexer::{Tokens, apply_edits};
use oxigraph::model::{NamedNode, Variable};
use spargebra::SparqlSyntaxError;
use spargebra::algebra::{Expression, Function, GraphPattern, PropertyPathExpression};
use spargebra::term::NamedNodePattern;
use std::collections::HashSet;

/// The text between the braces of a `SERVICE`. Its strings still hold the placeholder for
/// `$rawEndpointUrl`, the source that is being indexed.
#[derive(Debug)]
pub struct ServiceBody {
    /// The position among the statement's bodies.
    pub index: usize,
    /// The text after the keyword: an IRI, a prefixed name or a variable.
    pub target: String,
    /// The `BASE` and `PREFIX` lines that the body needs.
    pub prologue: String,
    text: String,
    pub(in crate::sparql) pattern: GraphPattern,
    /// The variables that the body may bind.
    pub variables: Vec<Variable>,
    /// The variables that the body binds in every row, whatever values it is sent.
    pub always_bound: Vec<Variable>,
    /// The variables that the rest of the statement uses, if only their distinct values matter.
    /// `None` if all rows and columns are to be fetched.
    pub needed_variables: Option<Vec<Variable>>,
    /// The variables whose values may differ from one request to the next.
    pub volatile: Vec<Variable>,
    /// The most rows that the body can have, if there is such a bound.
    pub max_rows: Option<usize>,
    /// The body has a row whatever the data, like an aggregate without `GROUP BY`.
    pub always_has_row: bool,
    /// The text without its `LIMIT`, if the body is one subquery with a `LIMIT` and no order.
    pub text_without_limit: Option<String>,
    inputs: Inputs,
}

/// `text` without the `LIMIT` and `OFFSET` of its outermost subqueries.
fn without_limit_and_offset(text: &str) -> String {
    let tokens = Tokens::new(text);
    let outermost = tokens
        .selects()
        .filter(|inner| !tokens.selects().any(|outer| outer.contains(inner.keyword)));
    let spans = outermost.flat_map(|select| select.limit_and_offset_spans(&tokens));
    apply_edits(text, spans.map(|range| (range, String::new())).collect())
}

impl ServiceBody {
    /// Parses and analyses `text`. `outside` holds the names of the variables that the rest of the
    /// statement mentions. With `paged`, the outermost subqueries lose `LIMIT` and `OFFSET`. The
    /// caller sets `index` and `target`.
    pub(super) fn new(
        prologue: String,
        text: &str,
        outside: &HashSet<&str>,
        paged: bool,
        repairs: &mut Vec<&'static str>,
    ) -> Result<Self, SparqlSyntaxError> {
        let text = if paged { without_limit_and_offset(text) } else { text.to_owned() };
        let pattern = parse_group(&prologue, &text, repairs)?;
        let inputs = Inputs::find(&prologue, &text);
        let mut variables = in_scope(&pattern);
        variables.extend(
            inputs.marked.iter().filter(|variable| !in_scope(&pattern).contains(variable)).cloned(),
        );
        variables.sort();
        let needed: Vec<_> = variables
            .iter()
            .filter(|variable| outside.contains(variable.as_str()))
            .cloned()
            .collect();
        let volatile = volatile_variables(&pattern);
        let variable_count = variables.len();
        variables.retain(|variable| !is_match_graph_variable(variable.as_str()));
        // Paging needs the stable columns beside the volatile ones, so none is dropped then.
        let is_narrowed = needed.len() < variable_count
            && !needed.iter().any(|variable| volatile.contains(variable));
        let RowBounds { max_rows, always_has_row } = row_bounds(&pattern);
        let has_unordered_limit =
            matches!(&pattern, GraphPattern::Slice { inner, start: 0, .. } if !has_order_by(inner));
        Ok(Self {
            index: 0,
            target: String::new(),
            always_bound: always_bound_variables(&pattern),
            needed_variables: is_narrowed.then_some(needed),
            volatile,
            text_without_limit: has_unordered_limit.then(|| without_limit_and_offset(&text)),
            max_rows,
            always_has_row,
            variables,
            inputs,
            prologue,
            text,
            pattern,
        })
    }

    /// Whether the body is sent to `$rawEndpointUrl`.
    pub fn targets_indexed_source(&self) -> bool {
        self.target == ENDPOINT_PLACEHOLDER
    }

    /// Whether the body's rows are those of a `GROUP BY`.
    pub fn is_grouped(&self) -> bool {
        is_grouped(&self.pattern)
    }

    pub fn has_order_by(&self) -> bool {
        has_order_by(&self.pattern)
    }

    /// The one kind of graph that the body reads: only the default graph, or only named graphs
    /// whose names `statement_text` uses for nothing but `GRAPH`. Otherwise `None`.
    pub fn only_graphs_read(&self, statement_text: &str) -> Option<DataGraphs> {
        let mut graph_names = Vec::new();
        Node::Pattern(&self.pattern).for_each(|node| {
            if let Node::Pattern(GraphPattern::Graph { name, .. }) = node {
                graph_names.push(name);
            }
        });
        let tokens = Tokens::new(statement_text);
        let is_only_used_as_graph = |name: &&NamedNodePattern| match name {
            NamedNodePattern::Variable(graph) => {
                let mut uses =
                    (1..tokens.len()).filter(|&i| tokens.variable(i) == Some(graph.as_str()));
                uses.all(|i| tokens.is(i - 1, "GRAPH"))
            }
            NamedNodePattern::NamedNode(_) => false,
        };
        match (reads_default_graph(&self.pattern), &graph_names[..]) {
            (true, []) => Some(DataGraphs::Default),
            (false, [_, ..]) if graph_names.iter().all(is_only_used_as_graph) => {
                Some(DataGraphs::Named)
            }
            _ => None,
        }
    }

    /// Whether a `$match` macro has a path of several steps, which is followed within one graph.
    pub fn has_multi_step_match(&self) -> bool {
        let has_several_steps = |pattern: &GraphPattern| match pattern {
            GraphPattern::Bgp { patterns } => patterns.len() > 1,
            GraphPattern::Path { path, .. } => !matches!(
                path,
                PropertyPathExpression::Alternative(..)
                    | PropertyPathExpression::NegatedPropertySet(_)
            ),
            _ => true,
        };
        Node::Pattern(&self.pattern).any(&mut |node| match node {
            Node::Pattern(GraphPattern::Graph {
                name: NamedNodePattern::Variable(graph),
                inner,
            }) => is_match_graph_variable(graph.as_str()) && has_several_steps(inner),
            _ => false,
        })
    }

    /// Whether the body uses a built-in macro, whose text depends on the graphs of its source.
    pub fn needs_layout(&self) -> bool {
        needs_layout(&self.text)
    }

    /// Makes calls fetch all rows and columns, for a statement to which duplicate rows matter.
    pub(in crate::sparql) fn keep_all_rows(&mut self) {
        self.needed_variables = None;
    }

    /// Whether the body calls the custom `function`.
    pub(in crate::sparql) fn calls(&self, function: &NamedNode) -> bool {
        Node::Pattern(&self.pattern).any(&mut |node| match node {
            Node::Expression(Expression::FunctionCall(Function::Custom(name), _)) => {
                name == function
            }
            _ => false,
        })
    }

    /// The variables that `VALUES ?v { UNDEF }` marks as inputs.
    pub fn inputs(&self) -> &[Variable] {
        &self.inputs.marked
    }

    /// Whether a batch of values for `columns` would give other rows than each value alone,
    /// because an aggregate or a `LIMIT` would take them together.
    pub fn needs_single_values(&self, columns: &[Variable]) -> bool {
        columns.iter().any(|column| self.inputs.unbatchable.contains(column))
    }

    /// Whether the body may be sent without values for `columns`, because the rows for any values
    /// are among the rows that it has without them.
    pub fn can_omit_values(&self, columns: &[Variable]) -> bool {
        columns.iter().all(|column| self.always_bound.contains(column))
            && !self.needs_single_values(columns)
    }

    /// Whether the body groups rows or drops duplicates, so that its answer is smaller than the
    /// data.
    pub fn summarises(&self) -> bool {
        Node::Pattern(&self.pattern).any(&mut |node| {
            matches!(
                node,
                Node::Pattern(GraphPattern::Group { .. } | GraphPattern::Distinct { .. })
            )
        })
    }

    /// The text to send, with `values` for `columns` in `VALUES` blocks. With no columns, it is as
    /// it was written. `bind` replaces the placeholders, and is never applied to the values.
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
