//! Parses the text of a rule's query or update into a [`Statement`]. Its macros have been expanded
//! before.

use super::algebra::Node;
use super::endpoint_url::{ENDPOINT_PLACEHOLDER, with_placeholders};
use super::error::SyntaxError;
use super::form::{Form, Operation};
use super::functions::FunctionDefinitions;
use super::lexer::{TokenKind, Tokens, apply_edits};
use super::limits::tokenize_within_limits;
use super::lower::{FormAndBase, lower_operations, lower_query, lower_update, source_graph};
use super::prologue::check_prefixes;
use super::repair::parse_with_repairs;
use super::service::{ServiceBody, extract_services};
use super::statement::Statement;
use crate::rdf::prefixes::KGI;
use itertools::Itertools;
use spargebra::algebra::GraphPattern;
use spargebra::term::TermPattern;
use spargebra::{SparqlParser, SparqlSyntaxError};

/// How a rule's text is to be parsed.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions<'a> {
    /// The IRI against which relative IRIs outside `SERVICE` are resolved.
    pub base: Option<&'a str>,
    /// Send the `WHERE` clause of a `CONSTRUCT` that has no `SERVICE` to `$rawEndpointUrl`, the
    /// source that is being indexed.
    pub wrap_construct: bool,
    /// The rule asks for pagination. The outermost subqueries of each `SERVICE $rawEndpointUrl`
    /// then lose their `LIMIT` and `OFFSET`.
    pub paged: bool,
}

impl Statement {
    /// Parses a query or an update. Beyond standard SPARQL, `text` may use `$rawEndpointUrl`,
    /// define functions after the query, and have the mistakes that the Corese engine accepts.
    pub fn parse(text: &str, options: ParseOptions<'_>) -> Result<Self, SyntaxError> {
        let prepared = with_placeholders(text);
        let tokens = tokenize_within_limits(&prepared)?;
        let mut repairs = Vec::new();
        check_prefixes(&tokens, &mut repairs)?;
        let (definitions, query_end) = FunctionDefinitions::parse(&tokens)?;
        let tokens =
            if query_end < prepared.len() { Tokens::new(&prepared[..query_end]) } else { tokens };

        let mut parser = SparqlParser::new().with_prefix("kgi", KGI).expect("a valid IRI");
        if let Some(base) = options.base {
            parser = parser.clone().with_base_iri(base).unwrap_or(parser);
        }
        let first_keyword = tokens
            .siblings(0)
            .find(|&i| tokens.kind(i) == TokenKind::Word && !tokens.is_any(i, &["PREFIX", "BASE"]));
        let is_query = first_keyword
            .is_some_and(|i| tokens.is_any(i, &["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"]));
        let parse = |text: &str| match is_query {
            true => parser.clone().parse_query(text).map(lower_query),
            false => parse_update(&parser, text),
        };
        // An error is located in the text as it was written, before its `SERVICE` bodies were cut
        // out.
        let locate_error = |error: SparqlSyntaxError| {
            SyntaxError::diagnose(&tokens, |text| parse(text).err()).unwrap_or_else(|| {
                SyntaxError::new(format!("a `SERVICE` body cannot be read on its own: {error}"), 0)
                    .remedy("a relative IRI in it needs a `BASE` in the query")
            })
        };

        let wrapped = options.wrap_construct.then(|| wrap_construct(&tokens)).flatten();
        let wrapped = wrapped.as_deref().map(Tokens::new);
        let final_tokens = wrapped.as_ref().unwrap_or(&tokens);
        let (local_text, mut services) =
            extract_services(final_tokens, options.paged, &mut repairs).map_err(locate_error)?;
        let (mut form, base_iri) =
            parse_with_repairs(&local_text, &mut repairs, parse).map_err(locate_error)?;
        definitions.inline(&mut form, &services)?;
        if depends_on_duplicates(&form) {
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

/// Parses an update.
///
/// spargebra takes `PREFIX` and `BASE` only before the first operation, and leaves no trace of a
/// `COPY` or a `MOVE`. So where that matters, each operation is parsed alone, with spaces in place
/// of the earlier ones.
fn parse_update(parser: &SparqlParser, text: &str) -> Result<FormAndBase, SparqlSyntaxError> {
    let tokens = Tokens::new(text);
    let semicolons = tokens.siblings(0).filter(|&i| tokens.is(i, ";")).collect_vec();
    let is_copy_or_move = |i| tokens.is_any(i, &["COPY", "MOVE"]);
    if !semicolons.iter().any(|&i| tokens.is_any(i + 1, &["PREFIX", "BASE"]))
        && !tokens.siblings(0).any(is_copy_or_move)
    {
        return parser.clone().parse_update(text).map(lower_update);
    }
    let mut operations = Vec::new();
    let mut base_iri = None;
    // The text before the current operation, with the earlier operations turned into spaces.
    let mut padding = String::new();
    let mut start = 0;
    for end in semicolons.into_iter().chain([tokens.len()]) {
        let part = parser
            .clone()
            .parse_update(&format!("{padding}{}", &text[padding.len()..tokens.span(end).start]))?;
        base_iri = part.base_iri;
        let part = lower_operations(part.operations);
        while tokens.is_any(start, &["PREFIX", "BASE"]) {
            start += if tokens.is(start, "BASE") { 2 } else { 3 };
        }
        if is_copy_or_move(start)
            && let Some(graph) = source_graph(&part)
        {
            let silent = tokens.is(start + 1, "SILENT");
            operations.push(Operation::RequireGraph { graph, silent, operation_count: part.len() });
        }
        operations.extend(part);
        let operation = tokens.span_between(start, end);
        padding = format!(
            "{padding}{}{}",
            &text[padding.len()..operation.start],
            " ".repeat(operation.len())
        );
        start = end + 1;
    }
    Ok((Form::Update { operations, is_construct: false }, base_iri))
}

/// The text with its `WHERE` clause inside `SERVICE $rawEndpointUrl`. `None` unless it is a
/// `CONSTRUCT` with no `SERVICE` at the top level of that clause.
fn wrap_construct(tokens: &Tokens<'_>) -> Option<String> {
    let keyword = tokens.siblings(0).find(|&i| tokens.is(i, "CONSTRUCT"))?;
    let is_short_form = !tokens.is(keyword + 1, "{");
    let where_brace =
        tokens.siblings(keyword).filter(|&i| tokens.is(i, "{")).nth(usize::from(!is_short_form))?;
    if tokens.siblings(where_brace + 1).any(|i| tokens.is(i, "SERVICE")) {
        return None;
    }
    let span = tokens.span_between(where_brace, tokens.closing(where_brace));
    let body = &tokens.text[span.clone()];
    let mut edits = vec![(span, format!("{{ SERVICE {ENDPOINT_PLACEHOLDER} {body} }}"))];
    if is_short_form {
        edits.push((tokens.span(keyword), format!("CONSTRUCT {body}")));
    }
    Some(apply_edits(tokens.text, edits))
}

/// Whether the result depends on how often a solution occurs.
fn depends_on_duplicates(form: &Form) -> bool {
    let Form::Update { operations, .. } = form else {
        return true;
    };
    operations.iter().any(|operation| {
        let Operation::Modify { insert, where_clause, .. } = operation else {
            return false;
        };
        let pattern = Node::Pattern(&where_clause.pattern);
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
