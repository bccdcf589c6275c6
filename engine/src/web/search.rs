//! Renders the report's page `terms.html`, which searches for the endpoints that use a class, a
//! property or a vocabulary, and the data that its script searches.

use super::report::{Report, SiteInfo};
use super::text;
use crate::profile::Profile;
use crate::rdf::prefixes::PREFIXES;
use askama::Template;
use itertools::Itertools;
use serde_json::json;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

/// The relative URL of the site's top folder, for `layout.html`.
const ROOT: &str = "";

// The kinds of term, as `search.js` and `search.html` number them.
const CLASS: u8 = 0;
const PROPERTY: u8 = 1;
const VOCABULARY: u8 = 2;

#[derive(Template)]
#[template(path = "search.html")]
pub(super) struct SearchPage<'a> {
    pub site: &'a SiteInfo,
    pub report: &'a Report<'a>,
}

impl SearchPage<'_> {
    /// The number of endpoints whose lists of terms are incomplete, so that the search may miss
    /// them.
    fn incomplete_count(&self) -> usize {
        let is_complete =
            |profile: &Profile<'_>| profile.lists_all_classes() && profile.lists_all_properties();
        self.report.entries.iter().filter(|entry| !entry.profile.is_some_and(is_complete)).count()
    }

    /// The script that holds the data to search, since a page on disk cannot fetch JSON. Each term
    /// is an array of its IRI, its kind, and for each endpoint that uses it the endpoint's index
    /// and the count, which is -1 if unknown.
    pub fn data_script(&self) -> String {
        let mut uses: HashMap<(Cow<'_, str>, u8), Vec<i128>> = HashMap::new();
        for (endpoint_index, entry) in (0..).zip(&self.report.entries) {
            let Some(statistics) = entry.profile.and_then(|profile| profile.statistics.as_ref())
            else {
                continue;
            };
            let partitions =
                [(CLASS, &statistics.classes), (PROPERTY, &statistics.properties)].into_iter();
            let partitions = partitions.flat_map(|(kind, list)| {
                list.iter().map(move |partition| (partition.name.clone(), kind, partition.count))
            });
            let vocabularies =
                statistics.vocabularies().into_iter().map(|iri| (iri, VOCABULARY, None));
            for (iri, kind, count) in partitions.chain(vocabularies) {
                uses.entry((iri, kind))
                    .or_default()
                    .extend([endpoint_index, count.map_or(-1, i128::from)]);
            }
        }
        let most_used = uses.iter().sorted_by_key(|&(key, usage)| (Reverse(usage.len()), key));
        let terms = most_used.map(|((iri, kind), usage)| {
            format!("[{},{kind},{}]", json!(iri), usage.iter().format(","))
        });
        let endpoints =
            self.report.entries.iter().map(|entry| [&entry.title, entry.url, &entry.page]);
        let data = format!(
            r#"{{"prefixes":{},"endpoints":{},"terms":[{}]}}"#,
            json!(PREFIXES),
            json!(endpoints.collect_vec()),
            terms.format(",")
        );
        // Browsers parse JSON in a string faster than they parse a script's literal.
        format!("window.quadratTerms = JSON.parse({});\n", json!(data))
    }
}
