//! Formats a catalog and its status as CSV, JSON or Prometheus text, for `quadrat catalog list` and
//! for `--json` and `--prometheus` of `quadrat catalog status`.

use super::entry::Entry;
use super::read::Catalog;
use super::status::{Condition, MonitoredAddress, Status, WINDOWS};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// One row of output: an entry of a catalog, or an address that was checked. Every field but `url`
/// may be unknown.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportRow {
    pub url: String,
    pub title: Option<String>,
    /// `online` or `offline`.
    pub status: Option<&'static str>,
    pub condition: Option<Condition>,
    /// The reason that the latest check failed.
    pub reason: Option<String>,
    /// The response time at the latest check, in seconds.
    pub latency: Option<f64>,
    pub server: Option<String>,
    pub moved_to: Option<String>,
    /// The time of the latest check.
    pub checked: Option<Timestamp>,
    pub first_online: Option<Timestamp>,
    pub last_online: Option<Timestamp>,
    /// The share of checks that found the address online, under the keys `uptime1d` and so on.
    #[serde(flatten)]
    pub uptimes: IndexMap<String, Option<f64>>,
    /// The registries in which `catalog refresh` found the entry.
    pub sources: Vec<String>,
    pub datasets: Vec<String>,
    pub endpoint: Option<String>,
    pub graphs: Vec<String>,
    pub dumps: Vec<String>,
}

impl ExportRow {
    /// A row for `url`, with the fields that its status gives.
    fn new(url: &str, monitored: Option<&MonitoredAddress>) -> Self {
        let uptime = |days| {
            (
                format!("uptime{days}d"),
                monitored.and_then(|monitored| monitored.uptime(days).share()),
            )
        };
        let line = Self { url: url.into(), uptimes: WINDOWS.map(uptime).into(), ..Self::default() };
        let Some(monitored) = monitored else { return line };
        let latest = monitored.latest.clone();
        Self {
            title: monitored.title.clone(),
            status: Some(latest.condition.status()),
            condition: Some(latest.condition),
            reason: latest.reason,
            latency: latest.latency,
            server: latest.server,
            moved_to: latest.moved_to,
            checked: Some(latest.time),
            first_online: monitored.first_online,
            last_online: monitored.last_online,
            endpoint: (!monitored.is_dump).then(|| url.into()),
            dumps: Vec::from_iter(monitored.is_dump.then(|| url.into())),
            ..line
        }
    }
}

impl Status {
    /// A row for each address that the catalog still lists.
    pub fn export_rows(&self) -> Vec<ExportRow> {
        self.listed_addresses()
            .map(|(url, monitored)| ExportRow::new(url, Some(monitored)))
            .collect()
    }
}

impl Catalog {
    /// A row for each entry. An entry that has only dumps gets the worst `status` among them.
    pub fn export_rows(&self, status: Option<&Status>) -> Vec<ExportRow> {
        let nodes_by_endpoint = self.nodes_by_endpoint();
        let graph = self.store.union();
        let line = |entry: &Entry| {
            let addresses = match &entry.endpoint {
                Some(endpoint) => vec![&endpoint.url],
                None => entry.dumps.iter().map(|dump| &dump.address.url).collect(),
            };
            let monitored = status.and_then(|status| status.worst_of(addresses));
            let line = ExportRow::new(entry.iri.as_str(), monitored);
            let datasets = entry.datasets.iter().map(|dataset| dataset.name.as_str());
            let nodes = nodes_by_endpoint.get(&entry.iri).into_iter().flatten().copied();
            let nodes = nodes.chain(datasets.clone().filter_map(|name| graph.node(name)));
            let sources = nodes.flat_map(|node| node.values("pav:importedFrom"));
            let dumps = entry.addresses().skip(entry.endpoint.iter().len());
            ExportRow {
                title: entry.title.clone(),
                status: line.status.or(entry
                    .is_online
                    .map(|is_online| if is_online { "online" } else { "offline" })),
                sources: sources.map(|source| source.text().into()).sorted().dedup().collect(),
                datasets: datasets.map(String::from).collect(),
                endpoint: entry.endpoint.as_ref().map(|endpoint| endpoint.url.clone()),
                graphs: entry.graphs.iter().map(|graph| graph.as_str().into()).collect(),
                dumps: dumps.map(|dump| dump.url.clone()).collect(),
                ..line
            }
        };
        self.entries.iter().map(line).collect()
    }
}

