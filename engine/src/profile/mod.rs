//! An index read back: what it says of each endpoint, and how two indexes differ.

mod about;
pub mod diff;
mod error;
mod figures;
mod files;
mod quality;
mod route;

pub use about::About;
pub use error::ProfileError;
pub use figures::{Counted, Figures, TOTALS};
pub use files::{OutputFile, outputs_in, read_summary};
pub use quality::Dimension;
pub use route::Route;

use crate::catalog::Skipped;
use crate::federation::{FaultKind, INDEX_ENDPOINT};
use crate::index::{LOGS, Summary, Verdict};
use crate::rdf::prefixes::KGI;
use crate::rdf::terms::repair_iri;
use crate::source::FailureKind;
use crate::store::{Graph, Node, Store};
use crate::system::md5_hex;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use std::collections::HashMap;

/// What the names of the graphs start with that the shipped rules write for an endpoint.
const OWN: &str = "urn:quadrat:index:";

/// Something that could not be measured.
#[derive(Debug)]
pub struct Gap {
    pub rule: Option<String>,
    pub kind: Option<FaultKind>,
    pub message: String,
}

/// What an index says of one endpoint.
#[derive(Default)]
pub struct Profile<'a> {
    /// What the catalog calls it.
    pub title: Option<String>,
    pub verdict: Option<Verdict>,
    pub gaps: Vec<Gap>,
    pub server: Option<String>,
    pub row_cap: Option<usize>,
    pub route: Route,
    /// What it says of itself.
    pub about: About,
    /// What the catalog says of each of its datasets.
    pub listed: Vec<About>,
    pub figures: Option<Figures<'a>>,
    pub quality: Vec<Dimension>,
}

#[derive(Default)]
pub struct IndexProfile<'a> {
    pub started: Option<Timestamp>,
    /// By URL, in that order.
    pub profiles: IndexMap<String, Profile<'a>>,
    /// Every endpoint of the run has a profile, even one of which the rules wrote nothing.
    pub has_all: bool,
    pub skipped: Vec<Skipped>,
    /// Its catalog was read only in part, so a dataset that it lacks may still be listed.
    pub has_partial_catalog: bool,
    /// Those of the run as a whole.
    pub problems: Vec<String>,
}

/// Whether `iri` is of the kind that rules give to an index's graphs and nodes.
pub fn is_index_name(iri: &str) -> bool {
    iri.starts_with(OWN) || iri.starts_with(KGI)
}

/// The start of the names of `url`'s graphs, in which `IRI()` may have encoded a character.
fn stem(url: &str) -> String {
    let stem = format!("{OWN}{url}");
    repair_iri(&stem).map_or(stem, |iri| iri.into_string())
}

impl<'a> IndexProfile<'a> {
    /// `summary` adds the endpoints of which the rules wrote nothing, and the kinds of the
    /// problems. It is ignored if it is that of another run.
    pub fn new(store: &'a Store, summary: Option<&Summary>) -> Self {
        let mut digest = Self::default();
        let mut urls = HashMap::new();
        for (name, graph) in store.each_graph() {
            let Some((stem, _)) = name.rsplit_once('/').filter(|_| name.starts_with(OWN)) else {
                continue;
            };
            let url = urls.entry(stem.to_owned()).or_insert_with(|| stem[OWN.len()..].to_owned());
            let activity = graph.node(&format!("{stem}/activity"));
            if let Some(activity) = activity.filter(|_| name.ends_with("/provenance")) {
                *url = activity.string("prov:used").unwrap_or(url.clone());
                let started = activity.one("prov:startedAtTime");
                digest.started = digest.started.into_iter().chain(started).min();
                digest.has_partial_catalog |= activity.value("qd:partialCatalog").is_some();
                let listed = activity
                    .values("qd:dataset")
                    .filter_map(|dataset| dataset.in_graph(&format!("{stem}/catalog")));
                let listed = listed
                    .map(About::of_dataset)
                    .sorted_by_key(|about| about.title.clone())
                    .collect_vec();
                let title = listed.iter().exactly_one().ok().and_then(|about| about.title.clone());
                digest.profiles.insert(
                    url.clone(),
                    Profile { title, listed, ..Profile::of_activity(activity) },
                );
            }
        }
        let is_its_own = |summary: &&Summary| {
            digest.started.is_none() || digest.started == summary.started.parse().ok()
        };
        let summary = summary.filter(is_its_own);
        if let Some(summary) = summary {
            digest.add_summary(summary);
            urls.extend(summary.endpoints.iter().map(|own| (stem(&own.url), own.url.clone())));
        }
        let traced =
            store.graph(LOGS.as_str()).into_iter().flat_map(|logs| logs.pairs("earl:subject"));
        let traced = traced.map(|(_, url)| url.text()).dedup().filter(|url| url != INDEX_ENDPOINT);
        let traced = traced.map(|url| (stem(&url), url.into())).collect_vec();
        digest.has_all = !digest.profiles.is_empty() || !traced.is_empty();
        urls.extend(traced);
        for (stem, url) in urls {
            let graph = |part: &str| store.graph(&format!("{stem}/{part}"));
            let profile = digest.profiles.entry(url.clone()).or_default();
            profile.about = graph("asserted").map(|own| About::of(own, &url)).unwrap_or_default();
            profile.quality = graph("quality").map(quality::read).unwrap_or_default();
            let dataset = graph("computed").and_then(|own| own.node(&format!("{stem}/dataset")));
            profile.figures = dataset.map(|dataset| Figures::of(dataset, true));
        }
        let others = store.each_graph().filter(|(name, _)| !name.starts_with(OWN));
        // IndeGx's rules copy what a dataset asserts to a graph whose name ends so.
        let (asserted, others): (Vec<_>, Vec<_>) =
            others.partition(|own| own.0.ends_with("Original"));
        others.into_iter().for_each(|(_, graph)| digest.add_other_figures(graph));
        for (url, profile) in digest.profiles.iter_mut().filter(|own| own.1.about.title.is_none()) {
            let start = format!("{KGI}{}", md5_hex(url));
            let own = asserted.iter().find(|(name, _)| name.starts_with(&start));
            own.into_iter().for_each(|&(_, graph)| profile.about = About::of(graph, url));
        }
        digest.profiles.sort_keys();
        digest
    }

