//! Reads and validates the JSON config that `--config` names.
//!
//! Every key is optional. The first group of keys comes from IndeGx, the older indexer whose files
//! quadrat reads, and keeps IndeGx's misspelt names. The doc comments of the types and fields are
//! the descriptions in `config/schema.json`, which `quadrat schema` prints.

use super::flags::{parse_iri, validate_positive};
use crate::catalog::refresh::RegistryConfig;
use crate::http::HostSettings;
use crate::rdf::read::read_text_file;
use crate::system::unknown_key_warning;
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
        validate_positive(number).map(Self)
    }
}

impl Positive {
    pub fn seconds(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }

    /// Takes the number as a size in MiB, and returns that size in bytes.
    pub fn mebibytes(self) -> usize {
        (self.0 * f64::from(1 << 20)) as usize
    }
}

/// A config of quadrat. `docs/config.md` describes each key in more detail.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = false))]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Config {
    /// The path that the config was read from. It is empty if there is no config file.
    #[serde(skip)]
    pub file: PathBuf,
    /// The location of this schema, for completion in an editor.
    #[serde(rename = "$schema")]
    schema: Option<String>,

    /// The path or URL of the catalog of datasets to index. The default is the demo catalog.
    pub catalog: Option<String>,
    /// The manifest of the rules that run once, at the start.
    pub pre: Option<String>,
    /// The manifest of the rules that run for each entry of the catalog.
    pub manifest: Option<String>,
    /// The manifest of the rules that run once at the end, on the entire index.
    pub post: Option<String>,
    /// Where the index is written. The default is `/output/index.trig`.
    pub output_file: Option<String>,
    /// A file to which logs are appended.
    pub log_file: Option<String>,
    /// A file to which the main rules are written as a JSON tree.
    #[serde(rename = "manifestJSON")]
    pub manifest_json: Option<String>,
    /// A file to which the post rules are written as a JSON tree.
    #[serde(rename = "postManifestJSON")]
    pub post_manifest_json: Option<String>,
    /// Whether to write a trace of each query to the index. The default is true.
    pub query_log: Option<bool>,
    /// Also writes the index under `/output/tmp` after the pre phase and after the main phase.
    pub resilience: bool,
    /// If above 0, the number of endpoints that are indexed at a time.
    pub catalog_bin_size: i64,
    /// The time limit for one request, in seconds. The default is 60.
    pub default_query_timeout: Option<Positive>,
    /// How often the download of a manifest or a catalog is retried.
    pub nb_fetch_retries: Option<u32>,
    /// The pause before the download of a manifest or a catalog is retried.
    pub milliseconds_between_retries: Option<u32>,
    /// The most concurrent requests in the whole run.
    #[serde(rename = "maxConccurentQueries")]
    pub max_concurrent_queries: Option<NonZeroUsize>,
    /// The minimum time between two requests to one endpoint. The value 1000 counts as unset.
    #[serde(rename = "delayMillisecondsTimeForConccurentQuery")]
    pub delay_milliseconds: Option<u32>,

    /// Endpoints, RDF files, folders or stores to index instead of `catalog`.
    pub endpoints: Vec<String>,
    /// The built-in rule sets and rule folders to run. The default is `index`.
    pub rules: Vec<String>,
    /// Maps URL prefixes to the local folders from which those URLs are read.
    pub map: BTreeMap<String, PathBuf>,
    /// Applies OWL 2 RL inference before the post rules.
    pub inference: bool,
    /// Also writes the index to an Oxigraph store, which needs a build with RocksDB.
    pub keep_store: bool,
    /// A URL or email address to put in the User-Agent header.
    pub contact: Option<String>,
    /// The most concurrent requests to one host. The default is 4.
    pub per_host: Option<NonZeroUsize>,
    /// The most requests a second to one host. The default is 25.
    pub rate: Option<Positive>,
    /// How often a request is retried after a transient error. The default is 4.
    pub retries: Option<u8>,
    /// The total seconds for one entry's queries, or for one download. The default is 3600.
    pub endpoint_budget: Option<Positive>,
    /// How many rows of `VALUES` are sent in one request. The default is 500.
    pub batch_size: Option<NonZeroUsize>,
    /// The most rows in one result, over all its pages. The default is 2,000,000.
    pub max_rows: Option<NonZeroUsize>,
    /// The largest response or document, in MiB. The default is 128.
    pub max_answer_size: Option<Positive>,
    /// The most MiB of one dataset's decompressed downloads. By default, the free disk space decides.
    /// 0 downloads no dumps.
    pub max_dump_size: Option<u32>,
    /// Graphs that never count as data, in addition to those that hold a server's configuration.
    pub system_graphs: Vec<Iri>,
    /// Graphs that always count as data, even if they look like a server's configuration.
    pub data_graphs: Vec<Iri>,
    /// Lets a chain of rules continue even if its output keeps multiplying.
    pub unlimited_chains: bool,
    /// The seconds allowed for one query that quadrat evaluates itself. The default is 10.
    pub local_timeout: Option<Positive>,
    /// The most solutions of one query that quadrat evaluates itself. The default is 5,000,000.
    pub local_max_rows: Option<NonZeroUsize>,
    /// The MiB allowed for one query that quadrat evaluates itself. The default is 768.
    pub local_max_memory: Option<Positive>,
    /// Rate limits, credentials and TLS options for a host `name`, `name:port` or `*.domain`.
    pub hosts: BTreeMap<String, HostSettings>,
    /// Does not query the endpoints that a status file lists as offline.
    pub skip_offline: bool,
    /// Also writes a static website about the index.
    pub report: bool,
    /// The registries in which `catalog refresh` looks for endpoints.
    pub sources: Vec<RegistryConfig>,
    /// Hosts and URL prefixes that `catalog refresh` removes from the catalog and keeps out.
    pub exclude: Vec<String>,
}

