//! Cuts Turtle or TriG into *pieces*, and parses their plain statements on all cores.
//!
//! Only parsing tells where a statement ends, and what its context is. So both are guessed from the
//! look of the lines, and a piece's result is used only once the text before it has proved the
//! guess right. After a wrong guess, the piece is parsed again on the reader's own thread.

use super::context::Context;
use super::lines::{graph_name_in, lines, read_statements};
use super::plain::{self, Options, Statements};
use crate::rdf::read::ahead::{Parsing, max_parts_ahead};
use memchr::memmem;
use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::Arc;

/// A piece grows by at most this many times its size in order to end with a statement.
const MAX_GROWTH: usize = 8;

struct Piece {
    text: Arc<Vec<u8>>,
    /// The length of the text that has been consumed.
    start: usize,
    /// Whether the document ends with this piece.
    is_last: bool,
    /// The context that was guessed, and the statements that follow from it.
    parsing: Option<(Arc<Context>, Parsing<Statements>)>,
}

/// The rest of a document. It is consumed either as parsed statements, or as text.
pub(super) struct Pieces<R> {
    input: R,
    options: Options,
    piece_bytes: usize,
    /// The text that has been read ahead.
    queue: VecDeque<Piece>,
    /// The error that stopped the reading ahead. It is returned after the text before it.
    error: Option<io::Error>,
    /// The likely context at the end of the queue. `None` after a wrong guess, which stops the
    /// reading ahead until the queue is empty.
    guess: Option<Context>,
}

/// Changes `context` as the lines of `text` that look like directives and graphs' braces would.
fn guess_context_after(text: &[u8], context: &mut Context) {
    // Long strings often hold queries, whose lines look the same.
    let marks = memmem::find_iter(text, b"\"\"\"").chain([text.len()]);
    let parts = marks.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]));
    let mut previous: &[u8] = &[];
    for line in parts.step_by(2).flat_map(lines) {
        match line.trim_ascii_end() {
            [.., b'}'] => context.graph = None,
            [b'{'] => plain::apply(&[graph_name_in(previous), line].concat(), context),
            [.., b'{'] | [b'@', ..] | [b'P' | b'p' | b'B' | b'b', .., b'>'] => {
                plain::apply(line, context)
            }
            _ => {}
        }
        previous = line;
    }
}

impl<R: BufRead> Pieces<R> {
    pub fn new(input: R, options: Options, piece_bytes: usize) -> Self {
        Self { input, options, piece_bytes, queue: VecDeque::new(), error: None, guess: None }
    }

    /// Reads pieces and starts to parse them, until there are enough for all cores.
    fn read_ahead(&mut self) {
        while self.error.is_none()
            && self.queue.iter().map(|piece| piece.text.len()).sum::<usize>()
                < max_parts_ahead() * self.piece_bytes
            && let Some(guess) = &mut self.guess
        {
            // Each piece has a copy of the prefixes, so it is longer if there are very many.
            let size = self.piece_bytes * (1 + guess.prefixes.len() / 8192);
            let mut text = Vec::new();
            let is_last = read_statements(&mut self.input, size, MAX_GROWTH * size, &mut text)
                .and_then(|()| Ok(self.input.fill_buf()?.is_empty()))
                .unwrap_or_else(|error| {
                    self.error = Some(error);
                    false
                });
            if text.is_empty() {
                return;
            }
            let (text, context, options) = (Arc::new(text), Arc::new(guess.clone()), self.options);
            let parsing = Parsing::start(is_last && self.queue.is_empty(), {
                let (text, context) = (text.clone(), context.clone());
                move || plain::parse(&text, is_last, &context, options)
            });
            if !is_last {
                guess_context_after(&text, guess);
            }
            let parsing = Some((context, parsing));
            self.queue.push_back(Piece { text, start: 0, is_last, parsing });
        }
    }

    /// Consumes the plain statements that come next, up to the end of a piece. `context` is the
    /// true one. `None` if the next statement is not plain, or is not complete within its piece.
    pub fn next_statements(&mut self, context: &Context) -> io::Result<Option<Statements>> {
        if self.queue.is_empty() {
            self.guess = Some(context.clone());
        }
        self.read_ahead();
        let Some(piece) = self.queue.front_mut() else { return Ok(None) };
        let statements = match piece.parsing.take() {
            Some((guess, parsing)) if *guess == *context => parsing.wait()?,
            wrong => {
                self.guess.take_if(|_| wrong.is_some());
                plain::parse(&piece.text[piece.start..], piece.is_last, context, self.options)
            }
        };
        self.consume(statements.length);
        Ok(Some(statements).filter(|statements| statements.length > 0))
    }
}

impl<R: BufRead> BufRead for Pieces<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.queue.front() {
            Some(piece) => Ok(&piece.text[piece.start..]),
            None => self.error.take().map_or_else(|| self.input.fill_buf(), Err),
        }
    }

    fn consume(&mut self, length: usize) {
        let Some(piece) = self.queue.front_mut() else { return self.input.consume(length) };
        piece.start += length;
        piece.parsing.take_if(|_| length > 0);
        if piece.start == piece.text.len() {
            self.queue.pop_front();
        }
    }
}

impl<R: BufRead> Read for Pieces<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
