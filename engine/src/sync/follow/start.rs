//! Where in a feed a replica begins and with which triples, and what a changed interest means.

use super::apply::Wants;
use super::feed::{ChangesetId, Feed};
use super::interest::Track;
use super::known::{Known, Shelves, Status};
use super::pattern::Pattern;
use super::replica::{Replica, Sent};
use super::seed::{Heap, as_endpoint};
use super::state::Mark;
use super::{Follower, Seed, Start};
use crate::store::disk::{Change, DiskId};
use crate::store::terms::fingerprint;
use crate::store::{read_text, usual_spelling};
use crate::sync::SyncError;
use itertools::Itertools;
use std::fs::File;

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
            track.feed.name == mark.feed
                && track.is_live == mark.is_live
                && texts(track) == mark.joins
        },
        |track, mark| track.feed.name == mark.feed && track.is_live == mark.is_live,
        |track, mark| track.feed.name == mark.feed,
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
fn suffices(mark: &Mark, track: &Track, wants: &Wants) -> bool {
    match mark.is_live {
        true => track.is_live && texts(track).iter().all(|join| mark.joins.contains(join)),
        false => wants
            .sieve
            .0
            .iter()
            .all(|pattern| mark.shapes.iter().any(|own| own.covers(&pattern.shape()))),
    }
}

