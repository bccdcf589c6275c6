//! Builds a table of rows from the terms that the JSON and XML readers of SPARQL results find, and
//! repairs the terms that servers are known to get wrong.

use crate::rdf::terms::is_well_formed;
use crate::rdf::{Row, Rows};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, Variable};

/// The content of a response. An `ASK` gives one empty row for true, and no row for false.
#[derive(Debug, Default, PartialEq)]
pub(in crate::source) struct Results {
    pub rows: Rows,
    /// The number of terms that were repaired, or that are ill-formed and will not be written.
    pub odd_terms: usize,
    /// The terms that were repaired, in their repaired form.
    pub repaired: Vec<Term>,
    /// Whether this is the result of an `ASK`.
    pub is_boolean: bool,
    /// The number of rows that the server says the query has.
    pub announced_rows: Option<usize>,
    /// 4store's warning that it gave up on a part of the work.
    pub warning: Option<String>,
}

/// A term as a server wrote it, in bytes that need not be UTF-8.
#[derive(Default)]
pub(super) struct RawTerm<'a> {
    /// The term's type, such as `uri`, `bnode` or `literal`.
    pub kind: &'a [u8],
    /// `None` if the value is missing or unreadable.
    pub value: Option<&'a [u8]>,
    pub language: Option<&'a [u8]>,
    pub datatype: Option<&'a [u8]>,
}

/// Collects [`Results`], one binding at a time.
#[derive(Default)]
pub(super) struct Table {
    pub results: Results,
    /// The row that is being read.
    row: Row,
}

impl Table {
    /// Further variables are ignored. No query that quadrat sends has this many.
    const MAX_COLUMNS: usize = 256;

    pub fn set_boolean(&mut self, value: bool) {
        self.results.is_boolean = true;
        self.results.rows.variables.clear();
        self.results.rows.rows = if value { vec![Row::new()] } else { Vec::new() };
    }

    /// Binds the variable `name` in the current row.
    pub fn bind(&mut self, name: &[u8], raw: &RawTerm<'_>) {
        let variables = &mut self.results.rows.variables;
        let name = name.strip_prefix(b"?").unwrap_or(name);
        let column =
            match variables.iter().position(|variable| variable.as_str().as_bytes() == name) {
                Some(column) => column,
                None if variables.len() == Self::MAX_COLUMNS => return,
                None => {
                    variables.push(Variable::new_unchecked(String::from_utf8_lossy(name)));
                    variables.len() - 1
                }
            };
        let (term, is_repaired) = parse_term(raw).unwrap_or_else(|| {
            // An IRI with a space stands in: it is counted and joined, but never written.
            let text = String::from_utf8_lossy(raw.value.unwrap_or_default());
            (NamedNode::new_unchecked(format!("unreadable {text}")).into(), false)
        });
        self.results.odd_terms += usize::from(is_repaired || !is_well_formed(&term));
        self.results.repaired.extend(is_repaired.then(|| term.clone()));
        if self.row.len() <= column {
            self.row.resize(variables.len(), None);
        }
        self.row[column] = Some(term);
    }

    pub fn end_row(&mut self) {
        self.results.rows.rows.push(std::mem::take(&mut self.row));
    }

    /// Pads all rows to the same length, and returns the results.
    pub fn finish(mut self) -> Results {
        let Rows { variables, rows } = &mut self.results.rows;
        rows.iter_mut().for_each(|row| row.resize(variables.len(), None));
        // Virtuoso may give an `ASK` as a table, in which 1 is true.
        if matches!(&variables[..], [only] if only.as_str().eq_ignore_ascii_case("__ask_retval")) {
            let is_true = |term: &Term| matches!(term, Term::Literal(literal) if matches!(literal.value(), "1" | "true"));
            let value = rows.iter().flatten().flatten().any(is_true);
            self.set_boolean(value);
        }
        self.results
    }
}

/// The term, and whether it had to be repaired. `None` if it has an unknown type, no value or
/// invalid UTF-8.
fn parse_term(raw: &RawTerm<'_>) -> Option<(Term, bool)> {
    let text = |bytes| std::str::from_utf8(bytes).ok();
    let value = text(raw.value?)?;
    let is_blank_node_label = value.starts_with("nodeID://") || value.starts_with("_:");
    Some(match raw.kind {
        b"uri" | b"iri" if !is_blank_node_label => (NamedNode::new_unchecked(value).into(), false),
        b"uri" | b"iri" | b"bnode" => (BlankNode::new_unchecked(value).into(), false),
        b"literal" | b"typed-literal" => {
            let language = text(raw.language.unwrap_or_default())?;
            let datatype = text(raw.datatype.unwrap_or_default())?;
            let is_lang_string = datatype == rdf::LANG_STRING.as_str();
            if !language.is_empty() {
                let tag = language.replace('_', "-").to_ascii_lowercase();
                let is_repaired =
                    language.contains('_') || !(is_lang_string || datatype.is_empty());
                (Literal::new_language_tagged_literal_unchecked(value, tag).into(), is_repaired)
            } else if is_lang_string || datatype.is_empty() {
                (Literal::new_simple_literal(value).into(), is_lang_string)
            } else {
                let datatype = NamedNode::new_unchecked(datatype);
                (Literal::new_typed_literal(value, datatype).into(), false)
            }
        }
        _ => return None,
    })
}
