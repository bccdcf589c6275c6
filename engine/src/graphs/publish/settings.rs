//! `triplestore.yaml`: where an outside store is, and how it wants to be spoken to.

use crate::graphs::error::GraphError;
use crate::graphs::remote_store::{STORE_LOGIN_PREFIX, StoreEndpoints};
use crate::graphs::yaml::read_yaml;
use crate::http::{Login, LoginSettings};
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;
use url::Url;

/// `docs/store.md` describes each key. The aggregator's others are accepted, and not needed.
#[derive(Default, Deserialize)]
#[serde(expecting = "keys such as `maker` and `url`")]
struct Keys {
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
    password: Option<serde_norway::Value>,
}

/// Each maker's endpoints for queries, uploads and updates, its parameter for the graph, and its
/// name for N-Triples in UTF-8.
const MAKERS: [(&str, [&str; 5]); 6] = [
    ("quadrat", ["sparql", "store", "sparql", "graph", N_TRIPLES]),
    ("oxigraph", ["query", "store", "update", "graph", N_TRIPLES]),
    ("virtuoso", ["sparql-auth", "sparql-graph-crud-auth", "sparql-auth", "graph", "text/turtle"]),
    ("blazegraph", ["sparql", "sparql", "sparql", "context-uri", "text/rdf+n3"]),
    ("fuseki", ["query", "data", "update", "graph", N_TRIPLES]),
    ("rdf4j", ["", "statements", "statements", "context", N_TRIPLES]),
];
/// Virtuoso 7 can lock itself up, until it is restarted, on chunks of 500,000.
const VIRTUOSO_CHUNK: usize = 10_000;
/// A store may work this long on a chunk, or on moving a graph.
const PATIENCE: Duration = Duration::from_secs(6 * 3600);
const N_TRIPLES: &str = "application/n-triples";

pub(super) struct Settings {
    is_oxigraph: bool,
    /// It takes a graph of any size at once.
    pub is_quadrat: bool,
    upload: Url,
    graph_parameter: String,
    pub media_type: &'static str,
    pub chunk_size: usize,
    pub pause: Duration,
    pub stops_at_failure: bool,
}

impl Keys {
    fn settings(self) -> Result<(Settings, StoreEndpoints), String> {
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
        let maker = self.maker.as_deref().unwrap_or_default().trim().to_lowercase();
        let usual = MAKERS.iter().find(|(name, _)| maker.contains(name)).map(|(_, usual)| usual);
        let value = |own: &Option<String>, place: usize| {
            own.clone().or(usual.map(|usual| usual[place].into()))
        };
        let needed = |own, place, key: &str| {
            value(own, place).ok_or_else(|| {
                format!(
                    "`{key}` is missing, and `maker` is none of {}",
                    MAKERS.map(|own| own.0).join(", ")
                )
            })
        };
        let url = |path: String| {
            let joined = format!(
                "{}/{}",
                root.as_str().trim_end_matches('/'),
                path.trim().trim_start_matches('/')
            );
            Url::parse(joined.trim_end_matches('/'))
                .map_err(|error| format!("{path:?} does not make a URL: {error}"))
        };
        let query = value(&self.query_endpoint, 0).or(self.update_endpoint.clone());
        let query = needed(&query, 0, "query_endpoint")?;
        // Where a maker has one endpoint for both, it is the one that the file gives.
        let is_apart =
            usual.is_some_and(|usual| usual[0] != usual[2]) || maker.contains("virtuoso");
        let update =
            if is_apart { value(&self.update_endpoint, 2) } else { self.update_endpoint.clone() };
        let chunk_size = self.triples_chunk_size.map_or(500_000, NonZeroUsize::get);
        let (update, query) = (url(update.unwrap_or(query.clone()))?, url(query)?);
        let settings = Settings {
            is_oxigraph: maker.contains("oxigraph"),
            is_quadrat: maker.contains("quadrat"),
            upload: url(needed(&self.upload_endpoint, 1, "upload_endpoint")?)?,
            graph_parameter: needed(&self.graph_parameter, 3, "graph_parameter")?,
            media_type: usual.map_or(N_TRIPLES, |usual| usual[4]),
            chunk_size: if maker.contains("virtuoso") {
                chunk_size.min(VIRTUOSO_CHUNK)
            } else {
                chunk_size
            },
            pause: Duration::try_from_secs_f64(self.sleep.unwrap_or_default())
                .map_err(|_| "`sleep` has to be a number of seconds")?,
            stops_at_failure: self.break_on_fail.unwrap_or(true),
        };
        let Self { user, user_env, password_env, token_env, .. } = self;
        let login = LoginSettings { user, user_env, password_env, token_env };
        let login = Login::from_environment(STORE_LOGIN_PREFIX, &login)
            .map_err(|error| error.to_string())?;
        let is_virtuoso = maker.contains("virtuoso");
        Ok((
            settings,
            StoreEndpoints { query, update, is_virtuoso, login, patience: Some(PATIENCE) },
        ))
    }
}

impl Settings {
    /// A URL in the file's place is that of `quadrat serve`.
    pub fn read(path: &Path) -> Result<(Self, StoreEndpoints), GraphError> {
        match path.to_str().filter(|own| crate::source::Locator::is_iri(own)) {
            Some(url) => {
                let url = url
                    .trim_end_matches('/')
                    .trim_end_matches("/sparql")
                    .trim_end_matches("/store")
                    .into();
                Keys { maker: Some("quadrat".into()), url, ..Keys::default() }
                    .settings()
                    .map_err(|why| GraphError::Settings(format!("--to: {why}")))
            }
            None => read_yaml::<Keys>(path)?
                .settings()
                .map_err(|why| GraphError::Settings(format!("{}: {why}", path.display()))),
        }
    }

    /// Where triples for `graph` are posted.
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
        if self.is_oxigraph {
            // Its bulk loader is faster, and a staging graph needs no transaction.
            url.query_pairs_mut().append_key_only("no_transaction");
        }
        url
    }
}
