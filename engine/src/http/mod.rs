//! The one HTTP client: limits for each host, retries, time-outs and the address guard.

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

pub use access::SettingsError;
pub use caller::{Caller, Reply};
pub use client::{Client, may_carry_credentials};
pub use error::{HttpError, HttpErrorKind, RequestError};
pub use guard::looks_private;
pub use login::{Login, LoginError, LoginSettings};
pub use message::{Request, Response, Retries, Spool};
pub use reqwest::Method;
pub use secrets::{take_keys, without_secrets};
pub use settings::{HostSettings, Settings, host_name};
