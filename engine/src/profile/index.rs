//! Finds the endpoints in an index, and reads the *profile* of each: all that the index says of it.
//!
//! The shipped rules write the graphs `urn:quadrat:index:URL/PART` for the endpoint at `URL`, where
//! `PART` is `provenance`, `catalog`, `asserted`, `computed` or `quality`. The name without `/PART`
//! is called the *stem* here. The rules of IndeGx, quadrat's predecessor, write to `kgi:` instead.

use super::access::AccessPath;
use super::description::Description;
use super::endpoint::{MeasurementProblem, Profile};
use super::quality;
use super::statistics::Statistics;
use crate::catalog::Skipped;
use crate::federation::INDEX_ENDPOINT;
use crate::index::{LOGS, Summary};
use crate::rdf::prefixes::KGI;
use crate::rdf::terms::repair_iri;
use crate::store::{Graph, Node, Store};
use crate::system::md5_hex;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use std::collections::HashMap;

/// The start of the name of each graph that the shipped rules write for an endpoint.
const GRAPH_PREFIX: &str = "urn:quadrat:index:";

/// The profiles of all the endpoints in an index, and the facts about the run that wrote it.
#[derive(Default)]
pub struct IndexProfile<'a> {
    /// The start of the run.
    pub started: Option<Timestamp>,
    /// Keyed and sorted by URL.
    pub profiles: IndexMap<String, Profile<'a>>,
    /// Every endpoint of the run has a profile, even one of which the rules wrote nothing.
    pub lists_all_endpoints: bool,
    /// The catalog's datasets on which no rules ran.
    pub skipped: Vec<Skipped>,
    /// The catalog was read only in part, so it may list datasets that the index lacks.
    pub has_partial_catalog: bool,
    /// The messages of the problems of the run as a whole.
    pub problems: Vec<String>,
}

/// Whether `iri` is of the kind that rules give to an index's graphs and nodes.
pub(super) fn is_index_name(iri: &str) -> bool {
    iri.starts_with(GRAPH_PREFIX) || iri.starts_with(KGI)
}

/// The stem of the graphs of the endpoint `url`, with any character encoded as `IRI()` encodes it.
fn stem(url: &str) -> String {
    let stem = format!("{GRAPH_PREFIX}{url}");
    repair_iri(&stem).map_or(stem, |iri| iri.into_string())
}

/// The stem and the URL of each endpoint that the traces of the run's queries name.
fn traced_endpoints(store: &Store) -> Vec<(String, String)> {
    let traces = store
        .graph(LOGS.as_str())
        .into_iter()
        .flat_map(|logs| logs.subjects_and_objects("earl:subject"));
    let urls = traces.map(|(_, url)| url.text()).dedup().filter(|url| url != INDEX_ENDPOINT);
    urls.map(|url| (stem(&url), url.into())).collect()
}

impl<'a> IndexProfile<'a> {
    /// Reads the index in `store`. `summary` adds the endpoints of which the rules wrote nothing,
    /// and the kinds of the problems. A summary of another run is ignored.
    pub fn new(store: &'a Store, summary: Option<&Summary>) -> Self {
        let mut index = Self::default();
        let mut urls_by_stem = index.add_provenance(store);
        let is_of_same_run = |summary: &&Summary| {
            index.started.is_none() || index.started == summary.started.parse().ok()
        };
        if let Some(summary) = summary.filter(is_of_same_run) {
            index.add_summary(summary);
            let urls = summary.endpoints.iter().map(|endpoint| &endpoint.url);
            urls_by_stem.extend(urls.map(|url| (stem(url), url.clone())));
        }
        let traced = traced_endpoints(store);
        index.lists_all_endpoints = !index.profiles.is_empty() || !traced.is_empty();
        urls_by_stem.extend(traced);
        for (stem, url) in urls_by_stem {
            index.add_measurements(store, &stem, &url);
        }
        index.add_other_graphs(store);
        index.profiles.sort_keys();
        index
    }

    /// Adds a profile for each provenance graph. Returns the endpoint's URL for each stem in `store`.
    fn add_provenance(&mut self, store: &Store) -> HashMap<String, String> {
        let mut urls_by_stem = HashMap::new();
        for (name, graph) in store.each_graph() {
            let Some((stem, _)) = name.rsplit_once('/').filter(|_| name.starts_with(GRAPH_PREFIX))
            else {
                continue;
            };
            let url = urls_by_stem
                .entry(stem.to_owned())
                .or_insert_with(|| stem[GRAPH_PREFIX.len()..].to_owned());
            let activity = graph.node(&format!("{stem}/activity"));
            if let Some(activity) = activity.filter(|_| name.ends_with("/provenance")) {
                *url = activity.string("prov:used").unwrap_or(url.clone());
                self.add_activity(activity, stem, url);
            }
        }
        urls_by_stem
    }

