//! The content of a status file, which `quadrat catalog status` writes: for each endpoint and dump,
//! its latest check and its uptime.

use super::condition::Condition;
use super::history::{CheckTally, CheckTimes, History};
use crate::rdf::terms::repair_iri;
use crate::source::{NamedBy, Probe};
use indexmap::IndexMap;
use jiff::Timestamp;

/// The periods over which uptime is given, in days, from the shortest to the longest.
pub const WINDOWS: [usize; 4] = [1, 7, 30, 365];

/// The result of one check of an address.
#[derive(Clone, Debug)]
pub struct Check {
    pub time: Timestamp,
    pub condition: Condition,
    /// The reason that the check failed.
    pub reason: Option<String>,
    /// The response time of a successful check, in seconds.
    pub latency: Option<f64>,
    /// The server software, as the response names it.
    pub server: Option<String>,
    /// The target of a permanent redirect.
    pub moved_to: Option<String>,
}

/// The status of an endpoint or a dump that is monitored, or once was.
#[derive(Clone, Debug)]
pub struct MonitoredAddress {
    pub title: Option<String>,
    pub latest: Check,
    pub first_online: Option<Timestamp>,
    pub last_online: Option<Timestamp>,
    /// Whether the catalog no longer lists the address. Its history is kept in case it comes back.
    pub is_retired: bool,
    pub is_dump: bool,
    /// Whether the entire endpoint is an entry, besides the datasets in some of its graphs.
    pub(super) is_entire_entry: bool,
    /// A tally for each of the 365 days up to the file's latest check, the latest first.
    pub days: Vec<CheckTally>,
    pub(super) history: History,
    /// The URLs of the endpoint's dumps, unless a copied description gives them.
    pub(super) dumps: Vec<String>,
    pub(super) named_by: NamedBy,
}

impl MonitoredAddress {
    /// The tally of the checks in the last `days` days.
    pub fn uptime(&self, days: usize) -> CheckTally {
        self.days.iter().take(days).copied().sum()
    }
}

/// The content of a status file.
#[derive(Debug, Default)]
pub struct Status {
    /// The times of all checks.
    pub(super) times: CheckTimes,
    /// The status of each endpoint and dump, by URL.
    pub endpoints: IndexMap<String, MonitoredAddress>,
}

impl Check {
    pub(super) fn new(time: Timestamp, probe: Probe) -> Self {
        let success = probe.reply.as_ref().filter(|_| probe.failure.is_none());
        Self {
            time,
            condition: Condition::of(&probe),
            latency: success.map(|reply| reply.latency.as_millis() as f64 / 1000.0),
            reason: probe.failure.map(|failure| failure.message),
            server: (probe.reply.and_then(|reply| reply.server))
                .map(|server| server.chars().take(200).collect()),
            moved_to: probe.moved_to.map(String::from),
        }
    }
}

impl Status {
    /// The time of the latest check. `None` if there has been none.
    pub fn last_check_time(&self) -> Option<Timestamp> {
        self.times.last()
    }

    /// The addresses that the catalog still lists, each with its status.
    pub fn listed_addresses(&self) -> impl Iterator<Item = (&String, &MonitoredAddress)> {
        self.endpoints.iter().filter(|(_, monitored)| !monitored.is_retired)
    }

    /// The status of the one among `addresses` whose latest check was worst. `None` if none of them
    /// is monitored.
    pub fn worst_of<'a>(
        &self,
        addresses: impl IntoIterator<Item = &'a String>,
    ) -> Option<&MonitoredAddress> {
        let monitored =
            addresses.into_iter().filter_map(|url| self.endpoints.get(repair_iri(url)?.as_str()));
        monitored
            .filter(|monitored| !monitored.is_retired)
            .max_by_key(|monitored| monitored.latest.condition)
    }

    /// Recomputes each address's `days` from its history.
    pub(super) fn update_daily_tallies(&mut self) {
        let ages = self.times.ages();
        for monitored in self.endpoints.values_mut() {
            monitored.days = monitored.history.by_day(&ages, WINDOWS[WINDOWS.len() - 1]);
        }
    }
}