impl Config {
    /// Reads the config in `file`. Also returns warnings about unknown or miscapitalised keys.
    pub fn read(file: &Path) -> Result<(Self, Vec<String>), String> {
        let name = file.display();
        let text = read_text_file(file, u64::MAX)
            .map_err(|error| format!("cannot read the config {name}: {error}"))?;
        let mut keys: Map<String, Value> = serde_json::from_str(&text)
            .map_err(|error| format!("{name} is not a JSON object: {error}"))?;
        let mut warnings = retain_known_keys::<Self>(&mut keys, "");
        if let Some(Value::Object(hosts)) = keys.get_mut("hosts") {
            for (host, settings) in hosts {
                if let Value::Object(settings) = settings {
                    warnings.extend(retain_known_keys::<HostSettings>(
                        settings,
                        &format!("hosts.{host}."),
                    ));
                }
            }
        }
        if let Some(Value::Array(sources)) = keys.get_mut("sources") {
            for (i, source) in sources.iter_mut().enumerate() {
                if let Value::Object(source) = source {
                    warnings.extend(retain_known_keys::<RegistryConfig>(
                        source,
                        &format!("sources[{i}]."),
                    ));
                }
            }
        }
        let mut config: Self =
            serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| {
                let reason = without_rust_type_names(&error.inner().to_string());
                format!("{name}: the key `{}` is wrong: {reason}", error.path())
            })?;
        config.file = file.into();
        config.normalize_and_validate().map_err(|reason| format!("{name}: {reason}"))?;
        Ok((config, warnings.into_iter().map(|warning| format!("{name}: {warning}")).collect()))
    }

    /// Converts the host names to lower case, and checks the constraints that the types do not.
    fn normalize_and_validate(&mut self) -> Result<(), String> {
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

/// Rewrites a message of serde's, such as "expected u32", for users who do not know Rust.
fn without_rust_type_names(message: &str) -> String {
    let mut message = message.to_owned();
    for integer in ["u8", "u32", "u64", "i64"] {
        message = message.replace(&format!("expected {integer}"), "expected a whole number");
    }
    message
        .replace("expected a nonzero usize", "expected a whole number above 0")
        .replace("expected f64", "expected a number")
}

/// Removes the keys that `T` does not have, and those that are unset (`null` or `""`), and corrects
/// the case of the others. Returns a warning for each unknown or corrected key, named after `path`.
fn retain_known_keys<T: Default + Serialize>(
    keys: &mut Map<String, Value>,
    path: &str,
) -> Vec<String> {
    let Ok(Value::Object(known)) = serde_json::to_value(T::default()) else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (key, value) in std::mem::take(keys) {
        let names = || known.keys().map(String::as_str);
        let Some(name) = names().find(|name| name.eq_ignore_ascii_case(&key)) else {
            warnings.push(format!("the key `{path}{key}` {}", unknown_key_warning(&key, names())));
            continue;
        };
        if name != key {
            warnings.push(format!("the key `{path}{key}` is read as `{name}`"));
        }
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
        parse_iri(&text).map(Self)
    }
}
