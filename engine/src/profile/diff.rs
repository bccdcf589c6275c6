//! Compares two indexes, for `quadrat diff`. Only what both measured is compared, and the rest is
//! listed with the reason. The types here are also the command's JSON output.

use super::endpoint::Profile;
use super::index::IndexProfile;
use super::statistics::{Partition, Statistics, TOTALS};
use crate::index::Verdict;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::HashSet;

/// A value in the old and in the new index.
#[derive(Debug, Serialize)]
pub struct Change<T> {
    pub old: T,
    pub new: T,
}

/// A total, a class or a property whose count changed.
#[derive(Debug, Serialize)]
pub struct CountChange {
    pub name: String,
    pub old: u64,
    pub new: u64,
}

/// A class or a property that only one index has, with its count if that was measured.
#[derive(Debug, Serialize)]
pub struct CountedTerm {
    pub name: String,
    pub count: Option<u64>,
}

/// The changes to an endpoint's classes, or to its properties. Each list has its largest first.
#[derive(Debug, Default, Serialize)]
pub struct TermChanges {
    pub added: Vec<CountedTerm>,
    pub removed: Vec<CountedTerm>,
    pub changed: Vec<CountChange>,
}

/// The changes to one endpoint.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointDiff {
    pub url: String,
    /// `None` unless both indexes have a verdict, and they differ.
    pub verdict: Option<Change<Verdict>>,
    pub totals: Vec<CountChange>,
    pub classes: TermChanges,
    pub properties: TermChanges,
    /// A note on each thing that could not be compared, with the reason.
    pub not_compared: Vec<String>,
}

/// The differences between two indexes.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// The version of the JSON format.
    pub format: u32,
    /// The starts of the two runs.
    pub started: Change<Option<Timestamp>>,
    /// Endpoints that only the new index has.
    pub added: Vec<String>,
    /// Endpoints that only the old index has.
    pub removed: Vec<String>,
    /// The endpoints that changed, or could not be compared completely.
    pub endpoints: Vec<EndpointDiff>,
    /// The number of endpoints that did not change.
    pub unchanged: usize,
    /// The number of endpoints for which neither index has a figure.
    pub unmeasured: usize,
}

/// One index's list of classes or properties.
struct TermList<'a> {
    /// "old" or "new".
    name: &'static str,
    /// The count of each term.
    terms: IndexMap<&'a str, Option<u64>>,
    /// A term that the list lacks is not in the data.
    is_complete: bool,
}

impl<'a> TermList<'a> {
    fn new(name: &'static str, terms: &'a [Partition<'_>], is_complete: bool) -> Self {
        Self {
            name,
            terms: terms.iter().map(|term| (&*term.name, term.count)).collect(),
            is_complete,
        }
    }
}

impl EndpointDiff {
    /// Compares the profiles of the endpoint `url`, if both were measured in the same way.
    fn new(url: &str, old: &Profile<'_>, new: &Profile<'_>) -> Self {
        let mut diff = Self { url: url.into(), ..Self::default() };
        let verdicts = old.verdict.zip(new.verdict).filter(|(old, new)| old != new);
        diff.verdict = verdicts.map(|(old, new)| Change { old, new });
        let method = |statistics: &Statistics<'_>| {
            (statistics.is_from_index_rules, statistics.is_default_graph_only)
        };
        let reason = match (&old.statistics, &new.statistics) {
            (None, None) => return diff,
            (None, _) => "the old index has no figures of it",
            (_, None) => "the new index has no figures of it",
            _ if old.access.dumps.is_empty() != new.access.dumps.is_empty() => {
                "one index measured its dump in its place"
            }
            _ if [old, new].iter().any(|side| side.has_damaged_files())
                && old.access.dumps != new.access.dumps =>
            {
                "one index could not read all its dumps"
            }
            (Some(before), Some(after)) if method(before) != method(after) => {
                "the two indexes measured it by other rules, or in other graphs"
            }
            (Some(before), Some(after)) => {
                diff.compare([("old", old, before), ("new", new, after)]);
                return diff;
            }
        };
        diff.not_compared.push(format!("everything: {reason}"));
        diff
    }

