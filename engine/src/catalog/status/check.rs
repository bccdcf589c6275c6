//! Runs `quadrat catalog status`: probes every endpoint and dump of a catalog concurrently, adds
//! the results to their histories, and rewrites the status file.

use super::condition::Condition;
use super::file::MANAGED_PROPERTIES;
use super::model::{Check, MonitoredAddress, Status};
use super::target::Target;
use crate::catalog::error::CatalogError;
use crate::catalog::managed_file::{ManagedFile, now};
use crate::catalog::read::Catalog;
use crate::source::{Probe, Sources};
use futures::future::join_all;
use itertools::Itertools;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::RwLock;

/// If at least this many hosts are tried and none responds, the local network is taken to be down.
const MANY_HOSTS: usize = 5;

impl Status {
    /// Checks every address in `catalog`, and adds the results to the history in `file`. If `file`
    /// is new and `catalog` is a status file, the history comes from `catalog`. `on_checked` is
    /// called as each check ends.
    pub async fn update(
        catalog: &Catalog,
        file: ManagedFile,
        sources: &Arc<Sources>,
        on_checked: impl Fn(&Target, Condition) + Sync,
    ) -> Result<Self, CatalogError> {
        let mut status = match &file.earlier {
            Some(earlier) => (Self::of_catalog(earlier).map_err(|reason| file.refusal(&reason))?)
                .ok_or_else(|| file.refusal("is not a status file"))?,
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
        let host_locks: HashMap<_, _> =
            targets.iter().map(|target| (target.address.host(), RwLock::new(()))).collect();
        // An address that was throttled last time may get its host paused again, so it waits until
        // the host's other addresses, which hold read locks, are done.
        let was_throttled = |target: &&Target| {
            let earlier = status.endpoints.get(&target.url);
            earlier.is_some_and(|monitored| monitored.history.last() == Some(Condition::Throttled))
        };
        let probes = join_all(targets.iter().sorted_by_key(was_throttled).map(async |target| {
            let host_lock = &host_locks[&target.address.host()];
            let _guard = match was_throttled(&target) {
                true => {
                    drop(host_lock.write().await);
                    None
                }
                false => Some(host_lock.read().await),
            };
            let probe = tokio::spawn(target.clone().probe(sources.clone())).await;
            let probe = probe.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            on_checked(target, Condition::of(&probe));
            (target, probe)
        }))
        .await;
        require_network(&probes)?;

        // Retire every address; `add_check` restores those that are still listed. A partial catalog
        // retires none, since they may be in the part that was not read.
        if !catalog.is_partial() {
            for monitored in status.endpoints.values_mut() {
                monitored.is_retired = true;
            }
        }
        let listed = catalog.entries.iter().flat_map(|entry| entry.datasets_to_copy());
        let kept = file.copies().filter(|_| catalog.is_partial());
        let copies = listed.chain(kept).unique_by(|dataset| &dataset.name).cloned().collect_vec();
        for (target, probe) in probes {
            let was_contacted = !probe.was_not_asked;
            status.add_check(target, Check::new(time, probe), was_contacted);
        }
        status.times.push(time);
        status.update_daily_tallies();
        let mut quads = status.quads(!copies.is_empty());
        quads.extend(catalog.omission_quads().into_quads());
        file.save(quads, &copies, MANAGED_PROPERTIES, |_| false)?;
        Ok(status)
    }

    /// Records the `latest` check of `target`. An address that was not contacted, because its host
    /// asked for too long a pause, keeps its earlier result and history.
    fn add_check(&mut self, target: &Target, latest: Check, was_contacted: bool) {
        let earlier = self.endpoints.get(&target.url);
        let online = latest.condition.is_online().then_some(latest.time);
        let mut history = earlier.map(|earlier| earlier.history.clone()).unwrap_or_default();
        if was_contacted {
            history.record(self.times.len(), latest.condition);
        }
        let monitored = MonitoredAddress {
            title: target.title.clone().or_else(|| earlier?.title.clone()),
            first_online: earlier.and_then(|earlier| earlier.first_online).or(online),
            last_online: online.or_else(|| earlier?.last_online),
            is_retired: false,
            is_dump: target.is_dump,
            is_entire_entry: target.is_entire_entry,
            days: Vec::new(),
            dumps: target.dumps.clone(),
            named_by: target.address.named_by,
            latest: earlier
                .filter(|_| !was_contacted)
                .map_or(latest, |earlier| earlier.latest.clone()),
            history,
        };
        self.endpoints.insert(target.url.clone(), monitored);
    }
}

/// Fails if at least [`MANY_HOSTS`] hosts were tried and none responded.
fn require_network(probes: &[(&Target, Probe)]) -> Result<(), CatalogError> {
    let failed_hosts = (probes.iter())
        .filter(|(_, probe)| probe.failure.is_some() && Condition::of(probe) != Condition::Blocked)
        .filter_map(|(target, probe)| Some((target.address.host()?, &probe.failure)))
        .unique_by(|(host, _)| host.clone())
        .collect_vec();
    match &failed_hosts[..] {
        [(_, Some(first)), ..]
            if failed_hosts.len() >= MANY_HOSTS
                && probes.iter().all(|(_, probe)| probe.reply.is_none()) =>
        {
            Err(CatalogError::Failed(format!(
                "none of {} hosts gave any reply, so this machine's network is to blame, and \
                 nothing was recorded. The first: {first}",
                failed_hosts.len()
            )))
        }
        _ => Ok(()),
    }
}
