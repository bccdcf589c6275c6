//! The JSON config. It has IndeGx's keys and ours, and every one is optional.

use crate::catalog::refresh::Declared;
use crate::http::HostSettings;
use crate::rdf::read::read_text_file;
use crate::system::unknown_key;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A number above 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, extend("exclusiveMinimum" = 0))]
pub(super) struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        super::arguments::in_range(number).map(Self)
    }
}

impl Positive {
    pub fn seconds(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }

    pub fn mebibytes(self) -> usize {
        (self.0 * f64::from(1 << 20)) as usize
    }
}

/// A config of quadrat. `docs/config.md` says more of each key.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = false))]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Config {
    #[serde(skip)]
    pub file: PathBuf,
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    schema: Option<String>,

    /// The list of endpoints, by path or URL.
    pub catalog: Option<String>,
    /// The manifest that runs once, first.
    pub pre: Option<String>,
    /// The manifest that runs for each endpoint.
    pub manifest: Option<String>,
    /// The manifest that runs once, on the whole index.
    pub post: Option<String>,
    /// The index.
    pub output_file: Option<String>,
    /// Logs are appended to it.
    pub log_file: Option<String>,
    /// Write the main rules here as a JSON tree.
    #[serde(rename = "manifestJSON")]
    pub manifest_json: Option<String>,
    /// Write the post rules here as a JSON tree.
    #[serde(rename = "postManifestJSON")]
    pub post_manifest_json: Option<String>,
    /// Write the traces (true).
    pub query_log: Option<bool>,
    /// Write the index after each phase.
    pub resilience: bool,
    /// Above 0, index so many endpoints at a time.
    pub catalog_bin_size: i64,
    /// Seconds for one request (60).
    pub default_query_timeout: Option<Positive>,
    /// Retries of a manifest or a catalog on the web.
    pub nb_fetch_retries: Option<u32>,
    /// The pause before each of those.
    pub milliseconds_between_retries: Option<u32>,
    /// Requests in flight in the whole run.
    #[serde(rename = "maxConccurentQueries")]
    pub max_concurrent_queries: Option<NonZeroUsize>,
    /// The least time between two requests to one endpoint. 1000 counts as unset.
    #[serde(rename = "delayMillisecondsTimeForConccurentQuery")]
    pub delay_milliseconds: Option<u32>,

    /// Sources, in place of `catalog`.
    pub endpoints: Vec<String>,
    /// Rule sets and folders.
    pub rules: Vec<String>,
    /// URL prefixes, and the folders to read them from.
    pub map: BTreeMap<String, PathBuf>,
    /// OWL 2 RL inference before the post rules.
    pub inference: bool,
    /// Also write the index to an Oxigraph store.
    pub keep_store: bool,
    /// A URL or a mail address for the User-Agent.
    pub contact: Option<String>,
    /// Requests in flight on one host (4).
    pub per_host: Option<NonZeroUsize>,
    /// Requests a second to one host (25).
    pub rate: Option<Positive>,
    /// For a fault that may pass (4).
    pub retries: Option<u8>,
    /// Seconds for one endpoint in all (3600).
    pub endpoint_budget: Option<Positive>,
    /// Sets of values in one request (500).
    pub batch_size: Option<NonZeroUsize>,
    /// Rows in one result, over all its pages (2,000,000).
    pub max_rows: Option<NonZeroUsize>,
    /// MiB in one answer (128).
    pub max_answer_size: Option<Positive>,
    /// MiB that one dataset's dumps on the web may unpack to (512). With 0, none is fetched.
    pub max_dump_size: Option<u32>,
    /// Graphs that are no part of the data, besides those that hold a server's own settings.
    pub system_graphs: Vec<Iri>,
    /// Graphs that are data, even if they look like a server's own settings.
    pub data_graphs: Vec<Iri>,
    /// Let a chain of rules go on though each multiplies what the one before wrote.
    pub unlimited_chains: bool,
    /// Seconds for one local evaluation (10).
    pub local_timeout: Option<Positive>,
    /// Its solutions (5,000,000).
    pub local_max_rows: Option<NonZeroUsize>,
    /// Its MiB (768).
    pub local_max_memory: Option<Positive>,
    /// Settings by `name`, `name:port` or `*.domain`.
    pub hosts: BTreeMap<String, HostSettings>,
    /// Ask nothing of the endpoints that a status file says are offline.
    pub skip_offline: bool,
    /// Also write a report.
    pub report: bool,
    /// Where `catalog refresh` finds endpoints.
    pub sources: Vec<Declared>,
    /// What it leaves out.
    pub exclude: Vec<String>,
}

