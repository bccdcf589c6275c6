//! Where in a feed a replica begins and with which triples, and what a changed interest means.

use super::apply::Wants;
use super::error::FollowError;
use super::feed::{Beginning, ChangesetId, Feed};
use super::interest::Track;
use super::known::{Known, Shelves, Status, ids_of};
use super::pattern::Pattern;
use super::replica::{Replica, Sent};
use super::seed::{Heap, as_endpoint};
use super::state::{Mark, Owed};
use super::values::twins;
use super::{Follower, Seed, Start, Triple};
use crate::rdf::canonical_form;
use crate::rdf::read::read_text_file;
use crate::store::disk::{Change, DiskId};
use crate::system::fingerprint;
use itertools::Itertools;

/// The file in which iRap keeps its cursor.
const IRAP_CURSOR: &str = "lastDownloadDate.dat";

fn texts(track: &Track) -> Vec<String> {
    track.joins.iter().map(ToString::to_string).sorted().collect()
}

/// The mark that goes with each track: that of its feed, or else one with the same interests whose
/// feed the file no longer names.
pub(super) fn marks_of(tracks: &[Track], marks: &[Mark]) -> Vec<Option<usize>> {
    let tests: [fn(&Track, &Mark) -> bool; 4] = [
        |track, mark| {
            track.feed.key() == mark.feed
                && track.is_live == mark.is_live
                && texts(track) == mark.joins
        },
        |track, mark| track.feed.key() == mark.feed && track.is_live == mark.is_live,
        |track, mark| track.feed.key() == mark.feed,
        |track, mark| texts(track) == mark.joins,
    ];
    let mut found = vec![None; tracks.len()];
    for (test, (at, track)) in tests.iter().cartesian_product(tracks.iter().enumerate()) {
        let free = (0..marks.len()).find(|&i| !found.contains(&Some(i)) && test(track, &marks[i]));
        found[at] = found[at].or(free);
    }
    found
}

/// Whether all that `wants` needs has been kept under `mark`.
pub(super) fn suffices(mark: &Mark, track: &Track, wants: &Wants) -> bool {
    match mark.is_live {
        true => track.is_live && texts(track).iter().all(|join| mark.joins.contains(join)),
        false => wants
            .sieve
            .0
            .iter()
            .all(|pattern| mark.shapes.iter().any(|own| own.covers(&pattern.shape()))),
    }
}

pub(super) fn too_wide(track: &Track) -> FollowError {
    FollowError::Settings(format!(
        "the interests in {} now need triples that have not been kept; begin again with --seed, or with --from",
        track.feed.name
    ))
}

/// What a replica begins with, besides what its target has.
enum Base<'a> {
    Seed(&'a str),
    /// What it has.
    Known,
    /// Its feed begins with the whole.
    Nothing,
}

impl Follower {
    fn seed_of(&self, track: &Track) -> Result<Option<String>, FollowError> {
        let missing = || {
            FollowError::Settings(format!(
                "--seed needs a SOURCE, since the interests in {} have no sourceEndpoint",
                track.feed.name
            ))
        };
        match &self.options.seed {
            None => Ok(None),
            Some(Seed::From(source)) => Ok(Some(source.clone())),
            Some(Seed::SourceEndpoint) => track.source.clone().map(Some).ok_or_else(missing),
        }
    }

    /// Starting too early does no harm in the end, so the newest is taken only when it is sure.
    async fn first_id(
        &self,
        track: &Track,
        feed: &Feed,
        seed: Option<&str>,
        beginning: Option<&Beginning>,
    ) -> Result<ChangesetId, FollowError> {
        let newest = match (self.options.from, beginning) {
            (Some(Start::At(id)), _) => return Ok(id),
            (Some(Start::Newest), _) => return feed.newest().await,
            (None, Some(beginning)) => return Ok(beginning.first),
            (None, None) => feed.newest().await?,
        };
        if let Some(path) = [IRAP_CURSOR.into(), self.options.folder.join(IRAP_CURSOR)]
            .iter()
            .find(|path| path.exists())
        {
            let text = read_text_file(path, 1 << 20);
            let id = text.map_err(|error| error.to_string()).and_then(|text| text.parse());
            return id
                .map_err(|why| FollowError::Settings(format!("{}: {why}", super::shown(path))));
        }
        if track.source.is_some()
            && seed.and_then(|seed| as_endpoint(seed, &self.sources)) == track.source
        {
            return Ok(newest);
        }
        feed.oldest(newest).await.ok_or_else(|| FollowError::Settings(format!(
            "{} does not show where it begins; give the first changeset with --from or in {IRAP_CURSOR} (the newest is {newest})",
            track.feed.name
        )))
    }

