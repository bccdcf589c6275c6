//! Renders a bar chart of an endpoint's classes, properties or languages, for its page in the
//! report.

use super::text;
use crate::profile::Partition;
use askama::Template;
use itertools::Itertools;

const MAX_BARS: usize = 12;
/// The most rows in the table under the chart. The search page has every term.
const MAX_TABLE_ROWS: usize = 300;

struct Bar<'a> {
    term: &'a Partition<'a>,
    label: String,
    /// The bar's length, as a percentage of the longest.
    length: f64,
}

/// A chart of the largest terms, and a table if there are more.
#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart<'a> {
    title: &'static str,
    /// The thing that is counted, such as "triples".
    unit: &'static str,
    bars: Vec<Bar<'a>>,
    rows: &'a [Partition<'a>],
    /// The number of all terms.
    total: usize,
}

impl<'a> Chart<'a> {
    /// Charts `terms`, which have the largest first. `None` if there are none.
    pub fn new(
        title: &'static str,
        unit: &'static str,
        terms: &'a [Partition<'a>],
    ) -> Option<Self> {
        let longest = terms.first()?.count.unwrap_or(1);
        let shown = &terms[..terms.len().min(MAX_BARS)];
        let label_counts = shown.iter().map(|term| text::label(&term.name)).counts();
        let bars = shown.iter().map(|term| {
            let label = text::label(&term.name);
            Bar {
                term,
                label: if label_counts[&label] > 1 {
                    text::short_address(&term.name)
                } else {
                    label
                },
                length: 100.0 * term.count.unwrap_or_default() as f64 / longest.max(1) as f64,
            }
        });
        let rows =
            if terms.len() > MAX_BARS { &terms[..terms.len().min(MAX_TABLE_ROWS)] } else { &[] };
        Some(Self { title, unit, bars: bars.collect(), rows, total: terms.len() })
    }
}

impl askama::filters::HtmlSafe for Chart<'_> {}
