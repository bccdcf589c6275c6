//! Renders the report's page for one endpoint or dataset: its statistics, descriptions, uptime,
//! quality scores and example queries, and what could not be measured.

use super::chart::Chart;
use super::diagram::Diagram;
use super::examples::{Example, examples};
use super::report::{Report, ReportEntry, SiteInfo};
use super::text;
use super::uptime::UptimeBars;
use crate::catalog::status::WINDOWS;
use crate::profile::{AccessPath, Description, MeasurementProblem, Statistics, TOTALS};
use askama::Template;
use itertools::Itertools;
use std::borrow::Cow;

/// The relative URL of the site's top folder, for `layout.html`.
const ROOT: &str = "../";
const UPTIME_DAYS: usize = 90;
const MAX_VOCABULARIES: usize = 60;
/// The most values that are shown for one fact, and the most descriptions from the catalog.
const MAX_VALUES: usize = 20;

#[derive(Template)]
#[template(path = "endpoint.html")]
struct EndpointPage<'a> {
    site: &'a SiteInfo,
    entry: &'a ReportEntry<'a>,
    statistics: Option<&'a Statistics<'a>>,
    /// One problem for each distinct message, with the names of the rules that had it.
    problems: Vec<(&'a MeasurementProblem, String)>,
    caveats: Vec<&'static str>,
    /// Each description, after a phrase that says where it comes from.
    descriptions: Vec<(&'static str, &'a Description)>,
    access_facts: Vec<(&'static str, Vec<String>)>,
    service_facts: Vec<(&'static str, String)>,
    diagram: Option<Diagram>,
    charts: Vec<Chart<'a>>,
    vocabularies: Vec<Cow<'a, str>>,
    examples: Vec<Example>,
}

/// A rule's folder, file and fragment. The rest of its IRI is a path on the machine that ran it.
fn rule_name(iri: &str) -> &str {
    let file = iri.split('#').next().unwrap_or(iri);
    file.rmatch_indices('/').nth(1).map_or(iri, |(slash, _)| &iri[slash + 1..])
}

/// Sentences on what limits the statistics, apart from rules that failed.
fn caveats(
    report: &Report<'_>,
    entry: &ReportEntry<'_>,
    statistics: Option<&Statistics<'_>>,
) -> Vec<&'static str> {
    let profile = entry.profile;
    let measured = profile.filter(|_| statistics.is_some());
    let caveats = [
        (
            measured.is_some_and(|profile| !profile.lists_all_classes()),
            "It may have classes that are not listed here.",
        ),
        (
            measured.is_some_and(|profile| !profile.lists_all_properties()),
            "It may have properties that are not listed here.",
        ),
        (report.site.has_index && profile.is_none(), "It is not in the index."),
        (
            statistics.is_none() && profile.is_some_and(|profile| profile.problems.is_empty()),
            "The rules that ran on it count no triples, classes or properties; the rule set “index” does.",
        ),
        (
            entry.access().is_some_and(|access| !access.endpoint_problems.is_empty()),
            "The figures are those of its dump, which may be older.",
        ),
        (
            entry.access().is_some_and(|access| access.is_shared),
            "The figures are of several datasets together, since the catalog does not say which graphs each has.",
        ),
        (
            statistics.is_some_and(|statistics| statistics.is_default_graph_only),
            "It refuses GRAPH, so only its default graph was measured.",
        ),
        (
            statistics.is_some_and(|statistics| !statistics.is_from_index_rules),
            "The figures come from other rules than the set “index”, which may count otherwise.",
        ),
    ];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat).collect()
}

/// The descriptions to show: the catalog's, and the dataset's self-description. An empty
/// self-description is shown only if the catalog has none either.
fn descriptions<'a>(entry: &ReportEntry<'a>) -> Vec<(&'static str, &'a Description)> {
    let Some(profile) = entry.profile else { return Vec::new() };
    let says_more = |description: &&Description| {
        description.abstract_text.is_some()
            || description.facts.iter().any(|(label, _)| *label != "Access")
    };
    let listed = profile.catalog_descriptions.iter().filter(says_more).take(MAX_VALUES);
    let mut descriptions = listed.map(|description| ("in the catalog", description)).collect_vec();
    if profile.statistics.is_some()
        && (descriptions.is_empty() || says_more(&&profile.self_description))
    {
        descriptions.push(("in its own words", &profile.self_description));
    }
    descriptions
}

