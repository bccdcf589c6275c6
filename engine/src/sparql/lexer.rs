//! Just enough of SPARQL's tokens to find the parts of a query in its text.

use logos::Logos;
use std::ops::Range;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r"#[^\r\n]*", allow_greedy = true))]
pub(super) enum Kind {
    #[regex(r#"<[^<>"{}|^`\x00-\x20]*>"#)]
    Iri,
    #[regex(r#""([^"\\\r\n]|\\.)*""#)]
    #[regex(r#"'([^'\\\r\n]|\\.)*'"#)]
    #[regex(r#""""("{0,2}([^"\\]|\\.))*""""#)]
    #[regex(r#"'''('{0,2}([^'\\]|\\.))*'''"#)]
    String,
    #[regex(r"[?$][A-Za-z0-9_\u{80}-\u{10FFFF}]+")]
    Variable,
    /// A keyword, a number or a language tag.
    #[regex(r"[A-Za-z0-9_]+|@[A-Za-z0-9-]+")]
    Word,
    /// A prefixed name or a blank node's label.
    #[regex(r"([A-Za-z_\u{80}-\u{10FFFF}][A-Za-z0-9_.\u{80}-\u{10FFFF}-]*)?:(\.*([A-Za-z0-9_:%\u{80}-\u{10FFFF}-]|\\.))*")]
    Name,
    #[regex(r"[{(\[]")]
    Open,
    #[regex(r"[})\]]")]
    Close,
    Other,
}

/// A text in tokens, which are known by their numbers.
pub(super) struct Tokens<'a> {
    pub text: &'a str,
    tokens: Vec<(Kind, Range<usize>)>,
    /// For each opening bracket, the one that closes it; for any other token, itself.
    ends: Vec<usize>,
    /// How deep the brackets nest.
    pub depth: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let tokens: Vec<_> = (Kind::lexer(text).spanned())
            .map(|(kind, span)| (kind.unwrap_or(Kind::Other), span))
            .collect();
        let mut ends: Vec<_> = (0..tokens.len()).collect();
        let (mut open, mut depth) = (Vec::new(), 0);
        for (i, (kind, _)) in tokens.iter().enumerate() {
            match kind {
                Kind::Open => open.push(i),
                Kind::Close => open.pop().into_iter().for_each(|start| ends[start] = i),
                _ => {}
            }
            depth = depth.max(open.len());
        }
        Self { text, tokens, ends, depth }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn kind(&self, i: usize) -> Kind {
        self.tokens.get(i).map_or(Kind::Other, |(kind, _)| *kind)
    }

    /// Where token `i` stands. Past the last one, the end of the text.
    pub fn span(&self, i: usize) -> Range<usize> {
        self.tokens.get(i).map_or(self.text.len()..self.text.len(), |(_, span)| span.clone())
    }

    pub fn text(&self, i: usize) -> &'a str {
        self.text.get(self.span(i)).unwrap_or_default()
    }

    /// Whether token `i` is this keyword or bracket.
    pub fn is(&self, i: usize, word: &str) -> bool {
        self.text(i).eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, i: usize, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(i, word))
    }

    /// The name of the variable that token `i` is.
    pub fn variable(&self, i: usize) -> Option<&'a str> {
        (self.kind(i) == Kind::Variable).then(|| &self.text(i)[1..])
    }

    /// The bracket that closes token `i`, or `i` itself.
    pub fn end(&self, i: usize) -> usize {
        self.ends.get(i).copied().unwrap_or(i)
    }

    /// From the start of token `first` to the end of token `last`.
    pub fn spanning(&self, first: usize, last: usize) -> Range<usize> {
        self.span(first).start..self.span(last).end
    }

    /// The text between the bracket `open` and the one that closes it.
    pub fn inside(&self, open: usize) -> Range<usize> {
        let start = self.span(open).end;
        start..self.span(self.end(open)).start.max(start)
    }

    /// The tokens from `first` on, stepping over brackets, up to one that closes.
    pub fn level(&self, first: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(first), |&i| Some(self.end(i) + 1))
            .take_while(|&i| i < self.len() && self.kind(i) != Kind::Close)
    }

    /// Each `SELECT`.
    pub fn selects(&self) -> impl Iterator<Item = SelectClause> + '_ {
        (0..self.len()).filter(|&i| self.is(i, "SELECT")).filter_map(|keyword| {
            let group = self.level(keyword).find(|&i| self.is(i, "{"))?;
            let last = self.level(group).last().map_or(group, |i| self.end(i));
            Some(SelectClause { keyword, group, last })
        })
    }

    /// If a `VALUES ?v { UNDEF }` or `VALUES (?v ...) { (UNDEF ...) }` starts at `i`: its
    /// variables and its last token.
    pub fn marker(&self, i: usize) -> Option<(Vec<&'a str>, usize)> {
        if !self.is(i, "VALUES") {
            return None;
        }
        let open = self.end(i + 1) + 1;
        let variables: Vec<_> = (i + 1..open).filter_map(|i| self.variable(i)).collect();
        let values: Vec<_> =
            (open + 1..self.end(open)).filter(|&i| !self.is_any(i, &["(", ")"])).collect();
        let is_marker = !variables.is_empty()
            && values.len() == variables.len()
            && values.iter().all(|&i| self.is(i, "UNDEF"));
        let last = self.end(open) + usize::from(self.is(self.end(open) + 1, "."));
        is_marker.then_some((variables, last))
    }
}

