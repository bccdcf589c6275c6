//! Puts the values that are sent with a `SERVICE` body into its text, as `VALUES` blocks.
//!
//! Values for an ordinary variable are joined with the whole body, from outside. A rule can also
//! declare a variable as an input, with the marker `VALUES ?v { UNDEF }`. An input's values go to
//! the start of the marker's group, and into the subqueries that use it, so that a `FILTER` or a
//! `BIND` there can see them.

use super::analysis::parse_group;
use crate::rdf::Row;
use crate::sparql::algebra::{always_bound_variables, in_scope};
use crate::sparql::lexer::{SelectTokens, Tokens, apply_edits};
use itertools::Itertools;
use oxigraph::model::Variable;
use std::ops::Range;

/// The declared inputs of one body, and the places where their values go.
#[derive(Debug, Default)]
pub(super) struct Inputs {
    /// The variables that a marker declares as inputs.
    pub marked: Vec<Variable>,
    /// The inputs whose values must be sent one at a time.
    pub unbatchable: Vec<Variable>,
    /// The bytes and the variables of each marker.
    markers: Vec<(Range<usize>, Vec<Variable>)>,
    sites: Vec<InsertionSite>,
}

/// How a `VALUES` block is put into a group. At one group, the outer block comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Placement {
    /// `{ VALUES ... { content } }`: the values are joined with the content's solutions.
    Beside,
    /// `{ VALUES ... content }`: the content's `FILTER` and `BIND` see the values.
    Within,
}

/// A group in the body that gets a `VALUES` block.
#[derive(Debug)]
struct InsertionSite {
    /// The bytes between the group's braces.
    inside: Range<usize>,
    variables: Vec<Variable>,
    placement: Placement,
}

impl Inputs {
    /// Finds the markers in a body's `text`.
    pub fn find(prologue: &str, text: &str) -> Self {
        let tokens = Tokens::new(text);
        let mut inputs = Self::default();
        for i in 0..tokens.len() {
            let Some((names, last)) = tokens.input_marker(i) else { continue };
            let variables = names.into_iter().map(Variable::new_unchecked).collect_vec();
            let mut group = (0..i).rfind(|&open| tokens.is(open, "{") && tokens.closing(open) > i);
            // A marker among a subquery's modifiers stands for one in its `WHERE`.
            if let Some(select) =
                tokens.selects().find(|select| select.modifiers(&tokens).contains(&i))
            {
                group = Some(select.where_brace);
            }
            inputs.markers.push((tokens.span_between(i, last), variables.clone()));
            for variable in variables {
                inputs.add_site(&tokens, group, &variable, Placement::Within);
                let within = group.map_or(0..tokens.len(), |open| open..tokens.closing(open));
                for select in tokens.selects().filter(|select| within.contains(&select.keyword)) {
                    inputs.add_subquery_site(prologue, &tokens, select, &variable);
                }
                inputs.marked.push(variable);
            }
        }
        inputs.marked = inputs.marked.into_iter().unique().collect();
        inputs
    }

    /// Gives the subquery `select` the values of `variable` too: if it uses the variable without
    /// binding it, or if the values spare it work and cannot change its rows.
    fn add_subquery_site(
        &mut self,
        prologue: &str,
        tokens: &Tokens<'_>,
        select: SelectTokens,
        variable: &Variable,
    ) {
        let name = variable.as_str();
        let is_outside_nested_select = |i: &usize| {
            !tokens.selects().any(|inner| select.contains(inner.keyword) && inner.contains(*i))
        };
        if !(select.where_brace..tokens.closing(select.where_brace))
            .filter(is_outside_nested_select)
            .any(|i| tokens.variable(i) == Some(name))
        {
            return;
        }
        let Ok(pattern) =
            parse_group(prologue, &tokens.text[tokens.inside(select.where_brace)], &mut Vec::new())
        else {
            return;
        };
        if !in_scope(&pattern).contains(variable) {
            self.add_site(tokens, Some(select.where_brace), variable, Placement::Within);
        } else if always_bound_variables(&pattern).contains(variable)
            && keeps_values_separate(tokens, select.where_brace, name)
        {
            self.add_site(tokens, Some(select.where_brace), variable, Placement::Beside);
        }
    }