    /// Adds the profile of `url` from the `prov:Activity` of its run, and from its catalog graph.
    fn add_activity(&mut self, activity: Node<'_>, stem: &str, url: &str) {
        let started = activity.parse_single_value("prov:startedAtTime");
        self.started = self.started.into_iter().chain(started).min();
        self.has_partial_catalog |= activity.value("qd:partialCatalog").is_some();
        let catalog_descriptions = activity
            .values("qd:dataset")
            .filter_map(|dataset| dataset.in_graph(&format!("{stem}/catalog")))
            .map(Description::of_dataset)
            .sorted_by_key(|description| description.title.clone())
            .collect_vec();
        let only_description = catalog_descriptions.iter().exactly_one().ok();
        let title = only_description.and_then(|description| description.title.clone());
        let profile = Profile { title, catalog_descriptions, ..Profile::of_activity(activity) };
        self.profiles.insert(url.into(), profile);
    }

    /// Adds the facts of the run's summary, which take precedence over those in the index.
    fn add_summary(&mut self, summary: &Summary) {
        self.started = summary.started.parse().ok();
        self.problems = summary.problems.iter().map(|problem| problem.message.clone()).collect();
        self.skipped = summary.skipped.clone();
        self.has_partial_catalog = summary.partial_catalog;
        for endpoint in &summary.endpoints {
            let profile = self.profiles.entry(endpoint.url.clone()).or_default();
            profile.verdict = Some(endpoint.verdict);
            profile.title.clone_from(&endpoint.title);
            profile.row_cap = endpoint.row_cap;
            profile.access = AccessPath::of_summary(endpoint);
            let problems = endpoint.problems.iter().cloned().map(|problem| MeasurementProblem {
                rule: Some(problem.rule),
                kind: Some(problem.kind),
                message: problem.message,
            });
            profile.problems = problems.collect();
        }
    }

    /// Adds the self-description, quality scores and statistics that the shipped rules wrote for `url`.
    fn add_measurements(&mut self, store: &'a Store, stem: &str, url: &str) {
        let graph = |part: &str| store.graph(&format!("{stem}/{part}"));
        let profile = self.profiles.entry(url.into()).or_default();
        profile.self_description = graph("asserted")
            .map(|asserted| Description::of_endpoint(asserted, url))
            .unwrap_or_default();
        profile.quality = graph("quality").map(quality::read).unwrap_or_default();
        let dataset =
            graph("computed").and_then(|computed| computed.node(&format!("{stem}/dataset")));
        profile.statistics = dataset.map(|dataset| Statistics::of(dataset, true));
    }

    /// Adds the statistics and self-descriptions that rules other than the shipped ones wrote.
    fn add_other_graphs(&mut self, store: &'a Store) {
        let graphs = store.each_graph().filter(|(name, _)| !name.starts_with(GRAPH_PREFIX));
        // IndeGx's rules copy what a dataset asserts to a graph whose name ends in "Original".
        let (asserted, computed): (Vec<_>, Vec<_>) =
            graphs.partition(|(name, _)| name.ends_with("Original"));
        for (_, graph) in computed {
            self.add_other_statistics(graph);
        }
        let untitled = self
            .profiles
            .iter_mut()
            .filter(|(_, profile)| profile.self_description.title.is_none());
        for (url, profile) in untitled {
            let prefix = format!("{KGI}{}", md5_hex(url));
            if let Some(&(_, graph)) = asserted.iter().find(|(name, _)| name.starts_with(&prefix)) {
                profile.self_description = Description::of_endpoint(graph, url);
            }
        }
    }

    /// Adds the VoID statistics in `graph`, unless the endpoint has those of the rule set `index`, or
    /// fuller ones. IndeGx's rules put what they measure on the endpoint itself or on a node in
    /// `kgi:`, and mix it with what datasets assert, so other nodes are skipped.
    fn add_other_statistics(&mut self, graph: Graph<'a>) {
        for (dataset, endpoint) in graph.subjects_and_objects("void:sparqlEndpoint") {
            let url = endpoint.text();
            if dataset != endpoint && !dataset.text().starts_with(KGI) {
                continue;
            }
            let statistics = Statistics::of(dataset, false);
            if statistics.figure_count() == 0
                || self.lists_all_endpoints && !self.profiles.contains_key(&*url)
            {
                continue;
            }
            let is_poorer = |current: &Statistics<'_>| {
                !current.is_from_index_rules && current.figure_count() < statistics.figure_count()
            };
            let profile = self.profiles.entry(url.into()).or_default();
            if profile.statistics.as_ref().is_none_or(is_poorer) {
                profile.statistics = Some(statistics);
            }
        }
    }
}
