//! Parses and splits standard SPARQL queries, such as those that a user gives to `quadrat query` or
//! sends to `serve`. Unlike a rule's text, they get no macros and no repairs.

use super::error::SyntaxError;
use super::lexer::{Tokens, apply_edits};
use super::limits::tokenize_within_limits;
use super::prologue::check_prefixes;
use spargebra::algebra::GraphPattern;
use spargebra::{Query, SparqlParser};

const QUERY_FORMS: [&str; 4] = ["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"];

pub fn count_tokens(text: &str) -> usize {
    Tokens::new(text).len()
}

/// Parses a query. The error locates the mistake, and suggests a remedy where it can.
pub fn parse_query(text: &str) -> Result<Query, SyntaxError> {
    let text = text.trim_start_matches('\u{feff}');
    let tokens = tokenize_within_limits(text)?;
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
            .or_else(|| SyntaxError::diagnose(&tokens, |text| parse(text).err()))
            .unwrap_or_else(|| SyntaxError::new(error.to_string(), 0))
    })
}

/// Splits a valid query of any form into its `BASE` and `PREFIX` lines, and text that has the
/// query's solutions when it is put in braces. `FROM` clauses are dropped.
pub fn split_where(text: &str) -> (&str, String) {
    let tokens = Tokens::new(text);
    let form = tokens.siblings(0).find(|&i| tokens.is_any(i, &QUERY_FORMS)).unwrap_or_default();
    let start = tokens.span(form).start;
    let prologue = &text[..start];
    if tokens.is(form, "SELECT") {
        let removals = tokens.siblings(form).filter(|&i| tokens.is(i, "FROM")).map(|from| {
            let iri = from + 1 + usize::from(tokens.is(from + 1, "NAMED"));
            (tokens.span_between(from, iri), String::new())
        });
        return (prologue, format!("{}\n", &apply_edits(text, removals.collect())[start..]));
    }
    let has_template = tokens.is(form, "CONSTRUCT") && tokens.is(form + 1, "{");
    let where_brace =
        tokens.siblings(form).filter(|&i| tokens.is(i, "{")).nth(usize::from(has_template));
    let body = match where_brace {
        Some(open) if tokens.closing(open) + 1 == tokens.len() => text[tokens.inside(open)].into(),
        Some(open) => format!("SELECT * {}\n", &text[tokens.span(open).start..]),
        None => String::new(),
    };
    (prologue, body)
}

/// Splits a `SELECT` query into its prologue and the rest, which can stand as a subquery, and also
/// returns its algebra. Any other form, or a `FROM`, is an error.
pub fn split_select(text: &str) -> Result<(&str, &str, GraphPattern), SyntaxError> {
    let query = SparqlParser::new()
        .parse_query(text)
        .map_err(|error| SyntaxError::new(error.to_string(), 0))?;
    let tokens = Tokens::new(text);
    let (Query::Select { pattern, dataset, .. }, Some(select)) = (query, tokens.selects().next())
    else {
        return Err(SyntaxError::new("expected a SELECT query", 0));
    };
    if dataset.is_some() {
        return Err(SyntaxError::new("write `GRAPH <...> { ... }` in place of FROM", 0));
    }
    let (prologue, rest) = text.split_at(tokens.span(select.keyword).start);
    Ok((prologue, rest, pattern))
}
