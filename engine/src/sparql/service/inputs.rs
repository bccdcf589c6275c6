//! Where the values that are sent go in a `SERVICE` body.
//!
//! Values for an ordinary variable are joined with the whole body, from outside. Those for a
//! variable marked by `VALUES ?v { UNDEF }` go to the start of the marker's group, and into the
//! subqueries that use it, so that a `FILTER` or a `BIND` there can see them.

use super::algebra;
use crate::rdf::Row;
use crate::sparql::algebra::{certain, in_scope};
use crate::sparql::lexer::{SelectClause, Tokens, edited};
use itertools::Itertools;
use oxigraph::model::Variable;
use std::ops::Range;

#[derive(Debug, Default)]
pub(super) struct Inputs {
    pub marked: Vec<Variable>,
    /// The marked variables whose values must be sent one at a time.
    pub single: Vec<Variable>,
    markers: Vec<(Range<usize>, Vec<Variable>)>,
    sites: Vec<Site>,
}

/// A group that takes values.
#[derive(Debug)]
struct Site {
    /// The text between its braces.
    inside: Range<usize>,
    variables: Vec<Variable>,
    /// The values are joined with the group's content, and not made a part of it.
    beside: bool,
}

impl Inputs {
    pub fn find(prologue: &str, text: &str) -> Self {
        let tokens = Tokens::new(text);
        let mut inputs = Self::default();
        for i in 0..tokens.len() {
            let Some((names, last)) = tokens.marker(i) else { continue };
            let variables = names.into_iter().map(Variable::new_unchecked).collect_vec();
            let mut group = (0..i).rfind(|&open| tokens.is(open, "{") && tokens.end(open) > i);
            // A marker among a subquery's modifiers stands for one in its `WHERE`.
            if let Some(select) =
                tokens.selects().find(|select| select.modifiers(&tokens).contains(&i))
            {
                group = Some(select.group);
            }
            inputs.markers.push((tokens.spanning(i, last), variables.clone()));
            for variable in variables {
                inputs.add_site(&tokens, group, &variable, false);
                let within = group.map_or(0..tokens.len(), |open| open..tokens.end(open));
                for select in tokens.selects().filter(|select| within.contains(&select.keyword)) {
                    inputs.reach_into(prologue, &tokens, select, &variable);
                }
                inputs.marked.push(variable);
            }
        }
        inputs.marked = inputs.marked.into_iter().unique().collect();
        inputs
    }

    /// Gives a subquery the values too, if it needs them or if they only spare it work.
    fn reach_into(
        &mut self,
        prologue: &str,
        tokens: &Tokens<'_>,
        select: SelectClause,
        variable: &Variable,
    ) {
        let name = variable.as_str();
        let is_own = |i: &usize| {
            !tokens.selects().any(|inner| select.contains(inner.keyword) && inner.contains(*i))
        };
        if !(select.group..tokens.end(select.group))
            .filter(is_own)
            .any(|i| tokens.variable(i) == Some(name))
        {
            return;
        }
        let Ok(pattern) =
            algebra(prologue, &tokens.text[tokens.inside(select.group)], &mut Vec::new())
        else {
            return;
        };
        if !in_scope(&pattern).contains(variable) {
            self.add_site(tokens, Some(select.group), variable, false);
        } else if certain(&pattern).contains(variable) && keeps_apart(tokens, select.group, name) {
            self.add_site(tokens, Some(select.group), variable, true);
        }
    }

    fn add_site(
        &mut self,
        tokens: &Tokens<'_>,
        group: Option<usize>,
        variable: &Variable,
        beside: bool,
    ) {
        if group.is_some_and(|open| !keeps_apart(tokens, open, variable.as_str())) {
            self.single.push(variable.clone());
        }
        let inside = group.map_or(0..tokens.text.len(), |open| tokens.inside(open));
        match self.sites.iter_mut().find(|site| site.inside == inside && site.beside == beside) {
            Some(site) if site.variables.contains(variable) => {}
            Some(site) => site.variables.push(variable.clone()),
            None => self.sites.push(Site { inside, variables: vec![variable.clone()], beside }),
        }
    }

    /// `text` with `values` in it. `bind` is applied to the text, but never to the values.
    pub fn fill(
        &self,
        text: &str,
        columns: &[Variable],
        values: &[Row],
        bind: impl Fn(&str) -> String,
    ) -> String {
        // No query holds this character, so it can hold the place of each block of values.
        const GAP: &str = "\0";
        let is_sent = |variable: &Variable| columns.contains(variable);
        let (mut edits, mut blocks) = (Vec::new(), Vec::new());
        let mut is_covered = false;
        for site in self.sites.iter().sorted_by_key(|site| (site.inside.start, !site.beside)) {
            let sent = site.variables.iter().filter(|v| is_sent(v)).cloned().collect_vec();
            if sent.is_empty() {
                continue;
            }
            is_covered |= site.inside == (0..text.len()) && sent.len() == columns.len();
            blocks.push(block(&sent, columns, values));
            let (start, end) = (site.inside.start, site.inside.end);
            edits.push((start..start, if site.beside { format!("{GAP}{{") } else { GAP.into() }));
            edits.extend(site.beside.then(|| (end..end, "}".into())));
        }
        let used = self.markers.iter().filter(|(_, variables)| variables.iter().any(is_sent));
        edits.extend(used.map(|(range, _)| (range.clone(), String::new())));
        let text = bind(&edited(&text.replace(GAP, " "), edits));
        let text = text.split(GAP).interleave(blocks.iter().map(String::as_str)).join("");
        if is_covered { text } else { format!("{}{{{text}}} ", block(columns, columns, values)) }
    }
}

/// Whether the subqueries around token `at` keep the rows for each value of `variable` apart.
fn keeps_apart(tokens: &Tokens<'_>, at: usize, variable: &str) -> bool {
    (tokens.selects().filter(|select| select.contains(at)))
        .all(|select| select.projects(tokens, variable) && select.slices(tokens).is_empty())
}

/// A `VALUES` block for `variables`, which are among the `columns` of `values`.
fn block(variables: &[Variable], columns: &[Variable], values: &[Row]) -> String {
    let positions =
        variables.iter().filter_map(|v| columns.iter().position(|c| c == v)).collect_vec();
    let rows = values
        .iter()
        .map(|row| positions.iter().filter_map(|&i| row[i].as_ref()).join(" "))
        .unique();
    match variables {
        [only] => format!(" VALUES {only} {{ {} }} ", rows.format(" ")),
        _ => format!(" VALUES ({}) {{ ({}) }} ", variables.iter().format(" "), rows.format(") (")),
    }
}