/// The tokens of one `SELECT`.
#[derive(Clone, Copy)]
pub(super) struct SelectClause {
    pub keyword: usize,
    /// The brace that opens its `WHERE`.
    pub group: usize,
    /// The last of its modifiers.
    pub last: usize,
}

impl SelectClause {
    /// The tokens of the variables that it projects as they are.
    pub fn bare_variables<'t>(self, tokens: &'t Tokens<'_>) -> impl Iterator<Item = usize> + 't {
        (tokens.level(self.keyword).take_while(move |&i| i < self.group))
            .filter(|&i| tokens.kind(i) == Kind::Variable)
    }

    pub fn projects(self, tokens: &Tokens<'_>, variable: &str) -> bool {
        (tokens.level(self.keyword).take_while(|&i| i < self.group))
            .any(|i| tokens.is(i, "*") || tokens.variable(i) == Some(variable))
    }

    /// The tokens of its modifiers, not counting those in brackets.
    pub fn modifiers<'t>(self, tokens: &'t Tokens<'_>) -> impl Iterator<Item = usize> + 't {
        tokens.level(self.group).skip(1)
    }

    /// Where its `LIMIT` and `OFFSET` stand.
    pub fn slices(self, tokens: &Tokens<'_>) -> Vec<Range<usize>> {
        (self.modifiers(tokens).filter(|&i| tokens.is_any(i, &["LIMIT", "OFFSET"])))
            .map(|i| tokens.spanning(i, i + 1))
            .collect()
    }

    pub fn contains(self, token: usize) -> bool {
        (self.keyword + 1..=self.last).contains(&token)
    }
}

/// `text` with each range replaced. Insertions at one place keep their order, and a range
/// within another is dropped.
pub(super) fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            result.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    result + &text[done..]
}

/// Where the strings of a Turtle or SPARQL text stand, without their quotes.
pub fn string_literals(text: &str) -> Vec<Range<usize>> {
    let strings = Kind::lexer(text).spanned().filter(|(kind, _)| *kind == Ok(Kind::String));
    strings
        .map(|(_, span)| {
            let is_long = span.len() >= 6
                && ["\"\"\"", "'''"].iter().any(|q| text[span.start..].starts_with(q));
            let quotes = if is_long { 3 } else { 1 };
            span.start + quotes..span.end - quotes
        })
        .collect()
}
