//! Repairs the rule queries that the Corese engine accepts and standard SPARQL does not:
//!
//! - a `VALUES ?v { UNDEF }` whose variable is bound again with `AS`;
//! - an aggregate inside `BIND`;
//! - a projected variable that is not grouped.

use super::lexer::{Edit, SelectTokens, TokenKind, Tokens, apply_edits};
use spargebra::SparqlSyntaxError;

const AGGREGATES: [&str; 7] = ["COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT"];

/// Parses `text`, or if that fails, a repaired copy, and then adds what was repaired to `repairs`.
/// If both fail, the error is the one for `text` itself.
pub(super) fn parse_with_repairs<T>(
    text: &str,
    repairs: &mut Vec<&'static str>,
    parse: impl Fn(&str) -> Result<T, SparqlSyntaxError>,
) -> Result<T, SparqlSyntaxError> {
    parse(text).or_else(|error| {
        let (repaired, descriptions) = repair(text);
        if descriptions.is_empty() {
            return Err(error);
        }
        let parsed = parse(&repaired).map_err(|_| error)?;
        repairs.extend(descriptions);
        Ok(parsed)
    })
}

/// The repaired `text`, and a description of each kind of repair.
fn repair(text: &str) -> (String, Vec<&'static str>) {
    let tokens = Tokens::new(text);
    let mut edits = Vec::new();
    let mut repairs = Vec::new();
    for i in 0..tokens.len() {
        if let Some((variables, last)) = tokens.input_marker(i)
            && (last..tokens.len()).any(|j| {
                tokens.is(j, "AS")
                    && tokens.variable(j + 1).is_some_and(|name| variables.contains(&name))
            })
        {
            edits.push((tokens.span_between(i, last), String::new()));
            repairs.push(
                "a variable of `VALUES ?v { UNDEF }` is bound again, so that `VALUES` is dropped",
            );
        }
    }
    for select in tokens.selects() {
        for ungrouped in ungrouped_variables(&tokens, select) {
            let variable = tokens.text(ungrouped);
            if let Some((removal, binding)) = aggregate_in_bind(&tokens, select, &variable[1..]) {
                edits.extend([removal, (tokens.span(ungrouped), binding.into())]);
                repairs.push("an aggregate stands in `BIND`, and is moved to the projection");
            } else {
                edits.push((tokens.span(ungrouped), format!("(SAMPLE({variable}) AS {variable})")));
                repairs.push("a projected variable is not grouped, and is read as its `SAMPLE`");
            }
        }
    }
    repairs.dedup();
    (apply_edits(text, edits), repairs)
}

/// The tokens of the variables that `select` projects but does not group by. Empty if it neither
/// groups nor aggregates.
fn ungrouped_variables(tokens: &Tokens<'_>, select: SelectTokens) -> Vec<usize> {
    let group_by: Vec<_> = (select.modifiers(tokens).skip_while(|&i| !tokens.is(i, "GROUP")))
        .take_while(|&i| !tokens.is_any(i, &["HAVING", "ORDER", "LIMIT", "OFFSET", "VALUES"]))
        .collect();
    if group_by.is_empty()
        && !(select.keyword..select.where_brace).any(|i| tokens.is_any(i, &AGGREGATES))
    {
        return Vec::new();
    }
    // A key is `?v`, `(?v)` or `(... AS ?v)`.
    let key_variable = |&i: &usize| match tokens.kind(i) {
        TokenKind::Open
            if tokens.closing(i) == i + 2
                || tokens.is(tokens.closing(i).saturating_sub(2), "AS") =>
        {
            tokens.variable(tokens.closing(i) - 1)
        }
        _ => tokens.variable(i),
    };
    let keys: Vec<_> = group_by.iter().filter_map(key_variable).collect();
    (select.bare_variables(tokens))
        .filter(|&i| tokens.variable(i).is_some_and(|name| !keys.contains(&name)))
        .collect()
}

/// Finds `BIND(aggregate AS ?variable)` in the `WHERE` clause of `select`. Returns the edit that
/// removes it, and the text `(aggregate AS ?variable)`.
fn aggregate_in_bind<'a>(
    tokens: &Tokens<'a>,
    select: SelectTokens,
    variable: &str,
) -> Option<(Edit, &'a str)> {
    let bind = tokens.siblings(select.where_brace + 1).find(|&i| {
        let end = tokens.closing(i + 1);
        tokens.is(i, "BIND")
            && tokens.variable(end - 1) == Some(variable)
            && (i..end).any(|j| tokens.is_any(j, &AGGREGATES))
    })?;
    let end = tokens.closing(bind + 1);
    let last = end + usize::from(tokens.is(end + 1, "."));
    Some((
        (tokens.span_between(bind, last), String::new()),
        &tokens.text[tokens.span_between(bind + 1, end)],
    ))
}
