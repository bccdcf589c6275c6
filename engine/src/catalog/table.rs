//! Reads a plain list of URLs, or a table saved as CSV or TSV, as a catalog.

use super::past_login;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::read::{is_dump_name, is_rdf_name};
use itertools::Itertools;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term};
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

type Row = Vec<String>;

/// Words in the heading of the endpoints' column, the most telling first.
const HEADINGS: [&[&str]; 2] = [&["sparql", "endpoint"], &["url", "uri", "address", "link"]];

const DUMPS: &[&str] = &["dump", "dumps"];
const NAMES: &[&str] = &["datasets", "iri"];
const GRAPHS: &[&str] = &["graph", "graphs"];

/// What one row lists.
#[derive(Default)]
pub(super) struct Listed {
    pub addresses: Vec<String>,
    pub graphs: Vec<String>,
    pub dumps: Vec<String>,
    /// The IRI of its dataset.
    pub iri: Option<NamedNode>,
    pub title: Option<String>,
    pub is_online: Option<bool>,
}

/// The triples that say what `rows` do. A row that only gives an endpoint a title is a service,
/// and no dataset.
pub(super) fn quads(rows: Vec<Listed>) -> Quads {
    let mut quads = Quads::default();
    let titled = rows.iter().filter_map(|row| Some((row.addresses.clone(), row.title.clone()?)));
    let titles = titled.unique().counts_by(|(addresses, _)| addresses);
    for (number, row) in (0..).zip(rows) {
        let is_dataset = !row.dumps.is_empty()
            || !row.graphs.is_empty()
            || row.iri.is_some()
            || row.title.is_some() && (row.addresses.is_empty() || titles[&row.addresses] > 1);
        let node = row.iri.map_or(BlankNode::new_from_unique_id(number).into(), Term::from);
        let status = row
            .is_online
            .map(|is_online| if is_online { "schema:Online" } else { "schema:OfflineTemporarily" });
        let terms = |texts: Vec<String>| {
            texts
                .into_iter()
                .map(|text| NamedNode::new(&text).map_or(Literal::from(text).into(), Term::from))
        };
        quads.say(&node, "rdf:type", is_dataset.then(|| expand("dcat:Dataset")));
        quads.say(
            &node,
            if is_dataset { "void:sparqlEndpoint" } else { "sd:endpoint" },
            terms(row.addresses),
        );
        quads.say(&node, "sd:name", terms(row.graphs));
        quads.say(&node, "void:dataDump", terms(row.dumps));
        quads.say(&node, "dcterms:title", row.title.map(Literal::from));
        quads.say(&node, "schema:serverStatus", status.map(expand));
    }
    quads
}

/// Whether `text` has IRIs in brackets, and lines that end as those of Turtle do.
pub(super) fn has_statements(text: &str) -> bool {
    let ends_so = |line: &str| {
        [" .", " ;", " ,", ">.", " [", " {"].iter().any(|end| line.trim_end().ends_with(end))
    };
    text.contains("<http") && text.lines().any(|line| ends_so(line) && !line.starts_with('#'))
}

fn is_url(cell: &str) -> bool {
    let scheme = cell.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https" | "file"))
}

fn is_address(cell: &str) -> bool {
    is_url(cell) || is_dump_name(cell) && !cell.contains(char::is_whitespace)
}

fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn has_address(row: &Row) -> bool {
    row.iter().any(|cell| is_address(cell))
}

/// The rows of `text`, less comments and empty ones.
fn rows(text: &str, delimiter: u8, has_brackets: bool) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    let clean = |cell: &str| {
        let cell = cell.trim().trim_matches('"');
        let bare = cell.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        bare.filter(|bare| has_brackets && !bare.contains(' ')).unwrap_or(cell).to_owned()
    };
    // `#` alone heads a column of numbers, and `#1` is one of them.
    let is_comment = |row: &Row| match row[0].strip_prefix('#') {
        Some("") => has_address(row),
        Some(rest) => !rest.starts_with(|c: char| c.is_ascii_digit()),
        None => false,
    };
    (reader.from_reader(text.as_bytes()).into_records().flatten())
        .map(|record| record.iter().map(clean).collect_vec())
        .filter(|row| row.iter().any(|cell| !cell.is_empty()) && !is_comment(row))
        .collect()
}

/// The addresses in a cell: mostly one, less any remark. What follows a `?` is never split.
fn addresses(cell: &str) -> Vec<&str> {
    static NEXT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)^([^?]*?)[,;|\s]+(https?://(?s:.*))").expect("valid"));
    let (mut rest, mut all) = (cell, Vec::new());
    while let Some((_, [first, others])) = NEXT.captures(rest).map(|found| found.extract())
        && is_url(first)
        && !first.contains(" #")
    {
        all.push(first);
        rest = others;
    }
    let last = rest.split(" #").next().and_then(|own| own.split("\t#").next()).unwrap_or(rest);
    all.push(last.trim().trim_end_matches([',', ';']));
    all
}

struct Table {
    header: Row,
    body: Vec<Row>,
}

