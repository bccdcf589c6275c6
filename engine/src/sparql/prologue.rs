//! Reads the prologue of a SPARQL text: its `BASE` and `PREFIX` declarations.
//!
//! A rule may use `kgi:` without declaring it. That is the vocabulary of IndeGx, the indexer whose
//! rules quadrat runs.

use super::error::SyntaxError;
use super::lexer::{TokenKind, Tokens};
use crate::rdf::prefixes::KGI;
use std::collections::HashSet;

/// The `BASE` and `PREFIX` lines that the tokens `from..to` need to be parsed on their own.
pub(super) fn prologue_for(tokens: &Tokens<'_>, from: usize, to: usize) -> String {
    let used: HashSet<_> = (from..to).filter_map(|i| prefix_at(tokens, i)).collect();
    let mut lines = String::new();
    if used.contains("kgi") && !declared_prefixes(tokens, from).contains(&"kgi") {
        lines = format!("PREFIX kgi: <{KGI}>\n");
    }
    for i in 0..from {
        if tokens.is(i, "BASE") {
            lines += &format!("BASE {}\n", tokens.text(i + 1));
        } else if tokens.is(i, "PREFIX")
            && prefix_at(tokens, i + 1).is_some_and(|name| used.contains(name))
        {
            lines += &format!("PREFIX {} {}\n", tokens.text(i + 1), tokens.text(i + 2));
        }
    }
    lines
}

/// The prefix of token `i`, without the colon, if the token is a prefixed name.
fn prefix_at<'a>(tokens: &Tokens<'a>, i: usize) -> Option<&'a str> {
    let (prefix, _) =
        (tokens.kind(i) == TokenKind::Name).then(|| tokens.text(i).split_once(':'))??;
    (prefix != "_").then_some(prefix)
}

/// The prefixes that are declared before the token `before`.
fn declared_prefixes<'a>(tokens: &Tokens<'a>, before: usize) -> Vec<&'a str> {
    (0..before)
        .filter(|&i| tokens.is(i, "PREFIX"))
        .filter_map(|i| prefix_at(tokens, i + 1))
        .collect()
}

/// Fails at the first prefix that is not declared. An undeclared `kgi:` is only noted in `repairs`.
pub(super) fn check_prefixes(
    tokens: &Tokens<'_>,
    repairs: &mut Vec<&'static str>,
) -> Result<(), SyntaxError> {
    let declared = declared_prefixes(tokens, tokens.len());
    for i in 0..tokens.len() {
        match prefix_at(tokens, i).filter(|name| !declared.contains(name)) {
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
