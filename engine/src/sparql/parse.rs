//! From a rule's text to a [`Statement`].

use super::algebra::Node;
use super::bind::{PLACEHOLDER, with_placeholders};
use super::error::SyntaxError;
use super::functions::Definitions;
use super::lexer::{Kind, Tokens, edited};
use super::lower::{Parsed, of_query, of_update, operations_of, source_of};
use super::repair::repair;
use super::service::ServiceBody;
use super::{Form, Operation, Statement};
use crate::rdf::prefixes::KGI;
use itertools::Itertools;
use spargebra::algebra::GraphPattern;
use spargebra::term::TermPattern;
use spargebra::{Query, SparqlParser, SparqlSyntaxError};
use std::collections::HashSet;

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NESTED_CALLS: usize = 18;
/// How a text is to be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// What relative IRIs outside `SERVICE` are resolved against.
    pub base: Option<&'a str>,
    /// A `CONSTRUCT` with no `SERVICE` of its own is asked of the endpoint.
    pub wrap_construct: bool,
    /// The rule asks for pagination, which replaces the `LIMIT` of the outermost subqueries.
    pub paged: bool,
}

/// The `BASE` and `PREFIX` lines that the tokens `from..to` need.
pub(super) fn prologue(tokens: &Tokens<'_>, from: usize, to: usize) -> String {
    let used: HashSet<_> = (from..to).filter_map(|i| prefix(tokens, i)).collect();
    let mut lines = String::new();
    if used.contains("kgi") && !declarations(tokens, from).contains(&"kgi") {
        lines = format!("PREFIX kgi: <{KGI}>\n");
    }
    for i in 0..from {
        if tokens.is(i, "BASE") {
            lines += &format!("BASE {}\n", tokens.text(i + 1));
        } else if tokens.is(i, "PREFIX")
            && prefix(tokens, i + 1).is_some_and(|name| used.contains(name))
        {
            lines += &format!("PREFIX {} {}\n", tokens.text(i + 1), tokens.text(i + 2));
        }
    }
    lines
}

fn prefix<'a>(tokens: &Tokens<'a>, i: usize) -> Option<&'a str> {
    let (prefix, _) = (tokens.kind(i) == Kind::Name).then(|| tokens.text(i).split_once(':'))??;
    (prefix != "_").then_some(prefix)
}

fn declarations<'a>(tokens: &Tokens<'a>, before: usize) -> Vec<&'a str> {
    (0..before).filter(|&i| tokens.is(i, "PREFIX")).filter_map(|i| prefix(tokens, i + 1)).collect()
}

/// Parses `text`; if that fails, `text` mended. The error is that of `text` itself.
pub(super) fn leniently<T>(
    text: &str,
    repairs: &mut Vec<&'static str>,
    parse: impl Fn(&str) -> Result<T, SparqlSyntaxError>,
) -> Result<T, SparqlSyntaxError> {
    parse(text).or_else(|error| {
        let (mended, made) = repair(text);
        let parsed = (!made.is_empty()).then(|| parse(&mended).ok()).flatten().ok_or(error)?;
        repairs.extend(made);
        Ok(parsed)
    })
}

/// The tokens of `text`, if the parser can be trusted with it.
pub(super) fn check_size(text: &str) -> Result<Tokens<'_>, SyntaxError> {
    if text.len() > MAX_BYTES {
        return Err(SyntaxError::new("the query is longer than 1 MiB", 0));
    }
    let tokens = Tokens::new(text);
    if tokens.depth > MAX_DEPTH {
        return Err(SyntaxError::new(format!("brackets nest more than {MAX_DEPTH} deep"), 0));
    }
    check_nested_calls(&tokens).map(|()| tokens)
}

