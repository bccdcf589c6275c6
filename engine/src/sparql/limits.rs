//! Rejects SPARQL text that is too long or too deeply nested, before the parser overflows its stack
//! or takes exponential time on it.

use super::error::SyntaxError;
use super::lexer::Tokens;

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NESTED_CALLS: usize = 18;

/// The tokens of `text`, or an error if it is not safe to parse.
pub(super) fn tokenize_within_limits(text: &str) -> Result<Tokens<'_>, SyntaxError> {
    if text.len() > MAX_BYTES {
        return Err(SyntaxError::new("the query is longer than 1 MiB", 0));
    }
    let tokens = Tokens::new(text);
    if tokens.max_depth > MAX_DEPTH {
        return Err(SyntaxError::new(format!("brackets nest more than {MAX_DEPTH} deep"), 0));
    }
    check_nested_calls(&tokens)?;
    Ok(tokens)
}

/// Limits the nesting of the functions whose arguments the parser reads twice, since its time
/// doubles with each level.
fn check_nested_calls(tokens: &Tokens<'_>) -> Result<(), SyntaxError> {
    let mut open_call_ends: Vec<usize> = Vec::new();
    for i in (0..tokens.len())
        .filter(|&i| tokens.is_any(i, &["REPLACE", "REGEX", "SUBSTR", "GROUP_CONCAT"]))
    {
        open_call_ends.retain(|&end| end > i);
        open_call_ends.push(tokens.closing(i + 1));
        if open_call_ends.len() > MAX_NESTED_CALLS {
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