/// The labels and values under "What was measured".
fn access_facts(access: &AccessPath) -> Vec<(&'static str, Vec<String>)> {
    let facts = [
        ("Datasets", if access.is_shared { &access.datasets[..] } else { &[] }),
        ("Endpoint", access.endpoint.as_slice()),
        ("Graphs", &access.graphs),
        ("Its endpoint failed", &access.endpoint_problems),
        ("Dumps", &access.dumps),
        ("Left out", &access.skipped_notes),
    ];
    facts
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(label, values)| (label, values.into()))
        .collect()
}

/// The labels and values under "Service".
fn service_facts(
    entry: &ReportEntry<'_>,
    statistics: Option<&Statistics<'_>>,
) -> Vec<(&'static str, String)> {
    let ReportEntry { availability, profile, .. } = *entry;
    let latest = availability.map(|availability| &availability.latest);
    let server = latest
        .and_then(|check| check.server.as_ref())
        .or(profile.and_then(|profile| profile.server.as_ref()));
    let is_offline = latest.is_some_and(|check| !check.condition.is_online());
    let last_online = availability
        .filter(|_| is_offline)
        .map(|availability| availability.last_online.map_or("not seen so far".into(), text::time));
    let facts = [
        ("Latest check", latest.map(|check| format!("It {}.", check.condition.meaning()))),
        ("Reason", latest.and_then(|check| check.reason.clone())),
        ("Moved to", latest.and_then(|check| check.moved_to.clone())),
        ("Latency", latest.and_then(|check| check.latency).map(text::milliseconds)),
        (
            "First online",
            availability.and_then(|availability| availability.first_online).map(text::time),
        ),
        ("Last online", last_online),
        ("Software", server.map(|server| text::shortened(server, 200))),
        ("Row cap", profile.and_then(|profile| profile.row_cap).map(text::number)),
        (
            "Named graphs",
            statistics.map(Statistics::named_graph_count).filter(|&n| n > 0).map(text::number),
        ),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

/// The HTML of the page for `entry`.
pub(super) fn render(report: &Report<'_>, entry: &ReportEntry<'_>) -> askama::Result<String> {
    let statistics = entry.profile.and_then(|profile| profile.statistics.as_ref());
    let languages = statistics.map(Statistics::languages).unwrap_or_default();
    let charts = statistics.into_iter().flat_map(|statistics| {
        [
            Chart::new("Classes", "instances", &statistics.classes),
            Chart::new("Properties", "triples", &statistics.properties),
            Chart::new("Languages", "triples", &languages),
        ]
    });
    let problems = entry.profile.map_or(&[][..], |profile| &profile.problems);
    let rules_stopped_by = |problem: &MeasurementProblem| {
        let rules = problems.iter().filter(|other| other.message == problem.message);
        rules.filter_map(|other| other.rule.as_deref()).map(rule_name).unique().join(", ")
    };
    EndpointPage {
        site: &report.site,
        entry,
        statistics,
        problems: problems
            .iter()
            .unique_by(|problem| &problem.message)
            .map(|problem| (problem, rules_stopped_by(problem)))
            .collect(),
        caveats: caveats(report, entry, statistics),
        descriptions: descriptions(entry),
        access_facts: entry.access().map(access_facts).unwrap_or_default(),
        service_facts: service_facts(entry, statistics),
        diagram: statistics.and_then(|statistics| Diagram::new(&statistics.classes)),
        charts: charts.flatten().collect(),
        vocabularies: statistics.map(Statistics::vocabularies).unwrap_or_default(),
        examples: statistics
            .zip(entry.access())
            .map(|(statistics, access)| examples(entry.url, access, statistics))
            .unwrap_or_default(),
    }
    .render()
}
