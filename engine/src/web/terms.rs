//! The search for the endpoints that use a class, a property or a vocabulary.

use super::{Report, text};
use crate::profile::Profile;
use crate::rdf::prefixes::PREFIXES;
use askama::Template;
use itertools::Itertools;
use serde_json::json;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

/// The way from the page to the top of the site.
const ROOT: &str = "";

#[derive(Template)]
#[template(path = "terms.html")]
pub(super) struct Search<'a> {
    pub report: &'a Report<'a>,
}

impl Search<'_> {
    /// How many endpoints the search cannot speak for.
    fn unmeasured(&self) -> usize {
        let is_whole = |profile: &Profile<'_>| profile.has_whole_lists() == [true; 2];
        self.report.subjects.iter().filter(|own| !own.profile.is_some_and(is_whole)).count()
    }

    /// The script that holds what is searched, since a page on disk cannot fetch JSON.
    /// A term is its IRI, its kind, and then each user's number and count, which is -1 if unknown.
    pub fn data(&self) -> String {
        let mut uses: HashMap<(Cow<'_, str>, u8), Vec<i128>> = HashMap::new();
        for (number, subject) in (0..).zip(&self.report.subjects) {
            let Some(figures) = subject.profile.and_then(|own| own.figures.as_ref()) else {
                continue;
            };
            let counted = [(0, &figures.classes), (1, &figures.properties)].into_iter();
            let counted = counted.flat_map(|(kind, all)| {
                all.iter().map(move |own| (own.name.clone(), kind, own.count))
            });
            let vocabularies = figures.vocabularies().into_iter().map(|iri| (iri, 2, None));
            for (iri, kind, count) in counted.chain(vocabularies) {
                uses.entry((iri, kind)).or_default().extend([number, count.map_or(-1, i128::from)]);
            }
        }
        let most_used = uses.iter().sorted_by_key(|&(key, users)| (Reverse(users.len()), key));
        let terms = most_used.map(|((iri, kind), users)| {
            format!("[{},{kind},{}]", json!(iri), users.iter().format(","))
        });
        let endpoints = self.report.subjects.iter().map(|own| [&own.title, own.url, &own.page]);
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