    /// Makes the replica fit to follow `track`, and gives the number of its mark.
    pub(super) async fn prepare(
        &self,
        replica: &mut Replica,
        track: &Track,
        wants: &Wants,
        number: Option<usize>,
    ) -> Result<(usize, Sent), FollowError> {
        let seed = self.seed_of(track)?;
        let start = [seed.clone(), self.options.from.map(|own| own.to_string())]
            .map(|own| own.map(|own| format!("{:016x}", fingerprint(&[&own]) as u64)));
        let (feed, note) =
            (Feed::new(track.feed.clone(), self.sources.clone()), &mut replica.state.note);
        let (old, number) =
            (number.map(|number| note.marks[number].clone()), number.unwrap_or(note.marks.len()));
        let is_asked = |old: &&Mark| {
            start.iter().zip(&old.start).any(|(now, then)| now.is_some() && now != then)
        };
        let base = seed.as_deref().map_or(Base::Known, Base::Seed);
        let fresh = |began, token| Mark {
            feed: track.feed.key(),
            is_live: track.is_live,
            joins: texts(track),
            shapes: wants.sieve.0.iter().map(Pattern::shape).collect(),
            start: start.clone(),
            began,
            token,
            applied: None,
            gaps: Vec::new(),
            seen: Vec::new(),
            by_value: track.is_live || old.as_ref().is_some_and(|old| old.by_value),
            found_in: old.iter().flat_map(|old| old.found_in.clone()).collect(),
        };
        let Some(old) = old.as_ref().filter(|old| !is_asked(old)) else {
            if old.is_none() && seed.is_some() && !note.unseeded.contains(&track.feed.key()) {
                note.unseeded.push(track.feed.key());
                replica.state.save()?;
            } else if start == [None, None] && note.unseeded.contains(&track.feed.key()) {
                return Err(FollowError::Settings(
                    "its seed was not finished; give --seed again, or --from to do without".into(),
                ));
            }
            let beginning = feed.beginning().await.unwrap_or_default();
            let began = self.first_id(track, &feed, seed.as_deref(), beginning.as_ref()).await?;
            return self
                .begin(replica, wants, number, fresh(began, beginning.map(|own| own.token)), base)
                .await;
        };

        if old.feed != track.feed.key() {
            tracing::warn!(
                "{} is taken for the new address of {}, and goes on at {}",
                track.feed.name,
                old.feed,
                old.first()
            );
        }
        let beginning = if old.token.is_some() { feed.beginning().await? } else { None };
        if let Some(Beginning { first, token }) =
            beginning.filter(|own| Some(&own.token) != old.token.as_ref())
        {
            tracing::warn!(
                "{} has begun again, and so does {}",
                track.feed.name,
                replica.target.location
            );
            let mark = Mark { start: old.start.clone(), ..fresh(first, Some(token)) };
            return self.begin(replica, wants, number, mark, Base::Nothing).await;
        }
        let mark = fresh(old.began, old.token.clone());
        if !suffices(old, track, wants) {
            // The flags are those that it began with, so it begins at the same changeset.
            return match start {
                [None, None] => Err(too_wide(track)),
                _ => self.begin(replica, wants, number, mark, base).await,
            };
        }
        let mark = Mark {
            start: old.start.clone(),
            applied: old.applied,
            gaps: old.gaps.clone(),
            seen: old.seen.clone(),
            ..mark
        };
        if (&old.joins, old.is_live) == (&mark.joins, mark.is_live) {
            replica.state.note.marks[number] = mark;
            return Ok((number, Sent::default()));
        }
        self.begin(replica, wants, number, mark, Base::Known).await
    }

