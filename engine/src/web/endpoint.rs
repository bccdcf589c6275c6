//! An endpoint's page.

use super::chart::Chart;
use super::diagram::Diagram;
use super::examples::{Example, examples};
use super::strip::Strip;
use super::{Report, Subject, text};
use crate::catalog::status::WINDOWS;
use crate::profile::{About, Figures, Gap, Route, TOTALS};
use askama::Template;
use itertools::Itertools;
use std::borrow::Cow;

/// The way from the page to the top of the site.
const ROOT: &str = "../";
const STRIP_DAYS: usize = 90;
const MAX_VOCABULARIES: usize = 60;
const MAX_VALUES: usize = 20;

#[derive(Template)]
#[template(path = "endpoint.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    subject: &'a Subject<'a>,
    figures: Option<&'a Figures<'a>>,
    /// Each reason once, with the rules that it stopped.
    gaps: Vec<(&'a Gap, String)>,
    caveats: Vec<&'static str>,
    /// Each with whose words it is in.
    descriptions: Vec<(&'static str, &'a About)>,
    measured: Vec<(&'static str, Vec<String>)>,
    service: Vec<(&'static str, String)>,
    diagram: Option<Diagram>,
    charts: Vec<Chart<'a>>,
    vocabularies: Vec<Cow<'a, str>>,
    examples: Vec<Example>,
}

/// A rule's folder, file and name. The rest of its IRI is a path on the machine that ran it.
fn rule_name(iri: &str) -> &str {
    let file = iri.split('#').next().unwrap_or(iri);
    file.rmatch_indices('/').nth(1).map_or(iri, |(at, _)| &iri[at + 1..])
}

/// What limits the figures, besides the failures of rules.
fn caveats(
    report: &Report<'_>,
    subject: &Subject<'_>,
    figures: Option<&Figures<'_>>,
) -> Vec<&'static str> {
    let profile = subject.profile;
    let lacks =
        |list: usize| figures.is_some() && profile.is_some_and(|own| !own.has_whole_lists()[list]);
    let caveats = [
        (lacks(0), "It may have classes that are not listed here."),
        (lacks(1), "It may have properties that are not listed here."),
        (report.has_index && profile.is_none(), "It is not in the index."),
        (
            figures.is_none() && profile.is_some_and(|own| own.gaps.is_empty()),
            "The rules that ran on it count no triples, classes or properties; the rule set “index” does.",
        ),
        (
            subject.route().is_some_and(|route| !route.endpoint_problems.is_empty()),
            "The figures are those of its dump, which may be older.",
        ),
        (
            subject.route().is_some_and(|route| route.is_shared),
            "The figures are of several datasets together, since the catalog does not say which graphs each has.",
        ),
        (
            figures.is_some_and(|own| own.is_default_graph_only),
            "It refuses GRAPH, so only its default graph was measured.",
        ),
        (
            figures.is_some_and(|own| !own.is_ours),
            "The figures come from other rules than the set “index”, which may count otherwise.",
        ),
    ];
    caveats.into_iter().filter(|(holds, _)| *holds).map(|(_, caveat)| caveat).collect()
}

/// The catalog's descriptions, and the dataset's own unless it has none and they make up for that.
fn descriptions<'a>(subject: &Subject<'a>) -> Vec<(&'static str, &'a About)> {
    let Some(profile) = subject.profile else { return Vec::new() };
    let says_more = |about: &&About| {
        about.description.is_some() || about.facts.iter().any(|(label, _)| *label != "Access")
    };
    let listed = profile.listed.iter().filter(says_more).take(MAX_VALUES);
    let mut descriptions = listed.map(|about| ("in the catalog", about)).collect_vec();
    if profile.figures.is_some() && (descriptions.is_empty() || says_more(&&profile.about)) {
        descriptions.push(("in its own words", &profile.about));
    }
    descriptions
}

fn measured(route: &Route) -> Vec<(&'static str, Vec<String>)> {
    let facts = [
        ("Datasets", if route.is_shared { &route.datasets[..] } else { &[] }),
        ("Endpoint", route.endpoint.as_slice()),
        ("Graphs", &route.graphs),
        ("Its endpoint failed", &route.endpoint_problems),
        ("Dumps", &route.dumps),
        ("Left out", &route.left_out),
    ];
    facts
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(label, values)| (label, values.into()))
        .collect()
}

fn service(subject: &Subject<'_>, figures: Option<&Figures<'_>>) -> Vec<(&'static str, String)> {
    let (watched, profile) = (subject.watched, subject.profile);
    let latest = watched.map(|watched| &watched.latest);
    let server =
        latest.and_then(|own| own.server.as_ref()).or(profile.and_then(|own| own.server.as_ref()));
    let is_offline = latest.is_some_and(|own| !own.condition.is_online());
    let last_online = watched
        .filter(|_| is_offline)
        .map(|own| own.last_online.map_or("not seen so far".into(), text::time));
    let facts = [
        ("Latest check", latest.map(|own| format!("It {}.", own.condition.meaning()))),
        ("Reason", latest.and_then(|own| own.reason.clone())),
        ("Moved to", latest.and_then(|own| own.moved_to.clone())),
        ("Latency", latest.and_then(|own| own.latency).map(text::milliseconds)),
        ("First online", watched.and_then(|own| own.first_online).map(text::time)),
        ("Last online", last_online),
        ("Software", server.map(|server| text::shortened(server, 200))),
        ("Row cap", profile.and_then(|own| own.row_cap).map(text::number)),
        ("Named graphs", figures.map(Figures::named_graphs).filter(|&n| n > 0).map(text::number)),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

pub(super) fn render(report: &Report<'_>, subject: &Subject<'_>) -> askama::Result<String> {
    let figures = subject.profile.and_then(|profile| profile.figures.as_ref());
    let languages = figures.map(Figures::languages).unwrap_or_default();
    let charts = figures.into_iter().flat_map(|figures| {
        [
            Chart::new("Classes", "instances", &figures.classes),
            Chart::new("Properties", "triples", &figures.properties),
            Chart::new("Languages", "triples", &languages),
        ]
    });
    let gaps = subject.profile.map_or(&[][..], |profile| &profile.gaps);
    let stopped_by = |gap: &Gap| {
        let rules = gaps.iter().filter(|own| own.message == gap.message);
        rules.filter_map(|own| own.rule.as_deref()).map(rule_name).unique().join(", ")
    };
    Page {
        report,
        subject,
        figures,
        gaps: gaps.iter().unique_by(|gap| &gap.message).map(|gap| (gap, stopped_by(gap))).collect(),
        caveats: caveats(report, subject, figures),
        descriptions: descriptions(subject),
        measured: subject.route().map(measured).unwrap_or_default(),
        service: service(subject, figures),
        diagram: figures.and_then(|figures| Diagram::new(&figures.classes)),
        charts: charts.flatten().collect(),
        vocabularies: figures.map(Figures::vocabularies).unwrap_or_default(),
        examples: figures
            .zip(subject.route())
            .map(|(figures, route)| examples(subject.url, route, figures))
            .unwrap_or_default(),
    }
    .render()
}
