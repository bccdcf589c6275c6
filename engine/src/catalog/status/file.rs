//! Reads and writes the triples of a status file, the output of `quadrat catalog status`. The file
//! has the vocabulary and node names of IndeGx, the older indexer, whose files are read too.
//! quadrat adds the history and the details of the latest check, with `qd:` properties.

use super::condition::Condition;
use super::history::{CheckTimes, History};
use super::model::{Check, MonitoredAddress, Status, WINDOWS};
use crate::catalog::error::CatalogError;
use crate::catalog::managed_file::{FileFormat, format_version, root_in, time_literal, times};
use crate::catalog::read::Catalog;
use crate::catalog::vocabulary::address_node;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::repair_iri;
use crate::source::NamedBy;
use crate::store::{Graph, Node, Store};
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode};

const STATUS_FORMAT: FileFormat =
    FileFormat { root: "kgi:catalog", version_property: "qd:statusFormat" };
/// The property for each of the [`WINDOWS`].
const UPTIME_PROPERTIES: [&str; 4] =
    ["qd:uptime1d", "qd:uptime7d", "qd:uptime30d", "qd:uptime365d"];
/// The properties that give a node's address, in order of preference.
const ADDRESS_PROPERTIES: [&str; 4] =
    ["dcat:endpointURL", "sd:endpoint", "void:sparqlEndpoint", "dcat:downloadURL"];

/// The properties of generated nodes that each check rewrites, besides the `qd:` ones.
pub(super) const MANAGED_PROPERTIES: &[&str] = &[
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
    /// Triples that record the catalog's unread parts and skipped datasets, for a run that uses the
    /// status file as its catalog.
    pub(super) fn omission_quads(&self) -> Quads {
        let mut quads = Quads::default();
        let root = expand(STATUS_FORMAT.root);
        quads.push_values(
            &root,
            "qd:gap",
            self.unread_parts.iter().map(|part| Literal::from(part.as_str())),
        );
        for skipped in &self.skipped {
            let node = BlankNode::default();
            quads.push_values(&root, "qd:skipped", [node.clone()]);
            quads.push_values(
                &node,
                "qd:skippedDataset",
                [Literal::from(skipped.dataset.as_str())],
            );
            quads.push_values(&node, "qd:reason", [Literal::from(skipped.reason.as_str())]);
        }
        quads
    }

    /// The status that the catalog records. `None` if it is not a status file.
    pub fn status(&self) -> Result<Option<Status>, CatalogError> {
        Status::of_catalog(self)
            .map_err(|reason| CatalogError::Usage(format!("{} {reason}", self.name)))
    }
}

/// Reads the status of one address, without its history. `None` if `node` has no time of a check.
/// IndeGx's files may give a time or a status twice.
fn read_address(node: Node<'_>) -> Option<MonitoredAddress> {
    let time = times(node, "schema:dateModified").max()?;
    let online_times = ["pav:sourceAccessedOn", "pav:sourceLastAccessedOn", "dcterms:available"];
    let online_times =
        online_times.into_iter().flat_map(|property| times(node, property)).collect_vec();
    let statuses = node.values("schema:serverStatus").map(|status| status.text()).collect_vec();
    let is_online = match &statuses[..] {
        [status] => status.ends_with("/Online"),
        _ => online_times.contains(&time),
    };
    let condition_name = node.string("qd:condition");
    let condition =
        Condition::all().find(|condition| Some(condition.name()) == condition_name.as_deref());
    let online_times = online_times.into_iter().chain(is_online.then_some(time));
    Some(MonitoredAddress {
        title: node.display_text(&["dcterms:title"]),
        latest: Check {
            time,
            condition: condition.unwrap_or(if is_online {
                Condition::Ok
            } else {
                Condition::Unknown
            }),
            reason: node.string("qd:reason"),
            latency: node.parse_single_value("qd:latency"),
            server: node.string("qd:server"),
            moved_to: node.string("qd:movedTo"),
        },
        first_online: online_times.clone().min(),
        last_online: online_times.max(),
        is_retired: node.parse_single_value("qd:retired") == Some(true),
        is_dump: node.value("dcat:downloadURL").is_some()
            && node.value("dcat:endpointURL").is_none(),
        is_entire_entry: node.parse_single_value("qd:listed") == Some(true),
        days: Vec::new(),
        history: History::default(),
        dumps: node.values("void:dataDump").map(|dump| dump.text().into()).collect(),
        named_by: match node.parse_single_value("qd:harvested") {
            Some(true) => NamedBy::Server,
            _ => NamedBy::User,
        },
    })
}

impl Status {
    /// Reads a status file from its triples. `name` is for messages. The result is empty if the
    /// triples are not those of a status file.
    pub fn from_store(name: &str, store: &Store) -> Result<Self, CatalogError> {
        let status = root_in(store.union(), STATUS_FORMAT)
            .and_then(|root| Self::from_graph(store.union(), root));
        status
            .map(Option::unwrap_or_default)
            .map_err(|reason| CatalogError::Usage(format!("{name} {reason}")))
    }

    /// Reads a status file that was loaded as a catalog. `None` if it is not one. An error
    /// continues a sentence that starts with the file's name.
    pub(super) fn of_catalog(catalog: &Catalog) -> Result<Option<Self>, String> {
        Self::from_graph(catalog.store.union(), catalog.quadrat_root(STATUS_FORMAT)?)
    }