    fn add_summary(&mut self, summary: &Summary) {
        self.started = summary.started.parse().ok();
        self.problems = summary.problems.iter().map(|problem| problem.message.clone()).collect();
        (self.skipped, self.has_partial_catalog) =
            (summary.skipped.clone(), summary.partial_catalog);
        for endpoint in &summary.endpoints {
            let profile = self.profiles.entry(endpoint.url.clone()).or_default();
            profile.verdict = Some(endpoint.verdict);
            profile.title.clone_from(&endpoint.title);
            profile.row_cap = endpoint.row_cap;
            profile.route = Route::of_summary(endpoint);
            let gaps = endpoint.problems.iter().cloned().map(|problem| Gap {
                rule: Some(problem.rule),
                kind: Some(problem.kind),
                message: problem.message,
            });
            profile.gaps = gaps.collect();
        }
    }

    /// VoID from other rules than ours. IndeGx's put what they measure on the endpoint itself or
    /// on a node in `kgi:`, and mix it with what datasets assert, so other nodes are passed over.
    fn add_other_figures(&mut self, graph: Graph<'a>) {
        for (dataset, endpoint) in graph.pairs("void:sparqlEndpoint") {
            let url = endpoint.text();
            if dataset != endpoint && !dataset.text().starts_with(KGI) {
                continue;
            }
            let figures = Figures::of(dataset, false);
            if figures.size() == 0 || self.has_all && !self.profiles.contains_key(&*url) {
                continue;
            }
            let known = &mut self.profiles.entry(url.into()).or_default().figures;
            if known.as_ref().is_none_or(|known| !known.is_ours && known.size() < figures.size()) {
                *known = Some(figures);
            }
        }
    }
}

impl Profile<'_> {
    /// Whether its lists of classes and of properties are whole, so that a term that they lack is
    /// not in the data. A total is counted apart, and includes blank nodes, which no list has.
    pub fn has_whole_lists(&self) -> [bool; 2] {
        let Some(figures) = self.figures.as_ref().filter(|_| !self.has_damaged_files()) else {
            return [false; 2];
        };
        let is_sure = figures.is_ours && self.verdict == Some(Verdict::Complete);
        [(&figures.classes, figures.totals[1]), (&figures.properties, figures.totals[2])]
            .map(|(list, total)| total == Some(list.len() as u64) || is_sure && !list.is_empty())
    }

    /// Whether some of the files that were measured, or of their statements, could not be read.
    pub fn has_damaged_files(&self) -> bool {
        let is_of_file =
            |gap: &Gap| !self.route.dumps.is_empty() || gap.kind == Some(FailureKind::File.into());
        self.gaps.iter().any(is_of_file)
    }

    fn of_activity(activity: Node<'_>) -> Self {
        let gap = |line: &str| {
            let ruled = line.split_once(": ").filter(|(rule, _)| rule.contains("://"));
            let ruled = ruled.filter(|(rule, _)| !rule.contains(' '));
            Gap {
                rule: ruled.map(|(rule, _)| rule.into()),
                kind: None,
                message: ruled.map_or(line, |(_, message)| message).into(),
            }
        };
        let verdict = activity.string("qd:verdict");
        Self {
            verdict: verdict.and_then(|word| serde_json::from_value(word.into()).ok()),
            gaps: activity.string("qd:problems").unwrap_or_default().lines().map(gap).collect(),
            server: activity.string("qd:server"),
            row_cap: activity.one("qd:rowCap"),
            route: Route::of_activity(activity),
            ..Self::default()
        }
    }
}
