//! Reads a catalog that has syntax errors, and loses as few triples as possible.
//!
//! A parser that skips to the next statement loses the rest of the current one, and a catalog may
//! be a single statement. So the bad word is replaced by a placeholder IRI, or the missing dot is
//! inserted, and the text is parsed again.

use super::vocabulary::UNREADABLE;
use crate::rdf::read::{Document, ReadError, SyntaxFault, Tolerance, is_markup, offset_of};
use crate::source::Content;

/// Repairing stops once the length of the text times the number of repairs reaches this.
const MAX_BYTES: usize = 256 << 20;

/// Parses `content`, repairing one syntax error after another. `stopped` is the result of a parse
/// that stopped at the first error. The returned document lists the repaired errors too.
///
/// `None` if no repair can be tried: the error has no position or is inside an archive, or the
/// content is markup or not text.
pub(super) fn read_with_repairs(content: &Content, stopped: &Document) -> Option<Document> {
    let has_position = |fault: &SyntaxFault| fault.position.is_some() && fault.member.is_none();
    let mut fault = stopped.faults().last().filter(has_position)?;
    let mut text = content.text().ok().filter(|text| !is_markup(text.as_bytes()))?;
    let mut repaired_errors = Vec::new();
    while let Some(position) =
        fault.position.filter(|_| repaired_errors.len() * text.len() < MAX_BYTES)
    {
        let offset = offset_of(&text, position);
        let start = text[..offset].trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word = text[start..].split(char::is_whitespace).next().unwrap_or_default();
        let end = start + word.trim_end_matches([',', ';', '.', ']']).len();
        // The changed text and its first error, if any. `None` if parsing gets no further.
        let try_repair = |replacement: &str, replaced_end: usize| {
            let changed = format!("{}{replacement}{}", &text[..start], &text[replaced_end..]);
            let next = content
                .parse_text(&changed, Tolerance::Statements)
                .error
                .map(ReadError::into_fault);
            let repair_end = start + replacement.len() + (end - replaced_end);
            let is_further = next.as_ref().is_none_or(|next| {
                next.position.is_some_and(|position| offset_of(&changed, position) > repair_end)
            });
            is_further.then_some((changed, next))
        };
        let repair =
            try_repair(&format!("<{UNREADABLE}>"), end).or_else(|| try_repair(". ", start));
        let Some((changed, next)) = repair else { break };
        repaired_errors.push(fault);
        text = changed;
        let Some(next) = next else { break };
        fault = next;
    }
    let mut document = content.parse_text(&text, Tolerance::Lenient);
    document.tally.faults.splice(..0, repaired_errors);
    Some(document)
}
