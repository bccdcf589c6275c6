//! The one HTTP client: limits for each host, retries, time-outs and the address guard.

mod body;
mod client;
mod failure;
mod guard;
mod host;
mod settings;
mod transport;

pub use client::{Caller, Client, Request, Response, Retries, may_carry_credentials};
pub use failure::{Failure, Kind};
pub use settings::{HostSettings, Settings, SettingsError, host_name};
