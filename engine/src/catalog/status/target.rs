//! Lists the addresses of a catalog that `quadrat catalog status` checks, and probes one of them.

use crate::catalog::read::Catalog;
use crate::rdf::terms::repair_iri;
use crate::source::{Address, Probe, Sources, may_be_file};
use indexmap::IndexMap;
use itertools::Itertools;
use std::sync::Arc;

/// An endpoint or a dump to be checked.
#[derive(Clone)]
pub struct Target {
    /// The address as a valid IRI, under which its history is kept.
    pub url: String,
    pub(super) address: Address,
    pub(super) title: Option<String>,
    pub(super) is_dump: bool,
    /// Whether the entire endpoint is an entry, besides the datasets in some of its graphs.
    pub(super) is_entire_entry: bool,
    /// The URLs of the endpoint's dumps, unless a description that gives them is copied into the
    /// status file.
    pub(super) dumps: Vec<String>,
    /// Whether the address came from a list or a table, and so may be a file and not an endpoint.
    may_be_file: bool,
}

impl Catalog {
    /// The endpoints and dumps of all entries, each address once.
    pub fn targets(&self) -> Vec<Target> {
        let mut targets = IndexMap::new();
        let entries_per_service =
            self.entries.iter().filter_map(|entry| entry.service_url()).counts();
        for entry in &self.entries {
            let is_copied = entry.datasets_to_copy().next().is_some();
            for address in entry.addresses() {
                let Some(url) = repair_iri(&address.url).map(|iri| iri.into_string()) else {
                    continue;
                };
                let is_dump = entry.endpoint.as_ref() != Some(address);
                let target = targets.entry(url.clone()).or_insert(Target {
                    url,
                    address: address.clone(),
                    title: None,
                    is_dump,
                    is_entire_entry: false,
                    dumps: Vec::new(),
                    may_be_file: entry.may_be_file,
                });
                target.is_dump &= is_dump;
                if is_dump || entry.is_named_after_endpoint() {
                    target.title = target.title.take().or(entry.title.clone());
                }
                if !is_dump && !is_copied {
                    target.is_entire_entry = entry
                        .service_url()
                        .is_some_and(|service| entries_per_service[&service] > 1);
                    target.dumps =
                        entry.dumps.iter().map(|dump| dump.address.url.clone()).collect();
                }
            }
        }
        targets.into_values().collect()
    }
}

impl Target {
    /// Checks the address. An endpoint that fails and may be a file is tried again as a file.
    pub(super) async fn probe(self, sources: Arc<Sources>) -> Probe {
        if self.is_dump {
            return sources.probe_file(&self.address, false).await;
        }
        let probe = sources.probe(&self.address).await;
        if self.may_be_file
            && probe.failure.as_ref().is_some_and(|failure| may_be_file(&self.url, failure))
        {
            let as_file = sources.probe_file(&self.address, true).await;
            if as_file.failure.is_none() {
                return as_file;
            }
        }
        probe
    }
}
