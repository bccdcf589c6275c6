//! A bar chart of classes, properties or languages.

use super::text;
use crate::profile::Counted;
use askama::Template;
use itertools::Itertools;

const BARS: usize = 12;
/// Rows in the table under the chart. The search knows every term.
const ROWS: usize = 300;

struct Bar<'a> {
    term: &'a Counted<'a>,
    label: String,
    /// In hundredths of the longest.
    length: f64,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart<'a> {
    title: &'static str,
    unit: &'static str,
    bars: Vec<Bar<'a>>,
    rows: &'a [Counted<'a>],
    total: usize,
}

impl<'a> Chart<'a> {
    /// `terms` have the largest first.
    pub fn new(title: &'static str, unit: &'static str, terms: &'a [Counted<'a>]) -> Option<Self> {
        let (longest, shown) = (terms.first()?.count.unwrap_or(1), &terms[..terms.len().min(BARS)]);
        let labels = shown.iter().map(|term| text::label(&term.name)).counts();
        let bars = shown.iter().map(|term| {
            let label = text::label(&term.name);
            Bar {
                term,
                label: if labels[&label] > 1 { text::short_address(&term.name) } else { label },
                length: 100.0 * term.count.unwrap_or_default() as f64 / longest.max(1) as f64,
            }
        });
        let rows = if terms.len() > BARS { &terms[..terms.len().min(ROWS)] } else { &[] };
        Some(Self { title, unit, bars: bars.collect(), rows, total: terms.len() })
    }
}

impl askama::filters::HtmlSafe for Chart<'_> {}
