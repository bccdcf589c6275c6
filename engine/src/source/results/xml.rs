//! Reads SPARQL results in XML into a table. Elements are recognized by their local name and their
//! depth: `sparql` is at 0, `results` at 1, `result` at 2, `binding` at 3 and a term at 4.

use super::error::{Unreadable, is_web_page};
use super::table::{RawTerm, Table};
use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::{BytesStart, Event};
use std::borrow::Cow;

/// A term, or a boolean, whose end tag has not been read yet.
struct OpenTerm {
    /// The element's name, such as `uri` or `literal`.
    kind: Vec<u8>,
    /// The text so far. `None` once a part of it could not be read.
    value: Option<Vec<u8>>,
    language: Option<Vec<u8>>,
    datatype: Option<Vec<u8>>,
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<Vec<u8>> {
    let attribute = element.try_get_attribute(name).ok()??;
    let unescaped = attribute.unescape_value().map(|text| text.as_bytes().to_vec());
    Some(unescaped.unwrap_or_else(|_| attribute.value.to_vec()))
}

/// `body` in UTF-8, from the encoding that it declares.
pub(super) fn to_utf8(body: &[u8]) -> Cow<'_, [u8]> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(body).read_event() else {
        return body.into();
    };
    match declaration.encoding().and_then(|label| Encoding::for_label(&label.ok()?)) {
        Some(encoding) if encoding.is_single_byte() => {
            let (text, ..) = encoding.decode(body);
            text.into_owned().into_bytes().into()
        }
        _ => body.into(),
    }
}

/// Reads `body`, which is in UTF-8, into `table`.
pub(super) fn read(body: &[u8], table: &mut Table) -> Result<(), Unreadable> {
    let mut reader = Reader::from_reader(body);
    reader.config_mut().expand_empty_elements = true;
    let not_results =
        || if is_web_page(body) { Unreadable::WebPage } else { Unreadable::NotResults };
    let broken = |reason: &str| Err(Unreadable::Broken(reason.into()));
    // The local names of the open elements.
    let mut path: Vec<Vec<u8>> = Vec::new();
    let mut variable = Vec::new();
    let mut open_term = None::<OpenTerm>;
    let mut has_results = false;
    loop {
        let event = match reader.read_event() {
            Ok(Event::Eof)
            | Err(Error::Syntax(_) | Error::IllFormed(IllFormedError::MissingEndTag(_)))
                if !is_web_page(body) || !path.is_empty() =>
            {
                return Err(Unreadable::Cut);
            }
            Ok(Event::Eof) | Err(_) if path.is_empty() => return Err(not_results()),
            Err(error) => return broken(&error.to_string()),
            Ok(event) => event,
        };
        match event {
            Event::Start(element) => {
                let local_name = element.local_name().as_ref().to_vec();
                match (path.len(), &local_name[..], &mut open_term) {
                    (0, b"sparql", _) => {}
                    (0, ..) => return Err(not_results()),
                    (_, _, Some(term)) => term.value = None,
                    (1, b"results", _) => has_results = true,
                    (1, b"boolean", _) | (4, ..) => {
                        open_term = Some(OpenTerm {
                            kind: local_name.clone(),
                            value: Some(Vec::new()),
                            language: attribute(&element, "xml:lang"),
                            datatype: attribute(&element, "datatype"),
                        });
                    }
                    (1, b"head", _) | (2, b"result" | b"variable" | b"link", _) => {}
                    (3, b"binding", _) => {
                        variable = attribute(&element, "name").unwrap_or_default()
                    }
                    (_, b"error", _) => return broken("the server reports an error"),
                    _ if path.get(1).is_some_and(|part| part == b"results") => {
                        return broken("an unknown element stands among the rows");
                    }
                    _ => {}
                }
                if path.len() == 32 {
                    return broken("elements are nested too deep");
                }
                path.push(local_name);
            }
            Event::Text(text) => match &mut open_term {
                Some(term) => term.append(text.unescape().ok().as_deref().map(str::as_bytes)),
                None if text.trim_ascii().is_empty() || path.len() > 1 && path[1] != b"results" => {
                }
                None => return broken("text stands among the rows"),
            },
            Event::CData(text) => {
                if let Some(term) = &mut open_term {
                    term.append(Some(&text));
                }
            }
            Event::End(_) => {
                let local_name = path.pop().unwrap_or_default();
                match (path.len(), &local_name[..]) {
                    (0, _) => break,
                    (1, b"boolean") => {
                        let value =
                            open_term.take().and_then(|term| term.value).unwrap_or_default();
                        table.set_boolean(value.trim_ascii() == b"true");
                        has_results = true;
                    }
                    (2, b"result") => table.end_row(),
                    (4, _) => {
                        if let Some(term) = open_term.take() {
                            term.bind(&variable, table);
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    // Only comments and white space may follow the root element.
    loop {
        match reader.read_event() {
            Ok(Event::Eof) if has_results => return Ok(()),
            Ok(Event::Eof) => return Err(Unreadable::NotResults),
            Ok(Event::Comment(_)) => {}
            Ok(Event::Text(text)) if text.trim_ascii().is_empty() => {}
            _ => return broken("something follows the results"),
        }
    }
}

impl OpenTerm {
    /// Adds to the value. `None` is text that could not be read, which spoils the value.
    fn append(&mut self, text: Option<&[u8]>) {
        match (&mut self.value, text) {
            (Some(value), Some(text)) => value.extend(text),
            _ => self.value = None,
        }
    }

    /// Binds the term to the variable `name` in the table's current row.
    fn bind(self, name: &[u8], table: &mut Table) {
        let value = self.value.as_deref();
        let raw = RawTerm {
            kind: &self.kind,
            value: if self.kind == b"literal" { value } else { value.map(<[u8]>::trim_ascii) },
            language: self.language.as_deref(),
            datatype: self.datatype.as_deref(),
        };
        if self.kind != b"unbound" {
            table.bind(name, &raw);
        }
    }
}
