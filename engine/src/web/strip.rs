//! An endpoint's uptime as a strip with one bar for each day.

use super::text::percent;
use crate::catalog::status::{Tally, Watched};
use askama::Template;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

/// A day's class, and where its bar starts: the height tells them apart where colour does not.
fn look(day: Tally) -> (&'static str, u8) {
    match day {
        Tally { checks: 0, .. } => ("none", 14),
        Tally { online: 0, .. } => ("bad", 10),
        Tally { online, checks } if online < checks => ("mixed", 5),
        _ => ("good", 0),
    }
}

#[derive(Template)]
#[template(path = "strip.html")]
pub(super) struct Strip {
    width: usize,
    label: String,
    /// The class, the outline and the tooltip of each path.
    paths: Vec<(&'static str, String, Option<String>)>,
}

impl Strip {
    /// With the time of the latest check, each day gets a tooltip. Without, like days share a path.
    pub fn new(watched: &Watched, days: usize, checked: Option<Timestamp>) -> Self {
        let bars = watched.days.iter().take(days).enumerate().map(|(age, &day)| {
            let (class, top) = look(day);
            let end = checked
                .and_then(|end| end.checked_sub(SignedDuration::from_hours(24 * age as i64)).ok());
            let tooltip = end.map(|end| {
                let (date, Tally { online, checks }) = (end.strftime("%Y-%m-%d"), day);
                format!("The 24 hours to {date}: online at {online} of {checks} checks")
            });
            (class, format!("M{} {top}h3V16h-3z", 4 * (days - 1 - age)), tooltip)
        });
        let mut paths = bars.sorted_by_key(|bar| bar.0).collect_vec();
        paths.dedup_by(|(class, outline, tooltip), kept| {
            let joins = *class == kept.0 && tooltip.is_none();
            kept.1 += if joins { outline } else { "" };
            joins
        });
        let label = match watched.uptime(days).share() {
            Some(share) => {
                format!("Online at {} of the checks of the last {days} days", percent(share))
            }
            None => format!("Not checked in the last {days} days"),
        };
        Self { width: 4 * days - 1, label, paths }
    }
}

impl askama::filters::HtmlSafe for Strip {}