impl Follower {
    fn seed_of(&self, track: &Track) -> Result<Option<String>, SyncError> {
        let missing = || {
            SyncError::Wrong(format!(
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
    async fn first_id(&self, track: &Track, seed: Option<&str>) -> Result<ChangesetId, SyncError> {
        let feed = Feed::new(track.feed.clone(), self.sources.clone());
        let newest = match self.options.from {
            Some(Start::At(id)) => return Ok(id),
            Some(Start::Newest) => return feed.newest().await,
            None => feed.newest().await?,
        };
        if let Some(first) = feed.first_published().await {
            return Ok(first);
        }
        if let Some(path) = [IRAP_CURSOR.into(), self.options.folder.join(IRAP_CURSOR)]
            .iter()
            .find(|path| path.exists())
        {
            let text =
                File::open(path).map_err(Into::into).and_then(|file| read_text(file, 1 << 20));
            let id = text.map_err(|error| error.to_string()).and_then(|text| text.parse());
            return id.map_err(|why| SyncError::Wrong(format!("{}: {why}", super::shown(path))));
        }
        if track.source.is_some()
            && seed.and_then(|seed| as_endpoint(seed, &self.sources)) == track.source
        {
            return Ok(newest);
        }
        feed.oldest(newest).await.ok_or_else(|| SyncError::Wrong(format!(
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
    ) -> Result<(usize, Sent), SyncError> {
        let seed = self.seed_of(track)?;
        let start = [seed.clone(), self.options.from.map(|own| own.to_string())]
            .map(|own| own.map(|own| format!("{:016x}", fingerprint(&[&own]) as u64)));
        let marks = &mut replica.state.note.marks;
        let (old, number) =
            (number.map(|number| marks[number].clone()), number.unwrap_or(marks.len()));
        let is_asked = |old: &Mark| {
            start.iter().zip(&old.start).any(|(now, then)| now.is_some() && now != then)
        };
        let going_on = old.as_ref().filter(|old| !is_asked(old) && suffices(old, track, wants));
        if old.is_some() && going_on.is_none() && start == [None, None] {
            return Err(SyncError::Wrong(format!(
                "the interests in {} now need triples that have not been kept; begin again with --seed, or with --from",
                track.feed.name
            )));
        }
        let (feed, is_live, joins, shapes) = (
            track.feed.name.clone(),
            track.is_live,
            texts(track),
            wants.sieve.0.iter().map(Pattern::shape).collect(),
        );
        let mut mark = match going_on {
            Some(old) => Mark { feed, is_live, joins, shapes, ..old.clone() },
            None => {
                let (by_value, found_in) = old
                    .as_ref()
                    .map(|old| (old.by_value && seed.is_none(), old.found_in.clone()))
                    .unwrap_or_default();
                let next = self.first_id(track, seed.as_deref()).await?;
                Mark {
                    feed,
                    is_live,
                    joins,
                    shapes,
                    start,
                    next,
                    applied: None,
                    by_value,
                    found_in,
                }
            }
        };
        mark.by_value |= is_live;
        if let Some(old) = going_on {
            if old.feed != mark.feed {
                tracing::warn!(
                    "{} is taken for the new address of {}, and goes on at {}",
                    mark.feed,
                    old.feed,
                    old.next
                );
            }
            if (&old.joins, old.is_live) == (&mark.joins, is_live) {
                marks[number] = mark;
                return Ok((number, Sent::default()));
            }
        }

        let (known, writer) = (replica.known(number)?, &replica.state.writer);
        let mut heap =
            Heap { staging: writer.stage(), shelves: Shelves::new(number), by_value: false };
        match seed.filter(|_| going_on.is_none()) {
            Some(seed) => {
                heap.seed(&seed, wants, &writer.scratch(), &self.sources, self.progress).await?
            }
            None => {
                let triples = known.scan([None; 3]).map(|ids| ids.map(|id| known.term(id)));
                triples
                    .filter(|own| wants.sieve.fits(own))
                    .try_for_each(|own| heap.put(&own, Status::Aside))?;
                if going_on.is_none() {
                    let found_in = adopt(replica, wants, &known, &mut heap).await?;
                    mark.found_in = mark.found_in.into_iter().chain(found_in).unique().collect();
                }
            }
        }
        (self.progress)(&format!("finding the matches for {}", replica.target.location));
        mark.by_value |= heap.by_value;
        let (change, applied) = (sort_out(replica, wants, &known, heap)?, mark.applied);
        let marks = &mut replica.state.note.marks;
        marks.splice(number..marks.len().min(number + 1), [mark]);
        Ok((number, replica.commit(change, number, applied).await?))
    }
}

/// Takes what the target has for known, and what an endpoint for partial matches has. Gives the
/// embedded target's graphs that had some.
async fn adopt(
    replica: &Replica,
    wants: &Wants,
    known: &Known,
    heap: &mut Heap,
) -> Result<Vec<String>, SyncError> {
    let (whole, mut graphs) = (&known.snapshot, Vec::new());
    let asides =
        replica.asides.iter().filter(|own| own.is_remote()).map(|own| (own, Status::Aside));
    for (store, status) in [(&replica.target, Status::Found)].into_iter().chain(asides) {
        let take = |triple: super::Triple| {
            // What we put there is accounted for, under this feed or another.
            if whole.graphs_with(super::known::ids_of(&triple)).next().is_some()
                || !super::apply::twins(known, &triple).is_empty()
            {
                return Ok(());
            }
            heap.by_value |= store.is_remote() && usual_spelling(&triple[2]).is_some();
            heap.put(&triple, status)
        };
        graphs.extend(store.read(&wants.sieve, take).await?);
    }
    Ok(graphs)
}

/// Makes `heap` all that is known, in place of `old`. Gives what that changes for the target.
fn sort_out(
    replica: &mut Replica,
    wants: &Wants,
    old: &Known,
    mut heap: Heap,
) -> Result<Change, SyncError> {
    let may_lack_found = !replica.target.is_remote() || replica.has_output();
    let (writer, shelves) = (&mut replica.state.writer, &old.shelves);
    let new = Known::new(writer.snapshot(&heap.staging.finish()?)?, shelves.clone());
    // What is added and removed; and the same where the target is not to hear of it.
    let [mut added, mut removed, mut quietly_added, mut quietly_removed] =
        [(); 4].map(|()| writer.stage());
    for ids in new.scan([None; 3]) {
        let before = old.status(ids);
        let is_found = new.status(ids) == Some(Status::Found);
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
