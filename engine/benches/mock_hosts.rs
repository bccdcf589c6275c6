//! Mock SPARQL endpoints for the benchmark, each on a separate loopback address. All serve the same
//! data after the same delay. They share a cache of responses, so that they use little CPU.

use crate::support::{Delivery, MockDataset, MockResponse, MockServer, Project, Request};
use itertools::Itertools;
use quadrat::Limits;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

const LATENCY: Duration = Duration::from_millis(50);

/// The requests that one host received.
pub struct HostLoad {
    pub requests: usize,
    /// The least time in which quadrat's default limits allow that many requests.
    pub min_seconds: f64,
}

pub struct MockHosts(Vec<MockServer>);

impl MockHosts {
    /// Starts `hosts` endpoints that serve `trig`. Host number `i` never responds if `hangs(i)`.
    pub fn new(hosts: usize, trig: &str, hangs: fn(usize) -> bool) -> Self {
        let data = Arc::new(MockDataset::new(trig));
        let replies_by_query =
            Arc::<Mutex<HashMap<String, Arc<OnceLock<MockResponse>>>>>::default();
        let host = |i: usize| {
            let data = data.clone();
            let replies_by_query = replies_by_query.clone();
            let address = format!("127.1.{}.{}", i / 250, i % 250 + 1);
            MockServer::on_host(&address, None, "", move |request: &Request, _| {
                let cached = replies_by_query
                    .lock()
                    .unwrap()
                    .entry(request.query.clone())
                    .or_default()
                    .clone();
                std::thread::sleep(LATENCY);
                match hangs(i) {
                    true => MockResponse::new(200, "").delivered(Delivery::Never),
                    false => cached.get_or_init(|| data.answer(request)).clone(),
                }
            })
        };
        Self((0..hosts).map(host).collect())
    }

    /// Returns the URLs of the first `hosts` endpoints.
    pub fn urls(&self, hosts: usize) -> impl Iterator<Item = &str> {
        self.0[..hosts].iter().map(|server| &*server.url)
    }

    /// Writes a catalog of the first `hosts` endpoints, and returns its file name.
    pub fn write_catalog(&self, project: &Project, hosts: usize) -> String {
        let entry = |url| format!("[] <http://rdfs.org/ns/void#sparqlEndpoint> <{url}> .\n");
        let name = format!("{hosts}.ttl");
        project.write(&name, self.urls(hosts).map(entry).join(""));
        name
    }

    /// Returns the load on the busiest host since the last call.
    pub fn take_load(&self) -> HostLoad {
        let requests =
            self.0.iter().map(|server| server.take_requests().len()).max().unwrap_or_default();
        let Limits { rate, per_host, .. } = Limits::default();
        let seconds_each = (1.0 / rate).max(LATENCY.as_secs_f64() / per_host as f64);
        HostLoad { requests, min_seconds: requests as f64 * seconds_each }
    }
}
