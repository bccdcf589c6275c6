//! What it takes to reach a host: headers, logins, trusted roots and a proxy.

use super::login::{Login, required_variable};
use super::settings::HostSettings;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// A host's setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("hosts.{host}.{key}: {message}")]
pub struct SettingsError {
    host: String,
    key: &'static str,
    message: String,
}

/// A host's settings, checked and with their secrets read.
#[derive(Default)]
pub(super) struct Access {
    pub headers: HeaderMap,
    /// Text that must never be logged or written.
    pub secrets: Vec<String>,
    /// Parameters for the URL, which hold a key.
    pub keys: Vec<(String, String)>,
    pub certificates: Vec<reqwest::Certificate>,
    pub insecure: bool,
    pub proxy: Option<Url>,
}

impl Access {
    pub fn new(host: &str, settings: &HostSettings) -> Result<Self, SettingsError> {
        let fault = |key, message: String| SettingsError { host: host.into(), key, message };
        let from_env = |key, name: &String| {
            required_variable(name).map_err(|error| fault(key, error.to_string()))
        };
        let mut access = Self { insecure: settings.insecure, ..Self::default() };
        if settings.rate.is_some_and(|rate| !(1e-4..=1e6).contains(&rate)) {
            return Err(fault("rate", "expected a number above 0".into()));
        }
        for (name, value) in &settings.headers {
            access.set(name, value).map_err(|e| fault("headers", e))?;
        }
        for (name, variable) in &settings.headers_env {
            let value = from_env("headersEnv", variable)?;
            access.set(name, &value).map_err(|e| fault("headersEnv", e))?;
            access.secrets.extend(value.split(' ').next_back().map(String::from));
        }
        if let Some(variable) = &settings.token_env {
            let token = from_env("tokenEnv", variable)?;
            (access.set(AUTHORIZATION.as_str(), &Login::Token(token.clone()).authorization()))
                .map_err(|e| fault("tokenEnv", e))?;
            access.secrets.push(token);
        }
        match (&settings.user, &settings.password_env) {
            (Some(user), Some(variable)) => {
                access.log_in(user.clone(), from_env("passwordEnv", variable)?)
            }
            (None, None) => {}
            _ => return Err(fault("user", "`user` and `passwordEnv` go together".into())),
        }
        if let Some(path) = &settings.ca_bundle {
            let unreadable = |why: String| fault("caBundle", format!("{}: {why}", path.display()));
            let pem = std::fs::read(path).map_err(|e| unreadable(e.to_string()))?;
            access.certificates = (reqwest::Certificate::from_pem_bundle(&pem).ok())
                .filter(|certificates| !certificates.is_empty())
                .ok_or_else(|| unreadable("it holds no PEM certificate".into()))?;
        }
        let proxy =
            (settings.proxy_env.as_ref().map(|name| from_env("proxyEnv", name))).transpose()?;
        if let Some(proxy) = proxy.as_ref().or(settings.proxy.as_ref()) {
            let url = Url::parse(proxy).ok().filter(|url| url.scheme().starts_with("http"));
            let url = url.ok_or_else(|| fault("proxy", "expected an http or https URL".into()))?;
            access.secrets.extend(url.password().map(String::from));
            access.proxy = Some(url);
        }
        access.secrets.retain(|secret| !secret.is_empty());
        Ok(access)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let header =
            HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| format!("the value for `{name}` cannot stand in a header"))?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(())
    }

    pub fn log_in(&mut self, user: String, password: String) {
        let header = Login::Password { user, password: password.clone() }.authorization();
        // Base64 can always stand in a header.
        let _ = self.set(AUTHORIZATION.as_str(), &header);
        self.secrets.extend(header.rsplit(' ').next().map(String::from));
        self.secrets.extend((!password.is_empty()).then_some(password));
    }
}
