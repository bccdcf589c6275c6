//! Reads a plain list of URLs, or a table saved as CSV or TSV, as a catalog. The delimiter, the
//! header and the column of endpoints are guessed. The rows are then turned into DCAT triples, so
//! that they are handled like any other catalog.

use super::secrets::printable_part;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::read::{is_dump_name, is_rdf_name};
use itertools::Itertools;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term};
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

/// The cells of one row.
type Cells = Vec<String>;

/// Words in a heading that clearly mark the column of endpoints.
const ENDPOINT_WORDS: &[&str] = &["sparql", "endpoint"];
/// Words in a heading that mark a column of URLs, which may be the endpoints.
const URL_WORDS: &[&str] = &["url", "uri", "address", "link"];

const DUMP_HEADINGS: &[&str] = &["dump", "dumps"];
const IRI_HEADINGS: &[&str] = &["datasets", "iri"];
const GRAPH_HEADINGS: &[&str] = &["graph", "graphs"];

/// The endpoint or dataset that one row describes.
#[derive(Default)]
pub(super) struct TableRow {
    /// The addresses in the column of endpoints. Each may turn out to be that of a file.
    pub addresses: Vec<String>,
    pub graphs: Vec<String>,
    pub dumps: Vec<String>,
    /// The IRI of the dataset.
    pub iri: Option<NamedNode>,
    pub title: Option<String>,
    pub is_online: Option<bool>,
}

/// Describes `rows` in triples. A row that only gives an endpoint a title becomes a service, and
/// not a dataset.
pub(super) fn quads(rows: Vec<TableRow>) -> Quads {
    let mut quads = Quads::default();
    let titled = rows.iter().filter_map(|row| Some((row.addresses.clone(), row.title.clone()?)));
    let title_counts = titled.unique().counts_by(|(addresses, _)| addresses);
    for (number, row) in (0..).zip(rows) {
        let is_dataset = !row.dumps.is_empty()
            || !row.graphs.is_empty()
            || row.iri.is_some()
            || row.title.is_some()
                && (row.addresses.is_empty() || title_counts[&row.addresses] > 1);
        let node = row.iri.map_or(BlankNode::new_from_unique_id(number).into(), Term::from);
        let status = row
            .is_online
            .map(|is_online| if is_online { "schema:Online" } else { "schema:OfflineTemporarily" });
        let terms = |texts: Vec<String>| {
            texts
                .into_iter()
                .map(|text| NamedNode::new(&text).map_or(Literal::from(text).into(), Term::from))
        };
        quads.push_values(&node, "rdf:type", is_dataset.then(|| expand("dcat:Dataset")));
        quads.push_values(
            &node,
            if is_dataset { "void:sparqlEndpoint" } else { "sd:endpoint" },
            terms(row.addresses),
        );
        quads.push_values(&node, "sd:name", terms(row.graphs));
        quads.push_values(&node, "void:dataDump", terms(row.dumps));
        quads.push_values(&node, "dcterms:title", row.title.map(Literal::from));
        quads.push_values(&node, "schema:serverStatus", status.map(expand));
    }
    quads
}

/// Whether `text` looks like Turtle: it has IRIs in angle brackets, and a line that ends as
/// Turtle's do.
pub(super) fn has_statements(text: &str) -> bool {
    let ends_like_turtle = |line: &str| {
        [" .", " ;", " ,", ">.", " [", " {"].iter().any(|end| line.trim_end().ends_with(end))
    };
    text.contains("<http")
        && text.lines().any(|line| ends_like_turtle(line) && !line.starts_with('#'))
}

fn is_url(cell: &str) -> bool {
    let scheme = cell.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https" | "file"))
}

/// Whether `cell` is a URL, or the relative path of a dump.
fn is_address(cell: &str) -> bool {
    is_url(cell) || is_dump_name(cell) && !cell.contains(char::is_whitespace)
}

fn filled_cells(row: &Cells) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn has_address(row: &Cells) -> bool {
    row.iter().any(|cell| is_address(cell))
}