/// `lines` as an indented JSON array.
pub fn json(lines: &[impl Serialize]) -> String {
    serde_json::to_string_pretty(lines).expect("a line is plain data") + "\n"
}

/// `value` as the text of a cell. A spreadsheet takes a cell for a formula by its first character,
/// so such a cell gets a leading `'`.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) => csv_cell(&items.iter().filter_map(Value::as_str).join(" ").into()),
        Value::String(text) => {
            // A spreadsheet that is set to split at semicolons or tabs finds cells within this one.
            let pieces = text.split_inclusive([';', '\t', '\r', '\n']).map(|piece| {
                let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
                let guard = if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
                [guard, piece].concat()
            });
            pieces.collect()
        }
        other => other.to_string(),
    }
}

/// `lines` as CSV, with a header.
pub fn csv(lines: &[ExportRow]) -> String {
    to_csv(lines, &ExportRow::new("", None))
}

/// Any `lines` as CSV. The header has the names of the fields of `example`.
pub fn to_csv<T: Serialize>(lines: &[T], example: &T) -> String {
    let fields = |line: &T| match serde_json::to_value(line) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("a line is an object"),
    };
    let header = fields(example).keys().cloned().collect_vec();
    let rows = lines.iter().map(|line| fields(line).values().map(csv_cell).collect_vec());
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in std::iter::once(header).chain(rows) {
        writer.write_record(row).expect("rows of one length fit into memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

/// Gauges in Prometheus's text format, for the endpoints that have been checked.
pub fn prometheus(lines: &[ExportRow]) -> String {
    /// The samples of one gauge for one URL: any further labels, and the value.
    type Samples = Vec<(String, f64)>;
    /// A label, with the comma that separates it from the one before.
    fn label(name: &str, value: &str) -> String {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!(",{name}=\"{value}\"")
    }
    fn unlabelled(value: Option<f64>) -> Samples {
        value.map(|value| (String::new(), value)).into_iter().collect()
    }
    fn seconds(time: Option<Timestamp>) -> Samples {
        unlabelled(time.map(|time| time.as_second() as f64))
    }
    let gauge = |name: &str, help: &str, samples: fn(&ExportRow, Condition) -> Samples| {
        let name = format!("quadrat_endpoint_{name}");
        let mut text = format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
        for (line, condition) in lines.iter().filter_map(|line| Some((line, line.condition?))) {
            for (labels, value) in samples(line, condition) {
                text += &format!("{name}{{{}{labels}}} {value}\n", &label("url", &line.url)[1..]);
            }
        }
        text
    };
    [
        gauge("up", "Whether a SPARQL answer came at the latest check.", |_, condition| {
            unlabelled(Some(u8::from(condition.is_online()).into()))
        }),
        gauge("info", "What the latest check found.", |line, condition| {
            let server = line.server.as_deref().unwrap_or_default();
            vec![(label("condition", condition.name()) + &label("server", server), 1.0)]
        }),
        gauge("latency_seconds", "How long that answer took.", |line, _| unlabelled(line.latency)),
        gauge("uptime_ratio", "The share of checks that found it online.", |line, _| {
            let shares = WINDOWS.iter().zip(line.uptimes.values());
            shares
                .filter_map(|(days, &share)| Some((label("window", &format!("{days}d")), share?)))
                .collect()
        }),
        gauge("checked_timestamp_seconds", "When it was last checked.", |line, _| {
            seconds(line.checked)
        }),
        gauge("online_timestamp_seconds", "When it was last online.", |line, _| {
            seconds(line.last_online)
        }),
    ]
    .concat()
}
