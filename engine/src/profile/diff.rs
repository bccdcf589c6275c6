//! What changed between two indexes. Only what both measured is compared.

use super::figures::{Counted, Figures, TOTALS};
use super::{IndexProfile, Profile};
use crate::index::Verdict;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::HashSet;

#[derive(Debug, Serialize)]
pub struct Change<T> {
    pub old: T,
    pub new: T,
}

#[derive(Debug, Serialize)]
pub struct Moved {
    pub name: String,
    pub old: u64,
    pub new: u64,
}

#[derive(Debug, Serialize)]
pub struct Term {
    pub name: String,
    pub count: Option<u64>,
}

/// Of classes or of properties. Each list has its largest first.
#[derive(Debug, Default, Serialize)]
pub struct Terms {
    pub added: Vec<Term>,
    pub removed: Vec<Term>,
    pub changed: Vec<Moved>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointDiff {
    pub url: String,
    pub verdict: Option<Change<Verdict>>,
    pub totals: Vec<Moved>,
    pub classes: Terms,
    pub properties: Terms,
    /// What could not be compared, and why.
    pub not_compared: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub format: u32,
    pub started: Change<Option<Timestamp>>,
    /// Endpoints that only the new index has.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Those of both that changed, or could be compared only in part.
    pub endpoints: Vec<EndpointDiff>,
    pub unchanged: usize,
    /// Those of both of which neither has a figure.
    pub unmeasured: usize,
}

/// One index's list of classes or properties.
struct Side<'a> {
    name: &'static str,
    terms: IndexMap<&'a str, Option<u64>>,
    /// A term that it lacks is not in the data.
    is_whole: bool,
}

impl<'a> Side<'a> {
    fn new(name: &'static str, terms: &'a [Counted<'_>], is_whole: bool) -> Self {
        Self { name, terms: terms.iter().map(|term| (&*term.name, term.count)).collect(), is_whole }
    }
}

impl EndpointDiff {
    fn new(url: &str, old: &Profile<'_>, new: &Profile<'_>) -> Self {
        let mut diff = Self { url: url.into(), ..Self::default() };
        let verdicts = old.verdict.zip(new.verdict).filter(|(old, new)| old != new);
        diff.verdict = verdicts.map(|(old, new)| Change { old, new });
        let basis = |own: &Figures<'_>| (own.is_ours, own.is_default_graph_only);
        let why = match (&old.figures, &new.figures) {
            (None, None) => return diff,
            (None, _) => "the old index has no figures of it",
            (_, None) => "the new index has no figures of it",
            _ if old.route.dumps.is_empty() != new.route.dumps.is_empty() => {
                "one index measured its dump in its place"
            }
            _ if [old, new].iter().any(|side| side.has_damaged_files())
                && old.route.dumps != new.route.dumps =>
            {
                "one index could not read all its dumps"
            }
            (Some(before), Some(after)) if basis(before) != basis(after) => {
                "the two indexes measured it by other rules, or in other graphs"
            }
            (Some(before), Some(after)) => {
                diff.compare([("old", old, before), ("new", new, after)]);
                return diff;
            }
        };
        diff.not_compared.push(format!("everything: {why}"));
        diff
    }

    fn compare(&mut self, sides: [(&'static str, &Profile<'_>, &Figures<'_>); 2]) {
        for (i, (_, name)) in TOTALS.into_iter().enumerate() {
            let lacking = match sides.map(|(_, _, figures)| figures.totals[i]) {
                [Some(old), Some(new)] => {
                    self.totals.extend((old != new).then(|| Moved { name: name.into(), old, new }));
                    continue;
                }
                [None, None] => continue,
                [None, _] => "old",
                [_, None] => "new",
            };
            self.not_compared.push(format!("the number of {name}: the {lacking} index lacks it"));
        }
        let classes =
            sides.map(|(name, p, own)| Side::new(name, &own.classes, p.has_whole_lists()[0]));
        self.classes = self.terms("classes", &classes);
        let properties =
            sides.map(|(name, p, own)| Side::new(name, &own.properties, p.has_whole_lists()[1]));
        self.properties = self.terms("properties", &properties);
    }

    fn terms(&mut self, kind: &str, [old, new]: &[Side<'_>; 2]) -> Terms {
        let mut only_in = |side: &Side<'_>, other: &Side<'_>| {
            let own = side.terms.iter().filter(|(name, _)| !other.terms.contains_key(*name));
            let own: Vec<_> =
                own.map(|(&name, &count)| Term { name: name.into(), count }).collect();
            if other.is_whole || own.is_empty() {
                return own;
            }
            self.not_compared.push(format!(
                "{} of the {kind} in the {} index: the {} one's list is not whole",
                own.len(),
                side.name,
                other.name
            ));
            Vec::new()
        };
        let mut terms =
            Terms { added: only_in(new, old), removed: only_in(old, new), changed: Vec::new() };
        let mut uncounted = 0;
        for (&name, &count) in &new.terms {
            match (old.terms.get(name), count) {
                (Some(&Some(old)), Some(new)) if old != new => {
                    terms.changed.push(Moved { name: name.into(), old, new })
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
        let is_same = |own: &Terms| own.added.len() + own.removed.len() + own.changed.len() == 0;
        self.verdict.is_some()
            || !(self.totals.is_empty() && is_same(&self.classes) && is_same(&self.properties))
    }
}

impl Diff {
    pub fn new(old: &IndexProfile<'_>, new: &IndexProfile<'_>) -> Self {
        let mut doubtful = Vec::new();
        let mut only_in = |one: &IndexProfile<'_>, other: &IndexProfile<'_>| {
            let routes = other.profiles.iter().map(|(url, profile)| (url, &profile.route));
            let known: HashSet<_> =
                routes.flat_map(|(url, route)| route.datasets.iter().chain([url])).collect();
            let mut sure = Vec::new();
            for (url, profile) in one
                .profiles
                .iter()
                .filter(|(url, _)| other.has_all && !other.profiles.contains_key(*url))
            {
                let datasets = &profile.route.datasets;
                let why = match () {
                    () if !datasets.is_empty()
                        && datasets.iter().all(|dataset| known.contains(dataset)) =>
                    {
                        "the other index has its datasets in another entry"
                    }
                    () if other.has_partial_catalog => {
                        "the index that lacks it read its catalog only in part"
                    }
                    () => {
                        sure.push(url.clone());
                        continue;
                    }
                };
                doubtful.push(EndpointDiff {
                    url: url.clone(),
                    not_compared: vec![format!("everything: {why}")],
                    ..EndpointDiff::default()
                });
            }
            sure
        };
        let (added, removed) = (only_in(new, old), only_in(old, new));
        let mut diff = Self {
            format: 1,
            started: Change { old: old.started, new: new.started },
            added,
            removed,
            endpoints: doubtful,
            unchanged: 0,
            unmeasured: 0,
        };
        // An index that does not list its endpoints may have had any of them, and measured nothing.
        let nothing = Profile::default();
        for url in old.profiles.keys().merge(new.profiles.keys()).dedup() {
            let profiles =
                [old, new].map(|own| own.profiles.get(url).or((!own.has_all).then_some(&nothing)));
            let [Some(before), Some(after)] = profiles else { continue };
            match EndpointDiff::new(url, before, after) {
                own if own.has_changed() || !own.not_compared.is_empty() => {
                    diff.endpoints.push(own)
                }
                _ if after.figures.as_ref().is_none_or(|own| own.size() == 0) => {
                    diff.unmeasured += 1
                }
                _ => diff.unchanged += 1,
            }
        }
        diff
    }
}
