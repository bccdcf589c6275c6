//! Turns one entry under `hosts` in the config into what the HTTP client needs to reach that host:
//! headers, credentials, trusted certificates and a proxy.

use super::login::{Login, required_variable};
use super::settings::HostSettings;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// An invalid setting in an entry under `hosts`.
#[derive(Debug, thiserror::Error)]
#[error("hosts.{host}.{key}: {message}")]
pub struct SettingsError {
    host: String,
    key: &'static str,
    message: String,
}

/// A host's validated settings, with their secrets read from the environment. Credentials that came
/// inside a URL are kept in this form too.
#[derive(Default)]
pub(super) struct HostAccess {
    pub headers: HeaderMap,
    /// Text that must never be logged or written.
    pub secrets: Vec<String>,
    /// The names and values of query parameters that hold API keys.
    pub secret_parameters: Vec<(String, String)>,
    /// Root certificates to trust in addition to the default ones.
    pub certificates: Vec<reqwest::Certificate>,
    /// Whether to accept any TLS certificate.
    pub insecure: bool,
    pub proxy: Option<Url>,
}

impl HostAccess {
    /// Validates `settings`, and reads the environment variables and the CA bundle that they name.
    /// `host` is the entry's key, for error messages.
    pub fn new(host: &str, settings: &HostSettings) -> Result<Self, SettingsError> {
        let invalid = |key, message: String| SettingsError { host: host.into(), key, message };
        let from_env = |key, name: &String| {
            required_variable(name).map_err(|error| invalid(key, error.to_string()))
        };
        let mut access = Self { insecure: settings.insecure, ..Self::default() };
        if settings.rate.is_some_and(|rate| !(1e-4..=1e6).contains(&rate)) {
            return Err(invalid("rate", "expected a number above 0".into()));
        }
        for (name, value) in &settings.headers {
            access.set_header(name, value).map_err(|error| invalid("headers", error))?;
        }
        for (name, variable) in &settings.headers_env {
            let value = from_env("headersEnv", variable)?;
            access.set_header(name, &value).map_err(|error| invalid("headersEnv", error))?;
            access.secrets.extend(value.split(' ').next_back().map(String::from));
        }
        if let Some(variable) = &settings.token_env {
            let token = from_env("tokenEnv", variable)?;
            (access
                .set_header(AUTHORIZATION.as_str(), &Login::Token(token.clone()).authorization()))
            .map_err(|error| invalid("tokenEnv", error))?;
            access.secrets.push(token);
        }
        match (&settings.user, &settings.password_env) {
            (Some(user), Some(variable)) => {
                access.set_basic_auth(user.clone(), from_env("passwordEnv", variable)?)
            }
            (None, None) => {}
            _ => return Err(invalid("user", "`user` and `passwordEnv` go together".into())),
        }
        if let Some(path) = &settings.ca_bundle {
            let unreadable =
                |reason: String| invalid("caBundle", format!("{}: {reason}", path.display()));
            let pem = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            access.certificates = (reqwest::Certificate::from_pem_bundle(&pem).ok())
                .filter(|certificates| !certificates.is_empty())
                .ok_or_else(|| unreadable("it holds no PEM certificate".into()))?;
        }
        let proxy =
            (settings.proxy_env.as_ref().map(|name| from_env("proxyEnv", name))).transpose()?;
        if let Some(proxy) = proxy.as_ref().or(settings.proxy.as_ref()) {
            let url = Url::parse(proxy).ok().filter(|url| url.scheme().starts_with("http"));
            let url =
                url.ok_or_else(|| invalid("proxy", "expected an http or https URL".into()))?;
            access.secrets.extend(url.password().map(String::from));
            access.proxy = Some(url);
        }
        access.secrets.retain(|secret| !secret.is_empty());
        Ok(access)
    }

    /// Sets a header, marked as sensitive. The error is a message for the user.
    fn set_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        let header =
            HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| format!("the value for `{name}` cannot stand in a header"))?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(())
    }

    /// Sets the `Authorization` header for Basic authentication, and records its secrets.
    pub fn set_basic_auth(&mut self, user: String, password: String) {
        let header = Login::Password { user, password: password.clone() }.authorization();
        // Base64 can always stand in a header.
        let _ = self.set_header(AUTHORIZATION.as_str(), &header);
        self.secrets.extend(header.rsplit(' ').next().map(String::from));
        self.secrets.extend((!password.is_empty()).then_some(password));
    }
}
