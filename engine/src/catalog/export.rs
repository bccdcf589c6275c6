//! A catalog and its status for other programs: CSV, JSON and Prometheus text.

use super::Catalog;
use super::entries::Entry;
use super::status::{Condition, Status, WINDOWS, Watched};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// One entry of a catalog, or one address that was checked. All but its URL may be unknown.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub url: String,
    pub title: Option<String>,
    pub status: Option<&'static str>,
    pub condition: Option<Condition>,
    pub reason: Option<String>,
    pub latency: Option<f64>,
    pub server: Option<String>,
    pub moved_to: Option<String>,
    pub checked: Option<Timestamp>,
    pub first_online: Option<Timestamp>,
    pub last_online: Option<Timestamp>,
    /// Under `uptime1d` and so on.
    #[serde(flatten)]
    pub uptimes: IndexMap<String, Option<f64>>,
    pub sources: Vec<String>,
    pub datasets: Vec<String>,
    pub endpoint: Option<String>,
    pub graphs: Vec<String>,
    pub dumps: Vec<String>,
}

impl Line {
    fn new(url: &str, watched: Option<&Watched>) -> Self {
        let uptime =
            |days| (format!("uptime{days}d"), watched.and_then(|w| w.uptime(days).share()));
        let line = Self { url: url.into(), uptimes: WINDOWS.map(uptime).into(), ..Self::default() };
        let Some(watched) = watched else { return line };
        let latest = watched.latest.clone();
        Self {
            title: watched.title.clone(),
            status: Some(latest.condition.status()),
            condition: Some(latest.condition),
            reason: latest.reason,
            latency: latest.latency,
            server: latest.server,
            moved_to: latest.moved_to,
            checked: Some(latest.time),
            first_online: watched.first_online,
            last_online: watched.last_online,
            endpoint: (!watched.is_dump).then(|| url.into()),
            dumps: Vec::from_iter(watched.is_dump.then(|| url.into())),
            ..line
        }
    }
}

impl Status {
    pub fn lines(&self) -> Vec<Line> {
        self.current().map(|(url, watched)| Line::new(url, Some(watched))).collect()
    }
}

impl Catalog {
    pub fn lines(&self, status: Option<&Status>) -> Vec<Line> {
        let (records, graph) = (self.nodes_by_endpoint(), self.store.union());
        let line = |entry: &Entry| {
            let addresses = match &entry.endpoint {
                Some(endpoint) => vec![&endpoint.url],
                None => entry.dumps.iter().map(|dump| &dump.address.url).collect(),
            };
            let watched = status.and_then(|status| status.worst_of(addresses));
            let line = Line::new(entry.iri.as_str(), watched);
            let datasets = entry.datasets.iter().map(|dataset| dataset.name.as_str());
            let nodes = records.get(&entry.iri).into_iter().flatten().copied();
            let nodes = nodes.chain(datasets.clone().filter_map(|name| graph.node(name)));
            let sources = nodes.flat_map(|node| node.values("pav:importedFrom"));
            let dumps = entry.addresses().skip(entry.endpoint.iter().len());
            Line {
                title: entry.title.clone(),
                status: line
                    .status
                    .or(entry.is_online.map(|is| if is { "online" } else { "offline" })),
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

pub fn json(lines: &[impl Serialize]) -> String {
    serde_json::to_string_pretty(lines).expect("a line is plain data") + "\n"
}

/// A spreadsheet takes a cell for a formula by its first sign, so such a cell gets a `'` first.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) => cell(&items.iter().filter_map(Value::as_str).join(" ").into()),
        Value::String(text) => {
            // One that is set to split at semicolons or tabs finds cells within ours.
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

pub fn csv(lines: &[Line]) -> String {
    table(lines, &Line::new("", None))
}

/// `lines` as CSV, under the names of the fields that `example` has.
pub fn table<T: Serialize>(lines: &[T], example: &T) -> String {
    let fields = |line: &T| match serde_json::to_value(line) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("a line is an object"),
    };
    let header = fields(example).keys().cloned().collect_vec();
    let rows = lines.iter().map(|line| fields(line).values().map(cell).collect_vec());
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in std::iter::once(header).chain(rows) {
        writer.write_record(row).expect("rows of one length fit into memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

/// Gauges in Prometheus's text format, for the endpoints that have been checked.
pub fn prometheus(lines: &[Line]) -> String {
    type Samples = Vec<(String, f64)>;
    fn label(name: &str, value: &str) -> String {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!(",{name}=\"{value}\"")
    }
    fn plain(value: Option<f64>) -> Samples {
        value.map(|value| (String::new(), value)).into_iter().collect()
    }
    fn seconds(time: Option<Timestamp>) -> Samples {
        plain(time.map(|time| time.as_second() as f64))
    }
    let gauge = |name: &str, help: &str, samples: fn(&Line, Condition) -> Samples| {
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
            plain(Some(u8::from(condition.is_online()).into()))
        }),
        gauge("info", "What the latest check found.", |line, condition| {
            let server = line.server.as_deref().unwrap_or_default();
            vec![(label("condition", condition.name()) + &label("server", server), 1.0)]
        }),
        gauge("latency_seconds", "How long that answer took.", |line, _| plain(line.latency)),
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