    /// Compares the totals, classes and properties. `sides` are the old and the new, with their
    /// names.
    fn compare(&mut self, sides: [(&'static str, &Profile<'_>, &Statistics<'_>); 2]) {
        for (i, (_, name)) in TOTALS.into_iter().enumerate() {
            let lacking = match sides.map(|(_, _, statistics)| statistics.totals[i]) {
                [Some(old), Some(new)] => {
                    self.totals.extend((old != new).then(|| CountChange {
                        name: name.into(),
                        old,
                        new,
                    }));
                    continue;
                }
                [None, None] => continue,
                [None, _] => "old",
                [_, None] => "new",
            };
            self.not_compared.push(format!("the number of {name}: the {lacking} index lacks it"));
        }
        let classes = sides.map(|(name, profile, statistics)| {
            TermList::new(name, &statistics.classes, profile.lists_all_classes())
        });
        self.classes = self.compare_terms("classes", &classes);
        let properties = sides.map(|(name, profile, statistics)| {
            TermList::new(name, &statistics.properties, profile.lists_all_properties())
        });
        self.properties = self.compare_terms("properties", &properties);
    }

    /// Compares two lists of `kind`, which is "classes" or "properties". A term counts as added or
    /// removed only if the list that lacks it is complete.
    fn compare_terms(&mut self, kind: &str, [old, new]: &[TermList<'_>; 2]) -> TermChanges {
        let mut only_in = |side: &TermList<'_>, other: &TermList<'_>| {
            let extra = side.terms.iter().filter(|(name, _)| !other.terms.contains_key(*name));
            let extra: Vec<_> =
                extra.map(|(&name, &count)| CountedTerm { name: name.into(), count }).collect();
            if other.is_complete || extra.is_empty() {
                return extra;
            }
            self.not_compared.push(format!(
                "{} of the {kind} in the {} index: the {} one's list is not whole",
                extra.len(),
                side.name,
                other.name
            ));
            Vec::new()
        };
        let mut terms = TermChanges {
            added: only_in(new, old),
            removed: only_in(old, new),
            changed: Vec::new(),
        };
        let mut uncounted = 0;
        for (&name, &count) in &new.terms {
            match (old.terms.get(name), count) {
                (Some(&Some(old)), Some(new)) if old != new => {
                    terms.changed.push(CountChange { name: name.into(), old, new })
                }
                (Some(old), new) if old.is_some() != new.is_some() => uncounted += 1,
                _ => {}
            }
        }
        terms.changed.sort_by_key(|moved| std::cmp::Reverse(moved.old.abs_diff(moved.new)));
        if uncounted > 0 {
            let note = format!("the counts of {uncounted} of the {kind}: one index lacks them");
            self.not_compared.push(note);
        }
        terms
    }

    /// Whether a change was found, and not only something that could not be compared.
    pub fn has_changed(&self) -> bool {
        let is_same = |terms: &TermChanges| {
            terms.added.is_empty() && terms.removed.is_empty() && terms.changed.is_empty()
        };
        self.verdict.is_some()
            || !(self.totals.is_empty() && is_same(&self.classes) && is_same(&self.properties))
    }
}

impl Diff {
    pub fn new(old: &IndexProfile<'_>, new: &IndexProfile<'_>) -> Self {
        let mut not_compared = Vec::new();
        let added = endpoints_only_in(new, old, &mut not_compared);
        let removed = endpoints_only_in(old, new, &mut not_compared);
        let mut diff = Self {
            format: 1,
            started: Change { old: old.started, new: new.started },
            added,
            removed,
            endpoints: not_compared,
            unchanged: 0,
            unmeasured: 0,
        };
        // An index that does not list its endpoints may have had any of them, and measured nothing.
        let empty_profile = Profile::default();
        for url in old.profiles.keys().merge(new.profiles.keys()).dedup() {
            let profiles = [old, new].map(|index| {
                index.profiles.get(url).or((!index.lists_all_endpoints).then_some(&empty_profile))
            });
            let [Some(before), Some(after)] = profiles else { continue };
            let endpoint = EndpointDiff::new(url, before, after);
            if endpoint.has_changed() || !endpoint.not_compared.is_empty() {
                diff.endpoints.push(endpoint);
            } else if after
                .statistics
                .as_ref()
                .is_none_or(|statistics| statistics.figure_count() == 0)
            {
                diff.unmeasured += 1;
            } else {
                diff.unchanged += 1;
            }
        }
        diff
    }
}

/// The URLs that `index` has and `other` certainly lacks. An endpoint that `other` may only seem to
/// lack is added to `not_compared` instead.
fn endpoints_only_in(
    index: &IndexProfile<'_>,
    other: &IndexProfile<'_>,
    not_compared: &mut Vec<EndpointDiff>,
) -> Vec<String> {
    if !other.lists_all_endpoints {
        return Vec::new();
    }
    let other_datasets: HashSet<_> = other
        .profiles
        .iter()
        .flat_map(|(url, profile)| profile.access.datasets.iter().chain([url]))
        .collect();
    let mut urls = Vec::new();
    for (url, profile) in
        index.profiles.iter().filter(|(url, _)| !other.profiles.contains_key(*url))
    {
        let datasets = &profile.access.datasets;
        let reason = if !datasets.is_empty()
            && datasets.iter().all(|dataset| other_datasets.contains(dataset))
        {
            "the other index has its datasets in another entry"
        } else if other.has_partial_catalog {
            "the index that lacks it read its catalog only in part"
        } else {
            urls.push(url.clone());
            continue;
        };
        not_compared.push(EndpointDiff {
            url: url.clone(),
            not_compared: vec![format!("everything: {reason}")],
            ..EndpointDiff::default()
        });
    }
    urls
}
