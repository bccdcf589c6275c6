//! A tolerant reader of SPARQL results. One odd term does not cost the answer, and a body
//! that stops early never passes for a whole one.

mod json;
mod xml;

use crate::rdf::terms::is_well_formed;
use crate::rdf::{Row, Rows};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, Variable};

/// A parsed body. That of an `ASK` has one empty row or none.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Results {
    pub rows: Rows,
    /// Terms that were mended, or that are ill-formed and will not be written.
    pub odd_terms: usize,
    /// Those that were mended.
    pub mended: Vec<Term>,
    pub is_boolean: bool,
    /// The number of rows that the server says the query has.
    pub announced_rows: Option<usize>,
    /// 4store's word that it gave up on a part of the work.
    pub warning: Option<String>,
}

/// Why a body is not a whole result.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Unreadable {
    /// It ends too soon.
    Cut,
    /// It starts as results, and then something else comes.
    Broken(String),
    WebPage,
    NotResults,
}

/// Reads `body` as JSON or XML, by its first bytes: servers' media types cannot be trusted.
pub(super) fn read(body: &[u8]) -> Result<Results, Unreadable> {
    let body = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body).trim_ascii();
    let mut table = Table::default();
    match body {
        [] => return Err(Unreadable::Cut),
        [b'{', ..] => json::read(body, &mut table)?,
        [b'<', ..] => xml::read(&xml::in_utf8(body), &mut table)?,
        b"true" | b"false" => table.set_boolean(body == b"true"),
        _ if is_web_page(body) => return Err(Unreadable::WebPage),
        _ => return Err(Unreadable::NotResults),
    }
    Ok(table.finish())
}

pub(super) fn is_web_page(body: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_ascii_lowercase();
    ["<!doctype html", "<html", "<head>", "<body"].iter().any(|tag| start.contains(tag))
}

/// A term as a server wrote it, in bytes that need not be UTF-8.
#[derive(Default)]
struct RawTerm<'a> {
    kind: &'a [u8],
    value: Option<&'a [u8]>,
    language: Option<&'a [u8]>,
    datatype: Option<&'a [u8]>,
}

/// Results being read.
#[derive(Default)]
struct Table {
    results: Results,
    row: Row,
}

impl Table {
    /// No query of ours has this many columns.
    const MAX_COLUMNS: usize = 256;

    fn set_boolean(&mut self, value: bool) {
        self.results.is_boolean = true;
        self.results.rows.variables.clear();
        self.results.rows.rows = if value { vec![Row::new()] } else { Vec::new() };
    }

    fn bind(&mut self, name: &[u8], raw: &RawTerm<'_>) {
        let variables = &mut self.results.rows.variables;
        let name = name.strip_prefix(b"?").unwrap_or(name);
        let column = match variables.iter().position(|v| v.as_str().as_bytes() == name) {
            Some(column) => column,
            None if variables.len() == Self::MAX_COLUMNS => return,
            None => {
                variables.push(Variable::new_unchecked(String::from_utf8_lossy(name)));
                variables.len() - 1
            }
        };
        let (term, mended) = term(raw).unwrap_or_else(|| {
            // An IRI with a space stands in: it is counted and joined, but never written.
            let text = String::from_utf8_lossy(raw.value.unwrap_or_default());
            (NamedNode::new_unchecked(format!("unreadable {text}")).into(), false)
        });
        self.results.odd_terms += usize::from(mended || !is_well_formed(&term));
        self.results.mended.extend(mended.then(|| term.clone()));
        if self.row.len() <= column {
            self.row.resize(variables.len(), None);
        }
        self.row[column] = Some(term);
    }

    fn end_row(&mut self) {
        self.results.rows.rows.push(std::mem::take(&mut self.row));
    }

    fn finish(mut self) -> Results {
        let Rows { variables, rows } = &mut self.results.rows;
        rows.iter_mut().for_each(|row| row.resize(variables.len(), None));
        // Virtuoso may give an `ASK` as a table, in which 1 is true.
        if matches!(&variables[..], [only] if only.as_str().eq_ignore_ascii_case("__ask_retval")) {
            let is_true =
                |term: &Term| matches!(term, Term::Literal(l) if matches!(l.value(), "1" | "true"));
            let value = rows.iter().flatten().flatten().any(is_true);
            self.set_boolean(value);
        }
        self.results
    }
}

/// The term, and whether it had to be mended.
fn term(raw: &RawTerm<'_>) -> Option<(Term, bool)> {
    let text = |bytes| std::str::from_utf8(bytes).ok();
    let value = text(raw.value?)?;
    let is_label = value.starts_with("nodeID://") || value.starts_with("_:");
    Some(match raw.kind {
        b"uri" | b"iri" if !is_label => (NamedNode::new_unchecked(value).into(), false),
        b"uri" | b"iri" | b"bnode" => (BlankNode::new_unchecked(value).into(), false),
        b"literal" | b"typed-literal" => {
            let language = text(raw.language.unwrap_or_default())?;
            let datatype = text(raw.datatype.unwrap_or_default())?;
            let says_tagged = datatype == rdf::LANG_STRING.as_str();
            if !language.is_empty() {
                let tag = language.replace('_', "-").to_ascii_lowercase();
                let mended = language.contains('_') || !(says_tagged || datatype.is_empty());
                (Literal::new_language_tagged_literal_unchecked(value, tag).into(), mended)
            } else if says_tagged || datatype.is_empty() {
                (Literal::new_simple_literal(value).into(), says_tagged)
            } else {
                let datatype = NamedNode::new_unchecked(datatype);
                (Literal::new_typed_literal(value, datatype).into(), false)
            }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
