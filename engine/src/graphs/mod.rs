//! Brings graphs into the embedded store, keeps them up to date, and sends them on to others.

mod fetch;
mod files;
mod inputs;
mod load;
pub mod mirror;
mod parse;
mod provenance;
pub mod publish;
pub mod remote_query;
mod remote_store;

pub use files::{Opened, read_files};
pub use inputs::{Input, Order, orders};
pub use load::{Loader, Options, Outcome};
pub use provenance::{Placement, Provenance};
pub use remote_store::{Endpoints, Link, LogMode, LoginNames};

use crate::http::{Failure, Kind};
use serde::de::DeserializeOwned;
use std::path::Path;

/// Why a job was not done.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SyncError {
    /// An argument or a file of settings is wrong.
    #[error("{0}")]
    Wrong(String),
    #[error("{0}")]
    Failed(String),
}

impl SyncError {
    /// For a file that the user named, on disk or on the web.
    pub fn reading(failure: Failure) -> Self {
        match failure.kind {
            Kind::File | Kind::Html => Self::Wrong(failure.message),
            _ => Self::Failed(failure.message),
        }
    }

    /// For the store in `folder`.
    pub fn of_store(folder: &Path, error: &std::io::Error) -> Self {
        let message = format!("{}: {error}", folder.display());
        match error.kind() {
            std::io::ErrorKind::NotFound | std::io::ErrorKind::InvalidInput => Self::Wrong(message),
            _ => Self::Failed(message),
        }
    }
}

impl From<Failure> for SyncError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.message)
    }
}

impl From<std::io::Error> for SyncError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Hears what long work is doing.
pub type Progress = fn(&str);

/// `iri` as it stands within another name or a path.
fn without_http(iri: &str) -> &str {
    ["http://", "https://"].iter().find_map(|scheme| iri.strip_prefix(scheme)).unwrap_or(iri)
}

/// A YAML file whose keys may be in any letter case. An empty value counts as absent.
fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, SyncError> {
    use serde_norway::Value;
    fn tidy(value: Value) -> Value {
        let Value::Mapping(keys) = value else { return value };
        let given =
            keys.into_iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
        let lower = |key: Value| key.as_str().map_or(key.clone(), |key| key.to_lowercase().into());
        Value::Mapping(given.map(|(key, value)| (lower(key), tidy(value))).collect())
    }
    let wrong =
        |why: &dyn std::fmt::Display| SyncError::Wrong(format!("{}: {why}", path.display()));
    let text = crate::rdf::read::read_text_file(path, 1 << 20).map_err(|error| wrong(&error))?;
    let value = serde_norway::from_str(&text).map_err(|error| wrong(&error))?;
    serde_path_to_error::deserialize(tidy(value)).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => wrong(error.inner()),
            _ => wrong(&error),
        }
    })
}
