//! The connection pools: one for each mix of trust, proxy and guard that is in use.

use super::access::Access;
use super::error::{HttpError, HttpErrorKind};
use super::guard::PublicOnly;
use super::settings::{Settings, host_name};
use reqwest::Certificate;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use url::Url;

/// File descriptors left for all but sockets.
const RESERVED: usize = 64;

pub(super) struct Transport {
    user_agent: String,
    /// How many sockets can be open.
    pub sockets: usize,
    /// By the key of the host's settings, and whether TLS, the guard and keep-alive are used.
    pools: Mutex<HashMap<(String, [bool; 3]), reqwest::Client>>,
}

impl Transport {
    pub fn new(settings: &Settings) -> Self {
        let open_files = rlimit::increase_nofile_limit(1 << 16).unwrap_or(1024);
        let contact = settings.contact.as_deref().unwrap_or("SPARQL endpoint indexer");
        Self {
            user_agent: format!("quadrat/{} ({contact})", env!("CARGO_PKG_VERSION")),
            sockets: (open_files as usize).saturating_sub(RESERVED).max(8),
            pools: Mutex::default(),
        }
    }

    pub fn pool(
        &self,
        url: &Url,
        (key, access): (&str, &Access),
        guarded: bool,
        keep_alive: bool,
    ) -> Result<reqwest::Client, HttpError> {
        let tls = url.scheme() == "https" || access.proxy.is_some();
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (key.to_owned(), [tls, guarded, keep_alive]);
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let pool = (self.build(access, tls, guarded, keep_alive)).map_err(|error| {
            HttpError::new(HttpErrorKind::Tls, format!("cannot set up connections: {error}"))
        })?;
        Ok(pools.entry(key).or_insert(pool).clone())
    }

    fn build(
        &self,
        access: &Access,
        tls: bool,
        guarded: bool,
        keep_alive: bool,
    ) -> reqwest::Result<reqwest::Client> {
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
        if guarded {
            builder = builder.dns_resolver(PublicOnly { exempt: proxies_of_environment() });
        }
        builder.build()
    }
}

fn proxies_of_environment() -> Vec<String> {
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
        .into_iter()
        .filter_map(|name| {
            let proxy = std::env::var(name).ok()?;
            Url::parse(&format!("http://{}", proxy.rsplit("://").next()?)).ok()
        })
        .map(|url| host_name(&url))
        .collect()
}
