//! A query that a user asks directly: standard SPARQL, with none of a rule's additions.

use super::error::SyntaxError;
use super::lexer::{Tokens, edited};
use super::parse::{check_prefixes, check_size};
use spargebra::{Query, SparqlParser};

const FORMS: [&str; 4] = ["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"];

pub fn count_tokens(text: &str) -> usize {
    Tokens::new(text).len()
}

pub fn parse_query(text: &str) -> Result<Query, SyntaxError> {
    let text = text.trim_start_matches('\u{feff}');
    let tokens = check_size(text)?;
    let parse = |text: &str| SparqlParser::new().parse_query(text);
    parse(text).map_err(|error| {
        if SparqlParser::new().parse_update(text).is_ok() {
            return SyntaxError::new(
                "it is an update or is empty, and only queries are answered",
                0,
            );
        }
        let remedy = |error: SyntaxError| error.remedy("declare it, or write the whole IRI");
        check_prefixes(&tokens, &mut Vec::new())
            .err()
            .map(remedy)
            .or_else(|| SyntaxError::find(&tokens, |text| parse(text).err()))
            .unwrap_or_else(|| SyntaxError::new(error.to_string(), 0))
    })
}

/// A valid query's `BASE` and `PREFIX` lines, and a `SELECT` with its solutions and no `FROM`.
pub fn split_where(text: &str) -> (&str, String) {
    let tokens = Tokens::new(text);
    let form = tokens.level(0).find(|&i| tokens.is_any(i, &FORMS)).unwrap_or_default();
    let from = tokens.level(form).filter(|&i| tokens.is(i, "FROM"));
    let from = from.map(|i| tokens.spanning(i, i + 1 + usize::from(tokens.is(i + 1, "NAMED"))));
    let start = tokens.span(form).start;
    let (prologue, is_select) = (&text[..start], tokens.is(form, "SELECT"));
    if is_select {
        return (
            prologue,
            format!(
                "{}\n",
                &edited(text, from.map(|span| (span, String::new())).collect())[start..]
            ),
        );
    }
    let has_template = tokens.is(form, "CONSTRUCT") && tokens.is(form + 1, "{");
    let group = tokens.level(form).filter(|&i| tokens.is(i, "{")).nth(usize::from(has_template));
    let body = match group {
        Some(open) if tokens.end(open) + 1 == tokens.len() => text[tokens.inside(open)].into(),
        Some(open) => format!("SELECT * {}\n", &text[tokens.span(open).start..]),
        None => String::new(),
    };
    (prologue, body)
}
