//! Reads a catalog that has syntax errors, losing as little as can be.
//!
//! A parser that skips to the next statement loses the rest of this one, and a catalog may be a
//! single statement. So the bad word is replaced, or the missing dot put in, and it is read again.

use crate::rdf::read::{Document, ReadError, SyntaxFault, Tolerance, is_markup, offset_of};
use crate::source::Content;

/// What stands for a word that could not be read.
pub(super) const UNREADABLE: &str = "urn:quadrat:unreadable";
/// Reading again stops when this much has been read in all.
const MAX_BYTES: usize = 256 << 20;

/// `stopped` is `content` as far as its first fault. `None` if the fault has no place in a text.
pub(super) fn read(content: &Content, stopped: &Document) -> Option<Document> {
    let is_placed = |fault: &SyntaxFault| fault.position.is_some() && fault.member.is_none();
    let mut fault = stopped.faults().last().filter(is_placed)?;
    let mut text = content.text().ok().filter(|text| !is_markup(text.as_bytes()))?;
    let mut mended = Vec::new();
    while let Some(position) = fault.position.filter(|_| mended.len() * text.len() < MAX_BYTES) {
        let at = offset_of(&text, position);
        let start = text[..at].trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word = text[start..].split(char::is_whitespace).next().unwrap_or_default();
        let end = start + word.trim_end_matches([',', ';', '.', ']']).len();
        let attempt = |(insert, rest): (String, usize)| {
            let changed = format!("{}{insert}{}", &text[..start], &text[rest..]);
            let next = content
                .parse_text(&changed, Tolerance::Statements)
                .error
                .map(ReadError::into_fault);
            let past = start + insert.len() + (end - rest);
            let is_further = next
                .as_ref()
                .is_none_or(|next| next.position.is_some_and(|p| offset_of(&changed, p) > past));
            is_further.then_some((changed, next))
        };
        let Some((changed, next)) =
            [(format!("<{UNREADABLE}>"), end), (". ".into(), start)].into_iter().find_map(attempt)
        else {
            break;
        };
        mended.push(fault);
        text = changed;
        let Some(next) = next else { break };
        fault = next;
    }
    let mut document = content.parse_text(&text, Tolerance::Lenient);
    document.tally.faults.splice(..0, mended);
    Some(document)
}
