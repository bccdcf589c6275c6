//! The HTTP client that all of quadrat's requests go through. It enforces per-host rate limits and
//! time-outs, retries transient errors, adds credentials, and blocks private addresses that the
//! user did not name. Start at [`Client::send`].

mod access;
mod body;
mod caller;
mod client;
mod error;
mod guard;
mod host;
mod login;
mod message;
mod secrets;
mod settings;
mod transport;
mod url_logins;

pub use access::SettingsError;
pub use caller::{Caller, ResponseInfo};
pub use client::Client;
pub use error::{HttpError, HttpErrorKind, RequestError};
pub use guard::looks_private;
pub use login::{Login, LoginError, LoginSettings};
pub use message::{DownloadStart, DownloadTarget, Request, Response, Retries};
pub use reqwest::Method;
pub use secrets::{take_secret_parameters, without_secrets};
pub use settings::{HostSettings, Settings, host_name};
pub use url_logins::may_carry_credentials;
