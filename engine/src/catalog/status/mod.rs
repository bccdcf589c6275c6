//! Which endpoints and dumps are alive, now and over time.

mod condition;
mod file;
mod history;
mod target;

pub use condition::Condition;
pub use history::Tally;
pub use target::Target;

use super::Catalog;
use super::error::CatalogError;
use super::record::{Record, now};
use crate::rdf::terms::repair_iri;
use crate::source::{NamedBy, Probe, Sources};
use futures::future::join_all;
use history::{History, Times};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::RwLock;

/// If this many hosts are asked and none replies, the fault is in our own network.
const MANY_HOSTS: usize = 5;
/// The spans over which uptime is given, in days.
pub const WINDOWS: [usize; 4] = [1, 7, 30, 365];

/// The latest check of an endpoint.
#[derive(Clone, Debug)]
pub struct Check {
    pub time: Timestamp,
    pub condition: Condition,
    /// Why it is offline, in words.
    pub reason: Option<String>,
    /// Of its answer, in seconds.
    pub latency: Option<f64>,
    pub server: Option<String>,
    pub moved_to: Option<String>,
}

/// An endpoint or a dump that is, or was, watched.
#[derive(Clone, Debug)]
pub struct Watched {
    pub title: Option<String>,
    pub latest: Check,
    pub first_online: Option<Timestamp>,
    pub last_online: Option<Timestamp>,
    /// The catalog no longer lists it. Its history is kept, should it come back.
    pub is_retired: bool,
    pub is_dump: bool,
    is_listed: bool,
    /// The tallies of the 365 days up to the file's latest check, the latest first.
    pub days: Vec<Tally>,
    history: History,
    dumps: Vec<String>,
    named_by: NamedBy,
}

impl Watched {
    pub fn uptime(&self, days: usize) -> Tally {
        self.days.iter().take(days).copied().sum()
    }
}

/// The content of a status file.
#[derive(Debug, Default)]
pub struct Status {
    times: Times,
    /// By URL.
    pub endpoints: IndexMap<String, Watched>,
}

impl Check {
    fn new(time: Timestamp, probe: Probe) -> Self {
        let latency = probe.reply.as_ref().filter(|_| probe.failure.is_none());
        Self {
            time,
            condition: Condition::of(&probe),
            latency: latency.map(|reply| reply.latency.as_millis() as f64 / 1000.0),
            reason: probe.failure.map(|failure| failure.message),
            server: (probe.reply.and_then(|reply| reply.server))
                .map(|server| server.chars().take(200).collect()),
            moved_to: probe.moved_to.map(String::from),
        }
    }
}

impl Status {
    /// When the latest check was made.
    pub fn checked(&self) -> Option<Timestamp> {
        self.times.last()
    }

    /// Those that the catalog still lists.
    pub fn current(&self) -> impl Iterator<Item = (&String, &Watched)> {
        self.endpoints.iter().filter(|(_, watched)| !watched.is_retired)
    }

