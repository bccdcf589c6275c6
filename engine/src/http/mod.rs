//! The one HTTP client: limits for each host, retries, time-outs and the address guard.

mod access;
mod body;
mod client;
mod failure;
mod guard;
mod host;
mod message;
mod settings;
mod transport;

pub use access::SettingsError;
pub use client::{Caller, Client, may_carry_credentials};
pub use failure::{Failure, Kind};
pub use message::{Request, Response, Retries};
pub use settings::{HostSettings, Settings, host_name};
