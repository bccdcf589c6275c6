//! Applies one changeset to the triples that a replica of `quadrat follow` knows from a feed, and
//! updates each affected triple's status.
//!
//! A triple is *matched* if it is in a solution of one of the replica's interests (its graph
//! patterns). It is a *partial match* if it only matches one of their triple patterns.

use super::feed::Changeset;
use super::join::Join;
use super::known::{KnownTriples, MatchStatus, TripleIds, ids_of};
use super::literals::{lexical_variants, normalized_value};
use super::matching::JoinMatcher;
use super::pattern::{PatternSet, Triple};
use super::subscription::FeedInterests;
use crate::rdf::canonical_form;
use crate::store::disk::DiskId;
use foldhash::HashSet;
use itertools::Itertools;

/// Matches triples against all interests that one replica has in one feed.
pub(super) struct InterestMatcher {
    pub joins: Vec<Join>,
    /// The triple patterns of all `joins`.
    pub patterns: PatternSet,
    /// One matcher for each of `joins`.
    join_matchers: Vec<JoinMatcher>,
    /// `LIVE_ON_SOURCE`: partial matches are not stored, but queried from the source's endpoint.
    pub is_live_on_source: bool,
}

/// The net effect of a changeset. No triple is in both parts.
struct NetChange {
    /// Triples that are to be known afterwards. Some may be known already.
    added: Vec<TripleIds>,
    /// Known triples that are to be forgotten.
    removed: HashSet<TripleIds>,
}

impl InterestMatcher {
    pub fn new(interests: &FeedInterests) -> Self {
        let joins = interests.joins.clone();
        Self {
            patterns: joins.iter().flat_map(|join| &join.patterns).collect(),
            join_matchers: joins.iter().map(JoinMatcher::new).collect(),
            joins,
            is_live_on_source: interests.is_live_on_source,
        }
    }

    /// Whether `triple` is in a solution of any interest over the `known` triples.
    pub fn is_in_match(&self, known: &KnownTriples, triple: TripleIds) -> bool {
        self.join_matchers.iter().any(|matcher| matcher.is_in_match(known, triple))
    }

    /// Forgets earlier searches. Call this before using the matcher on another set of known
    /// triples.
    pub fn clear_caches(&self) {
        self.join_matchers.iter().for_each(JoinMatcher::clear_cache);
    }

    /// Adds to `dependents` matched triples, among them all that are matched only thanks to
    /// `triple`.
    fn collect_dependents(
        &self,
        known: &KnownTriples,
        triple: TripleIds,
        dependents: &mut HashSet<TripleIds>,
    ) {
        for matcher in &self.join_matchers {
            matcher.collect_dependents(known, triple, dependents);
        }
    }

    /// Works out which triples `changeset` adds and removes, of those that match a triple pattern.
    /// The other arguments are those of [`Self::apply`].
    fn net_change(
        &self,
        known: &mut KnownTriples,
        changeset: &Changeset,
        mut completions: Vec<Triple>,
        compares_by_value: bool,
    ) -> NetChange {
        let graphs = known.graphs.clone();
        let relevant = |triples: &[Triple]| {
            triples
                .iter()
                .filter(|triple| self.patterns.matches(triple))
                .map(|triple| triple.each_ref().map(|term| graphs.scope_blank_node(term)))
                .collect_vec()
        };
        let (feed_removed, feed_added) = (relevant(&changeset.removed), relevant(&changeset.added));
        let mut removed = HashSet::default();
        for subject in changeset.cleared.iter().unique() {
            let subject = DiskId::of(graphs.scope_blank_node(subject).as_ref());
            removed.extend(known.scan([Some(subject), None, None]));
        }
        for triple in &feed_removed {
            removed.extend(known.scan(ids_of(triple).map(Some)));
        }
        if compares_by_value {
            // An unknown triple that is removed, or is added in a non-canonical form, may be known
            // in a server's lexical form, which then goes. A triple that is added in canonical form
            // is a separate triple beside one in another form.
            let non_canonical = feed_added
                .iter()
                .filter(|[_, _, object]| canonical_form(object).as_ref() != Some(object));
            let unknown = feed_removed
                .iter()
                .chain(non_canonical)
                .filter(|triple| known.status(ids_of(triple)).is_none());
            removed.extend(unknown.flat_map(|triple| lexical_variants(known, triple)));
            let normalized = |[s, p, o]: &Triple| {
                ids_of(&[s.clone(), p.clone(), normalized_value(o).unwrap_or(o.clone())])
            };
            // The changeset overrules the endpoint about the triples that it names. If a removed
            // triple is back at the endpoint, a later changeset adds it again.
            let named: HashSet<_> =
                feed_removed.iter().chain(&feed_added).map(normalized).collect();
            completions.retain(|triple| {
                !named.contains(&normalized(triple)) && lexical_variants(known, triple).is_empty()
            });
        }
        let added = feed_added.into_iter().chain(completions);
        let added = added.map(|triple| known.intern(triple)).collect_vec();
        for triple in &added {
            removed.remove(triple);
        }
        NetChange { added, removed }
    }

    /// Applies `changeset` to `known`.
    ///
    /// `completions` are further triples to add, which the source's endpoint gave for the
    /// changeset's additions. If `compares_by_value`, a known literal may have a server's lexical
    /// form in place of the feed's.
    pub fn apply(
        &self,
        known: &mut KnownTriples,
        changeset: &Changeset,
        completions: Vec<Triple>,
        compares_by_value: bool,
    ) {
        let NetChange { added, removed } =
            self.net_change(known, changeset, completions, compares_by_value);

        // Additions go first, so that replacing one value by another breaks no match.
        let mut were_preexisting = HashSet::default();
        for &triple in &added {
            if known.status(triple).is_some() {
                continue;
            }
            known.set_status(triple, Some(MatchStatus::Partial));
            self.join_matchers.iter().for_each(|matcher| matcher.record_added(triple));
            let mut now_matched = HashSet::default();
            self.collect_dependents(known, triple, &mut now_matched);
            for matched in now_matched {
                match known.status(matched) {
                    Some(MatchStatus::Matched) => continue,
                    Some(MatchStatus::Preexisting) => _ = were_preexisting.insert(matched),
                    _ => {}
                }
                known.set_status(matched, Some(MatchStatus::Matched));
            }
        }

        let mut maybe_unmatched = HashSet::default();
        for triple in removed {
            if known.status(triple) == Some(MatchStatus::Matched) {
                self.collect_dependents(known, triple, &mut maybe_unmatched);
            }
            known.set_status(triple, None);
        }
        for &triple in &maybe_unmatched {
            if known.status(triple).is_some() && !self.is_in_match(known, triple) {
                let status = if were_preexisting.contains(&triple) {
                    MatchStatus::Preexisting
                } else {
                    MatchStatus::Partial
                };
                known.set_status(triple, Some(status));
            }
        }

        if self.is_live_on_source {
            for triple in added.into_iter().chain(maybe_unmatched) {
                if known.status(triple) == Some(MatchStatus::Partial) {
                    known.set_status(triple, None);
                }
            }
        }
    }
}
