//! The page that lists all endpoints.

use super::strip::Strip;
use super::{Report, Subject, text};
use crate::index::Verdict;
use crate::profile::TOTALS;
use askama::Template;

/// The way from the page to the top of the site.
const ROOT: &str = "";
const STRIP_DAYS: usize = 30;
const MAX_PROBLEMS: usize = 200;

#[derive(Template)]
#[template(path = "overview.html")]
pub(super) struct Overview<'a> {
    pub report: &'a Report<'a>,
}

impl Overview<'_> {
    /// The figures above the table, and what each counts.
    fn tiles(&self) -> Vec<(String, String)> {
        let subjects = &self.report.subjects;
        let count =
            |is: &dyn Fn(&Subject<'_>) -> bool| subjects.iter().filter(|own| is(own)).count();
        let mut tiles =
            vec![(text::number(subjects.len()), self.report.noun().to_lowercase() + "s")];
        if self.report.checked.is_some() {
            let online = count(&|own| own.watched.is_some_and(|w| w.latest.condition.is_online()));
            tiles.push((text::number(online), "online".into()));
        }
        if self.report.has_index {
            let complete =
                count(&|own| own.profile.and_then(|p| p.verdict) == Some(Verdict::Complete));
            tiles.push((text::number(complete), "indexed completely".into()));
        }
        if !self.report.skipped.is_empty() {
            tiles.push((text::number(self.report.skipped.len()), "more were skipped".into()));
        }
        let counted = count(&|own| own.total(0).is_some());
        if counted > 0 {
            let sum: u128 = subjects.iter().filter_map(|own| own.total(0)).map(u128::from).sum();
            let label = match counted == subjects.len() {
                true => "triples".into(),
                false => format!("triples in the {} counted", text::number(counted)),
            };
            tiles.push((text::number(sum), label));
        }
        tiles
    }

    /// The words by which the table's menu finds `subject`.
    fn states(subject: &Subject<'_>) -> String {
        let status = subject.watched.map(|watched| watched.latest.condition.status());
        format!("{} {}", subject.verdict().unwrap_or_default(), status.unwrap_or_default())
    }
}