/// Splits `text` into rows, skipping comments and empty rows. With `strips_brackets`, a cell
/// `<url>` becomes `url`.
fn split_rows(text: &str, delimiter: u8, strips_brackets: bool) -> Vec<Cells> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    let clean = |cell: &str| {
        let cell = cell.trim().trim_matches('"');
        let bare = cell.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        bare.filter(|bare| strips_brackets && !bare.contains(' ')).unwrap_or(cell).to_owned()
    };
    // `#` alone heads a column of numbers, and `#1` is one of them.
    let is_comment = |row: &Cells| match row[0].strip_prefix('#') {
        Some("") => has_address(row),
        Some(rest) => !rest.starts_with(|first: char| first.is_ascii_digit()),
        None => false,
    };
    (reader.from_reader(text.as_bytes()).into_records().flatten())
        .map(|record| record.iter().map(clean).collect_vec())
        .filter(|row| row.iter().any(|cell| !cell.is_empty()) && !is_comment(row))
        .collect()
}

/// The addresses in a cell, mostly one, without any trailing `#` comment. A query string is never
/// split.
fn addresses(cell: &str) -> Vec<&str> {
    static NEXT_URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)^([^?]*?)[,;|\s]+(https?://(?s:.*))").expect("valid"));
    let mut rest = cell;
    let mut all = Vec::new();
    while let Some((_, [first, others])) =
        NEXT_URL.captures(rest).map(|captures| captures.extract())
        && is_url(first)
        && !first.contains(" #")
    {
        all.push(first);
        rest = others;
    }
    let last = rest.split(" #").next().and_then(|text| text.split("\t#").next()).unwrap_or(rest);
    all.push(last.trim().trim_end_matches([',', ';']));
    all
}

/// A text split by one candidate delimiter.
struct Table {
    /// The headings, in lower case. Empty if there is no header.
    header: Cells,
    body: Vec<Cells>,
}

impl Table {
    /// Separates the header from the body. The header is the widest row above the first address,
    /// since titles and notes are narrower; a row with a known heading is preferred. `None` if no
    /// row has an address.
    fn new(mut rows: Vec<Cells>) -> Option<Self> {
        let first_address = rows.iter().position(has_address)?;
        let known_headings = |row: &Cells| {
            let row = row.iter().map(|cell| cell.to_lowercase());
            row.filter(|cell| {
                [ENDPOINT_WORDS, URL_WORDS, DUMP_HEADINGS]
                    .concat()
                    .iter()
                    .any(|word| cell.contains(word))
            })
            .count()
        };
        let header = (0..first_address)
            .rev()
            .max_by_key(|&index| (known_headings(&rows[index]) > 0, filled_cells(&rows[index])));
        let body = rows.split_off(header.map_or(0, |header| header + 1));
        let header = rows.pop().unwrap_or_default();
        Some(Self { header: header.iter().map(|cell| cell.to_lowercase()).collect(), body })
    }

