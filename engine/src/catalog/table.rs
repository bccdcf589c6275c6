//! Reads a plain list of URLs, or a table saved as CSV or TSV, as a catalog.

use super::Listing;
use crate::store::is_rdf_name;
use itertools::Itertools;
use url::Url;

type Row = Vec<String>;

/// Words in the heading of the endpoints' column, the most telling first.
const HEADINGS: [&[&str]; 2] = [&["sparql", "endpoint"], &["url", "uri", "address", "link"]];

fn is_url(cell: &str) -> bool {
    let scheme = cell.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https" | "file"))
}

fn is_address(cell: &str) -> bool {
    is_url(cell) || is_rdf_name(cell) && !cell.contains(char::is_whitespace)
}

fn has_address(row: &Row) -> bool {
    row.iter().any(|cell| is_address(cell))
}

/// The rows of `text`, less comments and empty ones.
fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    let clean = |cell: &str| cell.trim().trim_matches('"').to_owned();
    (reader.from_reader(text.as_bytes()).into_records().flatten())
        .map(|record| record.iter().map(clean).collect_vec())
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        // `#` alone heads a column of numbers.
        .filter(|row| !row[0].starts_with('#') || row[0] == "#" && !has_address(row))
        .collect()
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
            row.filter(|cell| HEADINGS.concat().iter().any(|word| cell.contains(word))).count()
        };
        let filled = |row: &Row| row.iter().filter(|cell| !cell.is_empty()).count();
        let header = (0..first).rev().max_by_key(|&i| (names(&rows[i]) > 0, filled(&rows[i])));
        let body = rows.split_off(header.map_or(0, |header| header + 1));
        let header = rows.pop().unwrap_or_default();
        Some(Self { header: header.iter().map(|cell| cell.to_lowercase()).collect(), body })
    }

    /// How surely its delimiter is the right one. A URL can hold a comma or a semicolon.
    fn fit(&self) -> usize {
        let widths = self.body.iter().filter(|row| has_address(row)).map(Vec::len);
        let in_query = |row: &Row| is_url(&row[0]) && row[0].contains('?');
        match self.header.len() {
            0 | 1 if self.body.iter().all(in_query) => 1,
            0 | 1 => widths.min().unwrap_or(1),
            headings => headings.min(widths.max().unwrap_or(1)),
        }
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &String> {
        self.body.iter().filter_map(move |row| row.get(column))
    }

    fn heading(&self, column: usize) -> &str {
        self.header.get(column).map_or("", String::as_str)
    }

    fn endpoint_column(&self) -> Result<usize, String> {
        let width = self.body.iter().map(Vec::len).max().unwrap_or_default();
        let rank = |&column: &usize| {
            let named = |words: &&[&str]| words.iter().any(|w| self.heading(column).contains(w));
            let urls = self.cells(column).filter(|cell| is_url(cell)).collect_vec();
            let sparql = urls.iter().filter(|url| url.to_lowercase().contains("sparql")).count();
            let [sure, likely] = HEADINGS.each_ref().map(named);
            (sure, 2 * sparql > urls.len(), likely, !urls.is_empty())
        };
        let best = (0..width).filter(|&c| self.cells(c).any(|cell| is_address(cell)));
        best.max_set_by_key(rank).into_iter().exactly_one().map_err(|columns| {
            let columns = columns.map(|column| column + 1).join(" and ");
            format!("columns {columns} hold URLs; head the right one `endpoint`")
        })
    }
}

/// What `text` lists, or `None` if it is no list. Relative paths are resolved against `base`.
pub(super) fn listings(text: &str, base: &str) -> Option<Result<Vec<Listing>, String>> {
    // No text holds the first delimiter, so each line is then one cell.
    let tables = b"\0\t;,".iter().rev().filter_map(|&delimiter| Table::new(rows(text, delimiter)));
    let table = tables.max_by_key(Table::fit)?;
    let column = match table.endpoint_column() {
        Ok(column) => column,
        Err(ambiguous) => return Some(Err(ambiguous)),
    };
    let headed = |names: &[&str]| table.header.iter().position(|own| names.contains(&&**own));
    let (title, status) = (headed(&["title", "name", "label", "dataset"]), headed(&["status"]));
    let listing = |row: &Row| {
        let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
        let address = cell(Some(column))?.split(" #").next()?.split("\t#").next()?.trim();
        let resolved = (is_address(address) && !is_url(address))
            .then(|| Url::parse(base).ok()?.join(address).ok().map(String::from));
        Some(Listing {
            address: resolved.flatten().unwrap_or_else(|| address.into()),
            title: cell(title.filter(|&title| title != column)).cloned(),
            is_offline: cell(status).is_some_and(|status| status.eq_ignore_ascii_case("offline")),
            ..Listing::default()
        })
    };
    // What looks like an address with no scheme is no heading, and has to be reported.
    let lost = (table.header.iter().exactly_one().ok())
        .filter(|line| line.contains('.') && line.contains('/') && !line.contains(' '))
        .map(|line| Listing { address: line.clone(), ..Listing::default() });
    Some(Ok(lost.into_iter().chain(table.body.iter().filter_map(listing)).collect()))
}
