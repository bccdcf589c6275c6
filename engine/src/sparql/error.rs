//! Finds where a text stops being SPARQL, and says why.
//!
//! The parser reports the furthest position at which it failed. But it reads a keyword's full
//! length before it compares, so that position can lie well past the mistake, and hides the
//! failure of its checks beyond the grammar. Hence the experiments here.

use super::lexer::{Kind, Tokens, edited};
use itertools::Itertools;
use spargebra::SparqlSyntaxError;

/// Longer than any keyword.
const GAP: &str = "                    ";

/// Why a text is not SPARQL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub remedy: Option<String>,
    /// In bytes from the start of the text.
    pub offset: usize,
}

impl SyntaxError {
    pub(super) fn new(message: impl Into<String>, offset: usize) -> Self {
        Self { message: message.into(), remedy: None, offset }
    }

    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn with_remedy(&self) -> String {
        [&self.message].into_iter().chain(&self.remedy).join("; ")
    }

    /// With its line in `text`, and its remedy.
    pub fn located(&self, text: &str) -> String {
        let line = 1 + text.get(..self.offset).unwrap_or_default().matches('\n').count();
        format!("line {line}: {}", self.with_remedy())
    }

    /// What `parse` has against `tokens`, if anything.
    pub(super) fn find(
        tokens: &Tokens<'_>,
        parse: impl Fn(&str) -> Option<SparqlSyntaxError>,
    ) -> Option<Self> {
        // `VALUES ?v { UNDEF }` is never what is wrong.
        let markers =
            (0..tokens.len()).filter_map(|i| Some(tokens.spanning(i, tokens.marker(i)?.1)));
        let text = edited(
            tokens.text,
            markers.map(|span| (span.clone(), " ".repeat(span.len()))).collect(),
        );
        let tokens = Tokens::new(&text);
        parse(&text)?;

        let targets =
            (1..tokens.len()).filter(|&i| tokens.is(i - 1, "AS") && tokens.variable(i).is_some());
        let is_rebound = |&i: &usize| {
            parse(&edited(&text, vec![(tokens.span(i), "?quadrat_new".into())])).is_none()
        };
        if let Some(i) = targets.take(200).find(is_rebound) {
            let error = Self::new(
                format!("{} is already bound, and cannot be bound again", tokens.text(i)),
                tokens.span(i).start,
            );
            return Some(error.remedy("give the value a new name"));
        }

        for select in tokens.selects().take(50) {
            let bare = select.bare_variables(&tokens).collect_vec();
            let constants = bare.iter().map(|&i| (tokens.span(i), format!("(1 AS ?quadrat_{i})")));
            let is_grouped = |i| {
                let keys = select.modifiers(&tokens).skip_while(|&own| !tokens.is(own, "GROUP"));
                keys.take_while(|&own| !tokens.is(own, "ORDER"))
                    .any(|own| tokens.variable(own) == tokens.variable(i))
            };
            if let Some(&i) = bare.iter().find(|&&i| !is_grouped(i))
                && bare.iter().map(|&i| tokens.variable(i)).all_unique()
                && parse(&edited(&text, constants.collect())).is_none()
            {
                let message = format!("{} is selected, but is not grouped", tokens.text(i));
                return Some(Self::new(message, tokens.span(i).start).remedy("add it to GROUP BY"));
            }
        }

        // With wide gaps between the tokens, reading too far never reaches the next one.
        let (mut spread, mut starts) = (String::new(), Vec::new());
        for i in 0..tokens.len() {
            starts.push(spread.chars().count());
            spread.push_str(&tokens.text(i).replace(['\n', '\r'], " "));
            let is_bracket = |i| matches!(tokens.kind(i), Kind::Open | Kind::Close);
            if tokens.span(i).end < tokens.span(i + 1).start
                || is_bracket(i)
                || is_bracket(i + 1)
                || i + 1 == tokens.len()
            {
                spread.push_str(GAP);
            }
        }
        // The parser gives the position in no other way than in its message.
        let said = parse(&spread)?.to_string();
        let column = said
            .strip_prefix("error at 1:")
            .and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
        let Some(column) = column.filter(|&column| column <= spread.chars().count()) else {
            return Some(match column {
                Some(_) => Self::new("the query ends too soon", text.trim_end().len())
                    .remedy("close its brackets, or group all that its SELECT uses"),
                None => Self::new(said, 0),
            });
        };
        let at = starts.iter().positions(|&start| start < column).next_back().unwrap_or_default();
        let token: String = tokens.text(at).chars().take(40).collect();
        let error = Self::new(format!("syntax error at `{token}`"), tokens.span(at).start);
        Some(match (0..at).any(|i| tokens.is(i, "GROUP")) && token == "}" {
            true => error.remedy(
                "if the syntax is right, a SELECT before it uses a variable that is not grouped",
            ),
            false => error,
        })
    }
}
