//! Replaces each use of a macro, `$name(arguments)`, in a rule's text by the macro's text, before
//! the rule is parsed.

use super::builtin_macros::{BUILTIN_MACROS, has_once_before_star};
use super::error::SyntaxError;
use super::lexer::{TokenKind, Tokens, apply_edits};
use super::limits::MAX_BYTES;
use super::macros::Macro;
use crate::system::closest_match;
use itertools::Itertools;

/// How deep macros may use macros.
const MAX_DEPTH: usize = 16;

/// The error for the first `$name(` that is left in the expanded `text`, if there is one.
pub fn undefined_macro(text: &str, macros: &[Macro]) -> Option<SyntaxError> {
    let tokens = Tokens::new(text);
    let is_use =
        |&i: &usize| tokens.text(i).starts_with('$') && text[tokens.span(i).end..].starts_with('(');
    let used = (0..tokens.len()).find(is_use)?;
    let suggestion = closest_match(
        tokens.text(used),
        BUILTIN_MACROS.iter().chain(macros).map(|defined| defined.name.as_str()),
    );
    let remedy = "define it with `qd:define` on this rule, or on one that leads to it";
    let error = SyntaxError::new(
        format!("the macro {} is not defined", tokens.text(used)),
        tokens.span(used).start,
    );
    Some(
        error.remedy(
            suggestion.map_or(remedy.into(), |suggestion| {
                format!("{remedy}; the nearest is {suggestion}")
            }),
        ),
    )
}

/// `text` with each use of a built-in macro, or of one of `macros`, replaced. Of two macros with
/// one name, the later counts. Unknown macros are left as they are.
pub fn expand_macros(text: &str, macros: &[Macro]) -> Result<String, SyntaxError> {
    let mut text = text.to_owned();
    let mut uses = 0;
    for depth in 0..MAX_DEPTH {
        let tokens = Tokens::new(&text);
        let mut edits = Vec::new();
        for i in (0..tokens.len())
            .filter(|&i| tokens.kind(i) == TokenKind::Variable && tokens.is(i + 1, "("))
        {
            let Some(definition) =
                BUILTIN_MACROS.iter().chain(macros).rfind(|defined| defined.name == tokens.text(i))
            else {
                continue;
            };
            let argument_tokens = tokens.siblings(i + 2).collect_vec();
            let arguments = (argument_tokens.split(|&part| tokens.is(part, ",")))
                .filter_map(|part| {
                    Some(&text[tokens.span_between(*part.first()?, tokens.closing(*part.last()?))])
                })
                .collect_vec();
            if arguments.len() != definition.parameters.len() {
                let message = format!(
                    "{} takes {} argument(s)",
                    definition.name,
                    definition.parameters.len()
                );
                return Err(SyntaxError::new(
                    message,
                    if depth == 0 { tokens.span(i).start } else { 0 },
                ));
            }
            uses += 1;
            edits.push((
                tokens.span_between(i, tokens.closing(i + 1)),
                definition.instantiate(&arguments, uses),
            ));
        }
        if edits.is_empty() || text.len() > MAX_BYTES {
            let reason = "`$once()` is followed by the variables, and not by `*`";
            return if has_once_before_star(&text) {
                Err(SyntaxError::new(reason, 0))
            } else {
                Ok(text)
            };
        }
        text = apply_edits(&text, edits);
    }
    Err(SyntaxError::new("a macro uses itself", 0))
}
