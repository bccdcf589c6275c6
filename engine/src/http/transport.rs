//! Builds and caches the `reqwest` clients, and thus the connection pools, that the HTTP client
//! sends through. `reqwest` fixes certificates, proxy and DNS resolver for each client, so there is
//! one for each combination in use.

use super::access::HostAccess;
use super::error::{HttpError, HttpErrorKind};
use super::guard::PublicOnlyResolver;
use super::settings::{Settings, host_name};
use reqwest::Certificate;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use url::Url;

/// The number of file descriptors that are reserved for anything but sockets.
const RESERVED_DESCRIPTORS: usize = 64;

/// The connection pools of one HTTP client.
pub(super) struct Transport {
    user_agent: String,
    /// How many sockets can be open.
    pub max_sockets: usize,
    /// The pools, by the key of the host's entry in the config (if it has one) and their options.
    pools: Mutex<HashMap<(Option<String>, PoolOptions), reqwest::Client>>,
}

/// The options in which the pools for one entry of the config can differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PoolOptions {
    /// Whether TLS may be needed, so that root certificates have to be loaded.
    tls: bool,
    public_only: bool,
    keep_alive: bool,
}

impl Transport {
    /// Also raises the process's limit on open files, as far as the system allows.
    pub fn new(settings: &Settings) -> Self {
        let open_files = rlimit::increase_nofile_limit(1 << 16).unwrap_or(1024);
        let contact = settings.contact.as_deref().unwrap_or("SPARQL endpoint indexer");
        Self {
            user_agent: format!("quadrat/{} ({contact})", env!("CARGO_PKG_VERSION")),
            max_sockets: (open_files as usize).saturating_sub(RESERVED_DESCRIPTORS).max(8),
            pools: Mutex::default(),
        }
    }

    /// The pool for a request to `url`, which is built on first use. `access` belongs to the entry
    /// `config_key` under `hosts`. With `public_only`, the pool refuses private addresses. With
    /// `keep_alive`, it reuses idle connections.
    pub fn pool(
        &self,
        url: &Url,
        config_key: Option<&str>,
        access: &HostAccess,
        public_only: bool,
        keep_alive: bool,
    ) -> Result<reqwest::Client, HttpError> {
        let tls = url.scheme() == "https" || access.proxy.is_some();
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let options = PoolOptions { tls, public_only, keep_alive };
        let key = (config_key.map(String::from), options);
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let pool = self.build(access, options).map_err(|error| {
            HttpError::new(HttpErrorKind::Tls, format!("cannot set up connections: {error}"))
        })?;
        Ok(pools.entry(key).or_insert(pool).clone())
    }

    fn build(&self, access: &HostAccess, options: PoolOptions) -> reqwest::Result<reqwest::Client> {
        let PoolOptions { tls, public_only, keep_alive } = options;
        let mut builder = reqwest::Client::builder()
            .user_agent(&self.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(Duration::from_secs(4))
            .pool_max_idle_per_host(if keep_alive { usize::MAX } else { 0 })
            .tls_danger_accept_invalid_certs(access.insecure);
        builder = if tls {
            // Mozilla's roots come on top of the system's, which a container may lack.
            let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
            let roots = roots.filter_map(|root| Certificate::from_der(root).ok());
            builder.tls_certs_merge(roots.chain(access.certificates.iter().cloned()))
        } else {
            builder.tls_certs_only([])
        };
        if let Some(proxy) = &access.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.clone())?);
        }
        if public_only {
            builder =
                builder.dns_resolver(PublicOnlyResolver { exempt: proxy_hosts_from_environment() });
        }
        builder.build()
    }
}

/// The host names of the proxies that the environment variables name.
fn proxy_hosts_from_environment() -> Vec<String> {
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
        .into_iter()
        .filter_map(|name| {
            let proxy = std::env::var(name).ok()?;
            Url::parse(&format!("http://{}", proxy.rsplit("://").next()?)).ok()
        })
        .map(|url| host_name(&url))
        .collect()
}
