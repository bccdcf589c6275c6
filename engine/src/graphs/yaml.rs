//! Reads the YAML settings files that users write: descriptions of sources for `load`, and
//! `triplestore.yaml` for `publish`.

use super::error::GraphError;
use serde::de::DeserializeOwned;
use std::path::Path;

/// Reads a YAML file whose keys may be in any letter case. An empty value counts as absent.
pub(super) fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, GraphError> {
    use serde_norway::Value;
    fn normalize(value: Value) -> Value {
        let Value::Mapping(mapping) = value else { return value };
        let given =
            mapping.into_iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
        let lower_case =
            |key: Value| key.as_str().map_or(key.clone(), |key| key.to_lowercase().into());
        Value::Mapping(given.map(|(key, value)| (lower_case(key), normalize(value))).collect())
    }
    let invalid = |reason: &dyn std::fmt::Display| {
        GraphError::Settings(format!("{}: {reason}", path.display()))
    };
    let text = crate::rdf::read::read_text_file(path, 1 << 20).map_err(|error| invalid(&error))?;
    let value = serde_norway::from_str(&text).map_err(|error| invalid(&error))?;
    serde_path_to_error::deserialize(normalize(value)).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => invalid(error.inner()),
            _ => invalid(&error),
        }
    })
}
