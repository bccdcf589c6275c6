//! The errors of the RDF reader. A [`SyntaxFault`] describes one bad place, which the reader may
//! skip. A [`ReadError`] ends the reading.

use std::fmt;
use std::io;

/// A statement, or a file in an archive or a folder, that could not be read.
#[derive(Clone, Debug)]
pub struct SyntaxFault {
    pub message: String,
    /// Line and column, counted from 1, if the parser knows them.
    pub position: Option<(usize, usize)>,
    /// The path of the file that has the fault, if that file is in an archive or a folder.
    pub member: Option<String>,
}

impl SyntaxFault {
    /// Cuts `message` to 300 characters, and replaces its control characters with spaces.
    pub(super) fn new(message: impl fmt::Display, position: Option<(usize, usize)>) -> Self {
        let message = message.to_string();
        let message = message.chars().take(300).map(|c| if c.is_control() { ' ' } else { c });
        Self { message: message.collect(), position, member: None }
    }

    /// Converts an error of Oxigraph's parsers, and drops the position from the start of its
    /// message.
    pub(super) fn from_parser(error: &oxigraph::io::RdfSyntaxError) -> Self {
        let message = error.to_string();
        let start = error.location().map(|range| range.start);
        let position = start.map(|start| (start.line as usize + 1, start.column as usize + 1));
        match message.split_once(": ") {
            Some((place, rest)) if place.starts_with("Parser error") => Self::new(rest, position),
            _ => Self::new(message, position),
        }
    }
}

impl fmt::Display for SyntaxFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(member) = &self.member {
            write!(f, "{member:?}{}", if self.position.is_some() { ", " } else { ": " })?;
        }
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// The byte offset in `text` of a line and a column, both counted from 1.
pub fn offset_of(text: &str, (line, column): (usize, usize)) -> usize {
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    start + text[start..].chars().take(column - 1).map(char::len_utf8).sum::<usize>()
}

/// The reason why a file was not read to its end.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The caller's sink failed to take a quad. The file itself may be fine.
    #[error(transparent)]
    Sink(io::Error),
    #[error("{0}")]
    Syntax(SyntaxFault),
    #[error("{0}")]
    NotRdf(String),
    #[error("it is a web page, not RDF")]
    WebPage,
    #[error("it is not in UTF-8; save it in that encoding (a spreadsheet calls it \"CSV UTF-8\")")]
    Encoding,
    /// The decompressed input exceeds this many bytes.
    #[error("it unpacks to more than {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("its JSON-LD context cannot be read: {0}")]
    Context(String),
}

impl ReadError {
    /// Whether the file's text could be read, and the error is that it is not valid RDF.
    pub fn is_syntax_error(&self) -> bool {
        matches!(self, Self::Syntax(_) | Self::NotRdf(_))
    }

    /// The error as a fault, which has a position only if this is a syntax error.
    pub fn to_fault(&self) -> SyntaxFault {
        match self {
            Self::Syntax(fault) => fault.clone(),
            other => SyntaxFault::new(other, None),
        }
    }

    /// Like [`to_fault`](Self::to_fault), for an owned error.
    pub fn into_fault(self) -> SyntaxFault {
        self.to_fault()
    }
}

/// The error for a file that ends within a statement, where the parser found `fault`.
pub(super) fn truncated_error(fault: SyntaxFault) -> ReadError {
    let message =
        format!("it ends within a statement, so it was cut or is not RDF ({})", fault.message);
    ReadError::Syntax(SyntaxFault { message, ..fault })
}
