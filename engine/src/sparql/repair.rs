//! Mends the queries that Corese accepts and the standard does not.

use super::lexer::{Kind, SelectClause, Tokens, edited};
use std::ops::Range;

const AGGREGATES: [&str; 7] = ["COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT"];

type Edit = (Range<usize>, String);

/// `text` mended, and a description of each kind of repair.
pub(super) fn repair(text: &str) -> (String, Vec<&'static str>) {
    let tokens = Tokens::new(text);
    let (mut edits, mut repairs) = (Vec::new(), Vec::new());
    for i in 0..tokens.len() {
        if let Some((variables, last)) = tokens.marker(i)
            && (last..tokens.len()).any(|j| {
                tokens.is(j, "AS") && tokens.variable(j + 1).is_some_and(|v| variables.contains(&v))
            })
        {
            edits.push((tokens.spanning(i, last), String::new()));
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
    (edited(text, edits), repairs)
}

fn ungrouped_variables(tokens: &Tokens<'_>, select: SelectClause) -> Vec<usize> {
    let grouping: Vec<_> = (select.modifiers(tokens).skip_while(|&i| !tokens.is(i, "GROUP")))
        .take_while(|&i| !tokens.is_any(i, &["HAVING", "ORDER", "LIMIT", "OFFSET", "VALUES"]))
        .collect();
    if grouping.is_empty() && !(select.keyword..select.group).any(|i| tokens.is_any(i, &AGGREGATES))
    {
        return Vec::new();
    }
    // A key is `?v`, `(?v)` or `(... AS ?v)`.
    let key = |&i: &usize| match tokens.kind(i) {
        Kind::Open
            if tokens.end(i) == i + 2 || tokens.is(tokens.end(i).saturating_sub(2), "AS") =>
        {
            tokens.variable(tokens.end(i) - 1)
        }
        _ => tokens.variable(i),
    };
    let keys: Vec<_> = grouping.iter().filter_map(key).collect();
    (select.bare_variables(tokens))
        .filter(|&i| tokens.variable(i).is_some_and(|v| !keys.contains(&v)))
        .collect()
}

/// The removal of `BIND(aggregate AS ?variable)` from `select`'s group, and the part in brackets.
fn aggregate_in_bind<'a>(
    tokens: &Tokens<'a>,
    select: SelectClause,
    variable: &str,
) -> Option<(Edit, &'a str)> {
    let bind = tokens.level(select.group + 1).find(|&i| {
        let end = tokens.end(i + 1);
        tokens.is(i, "BIND")
            && tokens.variable(end - 1) == Some(variable)
            && (i..end).any(|j| tokens.is_any(j, &AGGREGATES))
    })?;
    let end = tokens.end(bind + 1);
    let last = end + usize::from(tokens.is(end + 1, "."));
    Some((
        (tokens.spanning(bind, last), String::new()),
        &tokens.text[tokens.spanning(bind + 1, end)],
    ))
}
