//! Reads `triplestore.yaml`, the file that tells `publish` and `load --to` where a remote store is
//! and how to upload to it.

use super::vendor::{N_TRIPLES, Vendor};
use crate::graphs::error::GraphError;
use crate::graphs::remote_store::{STORE_LOGIN_PREFIX, StoreEndpoints};
use crate::graphs::yaml::read_yaml;
use crate::http::{Login, LoginSettings};
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;
use url::Url;

/// The keys of `triplestore.yaml`, which `docs/store.md` describes. The format is the Linked Data
/// Aggregator's, whose other keys are ignored.
#[derive(Default, Deserialize)]
#[serde(expecting = "keys such as `maker` and `url`")]
struct SettingsFile {
    maker: Option<String>,
    url: String,
    query_endpoint: Option<String>,
    upload_endpoint: Option<String>,
    update_endpoint: Option<String>,
    graph_parameter: Option<String>,
    triples_chunk_size: Option<NonZeroUsize>,
    sleep: Option<f64>,
    break_on_fail: Option<bool>,
    user: Option<String>,
    user_env: Option<String>,
    password_env: Option<String>,
    token_env: Option<String>,
    /// Read only to refuse a file that holds a password.
    password: Option<serde_norway::Value>,
}

/// The number of triples in one upload, unless the file says otherwise.
const DEFAULT_CHUNK: usize = 500_000;
/// Virtuoso 7 can lock itself up, until it is restarted, on chunks of 500,000.
const VIRTUOSO_CHUNK: usize = 10_000;
/// A store may work this long on a chunk, or on moving a graph.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// How graphs are uploaded to one store.
pub(super) struct UploadSettings {
    /// `None` if `maker` is missing or unknown.
    pub vendor: Option<Vendor>,
    upload: Url,
    graph_parameter: String,
    pub media_type: &'static str,
    /// The number of triples in one request.
    pub chunk_size: usize,
    /// The time to wait between two chunks.
    pub pause: Duration,
    /// Whether to send no further chunks once one has been refused.
    pub stops_at_failure: bool,
}

impl SettingsFile {
    /// Checks the keys, and fills in the vendor's defaults. The error is a message for the user.
    fn into_settings(self) -> Result<(UploadSettings, StoreEndpoints), String> {
        if self.password.is_some() {
            return Err(
                "a password does not belong in this file; name its variable in `password_env`"
                    .into(),
            );
        }
        let root =
            Url::parse(self.url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let root = root.ok_or("`url` is not an http or https URL; is it still a placeholder?")?;
        if root.password().is_some() {
            return Err(
                "a password does not belong in `url`; name its variable in `password_env`".into()
            );
        }
        let vendor = self.maker.as_deref().and_then(Vendor::from_maker);
        let is_virtuoso = vendor == Some(Vendor::Virtuoso);
        let defaults = vendor.map(Vendor::defaults);
        let missing = |key: &str| {
            let names = Vendor::NAMES.map(|(name, _)| name).join(", ");
            format!("`{key}` is missing, and `maker` is none of {names}")
        };
        let url = |path: &str| {
            let joined = format!(
                "{}/{}",
                root.as_str().trim_end_matches('/'),
                path.trim().trim_start_matches('/')
            );
            Url::parse(joined.trim_end_matches('/'))
                .map_err(|error| format!("{path:?} does not make a URL: {error}"))
        };
        let query_path = (self.query_endpoint.as_deref())
            .or(defaults.map(|defaults| defaults.query_path))
            .or(self.update_endpoint.as_deref())
            .ok_or_else(|| missing("query_endpoint"))?;
        let update_path = match (self.update_endpoint.as_deref(), vendor) {
            (Some(path), _) => path,
            (None, Some(vendor)) if !vendor.updates_at_query_endpoint() => {
                vendor.defaults().update_path
            }
            (None, _) => query_path,
        };
        let update = url(update_path)?;
        let query = url(query_path)?;
        let upload_path = (self.upload_endpoint.as_deref())
            .or(defaults.map(|defaults| defaults.upload_path))
            .ok_or_else(|| missing("upload_endpoint"))?;
        let upload = url(upload_path)?;
        let graph_parameter = (self.graph_parameter.as_deref())
            .or(defaults.map(|defaults| defaults.graph_parameter))
            .ok_or_else(|| missing("graph_parameter"))?;
        let chunk_size = self.triples_chunk_size.map_or(DEFAULT_CHUNK, NonZeroUsize::get);
        let settings = UploadSettings {
            vendor,
            upload,
            graph_parameter: graph_parameter.into(),
            media_type: defaults.map_or(N_TRIPLES, |defaults| defaults.media_type),
            chunk_size: if is_virtuoso { chunk_size.min(VIRTUOSO_CHUNK) } else { chunk_size },
            pause: Duration::try_from_secs_f64(self.sleep.unwrap_or_default())
                .map_err(|_| "`sleep` has to be a number of seconds")?,
            stops_at_failure: self.break_on_fail.unwrap_or(true),
        };
        let Self { user, user_env, password_env, token_env, .. } = self;
        let login = LoginSettings { user, user_env, password_env, token_env };
        let login = Login::from_environment(STORE_LOGIN_PREFIX, &login)
            .map_err(|error| error.to_string())?;
        Ok((
            settings,
            StoreEndpoints { query, update, is_virtuoso, login, timeout: Some(REQUEST_TIMEOUT) },
        ))
    }
}

impl UploadSettings {
    /// Reads the file at `path`. If `path` is a URL instead, it is the address of a `quadrat
    /// serve`.
    pub fn read(path: &Path) -> Result<(Self, StoreEndpoints), GraphError> {
        match path.to_str().filter(|text| crate::source::Locator::is_iri(text)) {
            Some(url) => {
                let url = url
                    .trim_end_matches('/')
                    .trim_end_matches("/sparql")
                    .trim_end_matches("/store")
                    .into();
                SettingsFile { maker: Some("quadrat".into()), url, ..SettingsFile::default() }
                    .into_settings()
                    .map_err(|reason| GraphError::Settings(format!("--to: {reason}")))
            }
            None => read_yaml::<SettingsFile>(path)?
                .into_settings()
                .map_err(|reason| GraphError::Settings(format!("{}: {reason}", path.display()))),
        }
    }

    /// The URL to which triples for `graph` are uploaded.
    pub fn upload_url(&self, graph: &str) -> Url {
        let mut url = self.upload.clone();
        match self.graph_parameter.trim() {
            // RDF4J would name the graph after the whole URL if it stood in the path.
            "rdf-graphs" => {
                let path = self.upload.path().trim_end_matches('/');
                let ends = ["/statements", "/rdf-graphs/service", "/rdf-graphs"];
                let repository = ends.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
                url.set_path(&format!("{repository}/rdf-graphs/service"));
                url.query_pairs_mut().append_pair("graph", graph)
            }
            "context" => url.query_pairs_mut().append_pair("context", &format!("<{graph}>")),
            parameter => url.query_pairs_mut().append_pair(parameter, graph),
        };
        if self.vendor == Some(Vendor::Oxigraph) {
            // This chooses Oxigraph's bulk loader, which is faster, and a staging graph needs no transaction.
            url.query_pairs_mut().append_key_only("no_transaction");
        }
        url
    }
}
