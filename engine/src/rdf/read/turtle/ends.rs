//! Follows text that Oxigraph's parser has read without an error, and tells whether it ends between
//! two statements. That parser does not say so itself.

#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    Nothing,
    Comment,
    Iri,
    /// The quotation marks at the start of a string, and how many there have been.
    Opening(u8, u8),
    String(u8),
    /// A long string, and the number of its quotation marks that have just been met in a row.
    LongString(u8, u8),
}

#[derive(Default)]
pub(super) struct StatementEnds {
    within: Within,
    is_escaped: bool,
    /// Whether the last token was a dot or a closing brace.
    has_ended: bool,
    /// Whether the text ends with a line break.
    is_line_start: bool,
    pub is_in_graph: bool,
}

impl StatementEnds {
    /// Whether the text so far ends with a line, and between two statements.
    pub fn is_at_end(&self) -> bool {
        self.within == Within::Nothing && self.has_ended && self.is_line_start
    }

    pub fn follow(&mut self, text: &[u8]) {
        text.iter().for_each(|&byte| self.step(byte));
        self.is_line_start = text.ends_with(b"\n");
    }

    fn step(&mut self, byte: u8) {
        use Within::{Comment, Iri, LongString, Nothing, Opening, String};
        if std::mem::take(&mut self.is_escaped) {
            return;
        }
        // Two quotation marks without a third are an empty string.
        self.within = match self.within {
            Opening(mark, 1) if byte != mark => String(mark),
            Opening(mark, _) if byte != mark => Nothing,
            within => within,
        };
        self.is_escaped = byte == b'\\' && self.within != Comment;
        self.within = match (self.within, byte) {
            (Nothing, b' ' | b'\t' | b'\r' | b'\n') => Nothing,
            (Nothing, b'#') => Comment,
            (Nothing, _) => {
                self.has_ended = matches!(byte, b'.' | b'}');
                self.is_in_graph = byte == b'{' || self.is_in_graph && byte != b'}';
                match byte {
                    b'<' => Iri,
                    b'"' | b'\'' => Opening(byte, 1),
                    _ => Nothing,
                }
            }
            (Comment, b'\r' | b'\n') | (Iri, b'>') => Nothing,
            (Opening(mark, 1), _) => Opening(mark, 2),
            (Opening(mark, _), _) => LongString(mark, 0),
            (String(mark) | LongString(mark, 2), _) if byte == mark => Nothing,
            (LongString(mark, count), _) => {
                LongString(mark, if byte == mark { count + 1 } else { 0 })
            }
            (within, _) => within,
        };
    }
}
