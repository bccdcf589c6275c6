//! Computes a replica's matches from scratch, when `quadrat follow` begins to follow a feed or the
//! replica's interests (its graph patterns) have changed.
//!
//! The *candidates* are the triples to search for matches. They replace the *known* triples, which
//! the replica's saved state has for the feed. The *target* is the store that holds the replica.

use super::apply::InterestMatcher;
use super::error::FollowError;
use super::known::{KnownTriples, MatchStatus, ids_of};
use super::literals::lexical_variants;
use super::pattern::Triple;
use super::replica::Replica;
use super::seed::Candidates;
use crate::rdf::canonical_form;
use crate::store::disk::{Change, DiskId};
use itertools::Itertools;

/// Adds to `candidates` the target's triples that match a triple pattern and that `follow` did not
/// put there. If `reads_partial_matches`, does the same for each endpoint that stores partial
/// matches.
pub(super) async fn add_existing_triples(
    replica: &Replica,
    matcher: &InterestMatcher,
    known: &KnownTriples,
    candidates: &mut Candidates,
    reads_partial_matches: bool,
) -> Result<(), FollowError> {
    let mut stores = vec![(&replica.target, MatchStatus::Preexisting)];
    if reads_partial_matches {
        let endpoints = replica.partial_match_stores.iter().filter(|store| store.is_remote());
        stores.extend(endpoints.map(|store| (store, MatchStatus::Partial)));
    }
    // A triple that `follow` has written is accounted for, under this feed or another.
    let is_accounted_for = |ids| {
        let mut graphs = known.snapshot.graphs_with(ids);
        graphs.any(|graph| known.graphs.status(graph) != Some(MatchStatus::Preexisting))
    };
    for (store, status) in stores {
        let add = |triple: Triple| {
            if is_accounted_for(ids_of(&triple))
                || store.is_remote()
                    && lexical_variants(known, &triple).into_iter().any(is_accounted_for)
            {
                return Ok(());
            }
            let [_, _, object] = &triple;
            candidates.has_server_literals |= store.is_remote() && canonical_form(object).is_some();
            candidates.add(&triple, status)
        };
        store.for_each_matching(&matcher.patterns, add).await?;
    }
    Ok(())
}

/// Gives each of `candidates` its match status, and puts them in place of the `old` triples in the
/// replica's state, without committing. Returns the part of that change that is to be sent on.
pub(super) fn replace_known_triples(
    replica: &mut Replica,
    matcher: &InterestMatcher,
    old: &KnownTriples,
    mut candidates: Candidates,
) -> Result<Change, FollowError> {
    // An endpoint is not sent the triples that were read from it, unless an output feed needs them.
    let sends_preexisting = !replica.target.is_remote() || replica.has_output_feed();
    let writer = &mut replica.state.writer;
    let graphs = &old.graphs;
    let new = KnownTriples::new(writer.snapshot(&candidates.staging.finish()?)?, graphs.clone());
    let (mut added, mut removed) = (writer.stage(), writer.stage());
    // These change only the state, and are not sent.
    let (mut added_unsent, mut removed_unsent) = (writer.stage(), writer.stage());
    for ids in new.scan([None; 3]) {
        let before = old.status(ids);
        let is_preexisting =
            new.snapshot.graphs_with(ids).contains(&graphs.id(MatchStatus::Preexisting));
        let now = if matcher.is_in_match(&new, ids) {
            Some(MatchStatus::Matched)
        } else if is_preexisting || before == Some(MatchStatus::Preexisting) {
            Some(MatchStatus::Preexisting)
        } else {
            (!matcher.is_live_on_source).then_some(MatchStatus::Partial)
        };
        if now == before {
            continue;
        }
        let triple = new.snapshot.terms(ids);
        if let Some(now) = now {
            let staging =
                if is_preexisting && !sends_preexisting { &mut added_unsent } else { &mut added };
            graphs.stage(&triple, now, staging)?;
        }
        if let Some(before) = before {
            graphs.stage(&triple, before, &mut removed)?;
        }
    }
    for ids in
        old.scan([None; 3]).filter(|&ids| new.status(ids.map(DiskId::without_location)).is_none())
    {
        let Some(before) = old.status(ids) else { continue };
        let staging =
            if before == MatchStatus::Preexisting { &mut removed_unsent } else { &mut removed };
        graphs.stage(&old.snapshot.terms(ids), before, staging)?;
    }
    writer.apply_change(added_unsent, removed_unsent)?;
    Ok(writer.apply_change(added, removed)?)
}
