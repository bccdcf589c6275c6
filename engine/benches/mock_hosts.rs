//! Many hosts that serve the same data after the same delay, and remember their answers.

use crate::support::{Data, Delivery, Project, Reply, Request, Server};
use itertools::Itertools;
use quadrat::Limits;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

const LATENCY: Duration = Duration::from_millis(50);

pub struct Fleet(Vec<Server>);

impl Fleet {
    /// The hosts that `hangs` picks never answer.
    pub fn new(hosts: usize, trig: &str, hangs: fn(usize) -> bool) -> Self {
        let answers = Mutex::<HashMap<String, Arc<OnceLock<Reply>>>>::default();
        let shared = Arc::new((Data::new(trig), answers));
        let host = |i: usize| {
            let shared = shared.clone();
            let address = format!("127.1.{}.{}", i / 250, i % 250 + 1);
            Server::at(&address, None, "", move |request: &Request, _| {
                let known =
                    shared.1.lock().unwrap().entry(request.query.clone()).or_default().clone();
                std::thread::sleep(LATENCY);
                match hangs(i) {
                    true => Reply::new(200, "").delivered(Delivery::Never),
                    false => known.get_or_init(|| shared.0.answer(request)).clone(),
                }
            })
        };
        Self((0..hosts).map(host).collect())
    }

    pub fn urls(&self, hosts: usize) -> impl Iterator<Item = &str> {
        self.0[..hosts].iter().map(|server| &*server.url)
    }

    /// Writes a catalog of the first `hosts`, and gives its name.
    pub fn catalog(&self, project: &Project, hosts: usize) -> String {
        let entry = |url| format!("[] <http://rdfs.org/ns/void#sparqlEndpoint> <{url}> .\n");
        let name = format!("{hosts}.ttl");
        project.write(&name, self.urls(hosts).map(entry).join(""));
        name
    }

    /// Since it was last asked: the requests of the busiest host, and the seconds that the default
    /// limits demand for them.
    pub fn take_load(&self) -> (usize, f64) {
        let requests =
            self.0.iter().map(|server| server.take_requests().len()).max().unwrap_or_default();
        let Limits { rate, per_host, .. } = Limits::default();
        let each = (1.0 / rate).max(LATENCY.as_secs_f64() / per_host as f64);
        (requests, requests as f64 * each)
    }
}
