//! Cuts the `SERVICE` bodies out of a rule's text before it is parsed, so that they can be sent as
//! they were written.

use super::body::ServiceBody;
use crate::sparql::endpoint_url::ENDPOINT_PLACEHOLDER;
use crate::sparql::lexer::{Tokens, apply_edits};
use crate::sparql::prologue::prologue_for;
use itertools::Itertools;
use spargebra::SparqlSyntaxError;
use std::collections::HashSet;

/// The text with a stub in place of each `SERVICE` body, and the bodies.
///
/// The stub `VALUES (variables) {} FILTER(index)` keeps the body's variables in scope, and tells
/// which body it replaces. With `paged`, the bodies for `$rawEndpointUrl` are prepared for paging.
pub(in crate::sparql) fn extract_services(
    tokens: &Tokens<'_>,
    paged: bool,
    repairs: &mut Vec<&'static str>,
) -> Result<(String, Vec<ServiceBody>), SparqlSyntaxError> {
    let mut edits = Vec::new();
    let mut services = Vec::new();
    let mut i = 0;
    while i < tokens.len() {
        let target = i + 1 + usize::from(tokens.is(i + 1, "SILENT"));
        let open = target + 1;
        let close = tokens.closing(open);
        if !(tokens.is(i, "SERVICE") && tokens.is(open, "{")) {
            i += 1;
            continue;
        }
        let outside: HashSet<_> =
            (0..open).chain(close..tokens.len()).filter_map(|i| tokens.variable(i)).collect();
        let is_paged = paged && tokens.is(target, ENDPOINT_PLACEHOLDER);
        let text = &tokens.text[tokens.inside(open)];
        let prologue = prologue_for(tokens, open, close);
        let mut body = ServiceBody::new(prologue, text, &outside, is_paged, repairs)?;
        // Under `EXISTS`, a body sees the variables around it. So each of those that it uses and
        // does not bind is declared as an input, by `VALUES ?v { UNDEF }`.
        if (1..i).any(|j| tokens.is(j - 1, "EXISTS") && tokens.closing(j) > i) {
            let is_input = |name: &&str| {
                outside.contains(name)
                    && !body.variables.iter().any(|variable| variable.as_str() == *name)
            };
            let markers = (open..close)
                .filter_map(|j| tokens.variable(j))
                .filter(is_input)
                .unique()
                .map(|name| format!("VALUES ?{name} {{ UNDEF }} "))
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
        body.index = services.len();
        body.target = tokens.text(target).into();
        let stub =
            format!("VALUES ({}) {{}} FILTER({})", body.variables.iter().join(" "), body.index);
        edits.push((tokens.inside(open), stub));
        services.push(body);
        i = close + 1;
    }
    Ok((apply_edits(tokens.text, edits), services))
}