    /// Of `addresses`, which one dataset needs, the one that fared worst at its latest check.
    pub fn worst_of<'a>(
        &self,
        addresses: impl IntoIterator<Item = &'a String>,
    ) -> Option<&Watched> {
        let watched =
            addresses.into_iter().filter_map(|url| self.endpoints.get(repair_iri(url)?.as_str()));
        watched.filter(|watched| !watched.is_retired).max_by_key(|watched| watched.latest.condition)
    }

    /// Checks every address in `catalog`, and adds the results to the history in `record`, or to
    /// that in `catalog` if `record` is new. `done` hears of each address.
    pub async fn update(
        catalog: &Catalog,
        record: Record,
        sources: &Arc<Sources>,
        done: impl Fn(&Target, Condition) + Sync,
    ) -> Result<Self, CatalogError> {
        let mut status = match &record.earlier {
            Some(earlier) => (Self::of_catalog(earlier).map_err(|why| record.refusal(&why))?)
                .ok_or_else(|| record.refusal("is not a status file"))?,
            None => catalog.status()?.unwrap_or_default(),
        };
        let targets = catalog.targets();
        let has_login = |target: &&Target| {
            target.address.url.parse().is_ok_and(|url| sources.client.has_login(&url))
        };
        if let Some(target) = targets.iter().find(has_login) {
            tracing::warn!(
                "the login in the URL of {} is not written to the status file, so a job that takes \
                 that file for its catalog needs the login under `hosts` in its config",
                target.url
            );
        }
        let time = now();
        let hosts: HashMap<_, _> =
            targets.iter().map(|target| (target.address.host(), RwLock::new(()))).collect();
        // One that throttled before may close its host again, so it waits for the host's others.
        let goes_last = |target: &&Target| {
            let earlier = status.endpoints.get(&target.url);
            earlier.is_some_and(|watched| watched.history.last() == Some(Condition::Throttled))
        };
        let probes = join_all(targets.iter().sorted_by_key(goes_last).map(async |target| {
            let host = &hosts[&target.address.host()];
            let _turn = match goes_last(&target) {
                true => {
                    drop(host.write().await);
                    None
                }
                false => Some(host.read().await),
            };
            let probe = tokio::spawn(target.clone().probe(sources.clone())).await;
            let probe = probe.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            done(target, Condition::of(&probe));
            (target, probe)
        }))
        .await;
        blame_own_network(&probes)?;

        // What a partial catalog lacks may still be in the part that was not read.
        status
            .endpoints
            .values_mut()
            .for_each(|watched| watched.is_retired |= !catalog.is_partial());
        let listed = catalog.entries.iter().flat_map(|entry| entry.datasets_to_copy());
        let kept = record.copies().filter(|_| catalog.is_partial());
        let copies = listed.chain(kept).unique_by(|dataset| &dataset.name).cloned().collect_vec();
        for (target, probe) in probes {
            let was_asked = !probe.was_not_asked;
            status.add(target, Check::new(time, probe), was_asked);
        }
        status.times.push(time);
        status.count_days();
        let mut quads = status.quads(!copies.is_empty());
        quads.extend(catalog.omissions().into_quads());
        record.save(quads, &copies, file::MANAGED, |_| false)?;
        Ok(status)
    }

    /// An address that was not asked keeps what is known of it.
    fn add(&mut self, target: &Target, latest: Check, was_asked: bool) {
        let earlier = self.endpoints.get(&target.url);
        let online = latest.condition.is_online().then_some(latest.time);
        let mut history = earlier.map(|earlier| earlier.history.clone()).unwrap_or_default();
        if was_asked {
            history.record(self.times.len(), latest.condition);
        }
        let watched = Watched {
            title: target.title.clone().or_else(|| earlier?.title.clone()),
            first_online: earlier.and_then(|earlier| earlier.first_online).or(online),
            last_online: online.or_else(|| earlier?.last_online),
            is_retired: false,
            is_dump: target.is_dump,
            is_listed: target.is_listed,
            days: Vec::new(),
            dumps: target.dumps.clone(),
            named_by: target.address.named_by,
            latest: earlier.filter(|_| !was_asked).map_or(latest, |earlier| earlier.latest.clone()),
            history,
        };
        self.endpoints.insert(target.url.clone(), watched);
    }

    fn count_days(&mut self) {
        let ages = self.times.ages();
        for watched in self.endpoints.values_mut() {
            watched.days = watched.history.by_day(&ages, WINDOWS[3]);
        }
    }
}

fn blame_own_network(probes: &[(&Target, Probe)]) -> Result<(), CatalogError> {
    let asked = (probes.iter())
        .filter(|(_, probe)| probe.failure.is_some() && Condition::of(probe) != Condition::Blocked)
        .filter_map(|(target, probe)| Some((target.address.host()?, &probe.failure)))
        .unique_by(|(host, _)| host.clone())
        .collect_vec();
    match &asked[..] {
        [(_, Some(first)), ..]
            if asked.len() >= MANY_HOSTS && probes.iter().all(|(_, p)| p.reply.is_none()) =>
        {
            Err(CatalogError::Failed(format!(
                "none of {} hosts gave any reply, so this machine's network is to blame, and \
                 nothing was recorded. The first: {first}",
                asked.len()
            )))
        }
        _ => Ok(()),
    }
}
