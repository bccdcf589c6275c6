//! A macro is a named piece of SPARQL text, defined as `$name(?a, ?b) { text }`. With macros, a
//! rule's query can be written once for several kinds of endpoint.

use super::error::SyntaxError;
use super::lexer::{Tokens, apply_edits};

/// A named piece of SPARQL.
#[derive(Clone, Debug)]
pub struct Macro {
    /// The name, with its `$`.
    pub(super) name: String,
    /// The names of the parameters, without their `?`.
    pub(super) parameters: Vec<String>,
    text: String,
}

impl Macro {
    pub(super) fn new(name: &str, parameters: &[&str], text: String) -> Self {
        Self {
            name: name.into(),
            parameters: parameters.iter().map(|&name| name.into()).collect(),
            text,
        }
    }

    /// Reads a definition of the form `$name(?a, ?b) { text }`.
    pub fn parse(definition: &str) -> Result<Self, SyntaxError> {
        let tokens = Tokens::new(definition);
        let body_brace = tokens.closing(1) + 1;
        if !(tokens.text(0).starts_with('$')
            && tokens.is(1, "(")
            && tokens.is(body_brace, "{")
            && tokens.closing(body_brace) + 1 == tokens.len())
        {
            return Err(SyntaxError::new("a macro is written `$name(?a, ?b) { text }`", 0));
        }
        let text =
            &definition[tokens.span_between(body_brace, tokens.closing(body_brace) - 1)][1..];
        Ok(Self {
            name: tokens.text(0).into(),
            parameters: (2..body_brace)
                .filter_map(|i| tokens.variable(i))
                .map(String::from)
                .collect(),
            text: text.trim().into(),
        })
    }

    /// The text for one use, with `arguments` in place of the parameters. Every other variable gets
    /// `suffix`, so that two uses do not share it.
    pub(super) fn instantiate(&self, arguments: &[&str], suffix: usize) -> String {
        let tokens = Tokens::new(&self.text);
        let variables = (0..tokens.len()).filter(|&i| tokens.text(i).starts_with('?'));
        let edits = variables.filter_map(|i| {
            let name = tokens.variable(i)?;
            let position = self.parameters.iter().position(|parameter| parameter == name);
            Some((
                tokens.span(i),
                position.map_or_else(
                    || format!("?{name}_{suffix}"),
                    |position| arguments[position].into(),
                ),
            ))
        });
        apply_edits(&self.text, edits.collect())
    }
}
