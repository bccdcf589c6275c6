//! The user's settings for the HTTP client, for all hosts and for single ones, and the limits that
//! follow from them for a given URL.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;
use url::Url;

/// The limits that well-known hosts publish.
static PUBLISHED_LIMITS: LazyLock<BTreeMap<String, HostSettings>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("published-limits.json")).expect("a test reads this file")
});

/// Settings for all requests.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The time limit for one request, including its response body.
    pub timeout: Duration,
    /// The most requests in flight on one host.
    pub per_host: usize,
    /// The most requests a second to one host.
    pub rate: f64,
    /// The most requests in flight over all hosts.
    pub total: Option<usize>,
    /// The number of retries after a transient error.
    pub retries: u32,
    /// A host that asks for a longer pause than this gets no more requests for the rest of the run.
    pub max_pause: Duration,
    /// Whether to give up on a port that never answers, even for the URLs on it that have not been
    /// tried yet.
    pub gives_up_ports: bool,
    /// The size limit of one response body, after decompression.
    pub max_answer_bytes: usize,
    /// Where a host's operators can reach the user. It goes into the User-Agent.
    pub contact: Option<String>,
    /// The settings for single hosts, by `name`, `name:port` or `*.domain`.
    pub hosts: BTreeMap<String, HostSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            per_host: 4,
            rate: 25.0,
            total: None,
            retries: 4,
            max_pause: Duration::from_secs(600),
            gives_up_ports: true,
            max_answer_bytes: 128 << 20,
            contact: None,
            hosts: BTreeMap::new(),
        }
    }
}

// The doc comments of this type are also the descriptions in `config/schema.json`.
/// Settings for one host. Secrets are named here and read from the environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct HostSettings {
    pub per_host: Option<NonZeroUsize>,
    pub rate: Option<f64>,
    /// Seconds to wait when the host throttles without saying for how long.
    pub pause: Option<u32>,
    pub headers: BTreeMap<String, String>,
    /// Header names, and the variables that hold their values.
    pub headers_env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub password_env: Option<String>,
    pub token_env: Option<String>,
    pub ca_bundle: Option<PathBuf>,
    /// Accept any certificate.
    pub insecure: bool,
    pub proxy: Option<String>,
    pub proxy_env: Option<String>,
}

/// The host of `url`, in lower case and without a trailing dot. Limits are kept under this name, so
/// all schemes and ports of a host share them.
pub fn host_name(url: &Url) -> String {
    (url.host_str().unwrap_or_default().trim_end_matches('.')).to_ascii_lowercase()
}

/// The most specific entry of `table` for `url`, with its key: `name:port`, then `name`, then
/// `*.domain` from the longest domain to the shortest.
pub(super) fn entry_for<'a, T>(
    table: &'a BTreeMap<String, T>,
    url: &Url,
) -> Option<(&'a str, &'a T)> {
    let name = host_name(url);
    let port = url.port_or_known_default().unwrap_or_default();
    let domains = name.match_indices('.').map(|(at, _)| format!("*{}", &name[at..]));
    ([format!("{name}:{port}"), name.clone()].into_iter().chain(domains))
        .find_map(|key| table.get_key_value(&key))
        .map(|(key, entry)| (key.as_str(), entry))
}

/// The limits that apply to one host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HostLimits {
    /// The most requests at once.
    pub in_flight: usize,
    /// The most requests a second.
    pub rate: f64,
    /// The first pause when the host throttles without saying for how long.
    pub pause: Duration,
    /// The longest pause that the client waits out.
    pub max_pause: Duration,
}

impl Settings {
    /// The limits for the host of `url`. The user's entry for the host wins. Without one, a limit
    /// that the host publishes can only lower the general setting.
    pub(super) fn limits(&self, url: &Url) -> HostLimits {
        let configured = entry_for(&self.hosts, url).map(|(_, host)| host);
        let published = entry_for(&PUBLISHED_LIMITS, url).map(|(_, host)| host);
        let in_flight = |host: Option<&HostSettings>| Some(host?.per_host?.get());
        let rate = |host: Option<&HostSettings>| host?.rate;
        let pause = [configured, published].into_iter().find_map(|host| host?.pause);
        HostLimits {
            in_flight: in_flight(configured).unwrap_or(
                in_flight(published).map_or(self.per_host, |limit| limit.min(self.per_host)),
            ),
            rate: rate(configured)
                .unwrap_or(rate(published).map_or(self.rate, |limit| limit.min(self.rate))),
            pause: Duration::from_secs(pause.unwrap_or(1).into()),
            max_pause: self.max_pause,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn published_limits_hold_until_the_user_names_the_host() {
        let wikidata = Url::parse("https://Query.Wikidata.org./sparql").unwrap();
        let mut settings = Settings { per_host: 16, ..Settings::default() };
        let limits = settings.limits(&wikidata);
        assert_eq!((limits.in_flight, limits.pause.as_secs()), (1, 60));
        let configured = HostSettings { per_host: NonZeroUsize::new(2), ..HostSettings::default() };
        settings.hosts.insert("*.wikidata.org".into(), configured);
        assert_eq!(settings.limits(&wikidata).in_flight, 2);
        assert_eq!(settings.limits(&"http://a.example".parse().unwrap()).in_flight, 16);
    }
}
