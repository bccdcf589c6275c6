//! Macros, with which one query can be written once for several kinds of endpoint:
//! `$name(?a, ?b) { text }`.

use super::data::{MACROS, once_for_all};
use super::error::SyntaxError;
use super::lexer::{Kind, Tokens, edited};
use crate::system::nearest;
use itertools::Itertools;

/// Macros may use macros, this deep.
const MAX_DEPTH: usize = 16;

/// A named piece of SPARQL.
#[derive(Clone, Debug)]
pub struct Macro {
    name: String,
    parameters: Vec<String>,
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

    pub fn parse(definition: &str) -> Result<Self, SyntaxError> {
        let tokens = Tokens::new(definition);
        let open = tokens.end(1) + 1;
        if !(tokens.text(0).starts_with('$')
            && tokens.is(1, "(")
            && tokens.is(open, "{")
            && tokens.end(open) + 1 == tokens.len())
        {
            return Err(SyntaxError::new("a macro is written `$name(?a, ?b) { text }`", 0));
        }
        let text = &definition[tokens.spanning(open, tokens.end(open) - 1)][1..];
        Ok(Self {
            name: tokens.text(0).into(),
            parameters: (2..open).filter_map(|i| tokens.variable(i)).map(String::from).collect(),
            text: text.trim().into(),
        })
    }

    /// Its text for one use. Its own variables get `suffix`, so that two uses do not share them.
    fn text(&self, arguments: &[&str], suffix: usize) -> String {
        let tokens = Tokens::new(&self.text);
        let variables = (0..tokens.len()).filter(|&i| tokens.text(i).starts_with('?'));
        let edits = variables.filter_map(|i| {
            let name = tokens.variable(i)?;
            let argument = self.parameters.iter().position(|parameter| parameter == name);
            Some((
                tokens.span(i),
                argument.map_or_else(|| format!("?{name}_{suffix}"), |at| arguments[at].into()),
            ))
        });
        edited(&self.text, edits.collect())
    }
}

/// The first thing in the expanded `text` that looks like the use of a macro.
pub fn undefined_macro(text: &str, macros: &[Macro]) -> Option<SyntaxError> {
    let tokens = Tokens::new(text);
    let is_use =
        |&i: &usize| tokens.text(i).starts_with('$') && text[tokens.span(i).end..].starts_with('(');
    let used = (0..tokens.len()).find(is_use)?;
    let near =
        nearest(tokens.text(used), MACROS.iter().chain(macros).map(|known| known.name.as_str()));
    let remedy = "define it with `qd:define` on this rule, or on one that leads to it";
    let error = SyntaxError::new(
        format!("the macro {} is not defined", tokens.text(used)),
        tokens.span(used).start,
    );
    Some(
        error.remedy(near.map_or(remedy.into(), |near| format!("{remedy}; the nearest is {near}"))),
    )
}

/// `text` with each use of a built-in macro, or of one of `macros`, replaced. Of two with one name, the later counts.
pub fn expand(text: &str, macros: &[Macro]) -> Result<String, SyntaxError> {
    let (mut text, mut uses) = (text.to_owned(), 0);
    for depth in 0..MAX_DEPTH {
        let tokens = Tokens::new(&text);
        let mut edits = Vec::new();
        for i in
            (0..tokens.len()).filter(|&i| tokens.kind(i) == Kind::Variable && tokens.is(i + 1, "("))
        {
            let Some(used) =
                MACROS.iter().chain(macros).rfind(|known| known.name == tokens.text(i))
            else {
                continue;
            };
            let parts = tokens.level(i + 2).collect_vec();
            let arguments = (parts.split(|&part| tokens.is(part, ",")))
                .filter_map(|part| {
                    Some(&text[tokens.spanning(*part.first()?, tokens.end(*part.last()?))])
                })
                .collect_vec();
            if arguments.len() != used.parameters.len() {
                let message = format!("{} takes {} argument(s)", used.name, used.parameters.len());
                return Err(SyntaxError::new(
                    message,
                    if depth == 0 { tokens.span(i).start } else { 0 },
                ));
            }
            uses += 1;
            edits.push((tokens.spanning(i, tokens.end(i + 1)), used.text(&arguments, uses)));
        }
        if edits.is_empty() || text.len() > super::parse::MAX_BYTES {
            let why = "`$once()` is followed by the variables, and not by `*`";
            return if once_for_all(&text) { Err(SyntaxError::new(why, 0)) } else { Ok(text) };
        }
        text = edited(&text, edits);
    }
    Err(SyntaxError::new("a macro uses itself", 0))
}