impl Config {
    /// The config in `file`, and warnings about it.
    pub fn read(file: &Path) -> Result<(Self, Vec<String>), String> {
        let name = file.display();
        let text = read_text_file(file, u64::MAX)
            .map_err(|error| format!("cannot read the config {name}: {error}"))?;
        let mut keys: Map<String, Value> = serde_json::from_str(&text)
            .map_err(|error| format!("{name} is not a JSON object: {error}"))?;
        let mut warnings = known_keys::<Self>(&mut keys, "");
        if let Some(Value::Object(hosts)) = keys.get_mut("hosts") {
            for (host, settings) in hosts {
                if let Value::Object(settings) = settings {
                    warnings
                        .extend(known_keys::<HostSettings>(settings, &format!("hosts.{host}.")));
                }
            }
        }
        if let Some(Value::Array(sources)) = keys.get_mut("sources") {
            for (i, source) in sources.iter_mut().enumerate() {
                if let Value::Object(source) = source {
                    warnings.extend(known_keys::<Declared>(source, &format!("sources[{i}].")));
                }
            }
        }
        let mut config: Self =
            serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| {
                let plain = ["u8", "u32", "u64", "i64", "a nonzero usize"].iter().fold(
                    error.inner().to_string(),
                    |text, name| {
                        text.replace(
                            &format!("expected {name}"),
                            if name.contains("nonzero") {
                                "expected a whole number above 0"
                            } else {
                                "expected a whole number"
                            },
                        )
                    },
                );
                format!(
                    "{name}: the key `{}` is wrong: {}",
                    error.path(),
                    plain.replace("expected f64", "expected a number")
                )
            })?;
        config.file = file.into();
        config.check().map_err(|fault| format!("{name}: {fault}"))?;
        Ok((config, warnings.into_iter().map(|warning| format!("{name}: {warning}")).collect()))
    }

    fn check(&mut self) -> Result<(), String> {
        if self
            .contact
            .as_ref()
            .is_some_and(|contact| !contact.bytes().all(|byte| (b' '..=b'~').contains(&byte)))
        {
            return Err("the key `contact` is wrong: it goes into a header, so it has to be one line of ASCII".into());
        }
        if self.catalog.is_some() && !self.endpoints.is_empty() {
            return Err("the keys `catalog` and `endpoints` exclude each other".into());
        }
        self.hosts = std::mem::take(&mut self.hosts)
            .into_iter()
            .map(|(host, settings)| (host.to_ascii_lowercase(), settings))
            .collect();
        match self.hosts.keys().find(|host| host.contains(['/', ' ', '@'])) {
            Some(host) => Err(format!(
                "the key `hosts.{host}` is wrong: expected a host's name, `name:port` or `*.domain`"
            )),
            None => Ok(()),
        }
    }
}

/// Leaves in `keys` those that `T` has, under their right spelling, and says what became of the
/// others. `null` and `""` mean that a key is not set.
fn known_keys<T: Default + Serialize>(keys: &mut Map<String, Value>, path: &str) -> Vec<String> {
    let Ok(Value::Object(known)) = serde_json::to_value(T::default()) else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (key, value) in std::mem::take(keys) {
        let names = || known.keys().map(String::as_str);
        let Some(name) = names().find(|name| name.eq_ignore_ascii_case(&key)) else {
            warnings.push(format!("the key `{path}{key}` {}", unknown_key(&key, names())));
            continue;
        };
        warnings
            .extend((name != key).then(|| format!("the key `{path}{key}` is read as `{name}`")));
        if !value.is_null() && value != "" {
            keys.insert(name.into(), value);
        }
    }
    warnings
}

/// An absolute IRI.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Iri(#[schemars(with = "String")] pub oxigraph::model::NamedNode);

impl From<Iri> for String {
    fn from(iri: Iri) -> Self {
        iri.0.into_string()
    }
}

impl TryFrom<String> for Iri {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        super::graphs::iri(&text).map(Self)
    }
}
