//! Cuts valid Turtle into its tokens, for the parser in `plain`. A method that returns `None` has
//! met something that is invalid or rare, and may have moved past it.

use memchr::{memchr, memchr2, memchr3};
use oxigraph::model::NamedNodeRef;
use oxigraph::model::vocab::xsd;
use std::borrow::Cow;

/// Whether each byte can be part of a prefix, a local name and a blank node's label.
static IS_NAME_BYTE: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        byte += 1;
    }
    table
};

/// Whether the characters of `name` beyond ASCII are among those that Turtle allows anywhere in a
/// name. A few rare ones are left out.
pub(super) fn has_name_characters(name: &[u8]) -> bool {
    let is_allowed = |c: char| match u32::from(c) {
        0xD7 | 0xF7 | 0x37E => false,
        code => matches!(code, ..0x80 | 0xC0..0x300 | 0x370..0x2000 | 0x3001..0xD800),
    };
    name.is_ascii() || str::from_utf8(name).is_ok_and(|name| name.chars().all(is_allowed))
}

/// The text that has not been read yet.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, is_taken: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().position(|&byte| !is_taken(byte)).unwrap_or(self.rest.len()))
    }

    /// Takes `text` if it comes next, with nothing before it.
    pub fn take_exactly(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// Skips spaces and comments up to the end of the line, and returns the next byte.
    pub fn peek_in_line(&mut self) -> Option<u8> {
        loop {
            self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
            match *self.rest.first()? {
                b'#' => self.take(memchr2(b'\n', b'\r', self.rest).unwrap_or(self.rest.len())),
                byte => return Some(byte),
            };
        }
    }

    /// Skips to the next token, and returns its first byte.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.peek_in_line()? {
                b'\n' => self.take(1),
                byte => return Some(byte),
            };
        }
    }

    /// Takes the next token if it is the punctuation `mark`.
    pub fn accept(&mut self, mark: u8) -> bool {
        self.peek() == Some(mark) && self.take_exactly(&[mark])
    }

    pub fn expect(&mut self, mark: u8) -> Option<()> {
        self.accept(mark).then_some(())
    }

    /// Takes a keyword, a prefix or a label. The dots at its end are not part of it.
    pub fn word(&mut self) -> &'a [u8] {
        let mut word = { *self }.take_while(|byte| IS_NAME_BYTE[usize::from(byte)]);
        while let [start @ .., b'.'] = word {
            word = start;
        }
        self.take(word.len())
    }

    /// Takes the word that comes next, unless it is a prefix or the start of one.
    pub fn keyword(&mut self) -> Option<&'a [u8]> {
        let after = self.rest.iter().find(|&&byte| !IS_NAME_BYTE[usize::from(byte)]);
        (after != Some(&b':') && self.rest.first()?.is_ascii_alphabetic()).then(|| self.word())
    }

    /// Takes the language tag or the directive's name that follows an `@`.
    pub fn tag(&mut self) -> &'a [u8] {
        self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    }

    /// Takes a blank node, and returns its label.
    pub fn label(&mut self) -> Option<&'a [u8]> {
        let label = self.take_exactly(b"_:").then(|| self.word())?;
        (!matches!(label, [] | [b'-' | b'.', ..]) && has_name_characters(label)).then_some(label)
    }

    /// Takes the name that follows a prefix and its colon, and appends it to `iri`.
    pub fn local_name(&mut self, iri: &mut Vec<u8>) -> Option<()> {
        if matches!(self.rest, [b'-' | b'.', ..]) {
            return Some(());
        }
        let start = iri.len();
        loop {
            let before = *self;
            let part = self.take_while(|byte| IS_NAME_BYTE[usize::from(byte)]);
            match *self.rest {
                [b':' | b'%', ..] => iri.extend_from_slice(&before.rest[..=part.len()]),
                [b'\\', escaped, ..] if b"_~.-!$&'()*+,;=/?#@".contains(&escaped) => {
                    iri.extend(part.iter().chain([&escaped]));
                    self.take(1);
                }
                [b'\\', ..] => return None,
                _ => {
                    let dots = part.iter().rev().take_while(|&&byte| byte == b'.').count();
                    *self = before;
                    iri.extend_from_slice(self.take(part.len() - dots));
                    return has_name_characters(&iri[start..]).then_some(());
                }
            }
            if self.take(1) == b"%" && !self.rest.get(..2)?.iter().all(u8::is_ascii_hexdigit) {
                return None;
            }
        }
    }

    /// Takes an IRI in brackets, and returns it with its opening bracket. It may be relative.
    pub fn bracketed_iri(&mut self) -> Option<Cow<'a, [u8]>> {
        let mut iri = Cow::Borrowed(self.take(memchr2(b'>', b'\\', self.rest)?));
        while !self.take_exactly(b">") {
            matches!(self.rest, [_, b'u' | b'U', ..]).then(|| self.escape(iri.to_mut()))??;
            iri.to_mut().extend_from_slice(self.take(memchr2(b'>', b'\\', self.rest)?));
        }
        Some(iri)
    }

    /// Takes a string that starts with the quotation mark `mark`, and returns its value.
    pub fn string(&mut self, mark: u8) -> Option<Cow<'a, [u8]>> {
        let is_long = self.rest.starts_with(&[mark; 3]);
        let end = self.take(if is_long { 3 } else { 1 });
        let take_plain_part = |tokens: &mut Self| match is_long {
            true => Some(tokens.take(memchr2(mark, b'\\', tokens.rest)?)),
            false => Some(tokens.take(memchr3(mark, b'\\', b'\n', tokens.rest)?))
                .filter(|part| memchr(b'\r', part).is_none()),
        };
        let mut value = Cow::Borrowed(take_plain_part(self)?);
        while !self.take_exactly(end) {
            match self.rest[0] {
                b'\\' => self.escape(value.to_mut())?,
                b'\n' => return None,
                _ => value.to_mut().extend_from_slice(self.take(1)),
            }
            value.to_mut().extend_from_slice(take_plain_part(self)?);
        }
        Some(value)
    }

    /// Takes an escape with its backslash, and appends its character to `text`.
    fn escape(&mut self, text: &mut Vec<u8>) -> Option<()> {
        let code = |digits: usize| {
            let add = |code: u32, &digit: &u8| Some(code << 4 | char::from(digit).to_digit(16)?);
            Some((char::from_u32(self.rest.get(2..2 + digits)?.iter().try_fold(0, add)?)?, digits))
        };
        let (character, digits) = match *self.rest.get(1)? {
            b'u' => code(4)?,
            b'U' => code(8)?,
            letter => (b"\t\x08\n\r\x0C\"'\\"[memchr(letter, b"tbnrf\"'\\")?].into(), 0),
        };
        text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        self.take(2 + digits);
        Some(())
    }

    /// Takes a number, and returns it with its datatype.
    pub fn number(&mut self) -> Option<(&'a [u8], NamedNodeRef<'static>)> {
        let start = self.rest;
        let take_sign = |tokens: &mut Self| tokens.take_exactly(b"-") || tokens.take_exactly(b"+");
        let take_digits =
            |tokens: &mut Self| !tokens.take_while(|byte| byte.is_ascii_digit()).is_empty();
        take_sign(self);
        let mut is_valid = take_digits(self);
        let mut datatype = xsd::INTEGER;
        if let [b'.', b'0'..=b'9' | b'e' | b'E', ..] = self.rest {
            self.take(1);
            is_valid |= take_digits(self);
            datatype = xsd::DECIMAL;
        }
        if self.take_exactly(b"e") || self.take_exactly(b"E") {
            take_sign(self);
            is_valid &= take_digits(self);
            datatype = xsd::DOUBLE;
        }
        is_valid.then(|| (&start[..start.len() - self.rest.len()], datatype))
    }
}