impl Table {
    /// The header is the widest row above the first address; titles and notes are narrower.
    fn new(mut rows: Vec<Row>) -> Option<Self> {
        let first = rows.iter().position(has_address)?;
        let names = |row: &Row| {
            let row = row.iter().map(|cell| cell.to_lowercase());
            row.filter(|cell| {
                [&HEADINGS.concat(), DUMPS].concat().iter().any(|word| cell.contains(word))
            })
            .count()
        };
        let header = (0..first).rev().max_by_key(|&i| (names(&rows[i]) > 0, filled(&rows[i])));
        let body = rows.split_off(header.map_or(0, |header| header + 1));
        let header = rows.pop().unwrap_or_default();
        Some(Self { header: header.iter().map(|cell| cell.to_lowercase()).collect(), body })
    }

    /// How surely its delimiter is the right one: whether it splits a header too, and into
    /// how many columns. A URL can hold a comma or a semicolon.
    fn fit(&self) -> (bool, usize) {
        let in_query = |row: &&Row| is_url(&row[0]) && row[0].contains('?');
        let rows = self.body.iter().filter(|row| has_address(row));
        if self.header.len() > 1 {
            let width = self.header.len().min(rows.map(Vec::len).max().unwrap_or(1));
            return (width > 1, width);
        }
        let widths = rows.filter(|row| !in_query(row)).map(filled).sorted().collect_vec();
        (false, widths.get(widths.len() / 2).copied().unwrap_or(1))
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &String> {
        self.body.iter().filter_map(move |row| row.get(column))
    }

    fn heading(&self, column: usize) -> &str {
        self.header.get(column).map_or("", String::as_str)
    }

    fn headed(&self, names: &[&str]) -> Option<usize> {
        self.header.iter().position(|heading| names.contains(&&**heading))
    }

    /// There may be none in a table of dumps.
    fn endpoint_column(&self) -> Result<Option<usize>, String> {
        if self.headed(DUMPS).is_some() {
            let is_sure = |heading: &String| HEADINGS[0].iter().any(|word| heading.contains(word));
            if let Some(column) = self.headed(&["endpoint"]).or(self
                .header
                .iter()
                .positions(is_sure)
                .exactly_one()
                .ok())
            {
                return Ok(Some(column));
            }
        }
        let width = self.body.iter().map(Vec::len).max().unwrap_or_default();
        let rank = |&column: &usize| {
            let named = |words: &&[&str]| words.iter().any(|w| self.heading(column).contains(w));
            let urls = self.cells(column).filter(|cell| is_url(cell)).collect_vec();
            let sparql = urls.iter().filter(|url| url.to_lowercase().contains("sparql")).count();
            let [sure, likely] = HEADINGS.each_ref().map(named);
            let is_about =
                ["home", "page", "site", "doc"].iter().any(|w| self.heading(column).contains(w));
            (sure && !is_about, 2 * sparql > urls.len(), likely, !urls.is_empty())
        };
        let best = (0..width).filter(|&c| self.cells(c).any(|cell| is_address(cell)));
        let names = if self.headed(DUMPS).is_some() { NAMES } else { &[] };
        let best =
            best.filter(|&column| ![DUMPS, GRAPHS, names].concat().contains(&self.heading(column)));
        best.max_set_by_key(rank).into_iter().at_most_one().map_err(|columns| {
            let columns = columns.map(|column| column + 1).join(" and ");
            format!("columns {columns} hold URLs; head the right one `endpoint`")
        })
    }
}

/// What `text` lists, or `None` if it is no list. Relative paths are resolved against `base`.
pub(super) fn rows_of(text: &str, base: &str) -> Option<Result<Vec<Listed>, String>> {
    let has_brackets = !is_rdf_name(base);
    // No text holds the last delimiter, so each line is then one cell. Of equals, the last wins.
    let tables = b",;\t\0".iter().filter_map(|&own| Table::new(rows(text, own, has_brackets)));
    let table = tables.max_by_key(Table::fit)?;
    if !text.matches('"').count().is_multiple_of(2)
        && let Some(cell) = table
            .body
            .iter()
            .flatten()
            .find(|own| own.lines().skip(1).any(|line| line.contains("://")))
    {
        let start = cell.lines().next().unwrap_or_default();
        return Some(Err(format!(
            "the quotation mark before {:?} is never closed",
            past_login(start)
        )));
    }
    let column = match table.endpoint_column() {
        Ok(column) => column,
        Err(ambiguous) => return Some(Err(ambiguous)),
    };
    let [title, status, dumps, graphs, iri] =
        [&["title", "name", "label", "dataset"][..], &["status"], DUMPS, GRAPHS, NAMES]
            .map(|names| table.headed(names));
    let resolved = |address: &str| {
        let is_relative = is_address(address) && !is_url(address);
        let url = is_relative.then(|| Url::parse(base).ok()?.join(address).ok()).flatten();
        url.map_or(address.into(), String::from)
    };
    let listed = |row: &Row| {
        let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
        let status = cell(status).map(|status| status.to_lowercase());
        let words = |column| cell(column).into_iter().flat_map(|cell| cell.split_whitespace());
        Listed {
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
    // What looks like an address with no scheme is no heading, and has to be reported.
    let lost = (table.header.iter().exactly_one().ok())
        .filter(|line| line.contains('.') && line.contains('/') && !line.contains(' '))
        .map(|line| Listed { addresses: vec![line.clone()], ..Listed::default() });
    Some(Ok(lost.into_iter().chain(table.body.iter().map(listed)).collect()))
}
