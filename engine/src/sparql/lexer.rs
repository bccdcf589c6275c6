//! A rough SPARQL lexer, with which the parts of a query are found and edited in its text.
//!
//! The lexer never fails, and checks no grammar. Tokens are addressed by their indexes, and an
//! index past the end acts as an empty token, so callers can look ahead without a check.

use logos::Logos;
use std::ops::Range;

/// The lexical class of a token.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r"#[^\r\n]*", allow_greedy = true))]
pub(super) enum TokenKind {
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
    /// Punctuation, an operator, or anything that is not SPARQL.
    Other,
}

/// A text and its tokens, without white space and comments.
pub(super) struct Tokens<'a> {
    pub text: &'a str,
    tokens: Vec<(TokenKind, Range<usize>)>,
    /// For each opening bracket, the index of the bracket that closes it. For any other token, the
    /// token's index.
    closing_brackets: Vec<usize>,
    /// How deep the brackets nest.
    pub max_depth: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let tokens: Vec<_> = (TokenKind::lexer(text).spanned())
            .map(|(kind, span)| (kind.unwrap_or(TokenKind::Other), span))
            .collect();
        let mut closing_brackets: Vec<_> = (0..tokens.len()).collect();
        let mut open = Vec::new();
        let mut max_depth = 0;
        for (i, (kind, _)) in tokens.iter().enumerate() {
            match kind {
                TokenKind::Open => open.push(i),
                TokenKind::Close => {
                    if let Some(start) = open.pop() {
                        closing_brackets[start] = i;
                    }
                }
                _ => {}
            }
            max_depth = max_depth.max(open.len());
        }
        Self { text, tokens, closing_brackets, max_depth }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn kind(&self, i: usize) -> TokenKind {
        self.tokens.get(i).map_or(TokenKind::Other, |(kind, _)| *kind)
    }

    /// The bytes of token `i`. Past the last token, the empty range at the end of the text.
    pub fn span(&self, i: usize) -> Range<usize> {
        self.tokens.get(i).map_or(self.text.len()..self.text.len(), |(_, span)| span.clone())
    }

    pub fn text(&self, i: usize) -> &'a str {
        self.text.get(self.span(i)).unwrap_or_default()
    }

    /// Whether token `i` is this keyword or punctuation, ignoring case.
    pub fn is(&self, i: usize, word: &str) -> bool {
        self.text(i).eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, i: usize, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(i, word))
    }

    /// The name of token `i` without `?` or `$`, if the token is a variable.
    pub fn variable(&self, i: usize) -> Option<&'a str> {
        (self.kind(i) == TokenKind::Variable).then(|| &self.text(i)[1..])
    }

    /// The bracket that closes token `i`, or `i` itself if it is no opening bracket or is never
    /// closed.
    pub fn closing(&self, i: usize) -> usize {
        self.closing_brackets.get(i).copied().unwrap_or(i)
    }

    /// The bytes from the start of token `first` to the end of token `last`.
    pub fn span_between(&self, first: usize, last: usize) -> Range<usize> {
        self.span(first).start..self.span(last).end
    }

    /// The bytes between the bracket `open` and the bracket that closes it.
    pub fn inside(&self, open: usize) -> Range<usize> {
        let start = self.span(open).end;
        start..self.span(self.closing(open)).start.max(start)
    }

    /// The tokens from `first` to the end of the enclosing brackets. Of each nested pair of
    /// brackets, only the opening one is given.
    pub fn siblings(&self, first: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(first), |&i| Some(self.closing(i) + 1))
            .take_while(|&i| i < self.len() && self.kind(i) != TokenKind::Close)
    }

    /// Each `SELECT`, subqueries included.
    pub fn selects(&self) -> impl Iterator<Item = SelectTokens> + '_ {
        (0..self.len()).filter(|&i| self.is(i, "SELECT")).filter_map(|keyword| {
            let where_brace = self.siblings(keyword).find(|&i| self.is(i, "{"))?;
            let last = self.siblings(where_brace).last().map_or(where_brace, |i| self.closing(i));
            Some(SelectTokens { keyword, where_brace, last })
        })
    }

    /// The variables and the last token of the input marker that starts at token `i`, if one does.
    /// An input marker is `VALUES ?v { UNDEF }` or `VALUES (?v ...) { (UNDEF ...) }`, with which a
    /// `SERVICE` body declares the variables that it takes values for.
    pub fn input_marker(&self, i: usize) -> Option<(Vec<&'a str>, usize)> {
        if !self.is(i, "VALUES") {
            return None;
        }
        let open = self.closing(i + 1) + 1;
        let variables: Vec<_> = (i + 1..open).filter_map(|i| self.variable(i)).collect();
        let values: Vec<_> =
            (open + 1..self.closing(open)).filter(|&i| !self.is_any(i, &["(", ")"])).collect();
        let is_marker = !variables.is_empty()
            && values.len() == variables.len()
            && values.iter().all(|&i| self.is(i, "UNDEF"));
        let last = self.closing(open) + usize::from(self.is(self.closing(open) + 1, "."));
        is_marker.then_some((variables, last))
    }
}

