//! Renders the report's first page, `index.html`: a table of all endpoints, and the run's problems.

use super::report::{Report, ReportEntry, SiteInfo};
use super::text;
use super::uptime::UptimeBars;
use crate::index::Verdict;
use crate::profile::TOTALS;
use askama::Template;

/// The relative URL of the site's top folder, for `layout.html`.
const ROOT: &str = "";
const UPTIME_DAYS: usize = 30;
/// The most problems, and the most skipped datasets, that are listed.
const MAX_PROBLEMS: usize = 200;

#[derive(Template)]
#[template(path = "overview.html")]
pub(super) struct OverviewPage<'a> {
    pub site: &'a SiteInfo,
    pub report: &'a Report<'a>,
}

impl OverviewPage<'_> {
    /// The figures above the table, each with its label.
    fn headline_figures(&self) -> Vec<(String, String)> {
        let entries = &self.report.entries;
        let count = |predicate: &dyn Fn(&ReportEntry<'_>) -> bool| {
            entries.iter().filter(|entry| predicate(entry)).count()
        };
        let mut figures =
            vec![(text::number(entries.len()), self.report.entry_noun().to_lowercase() + "s")];
        if self.site.checked_at.is_some() {
            let online = count(&|entry| entry.is_online());
            figures.push((text::number(online), "online".into()));
        }
        if self.site.has_index {
            let complete = count(&|entry| {
                entry.profile.and_then(|profile| profile.verdict) == Some(Verdict::Complete)
            });
            figures.push((text::number(complete), "indexed completely".into()));
        }
        if !self.report.skipped.is_empty() {
            figures.push((text::number(self.report.skipped.len()), "more were skipped".into()));
        }
        let counted = count(&|entry| entry.total_triples().is_some());
        if counted > 0 {
            let sum: u128 =
                entries.iter().filter_map(|entry| entry.total_triples()).map(u128::from).sum();
            let label = match counted == entries.len() {
                true => "triples".into(),
                false => format!("triples in the {} counted", text::number(counted)),
            };
            figures.push((text::number(sum), label));
        }
        figures
    }

    /// The verdict and the status of `entry`, which the table's filter menu matches.
    fn filter_keywords(entry: &ReportEntry<'_>) -> String {
        let status = entry.availability.map(|availability| availability.latest.condition.status());
        format!("{} {}", entry.verdict().unwrap_or_default(), status.unwrap_or_default())
    }
}