    /// Finds all matches anew.
    async fn begin(
        &self,
        replica: &mut Replica,
        wants: &Wants,
        number: usize,
        mut mark: Mark,
        base: Base<'_>,
    ) -> Result<(usize, Sent), FollowError> {
        let (known, writer) = (replica.known(number)?, &replica.state.writer);
        let mut heap =
            Heap { staging: writer.stage(), shelves: Shelves::new(number), by_value: false };
        match base {
            Base::Seed(seed) => {
                heap.seed(seed, wants, &writer.scratch(), &self.sources, self.progress).await?
            }
            Base::Known => {
                let triples = known.scan([None; 3]).map(|ids| ids.map(|id| known.term(id)));
                triples
                    .filter(|own| wants.sieve.fits(own))
                    .try_for_each(|own| heap.put(&own, Status::Aside))?;
            }
            Base::Nothing => {}
        }
        if mark.applied.is_none() {
            adopt(replica, wants, &known, &mut heap, matches!(base, Base::Known)).await?;
        }
        (self.progress)(&format!("finding the matches for {}", replica.target.location));
        mark.by_value |= heap.by_value;
        let (change, applied) = (sort_out(replica, wants, &known, heap)?, mark.applied);
        wants.forget();
        let note = &mut replica.state.note;
        let is_whole = number < note.marks.len() && matches!(base, Base::Seed(_));
        note.unseeded.retain(|feed| *feed != mark.feed);
        note.marks.splice(number..note.marks.len().min(number + 1), [mark]);
        Ok((number, replica.commit(Owed { change, mark: number, is_whole, applied }).await?))
    }
}

/// Takes what the target has for known, and perhaps what an endpoint for partial matches has.
async fn adopt(
    replica: &Replica,
    wants: &Wants,
    known: &Known,
    heap: &mut Heap,
    with_asides: bool,
) -> Result<(), FollowError> {
    let asides = replica
        .asides
        .iter()
        .filter(|own| with_asides && own.is_remote())
        .map(|own| (own, Status::Aside));
    for (store, status) in [(&replica.target, Status::Found)].into_iter().chain(asides) {
        let take = |triple: Triple| {
            // What we put there is accounted for, under this feed or another.
            let is_ours = |graph| known.shelves.status(graph) != Some(Status::Found);
            let has = |ids| known.snapshot.graphs_with(ids).any(is_ours);
            if has(ids_of(&triple))
                || store.is_remote() && twins(known, &triple).into_iter().any(has)
            {
                return Ok(());
            }
            heap.by_value |= store.is_remote() && canonical_form(&triple[2]).is_some();
            heap.put(&triple, status)
        };
        store.read(&wants.sieve, take).await?;
    }
    Ok(())
}

/// Makes `heap` all that is known, in place of `old`. Gives what that changes for the target.
fn sort_out(
    replica: &mut Replica,
    wants: &Wants,
    old: &Known,
    mut heap: Heap,
) -> Result<Change, FollowError> {
    let may_lack_found = !replica.target.is_remote() || replica.has_output();
    let (writer, shelves) = (&mut replica.state.writer, &old.shelves);
    let new = Known::new(writer.snapshot(&heap.staging.finish()?)?, shelves.clone());
    // What is added and removed; and the same where the target is not to hear of it.
    let [mut added, mut removed, mut quietly_added, mut quietly_removed] =
        [(); 4].map(|()| writer.stage());
    for ids in new.scan([None; 3]) {
        let before = old.status(ids);
        let is_found = new.snapshot.graphs_with(ids).contains(&shelves.id(Status::Found));
        let now = match wants.matches(&new, ids) {
            true => Some(Status::Matched),
            false if is_found || before == Some(Status::Found) => Some(Status::Found),
            false => (!wants.is_live).then_some(Status::Aside),
        };
        if now != before {
            let (triple, added) = (
                new.snapshot.terms(ids),
                if is_found && !may_lack_found { &mut quietly_added } else { &mut added },
            );
            now.map_or(Ok(()), |now| shelves.put(&triple, now, added))?;
            before.map_or(Ok(()), |before| shelves.put(&triple, before, &mut removed))?;
        }
    }
    for ids in old.scan([None; 3]).filter(|&ids| new.status(ids.map(DiskId::anywhere)).is_none()) {
        let Some(before) = old.status(ids) else { continue };
        shelves.put(
            &old.snapshot.terms(ids),
            before,
            if before == Status::Found { &mut quietly_removed } else { &mut removed },
        )?;
    }
    writer.change(quietly_added, quietly_removed)?;
    Ok(writer.change(added, removed)?)
}
