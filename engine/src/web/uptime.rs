//! Draws an endpoint's uptime for the report, as an SVG image with one bar for each day.

use super::text::percent;
use crate::catalog::status::{CheckTally, MonitoredAddress};
use askama::Template;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

/// The CSS class of a day's bar, and the y coordinate of its top. The height tells the classes apart
/// for readers who cannot tell their colours apart.
fn bar_style(day: CheckTally) -> (&'static str, u8) {
    match day {
        CheckTally { checks: 0, .. } => ("none", 14),
        CheckTally { online: 0, .. } => ("bad", 10),
        CheckTally { online, checks } if online < checks => ("mixed", 5),
        _ => ("good", 0),
    }
}

/// An SVG path that draws one or more bars.
struct SvgPath {
    class: &'static str,
    /// The `d` attribute.
    data: String,
    tooltip: Option<String>,
}

/// The image, with the latest day on the right.
#[derive(Template)]
#[template(path = "uptime.html")]
pub(super) struct UptimeBars {
    width: usize,
    /// The text for screen readers.
    label: String,
    paths: Vec<SvgPath>,
}

impl UptimeBars {
    /// Draws the last `days` days. Given `checked_at`, the time of the latest check, each day gets a
    /// tooltip. Otherwise the days of one class share a path, which keeps the page small.
    pub fn new(
        availability: &MonitoredAddress,
        days: usize,
        checked_at: Option<Timestamp>,
    ) -> Self {
        let bars = availability.days.iter().take(days).enumerate().map(|(age, &day)| {
            let (class, top) = bar_style(day);
            let end = checked_at
                .and_then(|end| end.checked_sub(SignedDuration::from_hours(24 * age as i64)).ok());
            let tooltip = end.map(|end| {
                let date = end.strftime("%Y-%m-%d");
                let CheckTally { online, checks } = day;
                format!("The 24 hours to {date}: online at {online} of {checks} checks")
            });
            SvgPath { class, data: format!("M{} {top}h3V16h-3z", 4 * (days - 1 - age)), tooltip }
        });
        let mut paths = bars.sorted_by_key(|bar| bar.class).collect_vec();
        paths.dedup_by(|bar, kept| {
            let joins = bar.class == kept.class && bar.tooltip.is_none();
            if joins {
                kept.data += &bar.data;
            }
            joins
        });
        let label = match availability.uptime(days).share() {
            Some(share) => {
                format!("Online at {} of the checks of the last {days} days", percent(share))
            }
            None => format!("Not checked in the last {days} days"),
        };
        Self { width: 4 * days - 1, label, paths }
    }
}

impl askama::filters::HtmlSafe for UptimeBars {}
