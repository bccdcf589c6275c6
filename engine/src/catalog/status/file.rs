//! A status file: IndeGx's vocabulary and node names, with the history and reasons added.

use super::condition::Condition;
use super::history::{History, Times};
use super::{Check, Status, WINDOWS, Watched};
use crate::catalog::Catalog;
use crate::catalog::error::CatalogError;
use crate::catalog::record::{node_of, root_in, time_literal, times, version};
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::repair_iri;
use crate::source::NamedBy;
use crate::store::{Graph, Node, Store};
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode};

const FORMAT: (&str, &str) = ("kgi:catalog", "qd:statusFormat");
const UPTIMES: [&str; 4] = ["qd:uptime1d", "qd:uptime7d", "qd:uptime30d", "qd:uptime365d"];
const ADDRESSES: [&str; 4] =
    ["dcat:endpointURL", "sd:endpoint", "void:sparqlEndpoint", "dcat:downloadURL"];

/// The properties that are written anew each time, besides our own.
pub(super) const MANAGED: &[&str] = &[
    "dcat:service",
    "dcat:endpointURL",
    "sd:endpoint",
    "dcat:downloadURL",
    "dcterms:title",
    "void:dataDump",
    "schema:serverStatus",
    "schema:dateModified",
    "pav:sourceAccessedOn",
    "pav:sourceLastAccessedOn",
    "dcterms:available",
];

impl Catalog {
    /// What a job that reads the status file has to know of what is not in it.
    pub(super) fn omissions(&self) -> Quads {
        let (mut quads, root) = (Quads::default(), expand(FORMAT.0));
        quads.say(&root, "qd:gap", self.gaps.iter().map(|gap| Literal::from(gap.as_str())));
        for skipped in &self.skipped {
            let node = BlankNode::default();
            quads.say(&root, "qd:skipped", [node.clone()]);
            quads.say(&node, "qd:skippedDataset", [Literal::from(skipped.dataset.as_str())]);
            quads.say(&node, "qd:reason", [Literal::from(skipped.reason.as_str())]);
        }
        quads
    }

    /// What it says of its endpoints' status, if it is a status file.
    pub fn status(&self) -> Result<Option<Status>, CatalogError> {
        Status::of_catalog(self).map_err(|why| CatalogError::Wrong(format!("{} {why}", self.name)))
    }
}

/// What `node` says, but for its history. IndeGx's files may give a time or a status twice.
fn watched(node: Node<'_>) -> Option<Watched> {
    let time = times(node, "schema:dateModified").max()?;
    let seen = ["pav:sourceAccessedOn", "pav:sourceLastAccessedOn", "dcterms:available"];
    let seen = seen.into_iter().flat_map(|property| times(node, property)).collect_vec();
    let statuses = node.values("schema:serverStatus").map(|status| status.text()).collect_vec();
    let is_online = match &statuses[..] {
        [status] => status.ends_with("/Online"),
        _ => seen.contains(&time),
    };
    let named = node.string("qd:condition");
    let condition = Condition::all().find(|condition| Some(condition.name()) == named.as_deref());
    let seen = seen.into_iter().chain(is_online.then_some(time));
    Some(Watched {
        title: node.words(&["dcterms:title"]),
        latest: Check {
            time,
            condition: condition.unwrap_or(if is_online {
                Condition::Ok
            } else {
                Condition::Unknown
            }),
            reason: node.string("qd:reason"),
            latency: node.one("qd:latency"),
            server: node.string("qd:server"),
            moved_to: node.string("qd:movedTo"),
        },
        first_online: seen.clone().min(),
        last_online: seen.max(),
        is_retired: node.one("qd:retired") == Some(true),
        is_dump: node.value("dcat:downloadURL").is_some()
            && node.value("dcat:endpointURL").is_none(),
        is_listed: node.one("qd:listed") == Some(true),
        days: Vec::new(),
        history: History::default(),
        dumps: node.values("void:dataDump").map(|dump| dump.text().into()).collect(),
        named_by: match node.one("qd:harvested") {
            Some(true) => NamedBy::Server,
            _ => NamedBy::User,
        },
    })
}

impl Status {
    /// Reads the triples of the status file that messages call `name`.
    pub fn of_store(name: &str, store: &Store) -> Result<Self, CatalogError> {
        let status = root_in(store.union(), FORMAT).and_then(|root| Self::of(store.union(), root));
        status
            .map(Option::unwrap_or_default)
            .map_err(|why| CatalogError::Wrong(format!("{name} {why}")))
    }

    pub(super) fn of_catalog(catalog: &Catalog) -> Result<Option<Self>, String> {
        Self::of(catalog.store.union(), catalog.own_root(FORMAT)?)
    }

