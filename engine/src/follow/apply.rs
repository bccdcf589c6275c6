//! Applies one changeset to what is known of its source.

use super::Triple;
use super::feed::{Changeset, Sieve};
use super::known::{Ids, Known, Status, ids_of};
use super::matching::Matcher;
use super::pattern::Join;
use super::values::{twins, value_of};
use crate::rdf::canonical_form;
use crate::store::disk::DiskId;
use foldhash::HashSet;
use itertools::Itertools;

/// All that a replica wants of one source.
pub(super) struct Wants {
    pub joins: Vec<Join>,
    pub sieve: Sieve,
    matchers: Vec<Matcher>,
    /// Nothing is kept aside; the source is asked for it.
    pub is_live: bool,
}

impl Wants {
    pub fn new(joins: Vec<Join>, is_live: bool) -> Self {
        let patterns = joins.iter().flat_map(|join| &join.patterns).unique().cloned().collect();
        Self {
            sieve: Sieve(patterns),
            matchers: joins.iter().map(Matcher::new).collect(),
            joins,
            is_live,
        }
    }

    pub fn matches(&self, known: &Known, triple: Ids) -> bool {
        self.matchers.iter().any(|matcher| matcher.matches(known, triple))
    }

    /// Before it is used on other triples than so far.
    pub fn forget(&self) {
        self.matchers.iter().for_each(Matcher::forget);
    }

    fn dependents(&self, known: &Known, triple: Ids, found: &mut HashSet<Ids>) {
        self.matchers.iter().for_each(|matcher| matcher.dependents(known, triple, found));
    }

    /// The triples that `changeset` brings, with those that the source `told`, and those that it
    /// takes. `by_value`, a known literal may have a server's spelling and not the feed's.
    fn net(
        &self,
        known: &mut Known,
        changeset: &Changeset,
        told: Vec<Triple>,
        by_value: bool,
    ) -> (Vec<Ids>, HashSet<Ids>) {
        let shelves = known.shelves.clone();
        let own = |triples: &[Triple]| {
            let fitting = triples.iter().filter(|triple| self.sieve.fits(triple));
            fitting.map(|triple| triple.each_ref().map(|term| shelves.scoped(term))).collect_vec()
        };
        let (removed, added) = (own(&changeset.removed), own(&changeset.added));
        let mut gone = HashSet::default();
        for subject in changeset.cleared.iter().unique() {
            gone.extend(known.scan([
                Some(DiskId::of(shelves.scoped(subject).as_ref())),
                None,
                None,
            ]));
        }
        for triple in &removed {
            gone.extend(known.scan(ids_of(triple).map(Some)));
        }
        let mut told = told;
        if by_value {
            // What the feed adds in the usual spelling is a triple of its own beside one in another.
            let respelt =
                added.iter().filter(|own| canonical_form(&own[2]).as_ref() != Some(&own[2]));
            let unknown =
                removed.iter().chain(respelt).filter(|own| known.status(ids_of(own)).is_none());
            gone.extend(unknown.flat_map(|triple| twins(known, triple)));
            let value = |[s, p, o]: &Triple| {
                ids_of(&[s.clone(), p.clone(), value_of(o).unwrap_or(o.clone())])
            };
            // The feed has the last word on what it names. If that is back, a later changeset says so.
            let named: HashSet<_> = removed.iter().chain(&added).map(value).collect();
            told.retain(|triple| {
                !named.contains(&value(triple)) && twins(known, triple).is_empty()
            });
        }
        let come = added.into_iter().chain(told).map(|triple| known.intern(triple)).collect_vec();
        come.iter().for_each(|triple| _ = gone.remove(triple));
        (come, gone)
    }

    /// Additions go first, so that a value that is swapped for another breaks no match.
    pub fn apply(
        &self,
        known: &mut Known,
        changeset: &Changeset,
        told: Vec<Triple>,
        by_value: bool,
    ) {
        let (come, gone) = self.net(known, changeset, told, by_value);
        let (mut were_found, mut touched) = (HashSet::default(), HashSet::default());
        for &triple in &come {
            if known.status(triple).is_some() {
                continue;
            }
            known.set(triple, Some(Status::Aside));
            self.matchers.iter().for_each(|matcher| matcher.note_added(triple));
            self.dependents(known, triple, &mut touched);
            for matched in std::mem::take(&mut touched) {
                match known.status(matched) {
                    Some(Status::Matched) => continue,
                    Some(Status::Found) => _ = were_found.insert(matched),
                    _ => {}
                }
                known.set(matched, Some(Status::Matched));
            }
        }
        for triple in gone {
            if known.status(triple) == Some(Status::Matched) {
                self.dependents(known, triple, &mut touched);
            }
            known.set(triple, None);
        }
        for &triple in &touched {
            if known.status(triple).is_some() && !self.matches(known, triple) {
                known.set(
                    triple,
                    Some(if were_found.contains(&triple) { Status::Found } else { Status::Aside }),
                );
            }
        }
        for triple in come.into_iter().chain(touched).filter(|_| self.is_live) {
            if known.status(triple) == Some(Status::Aside) {
                known.set(triple, None);
            }
        }
    }
}