impl Statement {
    pub fn parse(text: &str, options: Options<'_>) -> Result<Self, SyntaxError> {
        let prepared = with_placeholders(text);
        let tokens = check_size(&prepared)?;
        let mut repairs = Vec::new();
        check_prefixes(&tokens, &mut repairs)?;
        let (definitions, end) = Definitions::parse(&tokens)?;
        let tokens = if end < prepared.len() { Tokens::new(&prepared[..end]) } else { tokens };

        let mut parser = SparqlParser::new().with_prefix("kgi", KGI).expect("a valid IRI");
        if let Some(base) = options.base {
            parser = parser.clone().with_base_iri(base).unwrap_or(parser);
        }
        let is_query = tokens
            .level(0)
            .find(|&i| tokens.kind(i) == Kind::Word && !tokens.is_any(i, &["PREFIX", "BASE"]));
        let is_query =
            is_query.is_some_and(|i| tokens.is_any(i, &["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"]));
        let parse = |text: &str| match is_query {
            true => parser.clone().parse_query(text).map(of_query),
            false => parse_update(&parser, text),
        };
        // Errors are placed by the text as it was written, not by what was made of it.
        let placed = |error: SparqlSyntaxError| {
            SyntaxError::find(&tokens, |text| parse(text).err()).unwrap_or_else(|| {
                SyntaxError::new(format!("a `SERVICE` body cannot be read on its own: {error}"), 0)
                    .remedy("a relative IRI in it needs a `BASE` in the query")
            })
        };

        let wrapped = options.wrap_construct.then(|| wrap_construct(&tokens)).flatten();
        let wrapped = wrapped.as_deref().map(Tokens::new);
        let whole = wrapped.as_ref().unwrap_or(&tokens);
        let (local, mut services) =
            cut_services(whole, options.paged, &mut repairs).map_err(placed)?;
        let (mut form, base_iri) = leniently(&local, &mut repairs, parse).map_err(placed)?;
        definitions.inline(&mut form, &services)?;
        if counts_rows(&form) {
            services.iter_mut().for_each(ServiceBody::keep_all_rows);
        }
        Ok(Self {
            text: text.into(),
            form,
            services,
            base_iri: base_iri.filter(|_| (0..tokens.len()).any(|i| tokens.is(i, "BASE"))),
            repairs: repairs.into_iter().unique().collect(),
        })
    }
}

/// The parser takes `PREFIX` and `BASE` only before an update's first operation. It also leaves
/// no trace of a `COPY` or a `MOVE`. So where that matters, each operation is parsed alone, with
/// spaces for the others.
fn parse_update(parser: &SparqlParser, text: &str) -> Result<Parsed, SparqlSyntaxError> {
    let tokens = Tokens::new(text);
    let semicolons = tokens.level(0).filter(|&i| tokens.is(i, ";")).collect_vec();
    let is_transfer = |i| tokens.is_any(i, &["COPY", "MOVE"]);
    if !semicolons.iter().any(|&i| tokens.is_any(i + 1, &["PREFIX", "BASE"]))
        && !tokens.level(0).any(is_transfer)
    {
        return parser.clone().parse_update(text).map(of_update);
    }
    let (mut operations, mut base_iri, mut before, mut start) =
        (Vec::new(), None, String::new(), 0);
    for end in semicolons.into_iter().chain([tokens.len()]) {
        let part = parser
            .clone()
            .parse_update(&format!("{before}{}", &text[before.len()..tokens.span(end).start]))?;
        base_iri = part.base_iri;
        let part = operations_of(part.operations);
        while tokens.is_any(start, &["PREFIX", "BASE"]) {
            start += if tokens.is(start, "BASE") { 2 } else { 3 };
        }
        operations.extend(source_of(&part).filter(|_| is_transfer(start)).map(|graph| {
            Operation::Require { graph, silent: tokens.is(start + 1, "SILENT"), length: part.len() }
        }));
        operations.extend(part);
        let operation = tokens.spanning(start, end);
        before = format!(
            "{before}{}{}",
            &text[before.len()..operation.start],
            " ".repeat(operation.len())
        );
        start = end + 1;
    }
    Ok((Form::Update { operations, is_construct: false }, base_iri))
}

/// The parser reads the arguments of these functions twice, so its time doubles with each level.
fn check_nested_calls(tokens: &Tokens<'_>) -> Result<(), SyntaxError> {
    let mut ends: Vec<usize> = Vec::new();
    for i in (0..tokens.len())
        .filter(|&i| tokens.is_any(i, &["REPLACE", "REGEX", "SUBSTR", "GROUP_CONCAT"]))
    {
        ends.retain(|&end| end > i);
        ends.push(tokens.end(i + 1));
        if ends.len() > MAX_NESTED_CALLS {
            let message = format!(
                "calls of {} and its kin nest more than {MAX_NESTED_CALLS} deep",
                tokens.text(i)
            );
            return Err(SyntaxError::new(message, tokens.span(i).start)
                .remedy("give the inner value a name with `BIND`"));
        }
    }
    Ok(())
}