    /// `None` if `graph` is no status file. It has a `root` if quadrat wrote it.
    fn of(graph: Graph<'_>, root: Option<Node<'_>>) -> Result<Option<Self>, String> {
        let damaged = |what: &str| format!("is damaged ({what})");
        let mut status = Self::default();
        if let Some(root) = root {
            let times = root.string("qd:checks").and_then(|text| Times::parse(&text));
            status.times = times.ok_or_else(|| damaged("its list of checks cannot be read"))?;
            let has_history = |node: Node<'_>| node.value("qd:history").is_some();
            if let Some(lost) = root
                .values("dcat:service")
                .chain(root.values("qd:download"))
                .find(|&node| !has_history(node))
            {
                return Err(damaged(&format!("{} has no history", lost.text())));
            }
        } else if graph.pairs("qd:history").next().is_some() {
            return Err(damaged("its end is missing"));
        }
        for (node, _) in graph.pairs("schema:serverStatus") {
            let url = ADDRESSES.into_iter().find_map(|property| node.string(property));
            let url = url.and_then(|url| NamedNode::new(url.trim()).ok());
            let (Some(url), Some(mut watched)) = (url, watched(node)) else { continue };
            if let Some(text) = node.string("qd:history") {
                watched.history = History::parse(&text, status.times.len())
                    .ok_or_else(|| damaged(&format!("the history of {url} cannot be read")))?;
            }
            status.endpoints.insert(url.into_string(), watched);
        }
        if root.is_none() {
            status.start_history();
        }
        status.endpoints.sort_keys();
        status.count_days();
        Ok((!status.endpoints.is_empty()).then_some(status))
    }

    /// IndeGx's file tells of one check of each endpoint.
    fn start_history(&mut self) {
        let times = self.endpoints.values().map(|watched| watched.latest.time);
        let times = times.sorted().dedup().collect_vec();
        for watched in self.endpoints.values_mut() {
            let check = times.partition_point(|&time| time < watched.latest.time);
            watched.history.record(check, watched.latest.condition);
        }
        times.into_iter().for_each(|time| self.times.push(time));
    }

    pub(super) fn quads(&self, has_copies: bool) -> Quads {
        let decimal = |number: f64| Literal::new_typed_literal(number.to_string(), xsd::DECIMAL);
        let (mut quads, root) = (Quads::default(), expand(FORMAT.0));
        quads.say(&root, "rdf:type", [expand("dcat:Catalog")]);
        quads.say(
            &root,
            FORMAT.1,
            [version(has_copies || self.endpoints.values().any(|watched| watched.is_dump))],
        );
        quads.say(&root, "qd:checks", [Literal::from(self.times.to_string())]);
        for (url, watched) in &self.endpoints {
            let (node, latest) = (node_of(url), &watched.latest);
            let text = |text: &Option<String>| text.as_deref().map(Literal::from);
            let flag = |is: bool| is.then(|| Literal::from(true));
            let status = match latest.condition.is_online() {
                true => "schema:Online",
                false => "schema:OfflineTemporarily",
            };
            if watched.is_dump {
                quads.say(&root, "qd:download", [node.clone()]);
                quads.say(&node, "rdf:type", [expand("dcat:Distribution")]);
                quads.say(&node, "dcat:downloadURL", [NamedNode::new_unchecked(url)]);
            } else {
                quads.say(&root, "dcat:service", [node.clone()]);
                quads.say(&node, "rdf:type", ["sd:Service", "dcat:DataService"].map(expand));
                quads.say(&node, "dcat:endpointURL", [NamedNode::new_unchecked(url)]);
                quads.say(&node, "sd:endpoint", [NamedNode::new_unchecked(url)]);
            }
            quads.say(&node, "qd:listed", flag(watched.is_listed));
            quads.say(&node, "dcterms:title", text(&watched.title));
            quads.say(
                &node,
                "void:dataDump",
                watched.dumps.iter().filter_map(|url| repair_iri(url)),
            );
            for dump in watched.dumps.iter().filter(|url| {
                self.endpoints.get(*url).is_some_and(|dump| dump.named_by == NamedBy::Server)
            }) {
                quads.say(&NamedNode::new_unchecked(dump), "qd:harvested", flag(true));
            }
            quads.say(&node, "schema:serverStatus", [expand(status)]);
            quads.say(&node, "schema:dateModified", [time_literal(latest.time)]);
            quads.say(&node, "pav:sourceAccessedOn", watched.first_online.map(time_literal));
            quads.say(&node, "pav:sourceLastAccessedOn", watched.last_online.map(time_literal));
            quads.say(&node, "dcterms:available", watched.last_online.map(time_literal));
            quads.say(&node, "qd:condition", [Literal::from(latest.condition.name())]);
            quads.say(&node, "qd:reason", text(&latest.reason));
            quads.say(&node, "qd:latency", latest.latency.map(decimal));
            quads.say(&node, "qd:server", text(&latest.server));
            quads.say(&node, "qd:movedTo", latest.moved_to.as_deref().and_then(repair_iri));
            quads.say(&node, "qd:history", [Literal::from(watched.history.to_string())]);
            quads.say(&node, "qd:retired", flag(watched.is_retired));
            quads.say(&node, "qd:harvested", flag(watched.named_by == NamedBy::Server));
            for (property, days) in UPTIMES.into_iter().zip(WINDOWS) {
                quads.say(&node, property, watched.uptime(days).share().map(decimal));
            }
        }
        quads
    }
}