    /// Reads the status from `graph`, which has a `root` if quadrat wrote it. `None` if no address
    /// has a status, and an error if the file is damaged.
    fn from_graph(graph: Graph<'_>, root: Option<Node<'_>>) -> Result<Option<Self>, String> {
        let damaged = |what: &str| format!("is damaged ({what})");
        let mut status = Self::default();
        if let Some(root) = root {
            let times = root.string("qd:checks").and_then(|text| CheckTimes::parse(&text));
            status.times = times.ok_or_else(|| damaged("its list of checks cannot be read"))?;
            let has_history = |node: Node<'_>| node.value("qd:history").is_some();
            if let Some(lost) = root
                .values("dcat:service")
                .chain(root.values("qd:download"))
                .find(|&node| !has_history(node))
            {
                return Err(damaged(&format!("{} has no history", lost.text())));
            }
        } else if graph.subjects_and_objects("qd:history").next().is_some() {
            return Err(damaged("its end is missing"));
        }
        for (node, _) in graph.subjects_and_objects("schema:serverStatus") {
            let url = ADDRESS_PROPERTIES.into_iter().find_map(|property| node.string(property));
            let url = url.and_then(|url| NamedNode::new(url.trim()).ok());
            let (Some(url), Some(mut monitored)) = (url, read_address(node)) else { continue };
            if let Some(text) = node.string("qd:history") {
                monitored.history = History::parse(&text, status.times.len())
                    .ok_or_else(|| damaged(&format!("the history of {url} cannot be read")))?;
            }
            status.endpoints.insert(url.into_string(), monitored);
        }
        if root.is_none() {
            status.start_history();
        }
        status.endpoints.sort_keys();
        status.update_daily_tallies();
        Ok((!status.endpoints.is_empty()).then_some(status))
    }

    /// Starts the histories for a file from IndeGx, which records one check of each endpoint.
    fn start_history(&mut self) {
        let times = self.endpoints.values().map(|monitored| monitored.latest.time);
        let times = times.sorted().dedup().collect_vec();
        for monitored in self.endpoints.values_mut() {
            let check = times.partition_point(|&time| time < monitored.latest.time);
            monitored.history.record(check, monitored.latest.condition);
        }
        times.into_iter().for_each(|time| self.times.push(time));
    }

    /// The triples of the status file. `has_copies` says whether dataset descriptions will be
    /// copied into it too, which needs version 2 of the format.
    pub(super) fn quads(&self, has_copies: bool) -> Quads {
        let decimal = |number: f64| Literal::new_typed_literal(number.to_string(), xsd::DECIMAL);
        let mut quads = Quads::default();
        let root = expand(STATUS_FORMAT.root);
        quads.push_values(&root, "rdf:type", [expand("dcat:Catalog")]);
        quads.push_values(
            &root,
            STATUS_FORMAT.version_property,
            [format_version(
                has_copies || self.endpoints.values().any(|monitored| monitored.is_dump),
            )],
        );
        quads.push_values(&root, "qd:checks", [Literal::from(self.times.to_string())]);
        for (url, monitored) in &self.endpoints {
            let node = address_node(url);
            let latest = &monitored.latest;
            let text = |text: &Option<String>| text.as_deref().map(Literal::from);
            let flag = |is_set: bool| is_set.then(|| Literal::from(true));
            let status = match latest.condition.is_online() {
                true => "schema:Online",
                false => "schema:OfflineTemporarily",
            };
            if monitored.is_dump {
                quads.push_values(&root, "qd:download", [node.clone()]);
                quads.push_values(&node, "rdf:type", [expand("dcat:Distribution")]);
                quads.push_values(&node, "dcat:downloadURL", [NamedNode::new_unchecked(url)]);
            } else {
                quads.push_values(&root, "dcat:service", [node.clone()]);
                quads.push_values(
                    &node,
                    "rdf:type",
                    ["sd:Service", "dcat:DataService"].map(expand),
                );
                quads.push_values(&node, "dcat:endpointURL", [NamedNode::new_unchecked(url)]);
                quads.push_values(&node, "sd:endpoint", [NamedNode::new_unchecked(url)]);
            }
            quads.push_values(&node, "qd:listed", flag(monitored.is_entire_entry));
            quads.push_values(&node, "dcterms:title", text(&monitored.title));
            quads.push_values(
                &node,
                "void:dataDump",
                monitored.dumps.iter().filter_map(|url| repair_iri(url)),
            );
            for dump in monitored.dumps.iter().filter(|url| {
                self.endpoints.get(*url).is_some_and(|dump| dump.named_by == NamedBy::Server)
            }) {
                quads.push_values(&NamedNode::new_unchecked(dump), "qd:harvested", flag(true));
            }
            quads.push_values(&node, "schema:serverStatus", [expand(status)]);
            quads.push_values(&node, "schema:dateModified", [time_literal(latest.time)]);
            quads.push_values(
                &node,
                "pav:sourceAccessedOn",
                monitored.first_online.map(time_literal),
            );
            quads.push_values(
                &node,
                "pav:sourceLastAccessedOn",
                monitored.last_online.map(time_literal),
            );
            quads.push_values(&node, "dcterms:available", monitored.last_online.map(time_literal));
            quads.push_values(&node, "qd:condition", [Literal::from(latest.condition.name())]);
            quads.push_values(&node, "qd:reason", text(&latest.reason));
            quads.push_values(&node, "qd:latency", latest.latency.map(decimal));
            quads.push_values(&node, "qd:server", text(&latest.server));
            quads.push_values(&node, "qd:movedTo", latest.moved_to.as_deref().and_then(repair_iri));
            quads.push_values(&node, "qd:history", [Literal::from(monitored.history.to_string())]);
            quads.push_values(&node, "qd:retired", flag(monitored.is_retired));
            quads.push_values(&node, "qd:harvested", flag(monitored.named_by == NamedBy::Server));
            for (property, days) in UPTIME_PROPERTIES.into_iter().zip(WINDOWS) {
                quads.push_values(&node, property, monitored.uptime(days).share().map(decimal));
            }
        }
        quads
    }
}