    /// How likely the delimiter is the right one: whether it splits a header too, and the number of
    /// columns. Splitting alone proves little, since a URL can hold a comma or a semicolon.
    fn delimiter_score(&self) -> (bool, usize) {
        let in_query = |row: &&Cells| is_url(&row[0]) && row[0].contains('?');
        let rows = self.body.iter().filter(|row| has_address(row));
        if self.header.len() > 1 {
            let width = self.header.len().min(rows.map(Vec::len).max().unwrap_or(1));
            return (width > 1, width);
        }
        let widths = rows.filter(|row| !in_query(row)).map(filled_cells).sorted().collect_vec();
        (false, widths.get(widths.len() / 2).copied().unwrap_or(1))
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &String> {
        self.body.iter().filter_map(move |row| row.get(column))
    }

    fn heading(&self, column: usize) -> &str {
        self.header.get(column).map_or("", String::as_str)
    }

    /// The first column whose heading is one of `names`.
    fn column_headed(&self, names: &[&str]) -> Option<usize> {
        self.header.iter().position(|heading| names.contains(&&**heading))
    }

    /// The column that most likely holds the endpoints. `None` if there is none, as in a table of
    /// dumps. Fails if several are equally likely.
    fn endpoint_column(&self) -> Result<Option<usize>, String> {
        let has_dumps = self.column_headed(DUMP_HEADINGS).is_some();
        if has_dumps {
            let names_endpoint =
                |heading: &String| ENDPOINT_WORDS.iter().any(|word| heading.contains(word));
            let only_match = self.header.iter().positions(names_endpoint).exactly_one().ok();
            if let Some(column) = self.column_headed(&["endpoint"]).or(only_match) {
                return Ok(Some(column));
            }
        }
        let width = self.body.iter().map(Vec::len).max().unwrap_or_default();
        let rank = |&column: &usize| {
            let heading_has =
                |words: &[&str]| words.iter().any(|word| self.heading(column).contains(word));
            let urls = self.cells(column).filter(|cell| is_url(cell)).collect_vec();
            let sparql_urls =
                urls.iter().filter(|url| url.to_lowercase().contains("sparql")).count();
            let is_headed_endpoint =
                heading_has(ENDPOINT_WORDS) && !heading_has(&["home", "page", "site", "doc"]);
            let is_mostly_sparql = 2 * sparql_urls > urls.len();
            (is_headed_endpoint, is_mostly_sparql, heading_has(URL_WORDS), !urls.is_empty())
        };
        let iri_headings = if has_dumps { IRI_HEADINGS } else { &[] };
        let other_headings = [DUMP_HEADINGS, GRAPH_HEADINGS, iri_headings].concat();
        let candidates = (0..width)
            .filter(|&column| self.cells(column).any(|cell| is_address(cell)))
            .filter(|&column| !other_headings.contains(&self.heading(column)));
        candidates.max_set_by_key(rank).into_iter().at_most_one().map_err(|columns| {
            let columns = columns.map(|column| column + 1).join(" and ");
            format!("columns {columns} hold URLs; head the right one `endpoint`")
        })
    }
}

/// Parses `text` as a list or a table. `None` if it has no address, and an error if it is ambiguous
/// or has an unclosed quotation mark. Relative paths are resolved against `base`.
pub(super) fn parse(text: &str, base: &str) -> Option<Result<Vec<TableRow>, String>> {
    let strips_brackets = !is_rdf_name(base);
    // No text contains NUL, so that delimiter makes each line one cell. On a tie, the last
    // delimiter wins.
    let tables = b",;\t\0"
        .iter()
        .filter_map(|&delimiter| Table::new(split_rows(text, delimiter, strips_brackets)));
    let table = tables.max_by_key(Table::delimiter_score)?;
    if !text.matches('"').count().is_multiple_of(2)
        && let Some(cell) = table
            .body
            .iter()
            .flatten()
            .find(|cell| cell.lines().skip(1).any(|line| line.contains("://")))
    {
        let start = cell.lines().next().unwrap_or_default();
        return Some(Err(format!(
            "the quotation mark before {:?} is never closed",
            printable_part(start)
        )));
    }
    let column = match table.endpoint_column() {
        Ok(column) => column,
        Err(ambiguous) => return Some(Err(ambiguous)),
    };
    let title = table.column_headed(&["title", "name", "label", "dataset"]);
    let status = table.column_headed(&["status"]);
    let dumps = table.column_headed(DUMP_HEADINGS);
    let graphs = table.column_headed(GRAPH_HEADINGS);
    let iri = table.column_headed(IRI_HEADINGS);
    let resolved = |address: &str| {
        let is_relative = is_address(address) && !is_url(address);
        let url = is_relative.then(|| Url::parse(base).ok()?.join(address).ok()).flatten();
        url.map_or(address.into(), String::from)
    };
    let read_row = |row: &Cells| {
        let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
        let status = cell(status).map(|status| status.to_lowercase());
        let words = |column| cell(column).into_iter().flat_map(|cell| cell.split_whitespace());
        TableRow {
            addresses: cell(column)
                .into_iter()
                .flat_map(|cell| addresses(cell))
                .map(resolved)
                .collect(),
            dumps: words(dumps).flat_map(addresses).map(resolved).collect(),
            graphs: words(graphs).map(|graph| graph.trim_end_matches([',', ';']).into()).collect(),
            iri: cell(iri.filter(|&iri| Some(iri) != column))
                .and_then(|iri| NamedNode::new(iri).ok()),
            title: cell(title.filter(|&title| Some(title) != column)).cloned(),
            is_online: status
                .as_deref()
                .filter(|word| ["online", "offline"].contains(word))
                .map(|word| word == "online"),
        }
    };
    // A first line that looks like an address with no scheme is not a heading. It is kept as a row,
    // so that it is reported as invalid.
    let schemeless_address = (table.header.iter().exactly_one().ok())
        .filter(|line| line.contains('.') && line.contains('/') && !line.contains(' '))
        .map(|line| TableRow { addresses: vec![line.clone()], ..TableRow::default() });
    Some(Ok(schemeless_address.into_iter().chain(table.body.iter().map(read_row)).collect()))
}