    /// Notes that the values of `variable` go into the group that the token `group` opens, or with
    /// `None`, to the start of the body.
    fn add_site(
        &mut self,
        tokens: &Tokens<'_>,
        group: Option<usize>,
        variable: &Variable,
        placement: Placement,
    ) {
        if group.is_some_and(|open| !keeps_values_separate(tokens, open, variable.as_str())) {
            self.unbatchable.push(variable.clone());
        }
        let inside = group.map_or(0..tokens.text.len(), |open| tokens.inside(open));
        match self
            .sites
            .iter_mut()
            .find(|site| site.inside == inside && site.placement == placement)
        {
            Some(site) if site.variables.contains(variable) => {}
            Some(site) => site.variables.push(variable.clone()),
            None => self.sites.push(InsertionSite {
                inside,
                variables: vec![variable.clone()],
                placement,
            }),
        }
    }

    /// The body's `text` with `values` for `columns` in it, and without the markers that they fill.
    /// `bind` is applied to the text, but never to the values.
    pub fn fill(
        &self,
        text: &str,
        columns: &[Variable],
        values: &[Row],
        bind: impl Fn(&str) -> String,
    ) -> String {
        // No query holds this character, so it can hold the place of each block of values.
        const BLOCK_PLACEHOLDER: &str = "\0";
        let is_sent = |variable: &Variable| columns.contains(variable);
        let mut edits = Vec::new();
        let mut blocks = Vec::new();
        let mut has_all_columns_at_top = false;
        for site in self.sites.iter().sorted_by_key(|site| (site.inside.start, site.placement)) {
            let sent =
                site.variables.iter().filter(|variable| is_sent(variable)).cloned().collect_vec();
            if sent.is_empty() {
                continue;
            }
            has_all_columns_at_top |= site.inside == (0..text.len()) && sent.len() == columns.len();
            blocks.push(values_block(&sent, columns, values));
            let Range { start, end } = site.inside;
            match site.placement {
                Placement::Within => edits.push((start..start, BLOCK_PLACEHOLDER.into())),
                Placement::Beside => {
                    edits.push((start..start, format!("{BLOCK_PLACEHOLDER}{{")));
                    edits.push((end..end, "}".into()));
                }
            }
        }
        let filled_markers =
            self.markers.iter().filter(|(_, variables)| variables.iter().any(is_sent));
        edits.extend(filled_markers.map(|(range, _)| (range.clone(), String::new())));
        let text = bind(&apply_edits(&text.replace(BLOCK_PLACEHOLDER, " "), edits));
        let text =
            text.split(BLOCK_PLACEHOLDER).interleave(blocks.iter().map(String::as_str)).join("");
        if has_all_columns_at_top {
            text
        } else {
            format!("{}{{{text}}} ", values_block(columns, columns, values))
        }
    }
}

/// Whether every subquery around `token` projects `variable` and has no `LIMIT` or `OFFSET`, so
/// that a batch of values gives the same rows as each value alone.
fn keeps_values_separate(tokens: &Tokens<'_>, token: usize, variable: &str) -> bool {
    (tokens.selects().filter(|select| select.contains(token))).all(|select| {
        select.projects(tokens, variable) && select.limit_and_offset_spans(tokens).is_empty()
    })
}

/// A `VALUES` block for `variables`, which are among the `columns` of `values`.
fn values_block(variables: &[Variable], columns: &[Variable], values: &[Row]) -> String {
    let positions = variables
        .iter()
        .filter_map(|variable| columns.iter().position(|column| column == variable))
        .collect_vec();
    let rows = values
        .iter()
        .map(|row| positions.iter().filter_map(|&i| row[i].as_ref()).join(" "))
        .unique();
    match variables {
        [only] => format!(" VALUES {only} {{ {} }} ", rows.format(" ")),
        _ => format!(" VALUES ({}) {{ ({}) }} ", variables.iter().format(" "), rows.format(") (")),
    }
}
