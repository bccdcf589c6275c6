//! What users can set about requests, for all hosts and for each one.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;
use url::Url;

/// The limits that well-known hosts publish.
static PUBLISHED: LazyLock<BTreeMap<String, HostSettings>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("published-limits.json")).expect("a test reads this file")
});

/// Settings for all requests.
#[derive(Clone, Debug)]
pub struct Settings {
    /// For one request, its body included.
    pub timeout: Duration,
    /// Requests in flight on one host.
    pub per_host: usize,
    /// Requests a second to one host.
    pub rate: f64,
    /// Requests in flight over all hosts.
    pub total: Option<usize>,
    /// How often a passing fault is retried.
    pub retries: u32,
    /// A host that asks for a longer pause is left alone for the rest of the run.
    pub max_pause: Duration,
    /// Whether a port that stays silent is given up for the URLs on it that were not tried yet.
    pub gives_up_ports: bool,
    /// The size of one answer, unpacked.
    pub max_answer_bytes: usize,
    /// Where a host's operators can reach the user. It goes into the User-Agent.
    pub contact: Option<String>,
    /// By `name`, `name:port` or `*.domain`.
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

/// The name that limits are kept under: one for all schemes, ports and spellings.
pub fn host_name(url: &Url) -> String {
    (url.host_str().unwrap_or_default().trim_end_matches('.')).to_ascii_lowercase()
}

/// The entry of `table` that fits `url` most closely, with its key.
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

/// How hard one host may be asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    pub in_flight: usize,
    pub rate: f64,
    pub pause: Duration,
    pub max_pause: Duration,
}

impl Settings {
    /// The user's entry for the host wins. Without one, a published limit can only lower ours.
    pub(super) fn limits(&self, url: &Url) -> Limits {
        let own = entry_for(&self.hosts, url).map(|(_, host)| host);
        let published = entry_for(&PUBLISHED, url).map(|(_, host)| host);
        let in_flight = |host: Option<&HostSettings>| Some(host?.per_host?.get());
        let rate = |host: Option<&HostSettings>| host?.rate;
        let pause = [own, published].into_iter().find_map(|host| host?.pause);
        Limits {
            in_flight: in_flight(own)
                .unwrap_or(in_flight(published).map_or(self.per_host, |n| n.min(self.per_host))),
            rate: rate(own).unwrap_or(rate(published).map_or(self.rate, |n| n.min(self.rate))),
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
        let own = HostSettings { per_host: NonZeroUsize::new(2), ..HostSettings::default() };
        settings.hosts.insert("*.wikidata.org".into(), own);
        assert_eq!(settings.limits(&wikidata).in_flight, 2);
        assert_eq!(settings.limits(&"http://a.example".parse().unwrap()).in_flight, 16);
    }
}
