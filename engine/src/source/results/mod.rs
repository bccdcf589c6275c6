//! A tolerant reader of SPARQL results in JSON and XML. One ill-formed term does not fail the
//! response, and a truncated body never passes for a complete one.

mod error;
mod json;
mod table;
mod xml;

pub(super) use error::{Unreadable, is_web_page};
pub(super) use table::Results;

use table::Table;

/// Reads `body` as JSON or XML, by its first bytes: servers' media types cannot be trusted.
pub(super) fn read(body: &[u8]) -> Result<Results, Unreadable> {
    let body = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body).trim_ascii();
    let mut table = Table::default();
    match body {
        [] => return Err(Unreadable::Cut),
        [b'{', ..] => json::read(body, &mut table)?,
        [b'<', ..] => xml::read(&xml::to_utf8(body), &mut table)?,
        b"true" | b"false" => table.set_boolean(body == b"true"),
        _ if is_web_page(body) => return Err(Unreadable::WebPage),
        _ => return Err(Unreadable::NotResults),
    }
    Ok(table.finish())
}

#[cfg(test)]
mod tests;