pub(super) fn check_prefixes(
    tokens: &Tokens<'_>,
    repairs: &mut Vec<&'static str>,
) -> Result<(), SyntaxError> {
    let declared = declarations(tokens, tokens.len());
    for i in 0..tokens.len() {
        match prefix(tokens, i).filter(|name| !declared.contains(name)) {
            Some("kgi") => {
                repairs.push("the prefix `kgi:` is not declared, and is taken for IndeGx's")
            }
            Some(name) => {
                return Err(SyntaxError {
                    remedy: Some(format!(
                        "add `PREFIX {name}: <...>` to the query; the file's `@prefix` lines do not reach into it"
                    )),
                    ..SyntaxError::new(
                        format!("the prefix `{name}:` is not declared"),
                        tokens.span(i).start,
                    )
                });
            }
            None => {}
        }
    }
    Ok(())
}

/// The text with its `WHERE` inside a `SERVICE`, if it is a `CONSTRUCT` that has none.
fn wrap_construct(tokens: &Tokens<'_>) -> Option<String> {
    let keyword = tokens.level(0).find(|&i| tokens.is(i, "CONSTRUCT"))?;
    let is_short = !tokens.is(keyword + 1, "{");
    let group = tokens.level(keyword).filter(|&i| tokens.is(i, "{")).nth(usize::from(!is_short))?;
    if tokens.level(group + 1).any(|i| tokens.is(i, "SERVICE")) {
        return None;
    }
    let span = tokens.spanning(group, tokens.end(group));
    let body = &tokens.text[span.clone()];
    let mut edits = vec![(span, format!("{{ SERVICE {PLACEHOLDER} {body} }}"))];
    if is_short {
        edits.push((tokens.span(keyword), format!("CONSTRUCT {body}")));
    }
    Some(edited(tokens.text, edits))
}

/// The text with a stand-in for each `SERVICE` body, and the bodies.
fn cut_services(
    tokens: &Tokens<'_>,
    paged: bool,
    repairs: &mut Vec<&'static str>,
) -> Result<(String, Vec<ServiceBody>), SparqlSyntaxError> {
    let (mut edits, mut services) = (Vec::new(), Vec::new());
    let mut i = 0;
    while i < tokens.len() {
        let name = i + 1 + usize::from(tokens.is(i + 1, "SILENT"));
        let (open, close) = (name + 1, tokens.end(name + 1));
        if !(tokens.is(i, "SERVICE") && tokens.is(open, "{")) {
            i += 1;
            continue;
        }
        let outside: HashSet<_> =
            (0..open).chain(close..tokens.len()).filter_map(|i| tokens.variable(i)).collect();
        let is_paged = paged && tokens.is(name, PLACEHOLDER);
        let text = &tokens.text[tokens.inside(open)];
        let mut body =
            ServiceBody::new(prologue(tokens, open, close), text, &outside, is_paged, repairs)?;
        // Under `EXISTS`, a body sees the variables around it, so those are inputs.
        if (1..i).any(|j| tokens.is(j - 1, "EXISTS") && tokens.end(j) > i) {
            let is_input = |v: &&str| {
                outside.contains(v) && !body.variables.iter().any(|own| own.as_str() == *v)
            };
            let markers = (open..close)
                .filter_map(|j| tokens.variable(j))
                .filter(is_input)
                .unique()
                .map(|v| format!("VALUES ?{v} {{ UNDEF }} "))
                .join("");
            if !markers.is_empty() {
                let text = if tokens.is(open + 1, "SELECT") {
                    format!("{markers}{{{text}}}")
                } else {
                    markers + text
                };
                body = ServiceBody::new(body.prologue, &text, &outside, is_paged, repairs)?;
            }
        }
        (body.number, body.target) = (services.len(), tokens.text(name).into());
        let stand_in =
            format!("VALUES ({}) {{}} FILTER({})", body.variables.iter().join(" "), services.len());
        edits.push((tokens.inside(open), stand_in));
        services.push(body);
        i = close + 1;
    }
    Ok((edited(tokens.text, edits), services))
}

/// Whether the result depends on how often a solution occurs.
fn counts_rows(form: &Form) -> bool {
    let Form::Update { operations, .. } = form else {
        return true;
    };
    operations.iter().any(|operation| {
        let Operation::Modify { insert, solutions, .. } = operation else {
            return false;
        };
        let pattern = Node::Pattern(&solutions.pattern);
        insert.iter().flatten().any(|term| matches!(term, Some(TermPattern::BlankNode(_))))
            || pattern.is_volatile()
            || pattern.any(&mut |node| {
                matches!(
                    node,
                    Node::Pattern(GraphPattern::Group { .. } | GraphPattern::Slice { .. })
                )
            })
    })
}

/// The prologue of a `SELECT` query, the rest of it, which can stand as a subquery, and its algebra.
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
