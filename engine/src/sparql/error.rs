//! [`SyntaxError`], and the search for the place and the reason at which a text stops being SPARQL.
//!
//! spargebra reports the furthest position at which it failed. But it reads a keyword's full length
//! before it compares, so that position can lie well past the mistake. It also hides the failure of
//! its checks beyond the grammar. So the mistake is found by parsing edited copies of the text.

use super::lexer::{TokenKind, Tokens, apply_edits};
use itertools::Itertools;
use spargebra::SparqlSyntaxError;

/// More spaces than any keyword has letters.
const GAP: &str = "                    ";

/// The reason why a text is not SPARQL, and the place of the mistake.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    /// Advice on how to correct the text.
    pub remedy: Option<String>,
    /// The place of the mistake, in bytes from the start of the text.
    pub offset: usize,
}

impl SyntaxError {
    pub(super) fn new(message: impl Into<String>, offset: usize) -> Self {
        Self { message: message.into(), remedy: None, offset }
    }

    /// This error with advice added.
    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// The message, followed by the remedy if there is one.
    pub fn message_with_remedy(&self) -> String {
        [&self.message].into_iter().chain(&self.remedy).join("; ")
    }

    /// The mistake's line number in `text`, followed by the message and the remedy.
    pub fn message_with_line(&self, text: &str) -> String {
        let line = 1 + text.get(..self.offset).unwrap_or_default().matches('\n').count();
        format!("line {line}: {}", self.message_with_remedy())
    }

    /// Locates and explains the mistake for which `parse` rejects the text of `tokens`. `None` if
    /// `parse` finds none.
    pub(super) fn diagnose(
        tokens: &Tokens<'_>,
        parse: impl Fn(&str) -> Option<SparqlSyntaxError>,
    ) -> Option<Self> {
        // An input marker, `VALUES ?v { UNDEF }`, is never the mistake, so each becomes spaces.
        let blanks = (0..tokens.len()).filter_map(|i| {
            let (_, last) = tokens.input_marker(i)?;
            let span = tokens.span_between(i, last);
            Some((span.clone(), " ".repeat(span.len())))
        });
        let text = apply_edits(tokens.text, blanks.collect());
        let tokens = Tokens::new(&text);
        parse(&text)?;

        let is_valid = |text: &str| parse(text).is_none();
        find_rebound_variable(&tokens, is_valid)
            .or_else(|| find_ungrouped_variable(&tokens, is_valid))
            .or_else(|| find_unexpected_token(&tokens, &parse))
    }
}

/// Finds an `AS ?v` whose variable is already bound: with another name there, the text is valid.
fn find_rebound_variable(
    tokens: &Tokens<'_>,
    is_valid: impl Fn(&str) -> bool,
) -> Option<SyntaxError> {
    let targets =
        (1..tokens.len()).filter(|&i| tokens.is(i - 1, "AS") && tokens.variable(i).is_some());
    let is_rebound = |&i: &usize| {
        is_valid(&apply_edits(tokens.text, vec![(tokens.span(i), "?quadrat_new".into())]))
    };
    let i = targets.take(200).find(is_rebound)?;
    let message = format!("{} is already bound, and cannot be bound again", tokens.text(i));
    Some(SyntaxError::new(message, tokens.span(i).start).remedy("give the value a new name"))
}

/// Finds a variable that is projected but not grouped: with constants in place of the projected
/// variables, the text is valid.
fn find_ungrouped_variable(
    tokens: &Tokens<'_>,
    is_valid: impl Fn(&str) -> bool,
) -> Option<SyntaxError> {
    for select in tokens.selects().take(50) {
        let projected = select.bare_variables(tokens).collect_vec();
        let constants = projected.iter().map(|&i| (tokens.span(i), format!("(1 AS ?quadrat_{i})")));
        let is_grouped = |i| {
            let keys = select.modifiers(tokens).skip_while(|&token| !tokens.is(token, "GROUP"));
            keys.take_while(|&token| !tokens.is(token, "ORDER"))
                .any(|key| tokens.variable(key) == tokens.variable(i))
        };
        if let Some(&i) = projected.iter().find(|&&i| !is_grouped(i))
            && projected.iter().map(|&i| tokens.variable(i)).all_unique()
            && is_valid(&apply_edits(tokens.text, constants.collect()))
        {
            let message = format!("{} is selected, but is not grouped", tokens.text(i));
            return Some(
                SyntaxError::new(message, tokens.span(i).start).remedy("add it to GROUP BY"),
            );
        }
    }
    None
}

/// Finds the token at which the grammar fails. The tokens are parsed on one line, with gaps so wide
/// that a parser which reads too far never reaches the next token.
fn find_unexpected_token(
    tokens: &Tokens<'_>,
    parse: impl Fn(&str) -> Option<SparqlSyntaxError>,
) -> Option<SyntaxError> {
    let mut line = String::new();
    let mut start_columns = Vec::new();
    for i in 0..tokens.len() {
        start_columns.push(line.chars().count());
        line.push_str(&tokens.text(i).replace(['\n', '\r'], " "));
        let is_bracket = |i| matches!(tokens.kind(i), TokenKind::Open | TokenKind::Close);
        if tokens.span(i).end < tokens.span(i + 1).start
            || is_bracket(i)
            || is_bracket(i + 1)
            || i + 1 == tokens.len()
        {
            line.push_str(GAP);
        }
    }
    // The parser gives the position in no other way than in its message.
    let message = parse(&line)?.to_string();
    let column = message
        .strip_prefix("error at 1:")
        .and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
    let Some(column) = column else {
        return Some(SyntaxError::new(message, 0));
    };
    if column > line.chars().count() {
        let error = SyntaxError::new("the query ends too soon", tokens.text.trim_end().len());
        return Some(error.remedy("close its brackets, or group all that its SELECT uses"));
    }
    let at =
        start_columns.iter().positions(|&start| start < column).next_back().unwrap_or_default();
    let token: String = tokens.text(at).chars().take(40).collect();
    let error = SyntaxError::new(format!("syntax error at `{token}`"), tokens.span(at).start);
    if token == "}" && (0..at).any(|i| tokens.is(i, "GROUP")) {
        let remedy =
            "if the syntax is right, a SELECT before it uses a variable that is not grouped";
        return Some(error.remedy(remedy));
    }
    Some(error)
}