/// The token indexes of one `SELECT` query or subquery.
#[derive(Clone, Copy)]
pub(super) struct SelectTokens {
    pub keyword: usize,
    /// The brace that opens the `WHERE` clause.
    pub where_brace: usize,
    /// The last token of the solution modifiers, or else of the `WHERE` clause.
    pub last: usize,
}

impl SelectTokens {
    /// The tokens of the variables that are projected as `?v`, and not as `(... AS ?v)`.
    pub fn bare_variables<'t>(self, tokens: &'t Tokens<'_>) -> impl Iterator<Item = usize> + 't {
        (tokens.siblings(self.keyword).take_while(move |&i| i < self.where_brace))
            .filter(|&i| tokens.kind(i) == TokenKind::Variable)
    }

    /// Whether `variable` is projected as `?v` or by `*`.
    pub fn projects(self, tokens: &Tokens<'_>, variable: &str) -> bool {
        (tokens.siblings(self.keyword).take_while(|&i| i < self.where_brace))
            .any(|i| tokens.is(i, "*") || tokens.variable(i) == Some(variable))
    }

    /// The tokens after the `WHERE` clause, not counting those inside brackets.
    pub fn modifiers<'t>(self, tokens: &'t Tokens<'_>) -> impl Iterator<Item = usize> + 't {
        tokens.siblings(self.where_brace).skip(1)
    }

    /// The bytes of `LIMIT n` and of `OFFSET n`.
    pub fn limit_and_offset_spans(self, tokens: &Tokens<'_>) -> Vec<Range<usize>> {
        (self.modifiers(tokens).filter(|&i| tokens.is_any(i, &["LIMIT", "OFFSET"])))
            .map(|i| tokens.span_between(i, i + 1))
            .collect()
    }

    /// Whether `token` is a part of this `SELECT`, other than its keyword.
    pub fn contains(self, token: usize) -> bool {
        (self.keyword + 1..=self.last).contains(&token)
    }
}

/// A range of bytes in a text, and its replacement.
pub(super) type Edit = (Range<usize>, String);

/// `text` with each range replaced. Insertions at one place keep their order, and an edit that
/// starts inside an earlier one is dropped.
pub(super) fn apply_edits(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut copied_to = 0;
    for (range, replacement) in edits {
        if range.start >= copied_to {
            result.extend([&text[copied_to..range.start], &replacement]);
            copied_to = range.end;
        }
    }
    result + &text[copied_to..]
}

/// The byte ranges of the strings in a Turtle or SPARQL text, without their quotes.
pub fn string_literals(text: &str) -> Vec<Range<usize>> {
    let strings =
        TokenKind::lexer(text).spanned().filter(|(kind, _)| *kind == Ok(TokenKind::String));
    strings
        .map(|(_, span)| {
            let is_long = span.len() >= 6
                && ["\"\"\"", "'''"].iter().any(|quotes| text[span.start..].starts_with(quotes));
            let quotes = if is_long { 3 } else { 1 };
            span.start + quotes..span.end - quotes
        })
        .collect()
}
